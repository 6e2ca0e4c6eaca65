"""The paths that trips follow, and the matching of places to distances along them.

A path may pass one place several times, as a loop or a street driven both ways does. Each pass near a place is a
candidate, and the Viterbi algorithm picks the sequence of candidates that best fits how the places follow each other.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wayline.geodesy import Flags, Floats, Ints, chord_m
from wayline.machine.compiled import NO, ZERO, compiled, compiled_lean

BLOCK = 16
"""Segments under one bounding sphere."""
MAX_CANDIDATES = 8
SAME_PASS_M = 20.0
"""Candidates this close along the path are one."""
FARTHER_M = 60.0
"""A pass this much farther from the place than the nearest is no candidate for a ping.

A stop keeps its far passes: were its nearest out of order, it would drag the stops after it along the path.
"""
NOISE_M = 10.0
STANDING_M = 15.0
WINDING_MPS = 1.0
EARLIER_PASS = 1e-6
"""Cost of a metre along the path: with nothing else to go by, a place is on the earlier pass."""
SKIP_COST, TURN_BACK_COST, LAP_COST = 12.0, 30.0, 4.0
NEW_LAP_M = 300.0
"""Falling this much further back along the path than the bus has moved starts another lap."""
TERMINAL_M = 30.0
"""A waiting bus may stand this much nearer to one end of a loop and still belong to the other."""
ON_ROUTE_M = 60.0
"""A vehicle within this distance of a shape, or within a corridor, is on its route."""


class Line(NamedTuple):
    points: Floats
    slack_m: Floats
    """For each point, by how much the way to the next is wider than a street."""
    from_stops: bool = False
    """Whether the points are stops, and the way between them is unknown."""


class Paths(NamedTuple):
    """Path p has the vertices `start[p]:start[p + 1]` and the blocks `block_start[p]:block_start[p + 1]`."""

    start: Ints
    points: Floats
    along_m: Floats
    slack_m: Floats
    from_stops: Flags
    block_start: Ints
    block_centres: Floats
    block_radii_m: Floats


class Match(NamedTuple):
    """For each place; NaN where the path is out of reach."""

    along_m: Floats
    offset_m: Floats
    """The distance to the matched pass, scaled so that the edge of a corridor is at `ON_ROUTE_M`."""
    nearest_along_m: Floats
    nearest_m: Floats
    """The distance to the nearest pass, whether or not it is the matched one."""


class Passes(NamedTuple):
    """Work space. Row n holds the passes of a path near one place."""

    along_m: Floats
    offset_m: Floats
    distance_m: Floats


def build_paths(lines: Sequence[Line]) -> Paths:
    kept = [np.flatnonzero(np.r_[np.diff(line.points, axis=0).any(axis=1), True]) for line in lines]
    kept = [rows if len(rows) > 1 else rows[[0, 0]] for rows in kept]
    points = [line.points[rows] for line, rows in zip(lines, kept, strict=True)]
    slack = [line.slack_m[rows] for line, rows in zip(lines, kept, strict=True)]
    along = [np.r_[0, np.linalg.norm(np.diff(own, axis=0), axis=1).cumsum()] for own in points]
    firsts = [range(0, len(own) - 1, BLOCK) for own in points]
    centres, radii = [], []
    for own, own_slack, own_firsts in zip(points, slack, firsts, strict=True):
        for first in own_firsts:
            block = own[first : first + BLOCK + 1]
            centres.append((block.min(axis=0) + block.max(axis=0)) / 2)
            radii.append(np.linalg.norm(block - centres[-1], axis=1).max() + own_slack[first : first + BLOCK].max())
    return Paths(
        start=offsets([len(own) for own in points]),
        points=np.concatenate([np.empty((0, 3)), *points]),
        along_m=np.concatenate([np.empty(0), *along]),
        slack_m=np.concatenate([np.empty(0), *slack]),
        from_stops=np.array([line.from_stops for line in lines], bool),
        block_start=offsets([len(own) for own in firsts]),
        block_centres=np.array(centres).reshape(-1, 3),
        block_radii_m=np.array(radii, np.float64),
    )


def offsets(sizes: Sequence[int] | Ints) -> Ints:
    return np.r_[0, np.cumsum(sizes)].astype(np.int64)


def points_along(paths: Paths, path: int, along_m: Floats) -> Floats:
    own = slice(paths.start[path], paths.start[path + 1])
    return np.stack([np.interp(along_m, paths.along_m[own], axis) for axis in paths.points[own].T], axis=1)


def match(paths: Paths, edges: Ints, path: Ints, reach_m: Floats, points: Floats, seconds: Floats | None) -> Match:
    """Match sequence k, `points[edges[k]:edges[k + 1]]`, to `path[k]`, if that is not negative.

    With `seconds` the places are pings. Without, they are a trip's stops, which cannot go backwards.
    """
    result = Match(*(np.full(len(points), np.nan) for _ in Match._fields))
    ordered, seconds = seconds is None, np.zeros(len(points)) if seconds is None else seconds
    _match(paths, edges, path, reach_m, points, seconds, ordered, np.diff(edges).max(initial=0), result)
    return result


@compiled
def _match(
    paths: Paths,
    edges: Ints,
    path: Ints,
    reach_m: Floats,
    points: Floats,
    seconds: Floats,
    ordered: bool,
    longest: int,
    out: Match,
) -> None:
    passes = new_passes(longest)
    along, offset = passes.along_m, passes.offset_m
    cost, back = np.empty((longest, MAX_CANDIDATES)), np.empty((longest, MAX_CANDIDATES), np.int64)
    count, place, chosen = np.empty(longest, np.int64), np.empty(longest, np.int64), np.empty(longest, np.int64)
    farther_m = np.inf if ordered else FARTHER_M
    for k in range(len(path)):
        n = ZERO
        for i in range(edges[k], edges[k + 1] if path[k] >= 0 else edges[k]):
            count[n] = find_passes(paths, path[k], points, i, reach_m[k], farther_m, passes, n)
            if count[n] == 0:
                continue
            nearest = 0
            for c in range(count[n]):
                if offset[n, c] < offset[n, nearest]:
                    nearest = c
            out.nearest_m[i], out.nearest_along_m[i] = passes.distance_m[n, nearest], along[n, nearest]
            straight = chord_m(points, i, points, place[n - 1]) if n else np.inf
            elapsed = seconds[i] - seconds[place[n - 1]] if n else 0.0
            for c in range(count[n]):
                cost[n, c], back[n, c] = np.inf if n else 0.0, 0
                for b in range(count[n - 1] if n else 0):
                    advance_m = along[n, c] - along[n - 1, b]
                    step = _step_cost(advance_m, straight, elapsed, ordered)
                    if advance_m < -NEW_LAP_M and not ordered:  # Off the end of a loop, and on to its start.
                        lap_m = advance_m + paths.along_m[paths.start[path[k] + 1] - 1]
                        step = min(step, LAP_COST + 3 * _step_cost(lap_m, straight, elapsed, NO))
                    total = cost[n - 1, b] + step
                    if total < cost[n, c]:
                        cost[n, c], back[n, c] = total, b
                cost[n, c] += _place_cost(offset[n, c] - offset[n, nearest], straight, ordered)
                cost[n, c] += EARLIER_PASS * (along[n, c] - along[n, nearest])
            place[n] = i
            n += 1
        if n:
            chosen[n - 1] = np.argmin(cost[n - 1, : count[n - 1]])
            for m in range(n - 1, 0, -1):
                chosen[m - 1] = back[m, chosen[m]]
            if not ordered:
                _settle_layovers(chosen[:n], along, offset, count, points, place)
            for m in range(n):
                out.along_m[place[m]], out.offset_m[place[m]] = along[m, chosen[m]], offset[m, chosen[m]]


@compiled_lean
def _settle_layovers(chosen: Ints, along: Floats, offset: Floats, count: Ints, points: Floats, place: Ints) -> None:
    """Where pings run off the end of a loop and on to its start, give the wait between to the lap driven further.

    A bus may sign on to a trip before it reaches the terminal, or sign off after leaving it again. The change of
    laps costs the same anywhere in the wait, so the costs alone would leave the trip's departure or arrival to noise.
    """
    n = len(chosen)
    for wrap in range(1, n):
        end_m, start_m = along[wrap - 1, chosen[wrap - 1]], along[wrap, chosen[wrap]]
        if end_m - start_m < chord_m(points, place[wrap], points, place[wrap - 1]) + NEW_LAP_M:
            continue
        step = -1 if along[n - 1, chosen[n - 1]] - start_m > end_m - along[0, chosen[0]] else 1
        for m in range(wrap - 1 if step < 0 else wrap, -1 if step < 0 else n, step):
            straight = chord_m(points, place[m], points, place[m - step])
            best, least = -1, SKIP_COST
            for c in range(count[m]):
                advance = step * (along[m, c] - along[m - step, chosen[m - step]])
                cost = _step_cost(advance, straight, 0.0, NO)
                if cost < least and advance >= -STANDING_M and offset[m, c] <= offset[m, chosen[m]] + TERMINAL_M:
                    best, least = c, cost
            if best < 0:
                break
            chosen[m] = best


@compiled
def _step_cost(advance_m: float, straight_m: float, elapsed_s: float, ordered: bool) -> float:
    if ordered:  # A path cannot be shorter than the straight line, nor run backwards.
        # The limit keeps a stop that lies far off the path from pushing its neighbours away.
        return min(max(0.0, straight_m - advance_m), 2 * FARTHER_M) + (1000.0 if advance_m < -SAME_PASS_M else 0.0)
    if advance_m < 0:
        return min((straight_m - advance_m) / (2 * NOISE_M), TURN_BACK_COST)
    # The longer the bus was unseen, the more its way may differ from the straight line.
    return min(abs(advance_m - straight_m) / (2 * NOISE_M + WINDING_MPS * elapsed_s), SKIP_COST)


@compiled
def _place_cost(farther_m: float, straight_m: float, ordered: bool) -> float:
    if ordered:
        return farther_m
    # A standing bus repeats one observation, which must not add up to enough to change passes.
    weight = 1.0 if straight_m > STANDING_M else 0.02
    return weight * (max(0.0, farther_m - NOISE_M) + 0.1 * farther_m) / NOISE_M


@compiled
def new_passes(rows: int) -> Passes:
    return Passes(np.empty((rows, MAX_CANDIDATES)), np.empty((rows, MAX_CANDIDATES)), np.empty((rows, MAX_CANDIDATES)))


@compiled_lean
def is_near_block(paths: Paths, block: int, points: Floats, i: int, reach_m: float) -> bool:
    centre = paths.block_centres
    away = (points[i, 0] - centre[block, 0]) ** 2 + (points[i, 1] - centre[block, 1]) ** 2
    return away + (points[i, 2] - centre[block, 2]) ** 2 <= (paths.block_radii_m[block] + reach_m) ** 2


@compiled_lean
def find_passes(
    paths: Paths, path: int, points: Floats, i: int, reach_m: float, farther_m: float, out: Passes, n: int
) -> int:
    """Fill row n of `out` with the local minima of the distance from `points[i]` to the path, and count them."""
    vertices, first, last = paths.points, paths.start[path], paths.start[path + 1] - 1
    along, offset = out.along_m, out.offset_m
    x, y, z = points[i, 0], points[i, 1], points[i, 2]
    count, approaching = 0, True
    for block in range(paths.block_start[path], paths.block_start[path + 1]):
        if not is_near_block(paths, block, points, i, reach_m):
            approaching = False
            continue
        begin = first + (block - paths.block_start[path]) * BLOCK
        for s in range(begin, min(begin + BLOCK, last)):
            px, py, pz = x - vertices[s, 0], y - vertices[s, 1], z - vertices[s, 2]
            dx, dy = vertices[s + 1, 0] - vertices[s, 0], vertices[s + 1, 1] - vertices[s, 1]
            dz = vertices[s + 1, 2] - vertices[s, 2]
            ahead, square = px * dx + py * dy + pz * dz, dx * dx + dy * dy + dz * dz
            was_approaching, approaching = approaching, ahead >= square
            if (approaching and s < last - 1) or (ahead <= 0 and not was_approaching):
                continue
            t = min(max(ahead / square, 0.0), 1.0) if square > 0 else 0.0
            distance = np.sqrt((px - t * dx) ** 2 + (py - t * dy) ** 2 + (pz - t * dz) ** 2)
            here, slack = paths.along_m[s] + t * (paths.along_m[s + 1] - paths.along_m[s]), paths.slack_m[s]
            if paths.from_stops[path] and first < s + t < last:
                here, slack = _between_stops(paths, s, t == 0, points, i)
            elif paths.from_stops[path]:
                slack = 0.0
            scaled = max(distance - slack, min(distance * ON_ROUTE_M / (ON_ROUTE_M + slack), ON_ROUTE_M))
            if scaled > reach_m:
                continue
            slot = count
            if count and abs(here - along[n, count - 1]) <= SAME_PASS_M:
                slot = count - 1
            elif count == MAX_CANDIDATES:
                slot = int(np.argmax(offset[n]))
            if slot == count or scaled < offset[n, slot] - 0.01:  # Of two equals, the earlier.
                along[n, slot], offset[n, slot], out.distance_m[n, slot] = here, scaled, distance
                count = max(count, slot + 1)
    limit, kept = np.inf, 0
    for c in range(count):
        limit = min(limit, offset[n, c] + farther_m)
    for c in range(count):
        if offset[n, c] <= limit:
            along[n, kept], offset[n, kept], out.distance_m[n, kept] = along[n, c], offset[n, c], out.distance_m[n, c]
            kept += 1
    return kept


@compiled_lean
def _between_stops(paths: Paths, s: int, at_corner: bool, points: Floats, i: int) -> tuple[float, float]:
    """The distance along a corridor, and its slack there.

    It divides the leg as the distances to its two stops do, so that only a place at a stop is matched to that stop.
    Outside a corner, the place is on the leg that it makes the less of a detour for.
    """
    behind, ahead = chord_m(points, i, paths.points, s), chord_m(points, i, paths.points, s + 1)
    leg = paths.along_m[s + 1] - paths.along_m[s]
    if at_corner:
        earlier, earlier_leg = chord_m(points, i, paths.points, s - 1), paths.along_m[s] - paths.along_m[s - 1]
        if earlier - earlier_leg < ahead - leg:
            s, behind, ahead, leg = s - 1, earlier, behind, earlier_leg
    return paths.along_m[s] + leg * behind / max(behind + ahead, 1e-9), paths.slack_m[s]
