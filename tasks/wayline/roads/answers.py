"""OSRM's answers as arrays. An answer is parsed JSON, or the bindings' object of the same shape."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wayline.geodesy import Floats
from wayline.machine.compiled import compiled
from wayline.roads.router import Route

type Answer = Any

NOTHING_FOUND = ("NoRoute", "NoSegment", "NoTable")


def numbers(values: Answer) -> Floats:
    """A list of numbers, with NaN for null."""
    # The count spares the bindings a C++ exception at the end of each list.
    return np.fromiter(values, np.float64, len(values))


def matrix(rows: Answer) -> Floats:
    return np.array([numbers(row) for row in rows])


def locations(waypoints: Answer) -> Floats:
    return matrix(waypoint["location"] for waypoint in waypoints)


def totals(answer: Answer) -> tuple[float, float]:
    """Seconds and metres of a route."""
    best = answer["routes"][0]
    return best["duration"], best["distance"]


def route(answer: Answer) -> Route:
    """A route that was asked for with its full geometry as polyline6, and the duration of each segment.

    Segment times leave out turns and signals, which only the total includes. OSRM's steps would place them, at three
    times the cost of a route; here they are spread along the way.
    """
    best = answer["routes"][0]
    points = _decode(np.frombuffer(best["geometry"].encode(), np.uint8))
    segments_s = numbers(best["legs"][0]["annotation"]["duration"])
    if len(segments_s) != len(points) - 1:
        raise ValueError(f"OSRM gave a route of {len(points)} points with {len(segments_s)} segments")
    return Route(points, _running(segments_s, best["duration"]), _running(_lengths(points), best["distance"]))


@compiled
def _decode(polyline: NDArray[np.uint8]) -> Floats:
    points = np.empty((len(polyline) // 2, 2))
    position = np.zeros(2, np.int64)
    count = value = shift = 0
    for letter in polyline:
        bits = int(letter) - 63
        value |= (bits & 31) << shift
        shift += 5
        if bits < 32:
            axis = 1 - count % 2  # A polyline has the latitude first.
            position[axis] += ~(value >> 1) if value & 1 else value >> 1
            points[count // 2, axis] = position[axis] / 1e6
            count += 1
            value = shift = 0
    return points[: count // 2].copy()


@compiled
def _lengths(points: Floats) -> Floats:
    """The length of each segment, in degrees of latitude."""
    lengths = np.empty(len(points) - 1)
    for i in range(len(lengths)):
        east = ((points[i + 1, 0] - points[i, 0] + 180) % 360 - 180) * np.cos(np.radians(points[i, 1]))
        lengths[i] = np.hypot(east, points[i + 1, 1] - points[i, 1])
    return lengths


@compiled
def _running(parts: Floats, total: float) -> Floats:
    """Running sums from 0, stretched to end at `total`."""
    sums = np.zeros(len(parts) + 1)
    for i in range(len(parts)):
        sums[i + 1] = sums[i] + parts[i]
    whole = sums[-1]
    for i in range(1, len(sums)):
        sums[i] = total * (sums[i] / whole if whole > 0 else i / len(parts))
    return sums
