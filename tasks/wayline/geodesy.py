"""Distances on the Earth, taken as a sphere of mean radius.

Kernels work on points in space, in metres from the Earth's centre. The straight line between two such points needs
no trigonometry and has no seam at the antimeridian. It is shorter than the arc by a millimetre at 10 km.
"""

import numpy as np
from numpy.typing import NDArray

from wayline.compiled import compiled

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Flags = NDArray[np.bool_]

EARTH_RADIUS_M = 6_371_008.8


@compiled
def _to_space(lon: Floats, lat: Floats) -> Floats:
    points = np.empty((len(lon), 3))
    for i in range(len(lon)):
        east, north = np.radians(lon[i]), np.radians(lat[i])
        ring = EARTH_RADIUS_M * np.cos(north)
        points[i, 0], points[i, 1], points[i, 2] = (
            ring * np.cos(east),
            ring * np.sin(east),
            EARTH_RADIUS_M * np.sin(north),
        )
    return points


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


def writable[T: np.generic](values: object, dtype: type[T]) -> NDArray[T]:
    """Numba compiles a kernel again for each layout, read-only arrays included; this gives it always the same."""
    return np.require(np.asarray(values), dtype, ["C", "W"])
