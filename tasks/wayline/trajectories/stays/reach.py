"""How long people take from door to door, which tells travel from a silence and from a jump. Times are microseconds."""

import numpy as np

from wayline.geodesy import Floats
from wayline.machine.compiled import compiled_inline

MINUTE_US = 60e6
HOUR_US = 60 * MINUTE_US
SILENCE_US = 10 * MINUTE_US
"""A longer step between two fixes is a silence."""
LEAP_M = 50_000.0
"""No lag or error of a receiver explains a sudden step of this length."""


@compiled_inline
def usual_us(length_m: float) -> float:
    """People go farther by faster means: 1 km takes about 8 minutes, 10 km 25, 100 km 80, and 10,000 km 13 hours."""
    return 15e6 * np.sqrt(length_m)


@compiled_inline
def spare_us(length_m: float, took_us: float) -> float:
    """The part of a step's time that travel cannot fill, even at half the usual pace."""
    return max(took_us - 2 * usual_us(length_m), 0.0)


@compiled_inline
def least_us(length_m: float) -> float:
    """Nobody does 1 km in under 35 s, 10 km in under 3 minutes, 100 km in under 18, or 10,000 km in under 9 hours."""
    return min(0.2e6 * np.sqrt(length_m * np.sqrt(length_m)), 15 * MINUTE_US + 1e6 * length_m / 320)


@compiled_inline
def squared_m(points: Floats, i: int, j: int) -> float:
    return (points[i, 0] - points[j, 0]) ** 2 + (points[i, 1] - points[j, 1]) ** 2 + (points[i, 2] - points[j, 2]) ** 2
