"""Holds estimated times to the laws of the street. One that breaks a law by a little is moved, and any other goes.

A vehicle's times rise through its day, a trip is timed about its own pings, and no way is driven faster than it can be.
"""

import numpy as np

from wayline import keys
from wayline.geodesy import Floats, Ints
from wayline.machine.compiled import compiled
from wayline.transit.context.traces import Traces
from wayline.transit.reference.modes import MODES
from wayline.transit.reference.network import Network
from wayline.transit.reference.service_date import Day
from wayline.transit.visits.estimator import IMPOSSIBLE, INFERRED, Times
from wayline.transit.visits.progress import AT_END, AT_START

TIMES_THE_PACE, ALWAYS_POSSIBLE_MPS = 2.5, 28.0
"""A speed is impossible above both of these, or above the mode's top speed. The pace is the timetable's."""
SAME_PLACE_M = 1.0
SLIGHT_S = 15.0
"""A time may always be moved this much to let the next trip start, and otherwise by its uncertainty."""
ROUNDING_S = 3.0
EASED_OVER = 3.0
"""The times within so many times that much of the trip's end move a part of it."""
OWN_PING_S = 300.0
"""Some time of a trip lies within this long, and one interval, of its own pings."""


def limits_mps(network: Network) -> Floats:
    """For each pattern."""
    top_mps = np.array([mode.top_mps for mode in MODES])[network.patterns.mode]
    return np.clip(TIMES_THE_PACE * network.pace_mps, ALWAYS_POSSIBLE_MPS, top_mps)


def obey_laws(
    times: Times, width_s: Floats, traces: Traces, along_m: Floats, limit_mps: Floats, day: Day, interval_s: float
) -> Floats:
    """Makes `times` lawful, in whole seconds. Returns how far each visit was moved."""
    turns_s = np.stack([day.origin_s + keys.floats(traces.trips[name]) for name in ("not_before_s", "not_after_s")], 1)
    heard_s = traces.time[np.stack([traces.edges[:-1], traces.edges[1:] - 1], 1)] / keys.MICROSECONDS
    heard_s += np.array([-1, 1]) * (OWN_PING_S + interval_s)
    events = np.stack([times.arrival, times.departure], axis=1)
    lawful = events.copy()
    _obey(times.start, times.status, lawful, width_s, turns_s, heard_s, along_m, limit_mps)
    times.arrival[:], times.departure[:] = lawful.T
    return np.nan_to_num(np.abs(lawful - events.round())).max(axis=1, initial=0)


@compiled
def _obey(
    start: Ints,
    status: Ints,
    events: Floats,
    width_s: Floats,
    turns_s: Floats,
    heard_s: Floats,
    along_m: Floats,
    limit_mps: Floats,
) -> None:
    for k in range(len(start) - 1):
        rows = start[k] + np.flatnonzero(status[start[k] : start[k + 1]] <= INFERRED)
        if not len(rows):
            continue
        # A vehicle that came in on its trip before has arrived on that one.
        if rows[0] == start[k] and events[rows[0], 0] < turns_s[k, 0] and not np.isnan(events[rows[0], 1]):
            events[rows[0], 0] = np.nan
        _ease(events, rows, rows[0], AT_START, turns_s[k, 0], width_s[rows[0]])
        _ease(events, rows, rows[-1], AT_END, turns_s[k, 1], width_s[rows[-1]])
        latest_s = -np.inf
        for row in rows:
            for event in range(2):
                if not np.isnan(events[row, event]):
                    events[row, event] = latest_s = max(latest_s, np.rint(events[row, event]))
            if _came_s(events, row) < turns_s[k, 0] or _left_s(events, row) > turns_s[k, 1]:
                status[row] = IMPOSSIBLE
        rows = _within_reach(status, events, rows[status[rows] <= INFERRED], width_s, along_m, limit_mps, turns_s[k, 1])
        if len(rows) and (_came_s(events, rows[0]) > heard_s[k, 1] or _left_s(events, rows[-1]) < heard_s[k, 0]):
            status[rows] = IMPOSSIBLE
    for row in np.flatnonzero(status == IMPOSSIBLE):
        events[row, 0] = events[row, 1] = np.nan


@compiled
def _ease(events: Floats, rows: Ints, outer: int, side: int, limit_s: float, width_s: float) -> None:
    """Bring a trip's start or end within its limit, if it is not far beyond."""
    end_s = _left_s(events, outer) if side > 0 else _came_s(events, outer)
    over_s = side * (end_s - limit_s)
    if 0 < over_s <= max(width_s, SLIGHT_S):
        for row in rows:
            for event in range(2):
                events[row, event] -= side * max(over_s - side * (end_s - events[row, event]) / EASED_OVER, 0.0)


@compiled
def _within_reach(
    status: Ints, events: Floats, rows: Ints, width_s: Floats, along_m: Floats, limit_mps: Floats, last_s: float
) -> Ints:
    """The rows that stay. Of two stops that no vehicle could call at so soon after each other, neither does."""
    kept, n = rows.copy(), 0
    for row in rows:
        if n:
            needed_s = np.ceil((along_m[row] - along_m[kept[n - 1]] - SAME_PLACE_M) / limit_mps[row])
            soonest_s = _left_s(events, kept[n - 1]) + max(needed_s, 0.0)
            if soonest_s > min(_came_s(events, row) + max(width_s[row], ROUNDING_S), last_s):
                status[row] = status[kept[n - 1]] = IMPOSSIBLE
                n -= 1
                continue
            for event in range(2):
                if events[row, event] < soonest_s:
                    events[row, event] = soonest_s
        kept[n], n = row, n + 1
    return kept[:n]


@compiled
def _came_s(events: Floats, row: int) -> float:
    return events[row, 1] if np.isnan(events[row, 0]) else events[row, 0]


@compiled
def _left_s(events: Floats, row: int) -> float:
    return events[row, 0] if np.isnan(events[row, 1]) else events[row, 1]
