"""The paths that trips follow, and the matching of places to distances along them.

A path may pass one place several times, as a loop or a street driven both ways does. Each pass near a place is a
candidate, and the Viterbi algorithm picks the sequence of candidates that best fits how the places follow each other.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wayline.compiled import compiled, compiled_lean
from wayline.geodesy import Floats, Ints, chord_m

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
SKIP_COST, TURN_BACK_COST = 12.0, 30.0
NEW_LAP_M = 300.0
"""Falling this much further back along the path than the bus has moved starts another lap."""
TERMINAL_M = 30.0
"""A waiting bus may stand this much nearer to one end of a loop and still belong to the other."""


class Paths(NamedTuple):
    """Path p has the vertices `start[p]:start[p + 1]` and the blocks `block_start[p]:block_start[p + 1]`."""

    start: Ints
    points: Floats
    along_m: Floats
    block_start: Ints
    block_centres: Floats
    block_radii_m: Floats


class Match(NamedTuple):
    """For each place; NaN where the path is out of reach."""

    along_m: Floats
    offset_m: Floats
    """The distance to the matched pass."""
    nearest_along_m: Floats
    nearest_m: Floats
    """The distance to the nearest pass, whether or not it is the matched one."""


def build_paths(lines: Sequence[Floats]) -> Paths:
    """From each line's points in space."""
    lines = [line[np.r_[True, np.diff(line, axis=0).any(axis=1)]] for line in lines]
    lines = [line if len(line) > 1 else line[[0, 0]] for line in lines]
    along = [np.r_[0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()] for line in lines]
    blocks = [[line[i : i + BLOCK + 1] for i in range(0, len(line) - 1, BLOCK)] for line in lines]
    flat = [block for own in blocks for block in own]
    centres = np.array([(block.min(axis=0) + block.max(axis=0)) / 2 for block in flat]).reshape(-1, 3)
    radii = [np.linalg.norm(block - centre, axis=1).max() for block, centre in zip(flat, centres, strict=True)]
    return Paths(
        start=offsets([len(line) for line in lines]),
        points=np.concatenate([np.empty((0, 3)), *lines]),
        along_m=np.concatenate([np.empty(0), *along]),
        block_start=offsets([len(own) for own in blocks]),
        block_centres=centres,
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
    _match(
        paths,
        edges,
        path,
        reach_m,
        points,
        np.zeros(len(points)) if seconds is None else seconds,
        seconds is None,
        result,
    )
    return result


@compiled
def _match(
    paths: Paths, edges: Ints, path: Ints, reach_m: Floats, points: Floats, seconds: Floats, ordered: bool, out: Match
) -> None:
    longest = np.diff(edges).max() if len(edges) > 1 else 0
    along, offset = np.empty((longest, MAX_CANDIDATES)), np.empty((longest, MAX_CANDIDATES))
    cost, back = np.empty((longest, MAX_CANDIDATES)), np.empty((longest, MAX_CANDIDATES), np.int64)
    count, place, chosen = np.empty(longest, np.int64), np.empty(longest, np.int64), np.empty(longest, np.int64)
    farther_m = np.inf if ordered else FARTHER_M
    for k in range(len(path)):
        n = 0
        for i in range(edges[k], edges[k + 1] if path[k] >= 0 else edges[k]):
            count[n] = _candidates(paths, path[k], points, i, reach_m[k], farther_m, along, offset, n)
            if count[n] == 0:
                continue
            nearest = 0
            for c in range(count[n]):
                if offset[n, c] < offset[n, nearest]:
                    nearest = c
            out.nearest_m[i], out.nearest_along_m[i] = offset[n, nearest], along[n, nearest]
            straight = chord_m(points, i, points, place[n - 1]) if n else np.inf
            elapsed = seconds[i] - seconds[place[n - 1]] if n else 0.0
            for c in range(count[n]):
                cost[n, c], back[n, c] = np.inf if n else 0.0, 0
                for b in range(count[n - 1] if n else 0):
                    total = cost[n - 1, b] + _step_cost(along[n, c] - along[n - 1, b], straight, elapsed, ordered)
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
                cost = _step_cost(advance, straight, 0.0, False)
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


@compiled_lean
def _candidates(
    paths: Paths,
    path: int,
    points: Floats,
    i: int,
    reach_m: float,
    farther_m: float,
    along: Floats,
    offset: Floats,
    n: int,
) -> int:
    """Fill row n of `along` and `offset` with the local minima of the distance from `points[i]` to the path."""
    vertices, first, last = paths.points, paths.start[path], paths.start[path + 1] - 1
    x, y, z = points[i, 0], points[i, 1], points[i, 2]
    count, approaching = 0, True
    for block in range(paths.block_start[path], paths.block_start[path + 1]):
        centre = paths.block_centres
        away = (x - centre[block, 0]) ** 2 + (y - centre[block, 1]) ** 2 + (z - centre[block, 2]) ** 2
        if away > (paths.block_radii_m[block] + reach_m) ** 2:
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
            if distance > reach_m:
                continue
            here, slot = paths.along_m[s] + t * (paths.along_m[s + 1] - paths.along_m[s]), count
            if count and abs(here - along[n, count - 1]) <= SAME_PASS_M:
                slot = count - 1
            elif count == MAX_CANDIDATES:
                slot = int(np.argmax(offset[n]))
            if slot == count or distance < offset[n, slot] - 0.01:  # Of two equals, the earlier.
                along[n, slot], offset[n, slot], count = here, distance, max(count, slot + 1)
    limit, kept = np.inf, 0
    for c in range(count):
        limit = min(limit, offset[n, c] + farther_m)
    for c in range(count):
        if offset[n, c] <= limit:
            along[n, kept], offset[n, kept] = along[n, c], offset[n, c]
            kept += 1
    return kept
