"""Positions that a file gives as x and y, in the coordinate system of `source.crs`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.errors import InputError
from wayline.reading.fields import Field

if TYPE_CHECKING:
    import pyproj

_AXES = {"lon": ("x", "easting", "x_m", "x_coord"), "lat": ("y", "northing", "y_m", "y_coord")}


@cache
def to_degrees(crs: str) -> "pyproj.Transformer":
    """It takes x (east) and then y (north). Raises a ValueError for a CRS that cannot be placed on the Earth."""
    import pyproj

    # Datum grids fetched on demand would make the result depend on the network.
    pyproj.network.set_network_enabled(False)
    try:
        return pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    except pyproj.exceptions.ProjError:
        raise ValueError("use a code such as EPSG:28992, or a PROJ string") from None


def is_projected(crs: str) -> bool:
    source = to_degrees(crs).source_crs
    return source is not None and source.is_projected


def with_axes(fields: Sequence[Field], first: bool) -> list[Field]:
    """Longitudes also go by names such as `x` or `origin_x`, and latitudes by `y`. `first` prefers those."""

    def renamed(field: Field) -> Field:
        axis, own = field.name.rpartition("_")[2], tuple(dict.fromkeys((field.name, *field.aliases)))
        if axis not in _AXES:
            return field
        axes = tuple(name.removesuffix(axis) + end for name in own if name.endswith(axis) for end in _AXES[axis])
        return replace(field, aliases=axes + own if first else own + axes)

    return [renamed(field) for field in fields]


def in_degrees(batch: pa.RecordBatch, crs: str, label: str) -> pa.RecordBatch:
    """Each pair of columns such as `lon` and `lat` holds x and y. (0, 0) stays, since it stands for no fix."""
    for lon in (name for name in batch.schema.names if name.rpartition("_")[2] == "lon"):
        lat = lon.removesuffix("lon") + "lat"
        x, y = keys.floats(batch[lon]), keys.floats(batch[lat])
        missing = np.isnan(x + y)
        if not (given := ~missing & ((x != 0) | (y != 0))).any():
            continue
        if _is_national(crs) and np.abs(x[given]).max() <= 180 and np.abs(y[given]).max() <= 90:
            raise InputError(
                f"{label}: its positions look like degrees, which those of source.crs are not. "
                "Take that setting out, or name the columns of x and y as lon and lat in source.columns."
            )
        x[given], y[given] = to_degrees(crs).transform(x[given], y[given])
        for name, degrees in ((lon, x), (lat, y)):
            batch = batch.set_column(batch.schema.get_field_index(name), name, pa.array(degrees, mask=missing))
    return batch


def _is_national(crs: str) -> bool:
    """Whether it is a published grid. Those have their origin far from the places that they are for."""
    return is_projected(crs) and "+proj" not in crs
