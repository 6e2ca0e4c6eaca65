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

SCHEDULED, ADDED, UNSCHEDULED, DUPLICATED, REPLACEMENT = range(5)
EXTRA = (ADDED, UNSCHEDULED, DUPLICATED)
"""Such a trip runs besides the timetable."""
# GTFS-Realtime's schedule_relationship, by name and by number.
RELATIONSHIPS = {"ADDED": ADDED, "NEW": ADDED, "UNSCHEDULED": UNSCHEDULED, "DUPLICATED": DUPLICATED}
RELATIONSHIPS |= {
    "REPLACEMENT": REPLACEMENT,
    "1": ADDED,
    "8": ADDED,
    "2": UNSCHEDULED,
    "6": DUPLICATED,
    "5": REPLACEMENT,
}
PLACEHOLDER = r"(?i)^([^\pL1-9]*|-1|9{3,}|x{2,}|unknown|undefined|unassigned|no.?trip)$"
"""What feeds write for no trip."""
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
    relationship: Ints
    cancelled: Flags

    @property
    def extra(self) -> Flags:
        return (self.relationship >= min(EXTRA)) & (self.relationship <= max(EXTRA))


def read_evidence(pings: pa.Table, points: Floats, network: Network, day: Day, use_trip_ids: bool) -> Evidence:
    ranks = {name: keys.ranks(pings[name]) for name in ("trip_id", "route_id", "block_id", "schedule_relationship")}

    def among(column: str, values: keys.Column) -> Ints:
        rank, distinct = ranks[column]
        return look_up(keys.integers(pc.index_in(distinct, value_set=values, skip_nulls=True)), rank, -1)

    blocks, trip = keys.ranks(network.trips["block_id"])[1], among("trip_id", network.trips["given_id"])
    route, block = among("route_id", keys.ranks(network.trips["route_id"])[1]), among("block_id", blocks)
    # Some feeds give the block in place of the trip.
    as_block, (rank, ids) = np.where(trip < 0, among("trip_id", blocks), -1), ranks["trip_id"]
    is_id = look_up(~keys.flags(pc.match_substring_regex(ids, PLACEHOLDER)), rank, False) & (as_block < 0)
    trip = _nearest_namesakes(np.where(use_trip_ids, trip, -1), points, network)
    rank, words = ranks["schedule_relationship"]
    words = pc.utf8_upper(words).to_pylist()
    relationship = look_up(np.array([RELATIONSHIPS.get(word, SCHEDULED) for word in words], int), rank, SCHEDULED)
    cancelled = look_up(np.array([word in CANCELLED for word in words], bool), rank, False)
    direction, start_s = keys.integers(pings["direction_id"]), keys.integers(pings["start_time"])
    direction, is_id = np.where(np.isin(direction, (0, 1)), direction, -1), is_id & use_trip_ids
    is_open = (trip < 0) & ~(is_id & (relationship != SCHEDULED))
    if len(rows := np.flatnonzero(is_open & (route >= 0) & (start_s >= 0))):
        trip[rows] = _described(route[rows], direction[rows], start_s[rows], network, day)
    block = np.where(block >= 0, block, as_block)
    return Evidence(trip, route, direction, start_s, block, is_id & (trip < 0), relationship, cancelled)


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
