"""The fixes of a trace, and what the pass over stray fixes remembers of it."""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import Floats
from wayline.machine.compiled import compiled_inline
from wayline.trajectories.stays.reach import least_us, squared_m

MEMORY = (
    *("ghost_x", "ghost_y", "ghost_z", "ghost_time", "trusted_from"),
    *("step_x", "step_y", "step_z", "step_us", "jitter"),
)
"""The latest place that proved stray; the time from which the trace is trusted over a long burst; its latest step; and
the variance of its fixes, as their zigzag shows it."""
GHOST_X, GHOST_Y, GHOST_Z, GHOST_TIME, TRUSTED_FROM, STEP_X, STEP_Y, STEP_Z, STEP_US, JITTER = range(len(MEMORY))
STATED = -1.0
"""In place of an accuracy, it marks the fix of a visit that the source states. That is never stray."""
FAR_JUMPS = 10
"""A jump of so many times the radius is far."""
UNDECIDED = -1
"""In place of a row, where later fixes would have to tell."""


class Trace(NamedTuple):
    time: Floats
    points: Floats
    accuracy_m: Floats
    """0 where it is not known."""
    jump_m: float
    min_us: float
    """The shortest stay."""


@compiled_inline
def latest_step_m(memory: Floats) -> float:
    return np.sqrt(memory[STEP_X] ** 2 + memory[STEP_Y] ** 2 + memory[STEP_Z] ** 2)


@compiled_inline
def is_too_fast(trace: Trace, i: int, j: int, times: float) -> bool:
    """For a whole trip, by so many times, whatever the errors of the two fixes."""
    length_m = np.sqrt(squared_m(trace.points, i, j)) - trace.accuracy_m[i] - trace.accuracy_m[j]
    return bool(times * (trace.time[j] - trace.time[i]) < least_us(max(length_m, 0.0)))
