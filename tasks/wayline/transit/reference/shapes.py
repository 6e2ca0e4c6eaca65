"""The line that a pattern of stops follows: its shape if that fits the stops, and otherwise a corridor through them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wayline.cleaning import reachable
from wayline.geodesy import Flags, Floats, Ints
from wayline.transit.reference.modes import TRAIN
from wayline.transit.reference.paths import Line, build_paths, match, points_along

ON_SHAPE_M = 300.0
"""A stop that is farther than this from its place on the shape is not on it."""
FITTING_SHARE = 2 / 3
TRACKS_M = 90.0
"""A railway is wider than its shape by this much on each side."""
CORRIDOR_SHARE = 0.5
"""Of the distance between two stops: how far a way with one right angle leaves the straight line."""
ROUNDING_S = 60.0
OUT_OF_THE_WAY = 2.0
"""Times the straight distance."""
REVERSED, UNFIT = "runs against the order of its stops", "does not pass its stops in their order"


@dataclass(frozen=True)
class Course:
    shape_id: str
    """The GTFS's own only where `line` is that shape as given."""
    line: Line
    along_m: Floats
    placed: Flags
    """False for a stop that is not where the line goes. Its distance along the line follows from the timetable."""
    fault: str | None = None


def course_of(
    shape_id: str | None, shape: Floats | None, stop_ids: Sequence[str], stops: Floats, due_s: Floats, mode: int
) -> Course:
    """`shape` and `stops` are points in space."""
    mark = hashlib.sha256("\0".join(stop_ids).encode()).hexdigest()[:10]
    if shape_id is None or shape is None or _joins_stops(shape, stops):
        return _corridor(f"stops-{mark}", stops, due_s)
    slack_m = TRACKS_M if mode == TRAIN else 0.0
    along_m, fits = _placed_on(shape, stops)
    fault = None
    if not fits.all() or _is_folded(along_m, stops):
        back_m, fits_back = _placed_on(shape[::-1], stops)
        if fits_back.sum() > fits.sum() or (fits_back.all() and not _is_folded(back_m, stops)):
            shape_id, shape, along_m, fits, fault = f"{shape_id}-reversed", shape[::-1], back_m, fits_back, REVERSED
    if fits.sum() < max(2, FITTING_SHARE * len(stops) - 0.01):
        return _corridor(f"stops-{mark}", stops, due_s, UNFIT)
    line = Line(shape, np.full(len(shape), slack_m))
    first, last = np.flatnonzero(fits)[[0, -1]]
    beyond = _believable(stops, due_s) & ~fits
    before, after = np.flatnonzero(beyond[:first]), last + np.flatnonzero(beyond[last:])
    if len(before) or len(after):
        line, along_m = _extended(line, stops, along_m, before, after, (first, last))
        shape_id, fits[before], fits[after] = f"{shape_id}-{mark}", True, True
    return Course(shape_id, line, _filled(along_m, fits, due_s), fits, fault)


def _corridor(name: str, stops: Floats, due_s: Floats, fault: str | None = None) -> Course:
    placed = _believable(stops, due_s)
    legs_m = _legs_m(stops[placed])
    along_m = np.zeros(len(stops))
    along_m[placed] = np.r_[0, legs_m.cumsum()]
    line = Line(stops[placed], np.r_[CORRIDOR_SHARE * legs_m, 0], from_stops=True)
    return Course(name, line, _filled(along_m, placed, due_s), placed, fault)


def _extended(
    line: Line, stops: Floats, along_m: Floats, before: Ints, after: Ints, ends: tuple[int, int]
) -> tuple[Line, Floats]:
    """Lead a shape that stops short on to the stops that lie `before` and `after` the first and last that are on it."""
    paths, vertices_m = build_paths([line]), np.r_[0, _legs_m(line.points).cumsum()]
    low_m = along_m[ends[0]] if len(before) else 0.0
    high_m = along_m[ends[1]] if len(after) else vertices_m[-1]
    kept = points_along(paths, 0, np.r_[low_m, vertices_m[(vertices_m > low_m) & (vertices_m < high_m)], high_m])
    points = np.concatenate([stops[before], kept, stops[after]])
    legs_m = np.r_[_legs_m(points), 0]
    slack_m = CORRIDOR_SHARE * legs_m
    slack_m[len(before) : len(before) + len(kept) - 1] = line.slack_m[0]
    vertices_m = legs_m.cumsum() - legs_m
    along_m = along_m - low_m + vertices_m[len(before)]
    along_m[before], along_m[after] = vertices_m[: len(before)], vertices_m[len(points) - len(after) :]
    return Line(points, slack_m), along_m


def _placed_on(shape: Floats, stops: Floats) -> tuple[Floats, Flags]:
    """Each stop's distance along the shape, never going back, and whether it is near that place."""
    paths, edges = build_paths([Line(shape, np.zeros(len(shape)))]), np.array([0, len(stops)])
    found = match(paths, edges, np.zeros(1, np.int64), np.full(1, np.inf), stops, seconds=None)
    near = found.nearest_m <= ON_SHAPE_M
    # A stop far off the shape must not drag those after it along.
    along_m = np.maximum.accumulate(np.where(near, found.along_m, 0))
    return along_m, np.linalg.norm(points_along(paths, 0, along_m) - stops, axis=1) <= ON_SHAPE_M


def _is_folded(along_m: Floats, stops: Floats) -> bool:
    """Whether the stops take up far less of the shape than the way between them, as on a short reversed one."""
    return bool(along_m[-1] - along_m[0] < 0.5 * _legs_m(stops).sum())


def _joins_stops(shape: Floats, stops: Floats) -> bool:
    """Whether a winding shape is only straight lines from stop to stop, which says no more than having none."""
    if not 4 < len(shape) <= len(stops):
        return False
    heading = np.diff(shape, axis=0) / np.maximum(_legs_m(shape), 1e-9)[:, None]
    bends = ((heading[1:] * heading[:-1]).sum(axis=1) < np.cos(np.radians(10))).sum()
    return bool(bends >= 3 and (np.linalg.norm(shape[:, None] - stops, axis=2).min(axis=1) < 5).all())


def _believable(stops: Floats, due_s: Floats) -> Flags:
    """False for stops that lie far out of the way, and that the timetable leaves no time to go to."""
    seconds, legs_m = np.maximum.accumulate(due_s) + ROUNDING_S * np.arange(len(due_s)), _legs_m(stops)
    top_mps = max(3 * float(np.median(legs_m / np.diff(seconds))), 30.0)
    placed = reachable(np.array([0, len(stops)]), stops, seconds, seconds, top_mps)
    kept, along_m = np.flatnonzero(placed), np.r_[0, legs_m.cumsum()]
    # Where it is the times that are wrong, the stops still lie along the way.
    for before, after in pairwise(kept):
        if along_m[after] - along_m[before] < OUT_OF_THE_WAY * np.linalg.norm(stops[after] - stops[before]):
            placed[before:after] = True
    length_m = _legs_m(stops[kept]).sum()
    placed[: kept[0]], placed[kept[-1] + 1 :] = along_m[kept[0]] < length_m, along_m[-1] - along_m[kept[-1]] < length_m
    return placed if placed.sum() >= max(2, len(stops) / 2) else np.ones(len(stops), bool)


def _filled(along_m: Floats, placed: Flags, due_s: Floats) -> Floats:
    clock = np.maximum.accumulate(due_s) + np.arange(len(due_s)) * 1e-3
    return np.where(placed, along_m, np.interp(clock, clock[placed], along_m[placed]))


def _legs_m(points: Floats) -> Floats:
    return np.linalg.norm(np.diff(points, axis=0), axis=1)
