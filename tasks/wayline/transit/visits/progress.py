"""Reduces a trip's matched pings to its progress along the path: one forward run, from terminal to terminal."""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import Flags, Floats, Ints, chord_m
from wayline.machine.compiled import ZERO, compiled, compiled_lean
from wayline.transit.reference.modes import BUS, MODES, TRAIN, Mode
from wayline.transit.reference.network import Patterns

STRAY_M = 200.0
"""A single ping this far ahead of both its neighbours, or behind them, was matched wrongly."""
SPOT_M, SPOT_S = 75.0, 240.0
"""A wait this long within this distance, near an end of the path, may be a layover."""
SPOT_REACH_M, SPOT_REACH_SHARE = 1000.0, 0.25
BAY_M = 100.0
"""A vehicle that comes no nearer to a terminal than this beyond `Mode.terminal_m` has used a bay of its own."""
STILL_MPS = 0.5
BRISK = 1.6
"""Times the cruising speed."""
BOARDING_S, ALIGHTING_S = 120.0, 60.0
"""Of the waits at its two ends, this much belongs to the trip."""
AT_START, AT_END = ZERO - 1, ZERO + 1
"""The two ends of a trip, each as the step that leads out of it."""


class Fixes(NamedTuple):
    """Trip k has the rows `edges[k]:edges[k + 1]`."""

    edges: Ints
    seconds: Floats
    points: Floats
    along_m: Floats
    """NaN off the route."""
    speed_mps: Floats
    """As reported, or NaN."""
    repeats: Flags
    """Whether the position is exactly that of the ping before."""
    is_others: Flags
    """Whether the vehicle was then on its trip before or after. `along_m` is NaN there too."""


class Progress(NamedTuple):
    """Trip k has the rows `edges[k]:edges[k + 1]`."""

    fixes: Fixes
    edges: Ints
    row: Ints
    """Of `fixes`."""
    along_m: Floats
    """Where a vehicle passed a terminal between two pings, the outer one lies beyond the path's end."""
    ends_m: Floats
    """(trip, 2): where it started and ended, if that was not at the stop itself. Otherwise NaN."""
    own_s: Floats
    """(trip, 2): the span of its own pings; NaN if all are."""
    waiting_s: Floats
    """(trip, 2): that span, with the layovers at its ends."""


@compiled
def follow(fixes: Fixes, pattern: Ints, patterns: Patterns, due_s: Floats, pace_mps: Floats) -> Progress:
    """`due_s` is when each trip should leave, or NaN without a timetable, and `pace_mps` its speed from end to end."""
    size, trips = len(fixes.seconds), len(pattern)
    edges, row, along_m, n = np.zeros(trips + 1, np.int64), np.empty(size, np.int64), np.empty(size), 0
    ends_m, own_s, waiting_s = np.full((trips, 2), np.nan), np.full((trips, 2), np.nan), np.full((trips, 2), np.nan)
    for k in range(trips):
        mode = MODES[patterns.mode[pattern[k]] if pattern[k] >= 0 else BUS]
        rows = _forward_run(fixes, k, mode)
        if len(rows):
            first, last = patterns.start[pattern[k]], patterns.start[pattern[k] + 1] - 1
            rows = rows[_is_before_turn(fixes, k, rows, AT_START, patterns, first, pace_mps[k], mode) :]
            rows = rows[: len(rows) - _is_before_turn(fixes, k, rows, AT_END, patterns, last, pace_mps[k], mode)]
            waiting_s[k, 0], waiting_s[k, 1] = fixes.seconds[rows[0]], fixes.seconds[rows[-1]]
            rows = _between_layovers(fixes, rows, patterns, pattern[k], due_s[k], ends_m[k])
            own_s[k, 0], own_s[k, 1] = _own_span(fixes, rows, mode)
            before_m = _reach_terminal(fixes, k, rows[0], AT_START, patterns, first, mode, ends_m[k])
            after_m = _reach_terminal(fixes, k, rows[-1], AT_END, patterns, last, mode, ends_m[k])
            if not np.isnan(before_m):
                row[n], along_m[n], n = rows[0] - 1, before_m, n + 1
            for i in rows:
                row[n], along_m[n], n = i, fixes.along_m[i], n + 1
            if not np.isnan(after_m):
                row[n], along_m[n], n = rows[-1] + 1, after_m, n + 1
        edges[k + 1] = n
    return Progress(fixes, edges, row[:n], along_m[:n], ends_m, own_s, waiting_s)


@compiled
def _forward_run(fixes: Fixes, k: int, mode: Mode) -> Ints:
    """The rows of the run that gains most distance, from the last wait at its start to the first at its end."""
    along, rows, count = fixes.along_m, np.empty(fixes.edges[k + 1] - fixes.edges[k], np.int64), 0
    for i in range(fixes.edges[k], fixes.edges[k + 1]):
        if not np.isnan(along[i]):
            if count >= 2 and _is_spike(fixes, rows[count - 2], rows[count - 1], i, mode):
                count -= 1
            rows[count], count = i, count + 1
    if not count:
        return rows[:0]
    lowest, first, last = 0, 0, 0
    for j in range(count):
        if along[rows[j]] < along[rows[lowest]]:
            lowest = j
        if along[rows[j]] - along[rows[lowest]] > along[rows[last]] - along[rows[first]]:
            first, last = lowest, j
    near_m = min(mode.terminal_m, max((along[rows[last]] - along[rows[first]]) / 3, 10.0))
    low, high = along[rows[first]] + near_m, along[rows[last]] - near_m
    for j in range(first, last):
        first = j if along[rows[j]] < low else first
    for j in range(last, first, -1):
        last = j if along[rows[j]] > high else last
    while first > 0 and along[rows[first - 1]] < low and rows[first] - rows[first - 1] <= 2:
        first -= 1
    while last < count - 1 and along[rows[last + 1]] > high and rows[last + 1] - rows[last] <= 2:
        last += 1
    return rows[first : last + 1]


@compiled_lean
def _is_spike(fixes: Fixes, before: int, here: int, after: int, mode: Mode) -> bool:
    along = fixes.along_m
    beyond_m = max(along[here] - max(along[before], along[after]), min(along[before], along[after]) - along[here])
    return beyond_m > STRAY_M and 2 * beyond_m > mode.cruise_mps * (fixes.seconds[after] - fixes.seconds[before]) / 2


@compiled_lean
def _is_before_turn(
    fixes: Fixes, k: int, rows: Ints, step: int, patterns: Patterns, call: int, pace_mps: float, mode: Mode
) -> int:
    """1 if the run's outermost ping is really on the far side of the terminal, on a way that runs beside this one.

    The terminal lies in one of the two intervals around that ping. It is the one that leaves an ordinary pace in
    the other.
    """
    if len(rows) < 2:
        return 0
    row, inner = (rows[0], rows[1]) if step < 0 else (rows[-1], rows[-2])
    here_m, inner_m = (
        abs(patterns.along_m[call] - fixes.along_m[row]),
        abs(patterns.along_m[call] - fixes.along_m[inner]),
    )
    if here_m <= mode.terminal_m or inner != row - step or not fixes.edges[k] <= row + step < fixes.edges[k + 1]:
        return 0
    if fixes.is_others[row + step]:  # Matching has settled it.
        return 0
    outer_m = chord_m(fixes.points, row + step, patterns.points, call)
    outer_s, inner_s = (
        abs(fixes.seconds[row + step] - fixes.seconds[row]),
        abs(fixes.seconds[row] - fixes.seconds[inner]),
    )
    this_side = max((outer_m + here_m) / (BRISK * pace_mps) - outer_s, 0.0) + abs(
        inner_s - (inner_m - here_m) / pace_mps
    )
    far_side = max((inner_m + here_m) / (BRISK * pace_mps) - inner_s, 0.0) + abs(
        outer_s - (outer_m - here_m) / pace_mps
    )
    return int(far_side < this_side and outer_m > here_m and inner_m + here_m <= 2 * BRISK * pace_mps * inner_s)


@compiled_lean
def _end_of_wait(fixes: Fixes, rows: Ints, i: int) -> tuple[int, int]:
    """The last ping of the wait that begins at ping i, and the last of those at which the vehicle was still."""
    along, seconds, j, still = fixes.along_m, fixes.seconds, i, i
    while j + 1 < len(rows):
        step_s = seconds[rows[j + 1]] - seconds[rows[j]]
        is_still = along[rows[j + 1]] - along[rows[j]] <= STILL_MPS * step_s
        if along[rows[j + 1]] - along[rows[i]] > SPOT_M and not (is_still and step_s >= SPOT_S):
            break
        j += 1
        still = j if is_still else still
    return j, still


@compiled
def _between_layovers(fixes: Fixes, rows: Ints, patterns: Patterns, p: int, due_s: float, ends_m: Floats) -> Ints:
    """Cut the run where the vehicle lies over down the road from its first stop, or short of its last."""
    along, seconds, stops_m = fixes.along_m, fixes.seconds, patterns.along_m[patterns.start[p] : patterns.start[p + 1]]
    near_m = MODES[patterns.mode[p]].terminal_m
    reach_m, first, last, i = min(SPOT_REACH_M, SPOT_REACH_SHARE * (stops_m[-1] - stops_m[0])), 0, len(rows) - 1, ZERO
    # A train that waits outside its terminal still has its passengers on board.
    short_m = (
        np.inf
        if patterns.mode[p] == TRAIN
        else max(stops_m[-1] - reach_m / 2, min(stops_m[-2], stops_m[-1] - BAY_M - near_m))
    )
    while i < len(rows):
        here_m = along[rows[i]]
        j, still = _end_of_wait(fixes, rows, i) if here_m <= stops_m[0] + reach_m or here_m > short_m else (i, i)
        if seconds[rows[j]] - seconds[rows[i]] < SPOT_S:
            i += 1
            continue
        # A wait that began after the trip was due out is a delay on the way, unless it is in the terminal's own bays.
        is_in_time = not seconds[rows[i]] > due_s - SPOT_S / 2 or along[rows[still]] <= stops_m[0] + near_m + BAY_M
        if stops_m[0] + near_m < along[rows[still]] <= stops_m[0] + reach_m and is_in_time:
            first, ends_m[0] = i, along[rows[still]]
        elif short_m + near_m < along[rows[still]] < stops_m[-1] - near_m:
            last, ends_m[1] = j, along[rows[still]]
            break
        i = j + 1
    return rows[first : last + 1]


@compiled_lean
def _own_span(fixes: Fixes, rows: Ints, mode: Mode) -> tuple[float, float]:
    along, seconds, near_m, leaves, arrives = (
        fixes.along_m,
        fixes.seconds,
        max(SPOT_M, mode.terminal_m),
        0,
        len(rows) - 1,
    )
    while leaves < arrives and along[rows[leaves + 1]] < along[rows[0]] + near_m:
        leaves += 1
    while arrives > leaves and along[rows[arrives - 1]] > along[rows[-1]] - near_m:
        arrives -= 1
    return max(seconds[rows[leaves]] - BOARDING_S, seconds[rows[0]]), min(
        seconds[rows[arrives]] + ALIGHTING_S, seconds[rows[-1]]
    )


@compiled_lean
def _reach_terminal(
    fixes: Fixes, k: int, row: int, step: int, patterns: Patterns, call: int, mode: Mode, ends_m: Floats
) -> float:
    """For a run whose outermost `row` is not at the terminal: the distance along the path of the ping beyond, or NaN.

    The vehicle went by the terminal between the two if it had the time to. Failing that, if it was close and came no
    closer, its terminal is where it was.
    """
    side, beyond = (step + 1) // 2, row + step
    short_m = step * (patterns.along_m[call] - fixes.along_m[row])
    if not np.isnan(ends_m[side]) or not fixes.edges[k] <= beyond < fixes.edges[k + 1] or not patterns.placed[call]:
        return np.nan
    inner = min(max(row - step, fixes.edges[k]), fixes.edges[k + 1] - 1)
    step_m = chord_m(fixes.points, row, fixes.points, inner)
    stands = inner != row and step_m < max(SPOT_M / 3, STILL_MPS * abs(fixes.seconds[row] - fixes.seconds[inner]))
    further_m = chord_m(fixes.points, beyond, patterns.points, call)
    in_time = short_m + further_m <= BRISK * mode.cruise_mps * abs(fixes.seconds[beyond] - fixes.seconds[row])
    if mode.terminal_m < short_m <= mode.terminal_m + BAY_M and (stands or not in_time):
        ends_m[side] = fixes.along_m[row]
    elif in_time and not stands and short_m > mode.stand_spread_m:
        return patterns.along_m[call] + step * further_m
    return np.nan
