"""Measures count service, not rows: one visit for each scheduled trip and stop, and the time between such visits."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints
from wayline.transit.reference.network import Network
from wayline.transit.reference.paths import offsets
from wayline.transit.reference.timetable import ranges


@dataclass(frozen=True)
class Visits:
    """Each stop of each trip performed."""

    trip: Ints
    """Row of `Network.trips`."""
    run: Ints
    """-1 for a trip that runs besides the timetable."""
    index: Ints
    """Its place in the trip, from 0."""
    left_s: Floats
    """The departure in seconds of the service date, or NaN."""
    skipped: Flags
    """Whether the vehicle is known not to have called."""


def first_of_each(party: Ints, index: Ints, of_trip: Ints, arrival: Floats, departure: Floats, passed: Flags) -> Flags:
    """Of the vehicles that ran one trip, the one that speaks for each stop.

    That is the one that left it, and of several the one with the most times. `party` numbers the trips.
    """
    known = 4 * ~np.isnan(departure) + 2 * ~np.isnan(arrival) + passed
    timed = np.bincount(of_trip, ~np.isnan(departure)).astype(np.int64)[of_trip]
    order, chosen = (
        keys.order_by(party, index, -(known // 4), -timed * (known >= 4), -known),
        np.zeros(len(index), bool),
    )
    chosen[order[keys.bounds(party[order], index[order])[:-1]]] = True
    return chosen


def is_passenger_call(network: Network, trip: Ints, index: Ints) -> Flags:
    """A stop that a trip lists twice in a row is one call: the second, or at the end of the trip the first."""
    patterns, pattern = network.patterns, network.trip_pattern[trip]
    call, last = patterns.start[pattern] + index, patterns.start[pattern + 1] - 1
    again = (call < last) & (patterns.stop[call] == patterns.stop[np.minimum(call + 1, last)])
    ends_twice = patterns.stop[last - 1] == patterns.stop[last]
    is_repeat = np.where(ends_twice & (call >= last - 1), call == last, again)
    return network.timetable.for_passengers[network.timetable.start[trip] + index] & ~is_repeat


def headways(
    network: Network, services: Collection[str], cancelled: Collection[int], visits: Visits, counted: Flags
) -> tuple[Floats, Floats, Flags]:
    """The time since the previous departure of the route and direction from the stop, and the same by the timetable.

    The third marks a headway during which a scheduled vehicle went unseen, so that it may really be two. One that is
    known to have been cancelled, or to have skipped the stop, leaves no such doubt.
    """
    actual, scheduled = np.full((2, len(counted)), np.nan)
    unseen, place = np.zeros(len(counted), bool), _places(network, visits.trip, visits.index)
    timed = np.flatnonzero(counted & ~np.isnan(visits.left_s) & (place >= 0))
    today = network.runs_of(services)
    today = today[np.isin(network.trip_route[network.run_trip[today]], network.trip_route[np.unique(visits.trip)])]
    runs = np.union1d(today, visits.run[visits.run >= 0])
    if not (len(timed) and len(runs)):
        return actual, scheduled, unseen

    counts = np.diff(network.timetable.start)[network.run_trip[runs]]
    run, index = np.repeat(runs, counts), ranges(0 * counts, counts)
    trip = network.run_trip[run]
    due_place = np.where(is_passenger_call(network, trip, index), _places(network, trip, index), -1)
    due_s = (
        keys.integers(network.runs["start_s"])[run]
        + network.timetable.departure_s[network.timetable.start[trip] + index]
    )
    order = keys.order_by(due_place, due_s)
    follows = np.diff(due_place[order], prepend=-2) == 0
    promised = keys.floats(network.runs["headway_s"])[run[order]]
    due_gap_s = np.where(promised > 0, promised, np.where(follows, np.diff(due_s[order], prepend=0), np.nan))

    # Each visit's place among the scheduled calls; for a trip without one, that of the next call due.
    rank, has_run = np.empty(len(counted), np.int64), visits.run >= 0
    rank[has_run] = np.argsort(order)[
        offsets(counts)[np.searchsorted(runs, visits.run[has_run])] + visits.index[has_run]
    ]
    scale = due_place[order] * 1e7 + due_s[order]
    rank[~has_run] = np.searchsorted(scale, place[~has_run] * 1e7 + np.nan_to_num(visits.left_s[~has_run])).clip(
        max=len(scale) - 1
    )
    settled = np.isin(run[order], list(cancelled))
    settled[rank[has_run & counted & (visits.skipped | ~np.isnan(visits.left_s))]] = True
    missed = np.cumsum(~settled)

    visit = timed[keys.order_by(place[timed], visits.left_s[timed].astype(np.int64), rank[timed])]
    follows = np.diff(place[visit], prepend=-1) == 0
    actual[visit] = np.where(follows, np.diff(visits.left_s[visit], prepend=0), np.nan)
    scheduled[visit] = np.where(due_place[order][rank[visit]] == place[visit], due_gap_s[rank[visit]], np.nan)
    unseen[visit] = follows & (np.diff(missed[rank[visit]], prepend=0) != 0)
    return actual, scheduled, unseen


def _places(network: Network, trip: Ints, index: Ints) -> Ints:
    """A code for the route, direction and stop; -1 at a trip's last stop, where nobody waits for it."""
    patterns, pattern = network.patterns, network.trip_pattern[trip]
    line = (network.trip_route * 3 + keys.integers(network.trips["direction_id"], 2))[trip]
    stop, last = patterns.stop[patterns.start[pattern] + index], patterns.start[pattern + 1] - 1
    is_end = (patterns.start[pattern] + index >= last - 1) & (stop == patterns.stop[last])
    return np.where(is_end, -1, line * len(network.stops) + stop)
