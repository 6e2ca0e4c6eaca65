"""What a feed says about each ping's trip, in terms of the network. It is evidence, and may be stale or absent."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.spatial import KDTree

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints
from wayline.transit.reference.network import Network, look_up
from wayline.transit.reference.service_date import Day

# GTFS-Realtime's schedule_relationship, by name and by number.
EXTRA = ("ADDED", "UNSCHEDULED", "DUPLICATED", "NEW", "1", "2", "6", "8")
CANCELLED = ("CANCELED", "CANCELLED", "DELETED", "3", "7")


@dataclass(frozen=True)
class Evidence:
    """Each is -1 where the feed says nothing that the network knows."""

    trip: Ints
    """Row of `Network.trips`."""
    route: Ints
    """As in `Network.trip_route`."""
    direction: Ints
    start_s: Ints
    block: Ints
    """As in `Network.trip_block`."""
    unknown: Flags
    """Whether the ping names a trip that the GTFS lacks."""
    extra: Flags
    """Whether it says that its trip runs besides the timetable."""
    cancelled: Flags


def read_evidence(pings: pa.Table, points: Floats, network: Network, day: Day, use_trip_ids: bool) -> Evidence:
    def among(column: str, values: keys.Column) -> Ints:
        rank, distinct = keys.ranks(pings[column])
        return look_up(keys.integers(pc.index_in(distinct, value_set=values, skip_nulls=True)), rank, -1)

    named = keys.flags(pings["trip_id"].is_valid()) & use_trip_ids
    trip = np.where(named, among("trip_id", network.trips["given_id"]), -1)
    trip = _nearest_namesakes(trip, points, network)
    route, block = (among(name, keys.ranks(network.trips[name])[1]) for name in ("route_id", "block_id"))
    direction, start_s = keys.integers(pings["direction_id"]), keys.integers(pings["start_time"])
    direction = np.where(np.isin(direction, (0, 1)), direction, -1)
    if len(rows := np.flatnonzero(~named & (route >= 0) & (start_s >= 0))):
        trip[rows] = _described(route[rows], direction[rows], start_s[rows], network, day)

    rank, words = keys.ranks(pings["schedule_relationship"])
    words = pc.utf8_upper(words)
    extra, cancelled = (look_up(keys.flags(pc.is_in(words, pa.array(own))), rank, False) for own in (EXTRA, CANCELLED))
    return Evidence(trip, route, direction, start_s, block, named & (trip < 0), extra, cancelled)


def _described(route: Ints, direction: Ints, start_s: Ints, network: Network, day: Day) -> Ints:
    """The one trip of the date that has this route and start time, and this direction if one is given."""
    runs = network.runs_of(day.services)
    trip = network.run_trip[runs]
    own, due_s = keys.integers(network.trips["direction_id"])[trip], keys.integers(network.runs["start_s"])[runs]

    def key(route: Ints, direction: Ints, start_s: Ints) -> Ints:
        return (start_s * (len(network.trips) + 1) + route) * 3 + direction

    known = pd.DataFrame(
        {"key": np.r_[key(network.trip_route[trip], own, due_s), key(network.trip_route[trip], 0 * own - 1, due_s)]}
    )
    known = known.assign(trip=np.tile(trip, 2)).drop_duplicates().drop_duplicates("key", keep=False)
    index = pd.Index(known["key"])
    exact, any_direction = (index.get_indexer(key(route, way, start_s)) for way in (direction, 0 * direction - 1))
    found = look_up(known["trip"].to_numpy(), np.where(exact >= 0, exact, any_direction), -1)
    contradicted = (exact < 0) & (look_up(keys.integers(network.trips["direction_id"]), found, -1) >= 0)
    return np.where(contradicted, -1, found)


def _nearest_namesakes(trip: Ints, points: Floats, network: Network) -> Ints:
    """Where combined feeds use one id for several trips, a ping means the one whose stops are nearest."""
    name, names = keys.ranks(network.trips["given_id"])
    if len(names) == len(name):
        return trip
    trip, patterns, own = trip.copy(), network.patterns, look_up(name, trip, -1)
    order = keys.order_by(own)
    for shared in np.intersect1d(np.flatnonzero(np.bincount(name) > 1), own):
        rows, trips = (
            order[slice(*np.searchsorted(own, [shared, shared + 1], sorter=order))],
            np.flatnonzero(name == shared),
        )
        stops = (patterns.points[patterns.start[p] : patterns.start[p + 1]] for p in network.trip_pattern[trips])
        trip[rows] = trips[np.argmin([np.median(KDTree(places).query(points[rows])[0]) for places in stops])]
    return trip
