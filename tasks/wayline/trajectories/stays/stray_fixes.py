"""The compiled pass that tells sound fixes from stray ones, for stays and for the paths of trips.

A fix is stray if a much better one lies beside it in time, or if it belongs to a *burst*: fixes that the trace jumps
to and jumps back from, when nobody could have gone there, stayed and returned. Such a place is a *ghost*, like a
router's old address or a tablet at home. The latest ghost is remembered, so that its next burst needs no proof.
"""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import Flags, Floats, Ints
from wayline.machine.compiled import NO, YES, ZERO, compiled, compiled_inline, compiled_lean
from wayline.trajectories.stays.reach import HOUR_US, LEAP_M, MINUTE_US, SILENCE_US, least_us, squared_m, usual_us

MEMORY = ("ghost_x", "ghost_y", "ghost_z", "ghost_time", "trusted_from", "step_us")
"""The trace is trusted over a long burst once it has gone on for `TRUST_US` without a far jump of its own.
`step_us` is the time of its latest step."""
GHOST_X, GHOST_Y, GHOST_Z, GHOST_TIME, TRUSTED_FROM, STEP_US = range(len(MEMORY))
TRUST_US = 10 * MINUTE_US
STATED = -1.0
"""In place of an accuracy, it marks the fix of a visit that the source states. That is never stray."""
VAGUE_M, VAGUE_TIMES, BESIDE_US = 100.0, 4, 2 * MINUTE_US
"""A fix that is worse than this gives way to one that is so many times as good, and no farther off in time."""
BURST_US, BURST_FIXES, GHOST_US = 5 * MINUTE_US, 3, 24 * HOUR_US
"""A burst that is scattered lasts so long, or has so few fixes. One that keeps to one place may last a day."""
FAR_JUMPS, SETTING_OFF_STEPS = 10, 3
"""Within so many times the radius, fixes that go on outwards for so many steps are travel, whatever lies between."""
DENSE_US = MINUTE_US
"""A phone that records this often would have shown the way."""
CACHED_US = 2 * HOUR_US
"""After a flight, a phone may repeat for this long where it took off."""
UNDECIDED = -1


class Trace(NamedTuple):
    time: Floats
    points: Floats
    accuracy_m: Floats
    """0 where it is not known."""
    jump_m: float
    min_us: float
    """The shortest stay."""


@compiled
def are_sound(trace: Trace, edges: Ints) -> Flags:
    """For whole traces, of which the kth has the rows `edges[k]:edges[k + 1]`."""
    sound, count = np.empty(len(trace.time), np.int64), ZERO
    for k in range(len(edges) - 1):
        count = sift(trace, edges[k], edges[k + 1], YES, np.full(len(MEMORY), np.nan), sound, count)
    flags = np.zeros(len(trace.time), np.bool_)
    flags[sound[:count]] = True
    return flags


@compiled_lean
def sift(trace: Trace, first: int, stop: int, is_over: bool, memory: Floats, sound: Ints, count: int) -> int:
    """Add the sound rows of `first:stop` to the `count` in `sound`, and return the new count.

    The last of those that are there already is row `first - 1`, unless `memory` is blank, as at the start of a trace.
    Unless the trace `is_over`, the list ends where later fixes would have to tell.
    """
    time, points, accuracy_m = trace.time, trace.points, trace.accuracy_m
    last, row, ghost = -1 if np.isnan(memory[TRUSTED_FROM]) else first - 1, first, -1
    while row < stop:
        following, is_jump = row, last >= 0 and squared_m(points, last, row) > trace.jump_m**2
        if accuracy_m[row] > VAGUE_M:
            following = _after_vague(trace, last, row, stop, is_over)
        if following == row and last >= 0 and time[row] - time[last] > SILENCE_US:
            following = _after_cached(trace, last, row, stop, is_over, memory)
        if following == row and is_jump:
            following = _after_burst(trace, last, row, stop, is_over, memory, NO)
            ghost = ghost if following == row else row
        if following == UNDECIDED:
            break
        if following == row:
            if ghost >= 0:
                memory[GHOST_X], memory[GHOST_Y], memory[GHOST_Z] = points[ghost, 0], points[ghost, 1], points[ghost, 2]
                memory[GHOST_TIME], ghost = time[row], -1
            is_far = is_jump and squared_m(points, last, row) > (FAR_JUMPS * trace.jump_m) ** 2
            memory[STEP_US] = time[row] - time[last] if last >= 0 else np.inf
            if last < 0 or (is_far and _is_too_fast(trace, last, row, 4)):
                memory[TRUSTED_FROM] = time[row] + TRUST_US
            sound[count], count, last, following = row, count + 1, row, row + 1
        row = following
    if last >= 0:  # What no longer matters is forgotten, so that a change to one date leaves the later ones alone.
        if memory[TRUSTED_FROM] <= time[last]:
            memory[TRUSTED_FROM] = -np.inf
        if time[last] - memory[GHOST_TIME] > GHOST_US:
            memory[GHOST_X] = memory[GHOST_Y] = memory[GHOST_Z] = memory[GHOST_TIME] = np.nan
    return count


@compiled_inline
def _after_vague(trace: Trace, last: int, row: int, stop: int, is_over: bool) -> int:
    """`row` if it is the best that there is, and otherwise the next. Underground, phones repeat their last position."""
    time, accuracy_m = trace.time, trace.accuracy_m
    if last >= 0 and accuracy_m[last] < accuracy_m[row]:
        is_beside = time[row] - time[last] <= BESIDE_US and VAGUE_TIMES * accuracy_m[last] <= accuracy_m[row]
        if is_beside or squared_m(trace.points, last, row) == 0:
            return row + 1
    for other in range(row + 1, stop):
        if time[other] - time[row] > BESIDE_US:
            return row
        if 0 < VAGUE_TIMES * accuracy_m[other] <= accuracy_m[row]:
            return row + 1
    return row if is_over else UNDECIDED


@compiled_inline
def _after_cached(trace: Trace, last: int, row: int, stop: int, is_over: bool, memory: Floats) -> int:
    """After a silence: the row to which the trace leaps for good, if only the silence had time for that, or `row`."""
    for other in range(row, stop):
        if trace.time[other] - trace.time[row] > CACHED_US:
            return row
        if squared_m(trace.points, last, other) > LEAP_M**2:
            is_leap = squared_m(trace.points, other - 1, other) > LEAP_M**2 and _is_too_fast(trace, other - 1, other, 1)
            if other == row or not is_leap or _is_too_fast(trace, last, other, 1):
                return row
            following = _after_burst(trace, other - 1, other, stop, is_over, memory, YES)
            return following if following in (other, UNDECIDED) else row
    return row if is_over else UNDECIDED


@compiled_lean
def _after_burst(trace: Trace, last: int, row: int, stop: int, is_over: bool, memory: Floats, has_flown: bool) -> int:
    """The trace jumps from `last` to `row`. Returns the row after the burst that begins there, or `row` for none.

    With `has_flown`, a silence before `last` would explain the jump, so only a jump back speaks against it.
    """
    time, points, accuracy_m, jump = trace.time, trace.points, trace.accuracy_m, trace.jump_m**2
    away, is_one_place = np.inf, True
    for end in range(row, stop):
        lasts_us, away = time[end] - time[row], min(away, squared_m(points, last, end))
        is_one_place = is_one_place and squared_m(points, row, end) <= (trace.jump_m + accuracy_m[end]) ** 2
        is_brief = lasts_us < trace.min_us and (lasts_us <= BURST_US or end - row < BURST_FIXES)
        if away <= jump or accuracy_m[end] == STATED or not (is_brief or (is_one_place and lasts_us <= GHOST_US)):
            return row
        if end + 1 == stop:
            break
        if squared_m(points, end, end + 1) > jump:
            is_trusted = has_flown or time[last] >= memory[TRUSTED_FROM]
            if _is_stray(trace, last, row, end, away, is_one_place, is_trusted, memory):
                return _unless_setting_off(trace, last, row, end, stop, is_over)
            is_back = 4 * squared_m(points, last, end + 1) < away
            if is_one_place and is_back and _is_too_fast(trace, end, end + 1, 4):
                return _unless_resumed(trace, row, end, stop, is_over)
    if not is_over:
        return UNDECIDED
    return (
        stop
        if not has_flown and time[stop - 1] - time[row] < trace.min_us and _is_too_fast(trace, last, row, 4)
        else row
    )


@compiled_lean
def _is_stray(
    trace: Trace, last: int, row: int, end: int, away: float, is_one_place: bool, is_trusted: bool, memory: Floats
) -> bool:
    """Of the fixes from `row` to `end`, which the trace jumps to and from. `away` is their least squared distance."""
    time, points, following = trace.time, trace.points, end + 1
    back, on = squared_m(points, end, following), squared_m(points, last, following)
    is_known, is_short = _is_ghost(trace, last, row, memory), time[end] - time[row] < trace.min_us
    is_sudden_in, is_sudden_out = _is_too_fast(trace, last, row, 1), _is_too_fast(trace, end, following, 1)
    is_hasty_in, is_hasty_out = _is_hasty(trace, last, row), _is_hasty(trace, end, following)
    is_sudden_in = is_sudden_in or (is_hasty_in and is_hasty_out and _is_unseen(trace, last, row, memory))
    if not is_short and not (is_known or (is_sudden_in and is_trusted)):
        return False
    if 4 * on < min(away, back):  # The trace is back where it was.
        errand_us = max(trace.min_us, BURST_US) + 2 * usual_us(np.sqrt(away))
        return is_known or is_hasty_in or is_hasty_out or time[following] - time[last] < errand_us
    # Or the person has moved meanwhile.
    if not (is_one_place and (is_known or is_sudden_in or is_sudden_out)):
        return False
    if is_short and on < min(back, 4 * away):
        return True
    is_far = min(away, back) > (FAR_JUMPS * trace.jump_m) ** 2 and not _is_too_fast(trace, last, following, 1)
    is_leap = away > LEAP_M**2 and _is_too_fast(trace, last, row, 4)
    return is_far and (is_leap or (is_hasty_in and is_hasty_out and (is_known or on < back or not is_short)))


@compiled_lean
def _unless_setting_off(trace: Trace, last: int, row: int, end: int, stop: int, is_over: bool) -> int:
    """When a person leaves a second device behind, it is the way back that is the jump."""
    time, points = trace.time, trace.points
    out_m, steps, latest = np.sqrt(squared_m(points, last, row)), 0, row
    if out_m > FAR_JUMPS * trace.jump_m:
        return end + 1
    for other in range(row + 1, stop):
        if time[other] - time[row] > BURST_US:
            return end + 1
        off_m, step_m = np.sqrt(squared_m(points, last, other)), np.sqrt(squared_m(points, latest, other))
        is_outwards = off_m > max(np.sqrt(squared_m(points, last, latest)) + trace.jump_m / 10, step_m)
        if is_outwards and not _is_too_fast(trace, latest, other, 1):
            steps, latest = steps + 1, other
            if steps >= SETTING_OFF_STEPS and off_m > out_m + trace.jump_m / 2:
                return row
    return end + 1 if is_over else UNDECIDED


@compiled_lean
def _unless_resumed(trace: Trace, row: int, end: int, stop: int, is_over: bool) -> int:
    """Only the way back is impossible. Then it is the burst that is stray, unless the trace soon returns to it."""
    for other in range(end + 2, stop):
        if trace.time[other] - trace.time[end + 1] > max(trace.min_us, BURST_US):
            return end + 1
        if squared_m(trace.points, end, other) <= trace.jump_m**2:
            return row
    return end + 1 if is_over else UNDECIDED


@compiled_lean
def _is_unseen(trace: Trace, last: int, row: int, memory: Floats) -> bool:
    """Whether a phone that was recording shows none of a long way."""
    return bool(
        memory[STEP_US] <= DENSE_US and squared_m(trace.points, last, row) > (FAR_JUMPS * trace.jump_m / 2) ** 2
    )


@compiled_inline
def _is_ghost(trace: Trace, last: int, row: int, memory: Floats) -> bool:
    point = trace.points[row]
    off = (point[0] - memory[GHOST_X]) ** 2 + (point[1] - memory[GHOST_Y]) ** 2 + (point[2] - memory[GHOST_Z]) ** 2
    return bool(off <= trace.jump_m**2 / 4 and trace.time[last] - memory[GHOST_TIME] <= GHOST_US)


@compiled_inline
def _is_hasty(trace: Trace, i: int, j: int) -> bool:
    """In under half the usual time, which a whole trip seldom is."""
    return bool(2 * (trace.time[j] - trace.time[i]) < usual_us(np.sqrt(squared_m(trace.points, i, j))))


@compiled_inline
def _is_too_fast(trace: Trace, i: int, j: int, times: float) -> bool:
    length_m = np.sqrt(squared_m(trace.points, i, j)) - trace.accuracy_m[i] - trace.accuracy_m[j]
    return bool(times * (trace.time[j] - trace.time[i]) < least_us(max(length_m, 0.0)))
