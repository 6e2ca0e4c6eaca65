"""The compiled pass that turns journeys into the paths of trips: what is left when jumps and spare time are taken out.

A journey is cut where it leaps, and where a silence has room for a stay. The way across such a silence is still a
part of a trip, and is given the usual time for its length.
"""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import Floats, Ints
from wayline.machine.compiled import NO, YES, ZERO, compiled, compiled_lean
from wayline.trajectories.stays.reach import LEAP_M, SILENCE_US, least_us, spare_us, squared_m, usual_us
from wayline.trajectories.stays.stray_fixes import sift
from wayline.trajectories.stays.trace import FAR_JUMPS, MEMORY, STATED, TRUSTED_FROM, Trace

ROAD_MPS, GROUND_MPS, AIR_MPS = 25.0, 100.0, 340.0
FLIGHT_M = 150_000.0
"""Only a journey that gets this far may be faster than anything on the ground."""


class Paths(NamedTuple):
    """Path p has the vertices `edges[p]:edges[p + 1]`."""

    edges: Ints
    journey: Ints
    start_error_us: Floats
    row: Ints
    time: Floats
    """The fix's own, but for the far end of a way across spare time."""


@compiled
def find_paths(trace: Trace, edges: Ints) -> Paths:
    """Journey k has the rows `edges[k]:edges[k + 1]`. Its two ends are sound, and need not be fixes."""
    most = len(trace.time) + 1
    paths = Paths(
        np.zeros(most, np.int64),
        np.empty(most, np.int64),
        np.zeros(most),
        np.empty(2 * most, np.int64),
        np.empty(2 * most),
    )
    sound, memory, count = np.empty(most, np.int64), np.empty(len(MEMORY)), ZERO
    for k in range(len(edges) - 1):
        if edges[k + 1] - edges[k] < 2:
            continue
        memory[:], memory[TRUSTED_FROM], sound[0] = np.nan, -np.inf, edges[k]
        n = sift(trace, edges[k] + 1, edges[k + 1], YES, memory, sound, ZERO + 1)
        if sound[n - 1] < edges[k + 1] - 1:
            sound[n], n = edges[k + 1] - 1, n + 1
        first = 0
        for stop in range(1, n + 1):
            if stop == n or _is_leap(trace, sound[first:n], stop - first):
                rows = sound[first:stop].copy()
                rows = rows[: _without_lags(trace, rows)]
                count, first = _cut(trace, rows, k, paths, count), stop
    used = paths.edges[count]
    return Paths(
        paths.edges[: count + 1],
        paths.journey[:count],
        paths.start_error_us[:count],
        paths.row[:used],
        paths.time[:used],
    )


@compiled_lean
def _length_m(trace: Trace, i: int, j: int) -> float:
    return np.sqrt(squared_m(trace.points, i, j))


@compiled_lean
def _speed_mps(trace: Trace, rows: Ints, to: int) -> float:
    if not 0 < to < len(rows):
        return 0.0
    return 1e6 * _length_m(trace, rows[to - 1], rows[to]) / (trace.time[rows[to]] - trace.time[rows[to - 1]])


@compiled_lean
def _is_leap(trace: Trace, rows: Ints, to: int) -> bool:
    """Of the step to `rows[to]`. A lag may explain a short one, and a flight one that is faster than a whole trip."""
    i, j = rows[to - 1], rows[to]
    length_m = _length_m(trace, i, j)
    if length_m <= FAR_JUMPS * trace.jump_m or trace.time[j] - trace.time[i] >= least_us(length_m):
        return False
    if length_m <= LEAP_M and trace.time[j] - trace.time[rows[0]] >= least_us(_length_m(trace, rows[0], j)):
        return False
    beside_mps = _speed_mps(trace, rows, to - 1) + _speed_mps(trace, rows, to + 1)
    return _speed_mps(trace, rows, to) > (AIR_MPS if beside_mps > GROUND_MPS / 2 else 0)


@compiled_lean
def _without_lags(trace: Trace, rows: Ints) -> int:
    """A step that is too fast catches up with fixes that lagged, so those go. Returns how many rows are left."""
    limit_mps, count = GROUND_MPS, 1
    for row in rows:
        limit_mps = AIR_MPS if _length_m(trace, rows[0], row) > FLIGHT_M else limit_mps
    for row in rows[1:]:
        kept = count
        while kept and 1e6 * _length_m(trace, rows[kept - 1], row) > limit_mps * (
            trace.time[row] - trace.time[rows[kept - 1]]
        ):
            kept -= 1
        if kept:
            rows[kept], count = row, kept + 1
    return count


@compiled_lean
def _cut(trace: Trace, rows: Ints, journey: int, paths: Paths, count: int) -> int:
    """The way across spare time belongs to the fixes after it, or else to those before it, if it is in their direction.

    Otherwise it is a trip of its own.
    """
    time, first, has_way_in = trace.time, 0, False
    for last in range(len(rows)):
        is_end = last + 1 == len(rows)
        if not (is_end or _is_spare(trace, rows[last], rows[last + 1], len(rows) == 2)):
            continue
        before, start, end, has_way_out = rows[first - 1], rows[first], rows[last], False
        if has_way_in and (last == first or _length_m(trace, before, end) < _length_m(trace, start, end)):
            error_us = np.floor((time[start] - time[before] - _way_us(trace, before, start)) / 2e6) * 1e6
            at = _add(paths, paths.edges[count], before, time[before] + error_us)
            at = _add(paths, at, start, time[start] - error_us)
            count, has_way_in = _end_path(trace, paths, count, at, journey, error_us), False
        if last > first:
            at = paths.edges[count]
            if has_way_in:
                at = _add(paths, at, before, time[start] - _way_us(trace, before, start))
            for row in rows[first : last + 1]:
                at = _add(paths, at, row, time[row])
            if not is_end and (last + 2 == len(rows) or _is_spare(trace, rows[last + 1], rows[last + 2], NO)):
                has_way_out = _length_m(trace, start, rows[last + 1]) > _length_m(trace, start, end)
            if has_way_out:
                at = _add(paths, at, rows[last + 1], time[end] + _way_us(trace, end, rows[last + 1]))
            count = _end_path(trace, paths, count, at, journey, 0.0)
        first, has_way_in = last + 1, not has_way_out
    return count


@compiled_lean
def _is_spare(trace: Trace, i: int, j: int, is_all: bool) -> bool:
    """If the step `is_all` that is known of a trip, any spare time leaves open when it was made."""
    took_us = trace.time[j] - trace.time[i]
    if took_us <= SILENCE_US:
        return False
    is_open = is_all and not trace.accuracy_m[i] == trace.accuracy_m[j] == STATED
    return spare_us(_length_m(trace, i, j), took_us) >= (1.0 if is_open else max(trace.min_us, SILENCE_US))


@compiled_lean
def _way_us(trace: Trace, i: int, j: int) -> float:
    """The usual time, or that by road if the silence is long enough for it."""
    length_m = _length_m(trace, i, j)
    way_us = np.ceil(max(usual_us(length_m) / 1e6, length_m / ROAD_MPS, 1.0)) * 1e6
    return min(way_us, trace.time[j] - trace.time[i])


@compiled_lean
def _add(paths: Paths, at: int, row: int, time: float) -> int:
    paths.row[at], paths.time[at] = row, time
    return at + 1


@compiled_lean
def _end_path(trace: Trace, paths: Paths, count: int, stop: int, journey: int, error_us: float) -> int:
    """It is a trip if it gets farther from its start than the radius, whatever the errors of its fixes."""
    first = paths.row[paths.edges[count]]
    for row in paths.row[paths.edges[count] : stop]:
        if _length_m(trace, first, row) > trace.jump_m + max(trace.accuracy_m[first], trace.accuracy_m[row], 0.0):
            paths.edges[count + 1], paths.journey[count], paths.start_error_us[count] = stop, journey, error_us
            return count + 1
    return count
