"""The compiled walk over fixes that finds stays. `scan` wraps it in tables.

An object's state is one row of floats: its open run, and its previous stay. Times are microseconds, which floats hold
exactly. The state can be written out at the end of a step, such as a day, and taken up again with the same results.
"""

from typing import NamedTuple

import numpy as np

from wayline.compiled import compiled, compiled_lean
from wayline.geodesy import Flags, Floats, Ints

# `unseen` says that time without data has passed since the last fix. x, y and z are the run's first fix, in space,
# and dx, dy and dz the sum of its fixes' offsets from there.
STATE = ("start", "last", "count", "x", "y", "z", "dx", "dy", "dz", "left", "left_lon", "left_lat", "unseen")
START, LAST, COUNT, X, Y, Z, DX, DY, DZ, LEFT, LEFT_LON, LEFT_LAT, UNSEEN = range(len(STATE))
STAY = ("object", "step", "start", "end", "lon", "lat", "points", "provisional", "left", "left_lon", "left_lat")
CARRY = (*STATE, "object", "step", "row")
STATE_WIDTH, STAY_WIDTH, CARRY_WIDTH = len(STATE), len(STAY), len(CARRY)
FEW = 32


class Rule(NamedTuple):
    radius_m: float
    min_us: float
    max_gap_us: float
    like_skmob: bool
    given: bool
    """Each row is a stay already. Its lon and lat are only handed on, so they may stand for a tile."""


class Fixes(NamedTuple):
    """Object k has the rows `edges[k]:edges[k + 1]`, in time order. Those before `fresh[k]` were walked before."""

    edges: Ints
    fresh: Ints
    time: Floats
    end: Floats
    lon: Floats
    lat: Floats
    points: Floats


@compiled
def walk(fixes: Fixes, states: Floats, step_ends: Floats, unknown: Flags, rule: Rule) -> tuple[Floats, Floats]:
    """Rows of `STAY`, and rows of `CARRY` for the end of each known step."""
    stays, found = np.empty((len(fixes.time) + len(states), STAY_WIDTH)), 0
    carries, carried = np.empty((len(states) + 1, CARRY_WIDTH)), 0
    time, points, room = fixes.time, fixes.points, np.empty(len(fixes.time))
    for k in range(len(states)):
        state, i, stop = states[k], fixes.fresh[k], fixes.edges[k + 1]
        for step in range(len(step_ends)):
            if unknown[step]:
                state[UNSEEN] = 1
            while i < stop and time[i] < step_ends[step]:
                if time[i] - state[LAST] > rule.max_gap_us:
                    found = _close(stays, found, k, step, state, fixes, i, np.nan, rule, room)
                    state[:] = np.nan
                if rule.given:
                    state[START], state[COUNT], state[UNSEEN] = time[i], np.nan, 0
                    found = _emit(stays, found, k, step, state, fixes.end[i], fixes.lon[i], fixes.lat[i])
                    state[LAST], state[START] = fixes.end[i], np.nan
                    i += 1
                    continue
                dx, dy, dz = points[i, 0] - state[X], points[i, 1] - state[Y], points[i, 2] - state[Z]
                if dx * dx + dy * dy + dz * dz <= rule.radius_m**2:
                    state[DX], state[DY], state[DZ] = state[DX] + dx, state[DY] + dy, state[DZ] + dz
                    state[COUNT] += 1
                else:  # Also with no open run, whose NaN fails the comparison.
                    if time[i] - state[START] >= rule.min_us:
                        found = _close(stays, found, k, step, state, fixes, i, time[i], rule, room)
                    state[START], state[COUNT], state[DX], state[DY], state[DZ] = time[i], 1, 0, 0, 0
                    state[X], state[Y], state[Z] = points[i, 0], points[i, 1], points[i, 2]
                state[LAST], state[UNSEEN] = time[i], 0
                i += 1
            silence = step_ends[step] - state[LAST]
            if silence > rule.max_gap_us or silence == np.inf:
                found = _close(stays, found, k, step, state, fixes, i, np.nan, rule, room)
                state[:] = np.nan
            if not unknown[step] and not np.isnan(state[LAST]):
                if carried == len(carries):
                    carries = np.concatenate((carries, np.empty_like(carries)))
                for column in range(STATE_WIDTH):
                    carries[carried, column] = state[column]
                carries[carried, -3], carries[carried, -2], carries[carried, -1] = k, step, i
                carried += 1
    return stays[:found], carries[:carried]


@compiled_lean
def _close(
    stays: Floats,
    found: int,
    k: int,
    step: int,
    state: Floats,
    fixes: Fixes,
    i: int,
    outside: float,
    rule: Rule,
    room: Floats,
) -> int:
    """End the open run, whose last fix is row i - 1. `outside` is the time of the fix that left it, or NaN."""
    if not rule.like_skmob:
        if not state[LAST] - state[START] >= rule.min_us:
            return found
        n = state[COUNT]
        x, y, z = state[X] + state[DX] / n, state[Y] + state[DY] / n, state[Z] + state[DZ] / n
        lon, lat = np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))
        return _emit(stays, found, k, step, state, state[LAST], lon, lat)
    end = state[LAST] if np.isnan(outside) else outside
    if not end - state[START] > rule.min_us:
        return found
    # scikit-mobility lets the last fix of a trace end the run, as if it lay outside.
    first, stop = i - int(state[COUNT]), i - 1 if np.isnan(outside) else i
    middle = _median(fixes.lon, first, stop, room, False)
    if room[stop - first - 1] - room[0] > 180:
        middle = _median(fixes.lon, first, stop, room, True)
    lat = _median(fixes.lat, first, stop, room, False)
    return _emit(stays, found, k, step, state, end, middle - 360 * (middle > 180), lat)


@compiled_lean
def _median(values: Floats, first: int, stop: int, room: Floats, eastward: bool) -> float:
    """Leaves the values in order at the start of `room`. `eastward` counts longitudes from 0 to 360."""
    count = stop - first
    if count > FEW or eastward:
        _sort(values[first:stop], room, eastward)
    else:  # By insertion, without a branch on the values that could be mispredicted.
        for i in range(count):
            value = values[first + i]
            for j in range(i):
                held = room[j]
                room[j] = held if held < value else value
                value = value if held < value else held
            room[i] = value
    return (room[(count - 1) // 2] + room[count // 2]) / 2


@compiled
def _sort(values: Floats, room: Floats, eastward: bool) -> None:
    for i in range(len(values)):
        room[i] = values[i] % 360 if eastward else values[i]
    room[: len(values)].sort()


@compiled_lean
def _emit(stays: Floats, found: int, k: int, step: int, state: Floats, end: float, lon: float, lat: float) -> int:
    stay = stays[found]
    stay[0], stay[1], stay[2], stay[3], stay[4], stay[5] = k, step, state[START], end, lon, lat
    stay[6], stay[7] = state[COUNT], state[UNSEEN]
    stay[8], stay[9], stay[10] = state[LEFT], state[LEFT_LON], state[LEFT_LAT]
    state[LEFT], state[LEFT_LON], state[LEFT_LAT] = end, lon, lat
    return found + 1
