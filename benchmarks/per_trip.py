"""Contextualization as one would first write it: pandas and Shapely on one trip at a time, through `applyInPandas`.

It takes the nearest point of the route and the nearest stop, so it may confuse the two passes of a street.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
import shapely
from pyspark import cloudpickle
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from wayline.geodesy import EARTH_RADIUS_M, Floats, distance_m, to_space
from wayline.lake.files import Lake
from wayline.transit.reference.network import Network, open_network
from wayline.transit.settings import Context

ADDED = (
    "motion string, motion_class string, street_name string, stop_id string, direction string, intersection_id string,"
    " arrival_time timestamp, departure_time timestamp, trip_index int, trip_role string"
)


def contextualize(pings: DataFrame, lake: Lake, folder: str, settings: Context) -> DataFrame:
    cloudpickle.register_pickle_by_value(sys.modules[__name__])  # The workers have wayline, but not its benchmarks.
    schema = StructType([*pings.schema, *StructType.fromDDL(ADDED)])  # type: ignore[misc]
    work = partial(_trip, lake=lake, folder=folder, settings=settings)
    return pings.groupBy("date", "trip_id_performed").applyInPandas(lambda trip: work(trip), schema)


def _trip(trip: pd.DataFrame, lake: Lake, folder: str, settings: Context) -> pd.DataFrame:
    network, trip = open_network(lake, folder), trip.sort_values("time", ignore_index=True)
    lon, lat = trip.lon.to_numpy(), trip.lat.to_numpy()
    points = to_space(lon, lat)
    moved = np.r_[False, distance_m(lon[1:], lat[1:], lon[:-1], lat[:-1]) > settings.move_m]
    trip["motion"] = np.where(moved, "move", "stop")
    trip["trip_index"] = trip.index + 1
    trip["trip_role"] = trip.trip_index.map({len(trip): "destination", 1: "origin"})
    metres, row = network.intersection_tree.query(points)
    crossings = network.intersections["intersection_id"].take(row).to_pandas()
    trip["intersection_id"] = crossings.where(metres <= settings.intersection_radius_m)
    if (row := network.trips["trip_id"].index(trip.trip_id[0]).as_py()) < 0:
        return trip.assign(**{column.split()[0]: None for column in ADDED.split(",") if column.split()[0] not in trip})

    scheduled = network.trips.slice(row, 1).to_pylist()[0]
    trip["direction"] = "return" if scheduled["direction_id"] else "outbound"
    trip["street_name"] = _streets(points, network, network.patterns.path[scheduled["pattern"]], settings)
    calls = slice(*network.patterns.start[scheduled["pattern"] :][:2])
    metres = np.linalg.norm(points[:, None] - network.patterns.points[calls], axis=2)
    near = metres.min(axis=1) <= settings.stop_radius_m
    stops = network.stops["stop_id"].take(network.patterns.stop[calls][metres.argmin(axis=1)])
    trip["stop_id"] = stops.to_pandas().where(near)
    trip["motion_class"] = np.array(["suspension", "running", "stopover", "passing"])[2 * near + moved]
    standing = trip[trip.motion_class == "stopover"].groupby("stop_id").time
    return trip.assign(arrival_time=standing.transform("min"), departure_time=standing.transform("max"))


def _streets(points: Floats, network: Network, path: int, settings: Context) -> pd.Series:
    up = points[0] / EARTH_RADIUS_M
    east = np.cross([0, 0, 1], up) / np.hypot(*up[:2])
    plane = np.column_stack([east, np.cross(up, east)])
    line = shapely.LineString(network.paths.points[slice(*network.paths.start[path:][:2])] @ plane)
    places = shapely.points(points @ plane)
    cells = network.cells.street[slice(*network.cells.start[path:][:2])]
    street = cells[np.minimum(line.project(places) // settings.cell_m, len(cells) - 1).astype(int)]
    names = network.streets["street_name"].take(street.clip(0)).to_pandas().where(street >= 0)
    return names.where(line.distance(places) <= settings.route_buffer_m, "wrong street segment")
