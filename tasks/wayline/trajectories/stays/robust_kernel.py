"""The compiled walk of the robust method. It extends the state of `scan_kernel`, and differs in four ways.

- It passes over what `stray_fixes` finds.
- A run is held to the mean of its fixes, weighted by their accuracy, and not to its first fix.
- A run starts and ends where the object is *still*: where a fix some minutes later has got nowhere.
- A silence is a stay as far as its two ends show one, and the time that travel cannot fill is *spare* for stays.

All but the second need a look ahead. Fixes that cannot be judged by the end of a step are carried to the next.
"""

import numpy as np

from wayline.geodesy import Floats, Ints
from wayline.machine.compiled import NO, ZERO, compiled, compiled_inline, compiled_lean
from wayline.trajectories.stays import scan_kernel
from wayline.trajectories.stays.reach import HOUR_US, MINUTE_US, SILENCE_US, spare_us, squared_m
from wayline.trajectories.stays.scan_kernel import (
    BLIND,
    CARRIED,
    COUNT,
    DX,
    DY,
    DZ,
    END,
    LAST,
    LEFT,
    LEFT_LAT,
    LEFT_LON,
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
    end_journey,
)
from wayline.trajectories.stays.stray_fixes import sift
from wayline.trajectories.stays.trace import MEMORY, STATED, Trace

# Of the open run: when the object last strode away from its door, its best accuracy, its stated fixes, the spare time
# before it, and its silences, with the longest.
_RUN = ("strode", "best", "stated", "spare_before", "gap", "gap_start", "gap_end")
# The speed of the step to the next fix, and the spare time before it. So many of the carried fixes are sifted already.
_NEXT = ("pace", "spare", "sifted")
STATE = (*scan_kernel.STATE, *_RUN, *_NEXT, *MEMORY)
STRODE, BEST, STATED_FIXES, SPARE_BEFORE, GAP, GAP_START, GAP_END = map(STATE.index, _RUN)
PACE, SPARE, SIFTED = map(STATE.index, _NEXT)
SIFTING = STATE.index(MEMORY[0])

STILL_US, STILL_MPS, STILL_SHARE = 2 * MINUTE_US, 0.25, 0.125
"""Over this time, a still object is slower than this, or keeps within its accuracy or this share of the radius."""
STILL_PARTS = 4
STRIDE_US, STRIDE_STEPS = 20e6, 4
"""So many steps in about this time tell a walk from the errors of the fixes."""
DOOR_SHARE, HALT_SHARE = 0.2, 0.15
"""Beyond this share of the radius from the centre, a halt of this share of the shortest stay is still on the way."""
CUT_SHARE = 0.5
"""Of the shortest stay, this much is enough at either end of a trace."""
GOOD_ACCURACY_M = 20.0
"""A fix that claims to be better gets no more weight."""
UNSEEN_US = 20 * MINUTE_US
"""A stay is not observed in a longer silence."""
WAKE_M, WAKE_S, WALK_MPS, RIDE_MPS, FASTEST_MPS = 2000.0, 300.0, 1.2, 3.0, 30.0
"""A sleeping phone wakes within this distance of setting off, plus the way of so many seconds."""
DOUBTFUL_SHARE = 0.25
"""Of that way, if the phone was not seen to come to rest before it was silent for a day."""
RECORDING_FIXES, AWAKE_US, AHEAD_US = 5, 30 * MINUTE_US, 2 * HOUR_US
"""So many fixes within the first time show a phone that is awake, and within the second one that records at all."""
LOST_US = 12 * HOUR_US
"""More spare time than this loses the trace, unless a phone that records is found where it was."""


@compiled
def walk(fixes: Fixes, states: Floats, step_ends: Floats, unknown: Ints, rule: Rule, found: Found) -> Floats:
    """As `scan_kernel.walk`."""
    carries, carried = np.empty((len(states) + 1, states.shape[1] + len(CARRIED))), ZERO
    time, sound, count = fixes.time, found.sound, ZERO
    trace = Trace(time, fixes.points, fixes.accuracy_m, rule.radius_m, rule.min_us)
    for k in range(len(states)):
        state, first, i, stop, judged = states[k], fixes.edges[k], fixes.fresh[k], fixes.edges[k + 1], count
        while count - judged < state[SIFTED]:
            sound[count], count, first = first, count + 1, first + 1
        for step in range(len(step_ends)):
            if unknown[step]:
                state[UNSEEN] = 1
            has_more = True
            while has_more:
                while i < stop and time[i] < step_ends[step] and not time[i] - state[LAST] > rule.max_gap_us:
                    state[LAST], state[UNSEEN] = time[i], 0
                    i += 1
                has_more, silence = i < stop and time[i] < step_ends[step], step_ends[step] - state[LAST]
                is_over = has_more or silence > rule.max_gap_us or silence == np.inf or unknown[step] == BLIND
                count = sift(trace, first, i, is_over, state[SIFTING:], sound, count)
                first = i if is_over else sound[count - 1] + 1 if count > judged else first
                judged += _judge(found, k, step, state, trace, sound[judged:count], is_over, rule)
                if is_over:
                    state[:] = np.nan
            if _is_stay(state, rule, NO):
                _arrive(found, k, step, state)
            if not unknown[step] and not np.isnan(state[LAST]):
                state[SIFTED] = count - judged
                carries, carried = carry_on(carries, carried, state, (k, step, judged, count, first, i)), carried + 1
    return carries[:carried]


@compiled_lean
def _judge(found: Found, k: int, step: int, state: Floats, trace: Trace, sound: Ints, is_over: bool, rule: Rule) -> int:
    """Take the sound fixes into the state, as far as they can be judged. Returns how many that is."""
    time, count, later, soon = trace.time, len(sound), 0, 0
    for n in range(count):
        i, is_last = sound[n], n + 1 == count
        while later < count and (later <= n or time[sound[later]] - time[i] < min(STILL_US, rule.min_us)):
            later += 1
        while soon < min(later, count - 1) and (soon <= n or time[sound[soon]] - time[i] < STRIDE_US):
            soon += 1
        is_silence = not is_last and time[sound[n + 1]] - time[i] > SILENCE_US
        if not is_over and (later == count or (is_silence and time[sound[-1]] - time[sound[n + 1]] <= AHEAD_US)):
            return n
        if np.isnan(state[PACE]):
            state[SINCE], state[PACE] = time[i], 0
        is_striding, is_stated = _is_striding(trace, sound, n, soon), trace.accuracy_m[i] == STATED
        is_still = later < count and not is_striding and _is_still(trace, sound, n, later)
        off = _off_squared(state, trace.points, i)
        is_off = off > (DOOR_SHARE * rule.radius_m + trace.accuracy_m[i]) ** 2
        halt_us = HALT_SHARE * rule.min_us
        if is_striding and is_off:
            state[STRODE] = time[i]
        if not _is_inside(state, trace, i) or (state[STRODE] == time[i] and state[END] - state[START] < halt_us):
            if not np.isnan(state[START]):
                _close(found, k, step, state, 0.0, np.nan, rule)
            if is_still or is_silence or is_stated or rule.min_us == 0 or (is_last and state[PACE] == 0):
                _open(state, trace, i)
        state[SEEN] += 1
        if is_still:
            state[UNTIL] = time[sound[later]]
        is_on_the_way = is_striding or (is_off and state[STRODE] > state[END] > time[i] - halt_us)
        is_there = time[i] <= state[UNTIL] or (
            off <= (STILL_SHARE * rule.radius_m) ** 2 and state[COUNT] + 1 == state[SEEN]
        )
        if is_stated or state[WEIGHT] == 0 or (is_there and not is_on_the_way):
            _take(state, trace, i)
        if is_last:
            _lose(found, k, step, state, time[i], 0.0, rule)
        elif is_silence:
            _cross(found, k, step, state, trace, sound, n, rule)
        else:
            j = sound[n + 1]
            state[PACE], state[SPARE] = 1e6 * np.sqrt(squared_m(trace.points, i, j)) / (time[j] - time[i]), 0
    return count


@compiled_inline
def _is_striding(trace: Trace, sound: Ints, n: int, soon: int) -> bool:
    """Whether dense fixes show a steady, straight movement, as their errors seldom do."""
    i, j, between = sound[n], sound[soon], sound[(n + soon) // 2]
    took_us, whole = trace.time[j] - trace.time[i], squared_m(trace.points, i, j)
    if soon - n < STRIDE_STEPS or took_us > 2 * STRIDE_US or whole <= (WALK_MPS / 2 * took_us / 1e6) ** 2:
        return False
    return bool(3 * max(squared_m(trace.points, i, between), squared_m(trace.points, between, j)) < whole)


@compiled_inline
def _is_still(trace: Trace, sound: Ints, n: int, later: int) -> bool:
    i, j, time, accuracy_m = sound[n], sound[later], trace.time, trace.accuracy_m
    crawled_m = min(STILL_MPS * (time[j] - time[i]) / 1e6, trace.jump_m)
    limit = max(crawled_m, STILL_SHARE * trace.jump_m, min(accuracy_m[i], accuracy_m[j])) ** 2
    if squared_m(trace.points, i, j) > limit or time[j] - time[sound[later - 1]] > SILENCE_US:
        return False
    for part in range(1, STILL_PARTS * (later > n + 1)):  # It may have gone round the block.
        if squared_m(trace.points, i, sound[n + (later - n) * part // STILL_PARTS]) > limit:
            return False
    return True


@compiled_inline
def _cross(found: Found, k: int, step: int, state: Floats, trace: Trace, sound: Ints, n: int, rule: Rule) -> None:
    """Account for the silence after the fix `n`, which lies in the open run."""
    time, woke = trace.time, n + 1
    i, j = sound[n], sound[woke]
    took_us, way_m = time[j] - time[i], np.sqrt(_off_squared(state, trace.points, j))
    following_us = np.inf
    if woke + RECORDING_FIXES <= len(sound):
        following_us = time[sound[woke + RECORDING_FIXES - 1]] - time[j]
    is_there = _is_inside(state, trace, j)
    is_at_rest = is_there or state[PACE] < RIDE_MPS or state[END] > state[START]
    state[PACE], state[SPARE] = 0, 0
    if following_us <= AWAKE_US and STATED not in (trace.accuracy_m[i], trace.accuracy_m[j]):
        speed = _waking_mps(trace, sound, woke)
        way_us = np.ceil(min(way_m / max(speed, WALK_MPS), (took_us - spare_us(way_m, took_us)) / 1e6)) * 1e6
        set_off = time[j] - way_us
        is_leaving = not is_there or (
            speed > WALK_MPS / 2 and way_m > STILL_SHARE * rule.radius_m + trace.accuracy_m[j]
        )
        is_doubtful = took_us > 2 * LOST_US and state[END] == state[START]
        reach_m = (WAKE_M + WAKE_S * speed) * (DOUBTFUL_SHARE if is_doubtful else 1)
        is_leaving = is_leaving and (is_at_rest or speed > WALK_MPS / 2)  # Else it rode on to where it wakes.
        if is_leaving and way_m <= reach_m and set_off >= max(time[i], state[START] + rule.min_us):
            state[END] = set_off
            _count_silence(state, time[i], set_off)
            _close(found, k, step, state, 0.0, np.nan, rule)
            return
    if is_there and (took_us <= LOST_US or following_us <= AHEAD_US or state[SEEN] >= RECORDING_FIXES):
        state[UNTIL] = time[j]
        _count_silence(state, time[i], time[j])
        return
    spare = spare_us(way_m, took_us)
    if spare > LOST_US or is_there:
        _lose(found, k, step, state, time[i], spare * is_at_rest, rule)
        state[SPARE] = spare / 2
    else:
        state[SPARE] = spare - _close(found, k, step, state, spare * is_at_rest * (state[END] == time[i]), np.nan, rule)


@compiled_lean
def _waking_mps(trace: Trace, sound: Ints, woke: int) -> float:
    j, later = sound[woke], woke + 1
    while later + 1 < len(sound) and trace.time[sound[later + 1]] - trace.time[j] <= STILL_US:
        later += 1
    took_s = (trace.time[sound[later]] - trace.time[j]) / 1e6
    return min(np.sqrt(squared_m(trace.points, j, sound[later])) / took_s, FASTEST_MPS)


@compiled_inline
def _is_inside(state: Floats, trace: Trace, i: int) -> bool:
    """False with no open run, whose NaN fails the comparison."""
    return _off_squared(state, trace.points, i) <= (trace.jump_m + max(state[BEST], trace.accuracy_m[i])) ** 2


@compiled_inline
def _off_squared(state: Floats, points: Floats, i: int) -> float:
    share = 1 / state[WEIGHT]
    dx, dy, dz = points[i, 0] - state[X], points[i, 1] - state[Y], points[i, 2] - state[Z]
    return (dx - share * state[DX]) ** 2 + (dy - share * state[DY]) ** 2 + (dz - share * state[DZ]) ** 2


@compiled_inline
def _open(state: Floats, trace: Trace, i: int) -> None:
    state[X], state[Y], state[Z] = trace.points[i, 0], trace.points[i, 1], trace.points[i, 2]
    state[SEEN] = state[WEIGHT] = state[DX] = state[DY] = state[DZ] = state[STATED_FIXES] = state[GAP] = 0.0
    state[START] = state[UNTIL] = trace.time[i]
    state[BEST], state[SPARE_BEFORE] = np.inf, state[SPARE] if state[SPARE] > 0 else 0.0


@compiled_inline
def _take(state: Floats, trace: Trace, i: int) -> None:
    accuracy_m, point = trace.accuracy_m[i], trace.points[i]
    weight = (GOOD_ACCURACY_M / max(accuracy_m, GOOD_ACCURACY_M)) ** 2
    state[DX] += weight * (point[0] - state[X])
    state[DY] += weight * (point[1] - state[Y])
    state[DZ] += weight * (point[2] - state[Z])
    state[WEIGHT], state[END], state[COUNT] = state[WEIGHT] + weight, trace.time[i], state[SEEN]
    state[BEST], state[STATED_FIXES] = min(state[BEST], accuracy_m), state[STATED_FIXES] + (accuracy_m == STATED)


@compiled_inline
def _count_silence(state: Floats, start: float, end: float) -> None:
    if end - start > UNSEEN_US:
        state[GAP] += end - start
        if not state[GAP_END] - state[GAP_START] >= end - start:
            state[GAP_START], state[GAP_END] = start, end


@compiled_inline
def _is_stay(state: Floats, rule: Rule, is_ending: bool) -> bool:
    """A run in which the trace begins or `is_ending` was longer than it is seen to be."""
    is_cut = is_ending or (np.isnan(state[LEFT]) and not state[SINCE] < state[START])
    return bool(state[END] - state[START] >= rule.min_us * (CUT_SHARE if is_cut else 1) or state[STATED_FIXES] > 1)


@compiled_lean
def _close(found: Found, k: int, step: int, state: Floats, spare_after: float, lost_at: float, rule: Rule) -> float:
    """End the open run. One that is too short takes what it lacks from the spare time around it, if that is enough.

    Returns what it took of `spare_after`. `lost_at` is the time of the last fix if the trace ends, and otherwise NaN.
    """
    if np.isnan(state[START]):
        return 0.0
    lacking, spare, taken = rule.min_us - (state[END] - state[START]), state[SPARE_BEFORE] + spare_after, 0.0
    if lacking > 0 and spare >= lacking and not _is_stay(state, rule, NO):
        taken = np.floor(lacking * spare_after / spare / 1e6) * 1e6
        state[START], state[END], state[GAP] = (
            state[START] - (lacking - taken),
            state[END] + taken,
            state[GAP] + lacking,
        )
    if _is_stay(state, rule, state[END] == lost_at):
        _arrive(found, k, step, state)
        emit_at_mean(found, k, step, state, state[END], state[WEIGHT])
        stay, lasts_us = found.stays[found.counts[0] - 1], state[END] - state[START]
        stay[-4] = 2 * state[GAP] > lasts_us or state[STATED_FIXES] == state[COUNT]
        stay[-3], stay[-2], stay[-1] = state[GAP] / 1e6, state[GAP_START], state[GAP_END]
    state[START] = state[END] = state[COUNT] = state[UNTIL] = state[SEEN] = state[WEIGHT] = np.nan
    state[X] = state[Y] = state[Z] = state[DX] = state[DY] = state[DZ] = np.nan
    for column in range(STRODE, PACE):
        state[column] = np.nan
    return taken


@compiled_inline
def _arrive(found: Found, k: int, step: int, state: Floats) -> None:
    count = found.counts[1]
    arrive(found, k, step, state)
    _note_ends(found, count, state)


@compiled_lean
def _lose(found: Found, k: int, step: int, state: Floats, time: float, spare: float, rule: Rule) -> None:
    """Nothing joins what follows the fix at `time` to what went before."""
    _close(found, k, step, state, spare * (state[END] == time), time, rule)
    count = found.counts[1]
    end_journey(found, k, step, state, time, NO)
    _note_ends(found, count, state)
    state[LEFT : LEFT_LAT + 1] = state[PACE:SIFTED] = np.nan


@compiled_inline
def _note_ends(found: Found, count: int, state: Floats) -> None:
    """If a journey has ended since there were `count`, add what is needed where its ends have no fix."""
    if found.counts[1] > count:
        journey = found.journeys[count]
        journey[-4], journey[-3] = state[LEFT_LON], state[LEFT_LAT]
        journey[-2] = np.degrees(np.arctan2(state[Y], state[X]))
        journey[-1] = np.degrees(np.arctan2(state[Z], np.hypot(state[X], state[Y])))
