"""Distances on the Earth, taken as a sphere of mean radius.

Kernels work on points in space, in metres from the Earth's centre. The straight line between two such points needs
no trigonometry and has no seam at the antimeridian. It is shorter than the arc by a millimetre at 10 km.
"""

import math

import numpy as np
from numpy.typing import NDArray

from wayline.machine.compiled import compiled

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Flags = NDArray[np.bool_]

EARTH_RADIUS_M = 6_371_008.8
DEGREE_M = 111_195
_SINE, _COSINE = (tuple((-1) ** k / math.factorial(2 * k + odd) for k in reversed(range(9))) for odd in (1, 0))
"""Taylor's coefficients, the highest first. Within 45 degrees, the terms left out are below rounding."""


@compiled
def _sine_and_cosine(degrees: float) -> tuple[float, float]:
    """Unlike the system's functions, this can be compiled to take several angles at once, and is five times as fast."""
    quarters = np.rint(degrees / 90)
    angle = (degrees - 90 * quarters) * (np.pi / 180)
    sine = cosine = 0.0
    for k in range(len(_SINE)):
        sine, cosine = sine * (angle * angle) + _SINE[k], cosine * (angle * angle) + _COSINE[k]
    sine *= angle
    quarters -= 4 * np.floor(quarters / 4)
    if (quarters == 1) | (quarters == 3):
        sine, cosine = cosine, -sine
    return (-sine, -cosine) if quarters >= 2 else (sine, cosine)


@compiled
def _to_space(lon: Floats, lat: Floats) -> Floats:
    points = np.empty(3 * len(lon))
    for i in range(len(lon)):
        (sin_lon, cos_lon), (sin_lat, cos_lat) = _sine_and_cosine(lon[i]), _sine_and_cosine(lat[i])
        points[3 * i] = EARTH_RADIUS_M * cos_lat * cos_lon
        points[3 * i + 1] = EARTH_RADIUS_M * cos_lat * sin_lon
        points[3 * i + 2] = EARTH_RADIUS_M * sin_lat
    return points.reshape(len(lon), 3)


def to_space(lon: Floats, lat: Floats) -> Floats:
    """An (n, 3) array of points in space."""
    return _to_space(writable(lon, np.float64), writable(lat, np.float64))


def to_degrees(points: Floats) -> tuple[Floats, Floats]:
    """Longitude and latitude of the places above points in space."""
    x, y, z = points.T
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


@compiled
def chord_m(a: Floats, i: int, b: Floats, j: int) -> float:
    """The straight distance from point `a[i]` to point `b[j]`."""
    return np.sqrt((a[i, 0] - b[j, 0]) ** 2 + (a[i, 1] - b[j, 1]) ** 2 + (a[i, 2] - b[j, 2]) ** 2)


def distance_m(lon1: Floats | float, lat1: Floats | float, lon2: Floats | float, lat2: Floats | float) -> Floats:
    """Great-circle distance, by the haversine formula."""
    north = np.sin(np.radians(np.subtract(lat2, lat1)) / 2) ** 2
    east = np.cos(np.radians(lat1)) * np.cos(np.radians(lat2)) * np.sin(np.radians(np.subtract(lon2, lon1)) / 2) ** 2
    return 2 * EARTH_RADIUS_M * np.arcsin(np.sqrt(np.minimum(north + east, 1)))


def to_next_m(lon: Floats, lat: Floats) -> Floats:
    """From each place to the next, and from the last to the first."""
    return distance_m(lon, lat, np.roll(lon, -1), np.roll(lat, -1))


def writable[T: np.generic](values: object, dtype: type[T]) -> NDArray[T]:
    """Numba compiles a kernel again for each layout, read-only arrays included; this gives it always the same."""
    return np.require(np.asarray(values), dtype, ["C", "W"])
