"""The compiled walk of the robust method. It keeps the state of `scan_kernel`, and differs in three ways.

- Stray fixes are passed over: a short burst that jumps away and jumps back.
- A run is held to the mean of its fixes, weighted by their accuracy, and not to its first fix.
- A run starts and ends where the object is *still*: where a fix some minutes later has got nowhere.

The first and the last need a look ahead. Fixes that cannot be judged by the end of a step are carried to the next.
"""

import numpy as np

from wayline.geodesy import Flags, Floats, Ints
from wayline.machine.compiled import compiled, compiled_lean
from wayline.trajectories.stays.scan_kernel import (
    CARRY_WIDTH,
    COUNT,
    DX,
    DY,
    DZ,
    END,
    LAST,
    SEEN,
    SINCE,
    START,
    UNSEEN,
    UNTIL,
    WEIGHT,
    Fixes,
    Found,
    Rule,
    X,
    Y,
    Z,
    arrive,
    carry_on,
    emit_at_mean,
    end_trace,
)

BURST_US, BURST_FIXES, BURST_WITHIN_US = 300e6, 3, 7200e6
"""A burst lasts this long, or has this few fixes, and the sound fixes around it are at most this far apart."""
STILL_US, STILL_MPS, STILL_SHARE = 120e6, 0.25, 0.125
"""Over this time, a still object is slower than this, or keeps within its accuracy or this share of the radius."""
STILL_PARTS = 4
GOOD_ACCURACY_M = 20.0
"""A fix that claims to be better gets no more weight."""
UNDECIDED = -1


@compiled
def walk(fixes: Fixes, states: Floats, step_ends: Floats, unknown: Flags, rule: Rule, found: Found) -> Floats:
    """As `scan_kernel.walk`."""
    carries, carried = np.empty((len(states) + 1, CARRY_WIDTH)), 0
    time, sound = fixes.time, np.empty(len(fixes.time), np.int64)
    for k in range(len(states)):
        state, first, i, stop = states[k], fixes.edges[k], fixes.fresh[k], fixes.edges[k + 1]
        for step in range(len(step_ends)):
            if unknown[step]:
                state[UNSEEN] = 1
            has_more = True
            while has_more:
                while i < stop and time[i] < step_ends[step] and not time[i] - state[LAST] > rule.max_gap_us:
                    if np.isnan(state[LAST]):
                        state[SINCE] = time[i]
                    state[LAST], state[UNSEEN] = time[i], 0
                    i += 1
                has_more, silence = i < stop and time[i] < step_ends[step], step_ends[step] - state[LAST]
                is_over = has_more or silence > rule.max_gap_us or silence == np.inf
                count = sound_fixes(time, fixes.points, first, i, is_over, rule.radius_m, rule.min_us, sound)
                judged = _judge(found, k, step, state, fixes, sound, count, is_over, rule)
                first = sound[judged] if judged < count else i
                if is_over:
                    _close(found, k, step, state, rule)
                    end_trace(found, k, step, state)
            if state[END] - state[START] >= rule.min_us:
                arrive(found, k, step, state)
            if not unknown[step] and not np.isnan(state[LAST]):
                carries, carried = carry_on(carries, carried, state, k, step, first, i), carried + 1
    return carries[:carried]


@compiled_lean
def sound_fixes(
    time: Floats, points: Floats, first: int, stop: int, is_over: bool, jump_m: float, min_us: float, sound: Ints
) -> int:
    """Put the rows that are not stray in `sound`, and return their number. Unless the trace `is_over`, the list ends
    where later fixes would have to tell."""
    count, row = 0, first
    while row != UNDECIDED and row < stop:
        sound[count], count = row, count + 1
        if row + 1 < stop and _squared(points, row, row + 1) > jump_m**2:
            row = _after_jump(time, points, row, stop, is_over, jump_m, min_us)
        else:
            row += 1
    return count


@compiled_lean
def _after_jump(time: Floats, points: Floats, row: int, stop: int, is_over: bool, jump_m: float, min_us: float) -> int:
    """The next sound row. A jump back counts if it ends less than half as far from `row` as all of the burst."""
    away = np.inf
    for last in range(row + 1, stop):
        lasts_us, away = time[last] - time[row + 1], min(away, _squared(points, row, last))
        if away <= jump_m**2 or lasts_us >= min_us or (lasts_us > BURST_US and last - row > BURST_FIXES):
            return row + 1
        if last + 1 < stop:
            if time[last + 1] - time[row] > BURST_WITHIN_US:
                return row + 1
            back = _squared(points, last, last + 1)
            if back > jump_m**2 and 4 * _squared(points, row, last + 1) < min(away, back):
                return last + 1
    return row + 1 if is_over else UNDECIDED


@compiled_lean
def _judge(
    found: Found, k: int, step: int, state: Floats, fixes: Fixes, sound: Ints, count: int, is_over: bool, rule: Rule
) -> int:
    """Take the sound fixes into the state, as far as they can be judged. Returns how many that is."""
    time, points, accuracy_m, later = fixes.time, fixes.points, fixes.accuracy_m, 0
    for n in range(count):
        i = sound[n]
        while later < count and (later <= n or time[sound[later]] - time[i] < min(STILL_US, rule.min_us)):
            later += 1
        if later == count and not is_over:
            return n
        is_still = False
        if later < count:
            j = sound[later]
            crawled_m = min(STILL_MPS * (time[j] - time[i]) / 1e6, rule.radius_m)
            limit_m = max(crawled_m, STILL_SHARE * rule.radius_m, min(accuracy_m[i], accuracy_m[j]))
            is_still = _squared(points, i, j) <= limit_m**2
            for part in range(1, STILL_PARTS * (later > n + 1)):  # It may have gone round the block.
                between = sound[n + (later - n) * part // STILL_PARTS]
                is_still = is_still and _squared(points, i, between) <= limit_m**2
        dx, dy, dz = points[i, 0] - state[X], points[i, 1] - state[Y], points[i, 2] - state[Z]
        share = 1 / state[WEIGHT]
        off = (dx - share * state[DX]) ** 2 + (dy - share * state[DY]) ** 2 + (dz - share * state[DZ]) ** 2
        if not off <= (rule.radius_m + accuracy_m[i]) ** 2:  # Also with no open run, whose NaN fails the comparison.
            _close(found, k, step, state, rule)
            if not is_still:
                continue
            state[START], state[X], state[Y], state[Z] = time[i], points[i, 0], points[i, 1], points[i, 2]
            state[SEEN] = state[WEIGHT] = state[DX] = state[DY] = state[DZ] = dx = dy = dz = 0.0
        state[SEEN] += 1
        if is_still:
            state[UNTIL] = time[sound[later]]
        if time[i] <= state[UNTIL]:
            weight = (GOOD_ACCURACY_M / max(accuracy_m[i], GOOD_ACCURACY_M)) ** 2
            state[DX], state[DY], state[DZ] = state[DX] + weight * dx, state[DY] + weight * dy, state[DZ] + weight * dz
            state[WEIGHT], state[END], state[COUNT] = state[WEIGHT] + weight, time[i], state[SEEN]
    return count


@compiled_lean
def _close(found: Found, k: int, step: int, state: Floats, rule: Rule) -> None:
    if state[END] - state[START] >= rule.min_us:
        emit_at_mean(found, k, step, state, state[END], state[WEIGHT])
    state[START] = state[END] = state[COUNT] = state[UNTIL] = state[SEEN] = state[WEIGHT] = np.nan
    state[X] = state[Y] = state[Z] = state[DX] = state[DY] = state[DZ] = np.nan


@compiled_lean
def _squared(points: Floats, i: int, j: int) -> float:
    return (points[i, 0] - points[j, 0]) ** 2 + (points[i, 1] - points[j, 1]) ** 2 + (points[i, 2] - points[j, 2]) ** 2
