"""Polygon layers as one valid MultiPolygon for each id, within longitudes -180 to 180."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray

from wayline import keys
from wayline.errors import InputError
from wayline.reading import layers
from wayline.reading.values import parse_ids

type Shapes = NDArray[np.object_]

# An edge that spans more degrees of longitude than this is taken to cross the antimeridian.
_JUMP = 300


@dataclass(frozen=True, eq=False)
class Areas:
    """Parallel arrays, from the lowest id up: by number if all ids are integers, otherwise as text.

    `notes` counts features: `repaired`, `flattened`, `merged` into another of their id, and `skipped` as without area.
    """

    ids: pa.Array
    geometry: Shapes
    notes: dict[str, int]


def read_polygons(
    path: Path, id_column: str, *, crs: str | None = None, layer: str | None = None, setting: str = "tiles"
) -> Areas:
    """`setting` is the key of the dataset file that errors point to."""
    source = layers.open_layer(path, kind="Polygon", crs=crs, layer=layer, setting=setting)
    ids = parse_ids(source.column(id_column, f"{setting}.id_column"))
    areas = tidy(ids, source.geometry, str(path), f"{setting}.id_column")
    return Areas(areas.ids, areas.geometry, areas.notes | {"flattened": source.flattened})


def tidy(ids: pa.Array, geometry: Shapes, name: str, id_setting: str) -> Areas:
    """Flatten, repair and merge features in longitude and latitude. Errors call them `name`."""
    parts, feature = layers.single_parts(shapely.force_2d(geometry))
    polygonal = (shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)
    found = ", ".join(sorted({part.geom_type for part in parts})) or "no geometry"
    parts, feature = split_at_antimeridian(parts[polygonal], _JUMP), feature[polygonal]
    broken = ~shapely.is_valid(parts)
    parts[broken] = _repair(parts[broken])
    solid = shapely.area(parts) > 0
    repaired = len(np.unique(feature[broken & solid]))
    parts, feature = parts[solid], feature[solid]
    if not len(parts):
        raise InputError(f"{name} holds no polygons with an area (found: {found}). Use a polygon layer.")

    code, names = keys.ranks(ids.take(feature))
    if (code < 0).any():
        raise InputError(
            f"{name}: feature {feature[code < 0][0] + 1} has no id. "
            f"Fill it in, or set `{id_setting}` to a column that has a value for every polygon."
        )
    order = np.argsort(code, kind="stable")
    parts, edges = parts[order], keys.bounds(code[order])
    shapes = parts[edges[:-1]]
    for i in np.flatnonzero(np.diff(edges) > 1):
        shapes[i] = shapely.union_all(parts[edges[i] : edges[i + 1]])
    used, ranked = len(np.unique(feature)), _lowest_first(names.to_pylist())
    notes = {
        "repaired": repaired,
        "flattened": int(shapely.has_z(geometry).sum()),
        "merged": used - len(names),
        "skipped": len(geometry) - used,
    }
    return Areas(names.take(ranked), multipolygons(shapes[ranked]), notes)


def multipolygons(shapes: Shapes) -> Shapes:
    """Each polygon as a MultiPolygon of one."""
    result = shapes.copy()
    single = shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON
    if single.any():
        result[single] = shapely.multipolygons(shapes[single], indices=np.arange(single.sum()))
    return result


def split_at_antimeridian(polygons: Shapes, jump: float) -> Shapes:
    """Cut the polygons that have an edge spanning more than `jump` degrees: that edge goes the short way round."""
    result, bounds = polygons.copy(), shapely.bounds(polygons)
    for i in np.flatnonzero(bounds[:, 2] - bounds[:, 0] > jump):
        rings = [shapely.get_coordinates(ring) for ring in shapely.get_rings(polygons[i])]
        span = np.abs(np.diff(rings[0][:, 0]))
        if ((span > jump) & (span < 360)).any():
            shell, *holes = map(_inside, rings)
            result[i] = shell.difference(shapely.union_all(holes)) if holes else shell
    return result


def _inside(ring: NDArray[np.float64]) -> shapely.Geometry:
    lon, lat = np.unwrap(ring[:, 0], period=360), ring[:, 1]
    if abs(lon[-1] - lon[0]) > 180:  # It goes round a pole.
        pole = np.copysign(90, lat.mean())
        lon, lat = np.r_[lon, lon[-1], lon[0]], np.r_[lat, pole, pole]
    turns = _repair(shapely.polygons([np.c_[lon + shift, lat] for shift in (-360, 0, 360)]))
    parts = shapely.get_parts(shapely.intersection(turns, shapely.box(-180, -90, 180, 90)))
    return shapely.union_all(parts[shapely.area(parts) > 0])


def _repair(shapes: Shapes) -> Shapes:
    return shapely.make_valid(shapes, method="structure", keep_collapsed=False)


def _lowest_first(ids: list[str]) -> list[int]:
    """The order of ids that are sorted as text already."""
    if all(re.fullmatch(r"[-+]?[0-9]+", tile) for tile in ids):
        return sorted(range(len(ids)), key=lambda i: int(ids[i]))
    return list(range(len(ids)))
