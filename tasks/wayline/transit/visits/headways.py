"""The time between buses of one route and direction at each stop."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Floats, Ints
from wayline.transit.network import Network
from wayline.transit.paths import offsets
from wayline.transit.timetable import ranges


def headways(
    network: Network, services: Collection[str], run: Ints, index: Ints, left_s: Floats
) -> dict[str, np.ndarray]:
    """For visits given by their run, their place in it and their departure (NaN if none), in GTFS seconds.

    `spans_unseen` marks a headway during which a scheduled bus went unseen, so that it may really be two.
    """
    result = {"headway_s": np.full(len(run), np.nan), "scheduled_headway_s": np.full(len(run), np.nan)}
    unseen = np.zeros(len(run), bool)
    timed = np.flatnonzero(~np.isnan(left_s) & (run >= 0))
    if len(timed):
        runs = _runs_of_routes(network, services, np.unique(run[timed]))
        place, due_s, start = _departures(network, runs)
        own = start[np.searchsorted(runs, run[timed])] + index[timed]
        order = keys.order_by(place, due_s)
        rank = np.argsort(order)
        scheduled = np.where(np.diff(place[order], prepend=-1) == 0, np.diff(due_s[order], prepend=0), np.nan)
        missed = np.cumsum(np.bincount(rank[own], minlength=len(order)) == 0)

        by_time = keys.order_by(place[own], left_s[timed].astype(np.int64), rank[own])
        visit, call = timed[by_time], own[by_time]
        follows = np.diff(place[call], prepend=-1) == 0
        result["headway_s"][visit] = np.where(follows, np.diff(left_s[visit], prepend=0), np.nan)
        result["scheduled_headway_s"][visit] = scheduled[rank[call]]
        unseen[visit] = follows & (np.diff(missed[rank[call]], prepend=0) != 0)
    return result | {"spans_unseen": unseen}


def _runs_of_routes(network: Network, services: Collection[str], seen: Ints) -> Ints:
    """The runs seen, and all that their routes have on the date."""
    route = keys.ranks(network.trips["route_id"])[0][keys.integers(network.runs["trip"])]
    today = keys.flags(pc.is_in(network.runs["service_id"], pa.array(list(services), pa.string())))
    return np.union1d(seen, np.flatnonzero(today & np.isin(route, route[seen])))


def _departures(network: Network, runs: Ints) -> tuple[Ints, Ints, Ints]:
    """Each call of the runs: a code for its route, direction and stop, when it is due, and where each run starts."""
    trips, patterns = network.trips, network.patterns
    trip = keys.integers(network.runs["trip"])[runs]
    counts = np.diff(network.timetable.start)[trip]
    line = keys.ranks(trips["route_id"])[0] * 3 + keys.integers(trips["direction_id"], 2)
    stop = patterns.stop[ranges(patterns.start[keys.integers(trips["pattern"])[trip]], counts)]
    due_s = network.timetable.departure_s[ranges(network.timetable.start[trip], counts)]
    place, start = np.repeat(line[trip], counts) * (len(network.stops) + 1) + stop, offsets(counts)
    place[start[1:] - 1] += len(network.stops) - stop[start[1:] - 1]  # Nobody waits for a bus at its last stop.
    return place, due_s + np.repeat(keys.integers(network.runs["start_s"])[runs], counts), start
