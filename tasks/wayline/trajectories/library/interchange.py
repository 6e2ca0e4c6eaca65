"""GeoDataFrames in and out, and the forms that trackintel and MovingPandas take. None of them is a dependency."""

from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from wayline import keys
from wayline.errors import InputError, SettingsError

TRACKINTEL = {"object_id": "user_id", "time": "tracked_at", "start_time": "started_at", "end_time": "finished_at"}
END_COLUMNS = ("origin_lon", "origin_lat", "destination_lon", "destination_lat")


def with_coordinates(frame: Any) -> Any:
    """A GeoDataFrame of points, with their degrees in `lon` and `lat`. Any other is left to its columns."""
    if frame.active_geometry_name is None or not (frame.geom_type.dropna() == "Point").all():
        return frame
    if frame.crs is None:
        raise InputError("the GeoDataFrame has no CRS. Give it one, as in frame.set_crs(4326).")
    points = frame.geometry.to_crs(4326)
    return frame.assign(lon=points.x, lat=points.y).reset_index(drop=frame.index.name in {None, *frame.columns})


def to_geopandas(rows: pa.Table) -> Any:
    """The geometry is a path, a point, or the straight line of a move."""
    if "geom" in rows.column_names:
        geometry, rows = shapely.from_wkb(rows["geom"].to_numpy()), rows.drop_columns("geom")
    elif "lon" in rows.column_names:
        geometry = shapely.points(keys.floats(rows["lon"]), keys.floats(rows["lat"]))
    elif set(END_COLUMNS) <= set(rows.column_names):
        geometry = shapely.linestrings(_ends(rows))
    else:
        raise TypeError("these rows have no coordinates. For tiles, join them to tiles.polygons(ids).")
    return _library("geopandas").GeoDataFrame(rows.to_pandas(), geometry=geometry, crs=4326)


def for_trackintel(rows: pa.Table) -> Any:
    """trackintel refuses a whole table for one line without length, so those are left out."""
    frame = _renamed(rows)
    return frame[frame.is_valid]


def _renamed(rows: pa.Table) -> Any:
    return to_geopandas(rows).rename(columns=TRACKINTEL | {"accuracy_m": "accuracy"}).rename_axis("id")


def trips_for_trackintel(trips: pa.Table) -> Any:
    frame = _renamed(trips).assign(origin_staypoint_id=np.nan, destination_staypoint_id=np.nan)
    return frame.set_geometry(shapely.multipoints(_ends(trips)), crs=4326)


def to_movingpandas(points: pa.Table) -> Any:
    """MovingPandas drops time zones, so its times are in UTC."""
    frame = to_geopandas(points).assign(time=lambda own: own["time"].dt.tz_localize(None))
    return _library("movingpandas").TrajectoryCollection(frame, "object_id", t="time")


def _ends(rows: pa.Table) -> Any:
    return np.stack([keys.floats(rows[name]) for name in END_COLUMNS], axis=1).reshape(-1, 2, 2)


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError:
        raise SettingsError(f"this needs {name}. Install it with `pip install {name}`.") from None
