"""The compiled pass that tells sound fixes from stray ones, for stays and for the paths of trips.

A fix is stray if a much better one lies beside it in time, if it repeats a position that the phone has left, or if it
belongs to one of the `bursts`. Sound fixes that zigzag get an accuracy to match, in place of a better one.
"""

import numpy as np

from wayline.geodesy import Flags, Floats, Ints
from wayline.machine.compiled import NO, YES, ZERO, compiled, compiled_inline, compiled_lean
from wayline.trajectories.stays.bursts import GHOST_US, after_burst
from wayline.trajectories.stays.reach import HOUR_US, LEAP_M, MINUTE_US, SILENCE_US, spare_us, squared_m
from wayline.trajectories.stays.trace import (
    FAR_JUMPS,
    GHOST_TIME,
    GHOST_X,
    GHOST_Y,
    GHOST_Z,
    JITTER,
    MEMORY,
    STATED,
    STEP_US,
    STEP_X,
    STEP_Y,
    STEP_Z,
    TRUSTED_FROM,
    UNDECIDED,
    Trace,
    is_too_fast,
    latest_step_m,
)

TRUST_US = 10 * MINUTE_US
"""A trace is trusted once it has gone on for this long without a far jump of its own."""
VAGUE_M, VAGUE_TIMES, BESIDE_US = 100.0, 4, 2 * MINUTE_US
"""A fix that is worse than this gives way to one that is so many times as good, and no farther off in time."""
STALE_US = 2 * HOUR_US
"""Underground or after a flight, a phone may repeat an old position for this long."""
UNDERGROUND_MPS = 30.0
DENSE_US, JITTER_FIXES, JITTER_TIMES = MINUTE_US, 16, 3.0
"""Steps up to this long show their zigzag, over about so many fixes. An accuracy is at least so many times that."""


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
    time, points = trace.time, trace.points
    last, row, ghost = -1 if np.isnan(memory[TRUSTED_FROM]) else first - 1, first, -1
    while row < stop:
        following, step = row, squared_m(points, last, row) if last >= 0 else np.nan
        if step == 0 and latest_step_m(memory) > 0:
            following = _after_frozen(trace, last, row, stop, is_over, memory)
        if following == row and trace.accuracy_m[row] > VAGUE_M:
            following = _after_vague(trace, last, row, stop, is_over)
        if following == row and last >= 0 and time[row] - time[last] > SILENCE_US:
            following = _after_cached(trace, last, row, stop, is_over, memory)
        if following == row and step > trace.jump_m**2:
            following = after_burst(trace, last, row, stop, is_over, memory, NO)
            ghost = ghost if following == row else row
        if following == UNDECIDED:
            break
        if following == row:
            if ghost >= 0:
                memory[GHOST_X], memory[GHOST_Y], memory[GHOST_Z] = points[ghost, 0], points[ghost, 1], points[ghost, 2]
                memory[GHOST_TIME], ghost = time[row], -1
            if last < 0 or (step > (FAR_JUMPS * trace.jump_m) ** 2 and is_too_fast(trace, last, row, 4.0)):
                memory[TRUSTED_FROM] = time[row] + TRUST_US
            if last >= 0:
                _note_step(trace, last, row, memory)
            sound[count], count, last, following = row, count + 1, row, row + 1
        row = following
    if last >= 0:  # What no longer matters is forgotten, so that a change to one date leaves the later ones alone.
        if memory[TRUSTED_FROM] <= time[last]:
            memory[TRUSTED_FROM] = -np.inf
        if time[last] - memory[GHOST_TIME] > GHOST_US:
            memory[GHOST_X] = memory[GHOST_Y] = memory[GHOST_Z] = memory[GHOST_TIME] = np.nan
    return count


@compiled_inline
def _note_step(trace: Trace, last: int, row: int, memory: Floats) -> None:
    """A step of travel goes on from the one before it. A step of error tends to take it back."""
    points, took_us, jump = trace.points, trace.time[row] - trace.time[last], trace.jump_m**2
    x, y, z = points[row, 0] - points[last, 0], points[row, 1] - points[last, 1], points[row, 2] - points[last, 2]
    back, jitter = -(x * memory[STEP_X] + y * memory[STEP_Y] + z * memory[STEP_Z]), 0.0
    if took_us <= DENSE_US and memory[STEP_US] <= DENSE_US and trace.accuracy_m[row] != STATED:
        jitter = max(memory[JITTER] + (min(back, jump / 4) - memory[JITTER]) / JITTER_FIXES, 0.0)
        if JITTER_TIMES**2 * jitter > trace.accuracy_m[row] ** 2:
            trace.accuracy_m[row] = JITTER_TIMES * np.sqrt(jitter)
    memory[STEP_X], memory[STEP_Y], memory[STEP_Z], memory[STEP_US], memory[JITTER] = x, y, z, took_us, jitter


@compiled_lean
def _after_frozen(trace: Trace, last: int, row: int, stop: int, is_over: bool, memory: Floats) -> int:
    """`row` repeats `last`. Returns the row that catches up if the repeats last as long as that ride, or else `row`."""
    other = row + 1
    while other < stop and squared_m(trace.points, last, other) == 0:
        if trace.time[other] - trace.time[last] > STALE_US:
            return row
        other += 1
    if other == stop:
        return row if is_over else UNDECIDED
    length_m, took_us = np.sqrt(squared_m(trace.points, last, other)), trace.time[other] - trace.time[last]
    if length_m <= 2 * trace.jump_m or length_m > LEAP_M or not is_too_fast(trace, other - 1, other, 1.0):
        return row
    if 1e6 * length_m > UNDERGROUND_MPS * took_us or spare_us(length_m, took_us) > 0:
        return row
    following = after_burst(trace, other - 1, other, stop, is_over, memory, YES)
    if following == UNDECIDED:
        return UNDECIDED
    return other if following == other or trace.time[following - 1] - trace.time[other] >= trace.min_us else row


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
        if trace.time[other] - trace.time[row] > STALE_US:
            return row
        if squared_m(trace.points, last, other) > LEAP_M**2:
            is_leap = squared_m(trace.points, other - 1, other) > LEAP_M**2 and is_too_fast(
                trace, other - 1, other, 1.0
            )
            if other == row or not is_leap or is_too_fast(trace, last, other, 1.0):
                return row
            following = after_burst(trace, other - 1, other, stop, is_over, memory, YES)
            return following if following in (other, UNDECIDED) else row
    return row if is_over else UNDECIDED
