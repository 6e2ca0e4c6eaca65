"""Measures count service, not rows: one visit for each scheduled trip and stop, and the time between such visits."""

from dataclasses import dataclass

import numpy as np

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints
from wayline.transit.reference.network import Network
from wayline.transit.reference.service_date import Day, Reporting
from wayline.transit.reference.timetable import ranges

NOT_AVAILABLE = 1
OF_THE_TIMETABLE = ("scheduled_gap_s", "scheduled_wait_s")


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
    timetable, row = network.timetable, network.timetable.start[trip] + index
    return (
        (timetable.pickup_type[row] != NOT_AVAILABLE) | (timetable.drop_off_type[row] != NOT_AVAILABLE)
    ) & ~is_repeat


def calls_of(network: Network, runs: Ints) -> tuple[Ints, Ints, Ints]:
    """Each scheduled call of these runs: its run, its place in the trip, and when it is due out."""
    timetable, counts = network.timetable, np.diff(network.timetable.start)[network.run_trip[runs]]
    run, index = np.repeat(runs, counts), ranges(0 * counts, counts)
    due_s = timetable.departure_s[timetable.start[network.run_trip[run]] + index]
    return run, index, keys.integers(network.runs["start_s"])[run] + due_s


def headways(network: Network, day: Day, reporting: Reporting, visits: Visits, counted: Flags) -> dict[str, Floats]:
    """The columns of stop_visits that say how long after the previous vehicle of its route and direction each left.

    Riders take whichever comes, so the n-th departure is held against the n-th of the same trips in the timetable.
    """
    found = {name: np.full(len(counted), np.nan) for name in ("headway_s", "scheduled_headway_s", *OF_THE_TIMETABLE)}
    found |= {name: np.zeros(len(counted)) for name in ("unseen_trips", "untimed_trips")}
    place = _places(network, visits.trip, visits.index)
    timed = np.flatnonzero(counted & ~np.isnan(visits.left_s) & (place >= 0))
    visit = timed[keys.order_by(place[timed], visits.left_s[timed].astype(np.int64))]
    later = np.flatnonzero(np.diff(place[visit]) == 0) + 1
    found["headway_s"][visit[later]] = visits.left_s[visit[later]] - visits.left_s[visit[later - 1]]
    today = network.runs_of(day.services)
    today = today[np.isin(network.trip_route[network.run_trip[today]], network.trip_route[np.unique(visits.trip)])]
    runs = np.union1d(today, visits.run[visits.run >= 0])
    if not (len(timed) and len(runs)):
        return found

    # The scheduled calls, in order of place and time.
    run, index, due_s = calls_of(network, runs)
    trip, has_run = network.run_trip[run], visits.run >= 0
    due_place = np.where(is_passenger_call(network, trip, index), _places(network, trip, index), -1)
    order, call = keys.order_by(due_place, due_s), np.zeros(len(counted), np.int64)
    call[has_run] = np.argsort(order)[np.searchsorted(run, visits.run[has_run]) + visits.index[has_run]]
    run, due_place, due_s = run[order], due_place[order], due_s[order]
    promised, follows = keys.floats(network.runs["headway_s"])[run], np.diff(due_place, prepend=-2) == 0
    due_gap_s = np.where(promised > 0, promised, np.where(follows, np.diff(due_s, prepend=0), np.nan))
    is_open = ~np.isin(run, list(reporting.not_run))
    is_open[call[has_run & counted & (visits.skipped | ~np.isnan(visits.left_s))]] = False
    is_excused = np.isin(run, np.r_[np.unique(visits.run), list(reporting.unclear)])
    if reporting.coverage:
        is_excused |= ~reporting.coverage.covers(day.origin_s + due_s)

    call = _paired(call[visit], has_run[visit], place[visit], visits.left_s[visit], due_place, due_s)
    found["scheduled_headway_s"][visit] = np.where(due_place[call] == place[visit], due_gap_s[call], np.nan)

    def between(values: Floats | Flags) -> Floats:
        total = np.cumsum(np.nan_to_num(values))
        return total[call[later]] - total[call[later - 1]]

    found["unseen_trips"][visit[later]] = between(is_open & ~is_excused)
    found["untimed_trips"][visit[later]] = between(is_open & is_excused)
    found["scheduled_gap_s"][visit[later]] = gap_s = between(due_gap_s)
    found["scheduled_wait_s"][visit[later]] = between(due_gap_s**2) / np.maximum(2 * gap_s, 1)
    return found


def _paired(call: Ints, has_run: Flags, place: Ints, left_s: Floats, due_place: Ints, due_s: Ints) -> Ints:
    """For departures in order, their calls in order. An extra trip stands beside the next call that is due."""
    last = np.searchsorted(due_place, place, "right") - 1
    paired = np.minimum(np.searchsorted(due_place * 1e7 + due_s, place * 1e7 + left_s), last).clip(min=0)
    paired[has_run] = np.sort(call[has_run])
    following = np.minimum.accumulate(np.where(has_run, paired, len(due_s))[::-1])[::-1]
    return np.maximum.accumulate(np.minimum(paired, following))


def _places(network: Network, trip: Ints, index: Ints) -> Ints:
    """A code for the route, direction and stop; -1 at a trip's last stop, where nobody waits for it."""
    patterns, pattern = network.patterns, network.trip_pattern[trip]
    line = network.trip_route[trip] * 4 + network.pattern_way[pattern]
    stop, last = patterns.stop[patterns.start[pattern] + index], patterns.start[pattern + 1] - 1
    is_end = (patterns.start[pattern] + index >= last - 1) & (stop == patterns.stop[last])
    return np.where(is_end, -1, line * len(network.stops) + stop)
