"""The compiled walk over fixes that finds stays. `scan` wraps it in tables.

An object's state is one row of floats: its open run, and its previous stay. Times are microseconds, which floats hold
exactly. The state can be written out at the end of a step, such as a day, and taken up again with the same results.
"""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import Floats, Ints
from wayline.machine.compiled import NO, YES, ZERO, compiled, compiled_inline, compiled_lean

# `unseen` says that time without data has passed since the last fix. x, y and z are the run's first fix, in space,
# and dx, dy and dz the sum of its fixes' offsets from there.
# `since` is the start of a journey that has not reached a stay yet. The last four are the robust method's.
STATE = (
    *("start", "last", "count", "x", "y", "z", "dx", "dy", "dz", "left", "left_lon", "left_lat", "unseen", "since"),
    *("end", "until", "seen", "weight"),
)
START, LAST, COUNT, X, Y, Z, DX, DY, DZ, LEFT, LEFT_LON, LEFT_LAT, UNSEEN, SINCE, END, UNTIL, SEEN, WEIGHT = range(18)
STAY = ("object", "step", "start", "end", "lon", "lat", "points", "provisional", "left", "left_lon", "left_lat")
STAY_GAPS = ("is_inferred", "gap_s", "gap_start", "gap_end")
JOURNEY = ("object", "step", "start", "end", "from_stay", "to_stay")
JOURNEY_ENDS = ("from_lon", "from_lat", "to_lon", "to_lat")
"""The robust method adds `STAY_GAPS` and these. Its journeys may start and end where there is no fix."""
CARRIED = ("object", "step", "first_sound", "sound", "first_row", "row")
"""These follow a state that is carried. The fixes in its two ranges, of `Found.sound` and of rows, go with it."""
BLIND = 2
"""A step is known (0), has no fixes (1), or has fixes that the scan is not given."""
FEW = 128
"""Up to so many fixes, a median is quickest by insertion."""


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
    accuracy_m: Floats
    """For the robust method; 0 where it is not known."""


class Found(NamedTuple):
    """Rows of `STAY` and `JOURNEY`, of which the first `counts` are filled."""

    stays: Floats
    journeys: Floats
    counts: Ints
    sound: Ints
    """The rows that the robust method keeps."""


@compiled
def walk(fixes: Fixes, states: Floats, step_ends: Floats, unknown: Ints, rule: Rule, found: Found) -> Floats:
    """Fills `found`, and returns rows of the state and `CARRIED` for the end of each known step."""
    carries, carried = np.empty((len(states) + 1, states.shape[1] + len(CARRIED))), ZERO
    time, points, room = fixes.time, fixes.points, np.empty(2 * len(fixes.time))
    for k in range(len(states)):
        state, i, stop = states[k], fixes.fresh[k], fixes.edges[k + 1]
        for step in range(len(step_ends)):
            if unknown[step]:
                state[UNSEEN] = 1
            while i < stop and time[i] < step_ends[step]:
                if time[i] - state[LAST] > rule.max_gap_us:
                    _close(found, k, step, state, fixes, i, np.nan, rule, room)
                    _end_trace(found, k, step, state)
                if rule.given:
                    state[START], state[COUNT], state[UNSEEN] = time[i], np.nan, 0
                    emit(found, k, step, state, fixes.end[i], fixes.lon[i], fixes.lat[i])
                    state[LAST], state[START], state[SINCE] = fixes.end[i], np.nan, np.nan
                    i += 1
                    continue
                dx, dy, dz = points[i, 0] - state[X], points[i, 1] - state[Y], points[i, 2] - state[Z]
                if dx * dx + dy * dy + dz * dz <= rule.radius_m**2:
                    state[DX], state[DY], state[DZ] = state[DX] + dx, state[DY] + dy, state[DZ] + dz
                    state[COUNT] += 1
                else:  # Also with no open run, whose NaN fails the comparison.
                    if np.isnan(state[LAST]):
                        state[SINCE] = time[i]
                    elif time[i] - state[START] >= rule.min_us:
                        _close(found, k, step, state, fixes, i, time[i], rule, room)
                    state[START], state[COUNT], state[DX], state[DY], state[DZ] = time[i], 1, 0, 0, 0
                    state[X], state[Y], state[Z] = points[i, 0], points[i, 1], points[i, 2]
                state[LAST], state[UNSEEN] = time[i], 0
                i += 1
            silence = step_ends[step] - state[LAST]
            if silence > rule.max_gap_us or silence == np.inf:
                _close(found, k, step, state, fixes, i, np.nan, rule, room)
                _end_trace(found, k, step, state)
            elif state[LAST] - state[START] > rule.min_us:
                arrive(found, k, step, state)
            if not unknown[step] and not np.isnan(state[LAST]):
                first = i - int(state[COUNT]) if rule.like_skmob else i
                carries, carried = carry_on(carries, carried, state, (k, step, ZERO, ZERO, first, i)), carried + 1
    return carries[:carried]


@compiled
def carry_on(carries: Floats, count: int, state: Floats, carried: tuple[int, ...]) -> Floats:
    if count == len(carries):
        carries = np.concatenate((carries, np.empty_like(carries)))
    for column in range(len(state)):
        carries[count, column] = state[column]
    for column in range(len(carried)):
        carries[count, len(state) + column] = carried[column]
    return carries


@compiled_inline
def _close(
    found: Found, k: int, step: int, state: Floats, fixes: Fixes, i: int, outside: float, rule: Rule, room: Floats
) -> None:
    """End the open run, whose last fix is row i - 1. `outside` is the time of the fix that left it, or NaN."""
    if not rule.like_skmob:
        if state[LAST] - state[START] >= rule.min_us:
            emit_at_mean(found, k, step, state, state[LAST], state[COUNT])
        return
    end = state[LAST] if np.isnan(outside) else outside
    if not end - state[START] > rule.min_us:
        return
    # scikit-mobility lets the last fix of a trace end the run, as if it lay outside.
    first, stop = i - int(state[COUNT]), i - 1 if np.isnan(outside) else i
    lon, lat = _medians(fixes.lon, fixes.lat, first, stop, room)
    emit(found, k, step, state, end, lon, lat)


@compiled_lean
def _medians(lon: Floats, lat: Floats, first: int, stop: int, room: Floats) -> tuple[float, float]:
    """Of the rows `first:stop`, which are sorted in `room`."""
    count = stop - first
    xs, ys = room[:count], room[count : 2 * count]
    if count > FEW:
        _sort(lon[first:stop], xs, NO)
        _sort(lat[first:stop], ys, NO)
    else:  # Both axes at once, and without a branch on the values that could be mispredicted.
        for i in range(count):
            x, y = lon[first + i], lat[first + i]
            for j in range(i):
                held_x, held_y = xs[j], ys[j]
                xs[j], ys[j] = held_x if held_x < x else x, held_y if held_y < y else y
                x, y = x if held_x < x else held_x, y if held_y < y else held_y
            xs[i], ys[i] = x, y
    if xs[count - 1] - xs[0] > 180:
        _sort(lon[first:stop], xs, YES)
    low, high = (count - 1) // 2, count // 2
    middle = (xs[low] + xs[high]) / 2
    return middle - 360 * (middle > 180), (ys[low] + ys[high]) / 2


@compiled
def _sort(values: Floats, into: Floats, eastward: bool) -> None:
    """`eastward` counts longitudes from 0 to 360."""
    for i in range(len(values)):
        into[i] = values[i] % 360 if eastward else values[i]
    into.sort()


@compiled_lean
def emit_at_mean(found: Found, k: int, step: int, state: Floats, end: float, weight: float) -> None:
    x, y, z = state[X] + state[DX] / weight, state[Y] + state[DY] / weight, state[Z] + state[DZ] / weight
    emit(found, k, step, state, end, np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y))))


@compiled_lean
def emit(found: Found, k: int, step: int, state: Floats, end: float, lon: float, lat: float) -> None:
    arrive(found, k, step, state)
    stay = found.stays[found.counts[0]]
    stay[0], stay[1], stay[2], stay[3], stay[4], stay[5] = k, step, state[START], end, lon, lat
    stay[6], stay[7] = state[COUNT], state[UNSEEN]
    stay[8], stay[9], stay[10] = state[LEFT], state[LEFT_LON], state[LEFT_LAT]
    state[LEFT], state[LEFT_LON], state[LEFT_LAT], state[SINCE] = end, lon, lat, end
    found.counts[0] += 1


@compiled_lean
def arrive(found: Found, k: int, step: int, state: Floats) -> None:
    """The open run is sure to be a stay, so the journey to it is over, however long the stay goes on."""
    end_journey(found, k, step, state, state[START], YES)


@compiled_lean
def _end_trace(found: Found, k: int, step: int, state: Floats) -> None:
    end_journey(found, k, step, state, state[LAST], NO)
    state[:] = np.nan


@compiled_lean
def end_journey(found: Found, k: int, step: int, state: Floats, end: float, to_stay: bool) -> None:
    if end > state[SINCE] and len(found.journeys):
        journey = found.journeys[found.counts[1]]
        journey[0], journey[1], journey[2], journey[3] = k, step, state[SINCE], end
        journey[4], journey[5] = not np.isnan(state[LEFT]), to_stay
        found.counts[1] += 1
    state[SINCE] = np.nan
