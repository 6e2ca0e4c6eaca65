"""Judges a *burst*: fixes that a trace jumps to and from, as with a router's old address or a tablet at home.

A burst is stray if nobody could have gone there and come back. The longer it lasts, the more proof that takes. Its
place is then a *ghost*, and the latest ghost's next burst needs less.
"""

import numpy as np

from wayline.geodesy import Floats
from wayline.machine.compiled import compiled_inline, compiled_lean
from wayline.trajectories.stays.reach import HOUR_US, LEAP_M, MINUTE_US, SILENCE_US, squared_m, usual_us
from wayline.trajectories.stays.trace import (
    FAR_JUMPS,
    GHOST_TIME,
    GHOST_X,
    GHOST_Y,
    GHOST_Z,
    STATED,
    STEP_US,
    TRUSTED_FROM,
    UNDECIDED,
    Trace,
    is_too_fast,
    latest_step_m,
)

BRIEF_US, BRIEF_FIXES, GHOST_US = 5 * MINUTE_US, 3, 24 * HOUR_US
"""A burst that is scattered lasts so long, or has so few fixes. One that keeps to one place may last a day."""
RIDING_MPS, SPURT_MPS = 3.0, 20.0
"""From the first speed on, the trace is under way. It may then double its speed, and gain the second."""
SLOWER_TIMES = 3
"""A burst whose fixes come steadily, but so many times as far apart as the trace's, may be of another device."""
SETTING_OFF_STEPS = 3
"""Fixes that go on outwards for so many steps are travel, whatever lies between them."""


@compiled_lean
def after_burst(trace: Trace, last: int, row: int, stop: int, is_over: bool, memory: Floats, has_flown: bool) -> int:
    """The trace jumps from `last` to `row`. Returns the row after the stray burst that begins there, or `row`.

    With `has_flown`, a silence before `last` would explain the jump, so only a jump back speaks against it.
    """
    time, points, accuracy_m, jump = trace.time, trace.points, trace.accuracy_m, trace.jump_m**2
    away, is_one_place, moved = np.inf, True, row
    for end in range(row, stop):
        away = min(away, squared_m(points, last, end))
        is_one_place = is_one_place and squared_m(points, row, end) <= (trace.jump_m + accuracy_m[end]) ** 2
        moved = end if squared_m(points, moved, end) > 0 else moved  # Later repeats may be frozen on the way back.
        may_last = _is_brief(trace, row, end) or (is_one_place and time[end] - time[row] <= GHOST_US)
        if away <= jump or accuracy_m[end] == STATED or not may_last:
            return row
        if end + 1 < stop and squared_m(points, end, end + 1) > jump:
            if time[end] - time[row] < trace.min_us:
                is_stray = _is_short_and_stray(trace, last, row, end, away, is_one_place, memory)
            else:
                is_trusted = has_flown or time[last] >= memory[TRUSTED_FROM]
                is_stray = is_trusted and _is_long_and_stray(trace, last, row, end, away, memory)
            if is_stray:
                return _unless_setting_off(trace, last, row, end, stop, is_over)
            is_back, is_far = 4 * squared_m(points, last, end + 1) < away, away > FAR_JUMPS**2 * jump
            if is_one_place and is_back and is_far and is_too_fast(trace, moved if moved > row else end, end + 1, 4.0):
                return _unless_resumed(trace, row, end, stop, is_over)
    if not is_over:
        return UNDECIDED
    is_short = time[stop - 1] - time[row] < trace.min_us
    return stop if is_short and not has_flown and is_too_fast(trace, last, row, 4.0) else row


@compiled_lean
def _is_short_and_stray(
    trace: Trace, last: int, row: int, end: int, away: float, is_one_place: bool, memory: Floats
) -> bool:
    """Of the fixes from `row` to `end`. `away` is their least squared distance from `last`."""
    following = end + 1
    if not is_one_place and _is_coming_back(trace, last, end):
        return False
    back, on = squared_m(trace.points, end, following), squared_m(trace.points, last, following)
    is_sudden = _is_sudden(trace, last, row, memory) or _is_sudden(trace, end, following, memory)
    is_known = is_one_place and _is_ghost(trace, last, row, memory) and not _is_in_pace(trace, last, row, memory)
    is_proven = is_sudden or is_known
    if 4 * on >= min(away, back):  # The person has moved meanwhile.
        is_passed = on < min(back, 4 * away) or (on < back and _is_far_off_the_way(trace, last, end, away))
        return is_one_place and is_proven and is_passed
    away_us = trace.time[following] - trace.time[last]
    if _is_riding(memory) or not is_one_place:  # It may have turned round.
        return is_proven or (away_us < trace.min_us and _is_brief(trace, row, end))
    is_hurried = away_us < max(trace.min_us, BRIEF_US) + 2 * usual_us(np.sqrt(away))
    return is_proven or is_hurried or _is_hasty(trace, last, row, 2.0) or _is_hasty(trace, end, following, 2.0)


@compiled_lean
def _is_long_and_stray(trace: Trace, last: int, row: int, end: int, away: float, memory: Floats) -> bool:
    """As `_is_short_and_stray`, of a burst in one place that would be a stay."""
    following, is_proven = end + 1, _is_sudden(trace, last, row, memory)
    step_us = (trace.time[end] - trace.time[row]) / max(end - row, 1)
    is_hasty = _is_hasty(trace, last, row, 2.0) and _is_hasty(trace, end, following, 2.0)
    if SLOWER_TIMES * memory[STEP_US] <= step_us and step_us <= SILENCE_US:
        is_unseen = is_hasty and _is_hasty(trace, last, row, 4.0) and not _is_in_pace(trace, last, row, memory)
        is_far = away > (FAR_JUMPS * trace.jump_m) ** 2
        is_proven = is_proven or (is_unseen and is_far) or _is_ghost(trace, last, row, memory)
    if 4 * squared_m(trace.points, last, following) < min(away, squared_m(trace.points, end, following)):
        return is_proven
    is_leap = away > LEAP_M**2 and is_too_fast(trace, last, row, 4.0)
    return is_proven and (is_hasty or is_leap) and _is_far_off_the_way(trace, last, end, away)


@compiled_inline
def _is_coming_back(trace: Trace, last: int, end: int) -> bool:
    """Whether the steps to `end` and on from it both lead towards `last`, at speeds that a vehicle has."""
    is_nearer = squared_m(trace.points, last, end) < squared_m(trace.points, last, end - 1)
    return is_nearer and not (is_too_fast(trace, end - 1, end, 3.0) or is_too_fast(trace, end, end + 1, 3.0))


@compiled_inline
def _is_far_off_the_way(trace: Trace, last: int, end: int, away: float) -> bool:
    """Whether the trace can do without a burst that is far from the fixes on both its sides."""
    is_far = min(away, squared_m(trace.points, end, end + 1)) > (FAR_JUMPS * trace.jump_m) ** 2
    return is_far and not is_too_fast(trace, last, end + 1, 1.0)


@compiled_lean
def _unless_setting_off(trace: Trace, last: int, row: int, end: int, stop: int, is_over: bool) -> int:
    """When a person leaves a second device behind, it is the way back that is the jump."""
    time, points = trace.time, trace.points
    out_m, steps, latest = np.sqrt(squared_m(points, last, row)), 0, row
    if out_m > FAR_JUMPS * trace.jump_m:
        return end + 1
    for other in range(row + 1, stop):
        if time[other] - time[row] > BRIEF_US:
            return end + 1
        off_m, step_m = np.sqrt(squared_m(points, last, other)), np.sqrt(squared_m(points, latest, other))
        is_outwards = off_m > max(np.sqrt(squared_m(points, last, latest)) + trace.jump_m / 10, step_m)
        if is_outwards and not is_too_fast(trace, latest, other, 1.0):
            steps, latest = steps + 1, other
            if steps >= SETTING_OFF_STEPS and off_m > out_m + trace.jump_m / 2:
                return row
    return end + 1 if is_over else UNDECIDED


@compiled_lean
def _unless_resumed(trace: Trace, row: int, end: int, stop: int, is_over: bool) -> int:
    """Only the way back is impossible. Then it is the burst that is stray, unless the trace soon returns to it."""
    for other in range(end + 2, stop):
        if trace.time[other] - trace.time[end + 1] > max(trace.min_us, BRIEF_US):
            return end + 1
        if squared_m(trace.points, end, other) <= trace.jump_m**2:
            return row
    return end + 1 if is_over else UNDECIDED


@compiled_inline
def _is_ghost(trace: Trace, last: int, row: int, memory: Floats) -> bool:
    point = trace.points[row]
    off = (point[0] - memory[GHOST_X]) ** 2 + (point[1] - memory[GHOST_Y]) ** 2 + (point[2] - memory[GHOST_Z]) ** 2
    return bool(off <= trace.jump_m**2 / 4 and trace.time[last] - memory[GHOST_TIME] <= GHOST_US)


@compiled_inline
def _is_hasty(trace: Trace, i: int, j: int, times: float) -> bool:
    """So many times as quick as is usual for a whole trip."""
    return bool(times * (trace.time[j] - trace.time[i]) < usual_us(np.sqrt(squared_m(trace.points, i, j))))


@compiled_inline
def _is_brief(trace: Trace, row: int, end: int) -> bool:
    lasts_us = trace.time[end] - trace.time[row]
    return bool(lasts_us < trace.min_us and (lasts_us <= BRIEF_US or end - row < BRIEF_FIXES))


@compiled_inline
def _is_riding(memory: Floats) -> bool:
    return bool(1e6 * latest_step_m(memory) > RIDING_MPS * memory[STEP_US])


@compiled_lean
def _is_in_pace(trace: Trace, i: int, j: int, memory: Floats) -> bool:
    speed = 1e6 * np.sqrt(squared_m(trace.points, i, j)) / (trace.time[j] - trace.time[i])
    return _is_riding(memory) and speed <= 2e6 * latest_step_m(memory) / memory[STEP_US] + SPURT_MPS


@compiled_inline
def _is_sudden(trace: Trace, i: int, j: int, memory: Floats) -> bool:
    return is_too_fast(trace, i, j, 1.0) and not _is_in_pace(trace, i, j, memory)
