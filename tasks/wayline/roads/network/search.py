"""OSRM's way between two places, by A* on the links of a network."""

import numpy as np
from numpy.typing import NDArray

from wayline.geodesy import Floats, Ints
from wayline.machine.compiled import compiled, compiled_inline, compiled_lean
from wayline.roads.network.arrays import (
    ALONG_M,
    COST,
    COST_OF_WEIGHT,
    COST_PER_M,
    IS_DOUBTFUL,
    IS_OPEN,
    LAT,
    LENGTH_M,
    LON,
    MARK_M,
    SECONDS_PER_M,
    STREET,
    TENTHS,
    TO,
    Network,
)
from wayline.roads.network.grid import nearest_segment
from wayline.roads.network.heap import pop, push

MOST_STEPS = 8000
"""A longer search takes more time than OSRM's."""
CLOSE_COST = 0.35 * COST_OF_WEIGHT
"""Within a street, OSRM's weights are rounded otherwise than here. Of ways that close, the slowest is chosen."""
SEARCH, BEST, CAME_BY, CAME_FROM = range(4)
"""Columns of the notes on each link. They hold only if they are of the present search."""
LINK_BITS = 24

type Notes = NDArray[np.int32]


def blank_notes(network: Network) -> tuple[Notes, Ints]:
    """What searches write on: the notes, whose last row counts the searches, and room for a queue and two paths."""
    return np.zeros((len(network.links) + 1, 4), np.int32), np.empty((3, MOST_STEPS, 2), np.int64)


@compiled
def snapped(network: Network, places: Floats) -> Floats:
    """The nearest place on a street. It is NaN where that street is far, or not of the main network."""
    points, found = network.points, np.empty((len(places), 2))
    for row in range(len(places)):
        first, share, _ = nearest_segment(
            points, network.frame, network.cell_points, network.cell_bounds, places[row, 0], places[row, 1]
        )
        link = 2 * int(points[first, STREET])
        is_open = first >= 0 and network.links[link, IS_OPEN] + network.links[link + 1, IS_OPEN] > 0
        for axis in range(2):
            found[row, axis] = _within(points, first, share, axis) if is_open else np.nan
    return found


@compiled
def ways(network: Network, notes: Notes, room: Ints, ends: Floats, with_points: bool) -> tuple[Floats, Ints]:
    """Rows of longitude, latitude, seconds and metres along the way for each row of `ends`, and their bounds.

    Without points, a way has its last row alone. One that OSRM must find has no row.
    """
    points, links = network.points, network.links
    rows, bounds = np.empty((len(ends) * (64 if with_points else 1) + 64, 4)), np.zeros(len(ends) + 1, np.int64)
    queue, path, kept = room[0].ravel(), room[1], room[2]
    spots, aim = np.empty((2, 4)), np.empty(network.landmarks.shape[1], np.int32)
    for row in range(len(ends)):
        used = bounds[row]
        bounds[row + 1] = used
        is_clear = True
        for end in range(2):
            lon, lat = ends[row, 2 * end], ends[row, 2 * end + 1]
            first, share, clear = nearest_segment(
                points, network.frame, network.cell_points, network.cell_bounds, lon, lat
            )
            is_clear &= clear
            for column in range(4):
                spots[end, column] = _within(points, first, share, column) if clear else 0.0
        count = _choose(network, notes, queue, spots, aim, path, kept) if is_clear else 0
        if not count:
            continue
        needed = 2
        for step in range(count):
            needed += network.point_bounds[kept[step, 0] // 2 + 1] - network.point_bounds[kept[step, 0] // 2]
        if used + needed > len(rows):
            larger = np.empty((2 * (used + needed), 4))
            for at in range(used):
                for column in range(4):
                    larger[at, column] = rows[at, column]
            rows = larger
        last = _trace(points, network.point_bounds, links, spots, kept, count, rows, used)
        bounds[row + 1] = last + 1 if with_points else used + 1
        for column in range(4):
            rows[bounds[row + 1] - 1, column] = rows[last, column]
    return rows, bounds


@compiled_inline
def _within(points: Floats, first: int, share: float, column: int) -> float:
    value = points[first, column] + share * (points[first + 1, column] - points[first, column])
    return np.rint(value * 1e6) / 1e6


@compiled_inline
def _past_mark_m(links: Floats, link: int, along_m: float) -> float:
    return (links[link, LENGTH_M] - along_m if link & 1 else along_m) - links[link, MARK_M]


@compiled_lean
def _choose(network: Network, notes: Notes, queue: Ints, spots: Floats, aim: Notes, path: Ints, kept: Ints) -> int:
    """Tries both ways out of the first street and into the last. Returns the steps of the best, which are in `kept`."""
    links, landmarks = network.links, network.landmarks
    start, goal = 2 * int(spots[0, STREET]), 2 * int(spots[1, STREET])
    aim[:] = 2**30
    for last in range(goal, goal + 2):
        if links[last, IS_OPEN]:
            rest = int(_past_mark_m(links, last, spots[1, ALONG_M]) * links[last, COST_PER_M])
            for column in range(len(aim)):
                aim[column] = min(aim[column], landmarks[last, column] + rest)
    least, slowest_s, count = np.inf, -np.inf, 0
    for first in range(start, start + 2):
        if not (links[first, IS_OPEN] and aim[0] < 2**30):
            continue
        behind_m = _past_mark_m(links, first, spots[0, ALONG_M])
        behind = behind_m * links[first, COST_PER_M]
        is_ahead = start == goal and _past_mark_m(links, first, spots[1, ALONG_M]) >= behind_m
        if not (is_ahead or _search(network, notes, queue, aim, first, goal, spots[1, ALONG_M], least + behind)):
            return 0
        for last in range(goal, goal + 2):
            if last != first if is_ahead else notes[last, SEARCH] != notes[-1, SEARCH]:
                continue
            past_m = _past_mark_m(links, last, spots[1, ALONG_M])
            cost = (0 if is_ahead else notes[last, BEST]) - behind + past_m * links[last, COST_PER_M]
            if cost > least + CLOSE_COST:
                continue
            steps, tenths = (0, 0) if is_ahead else _walk_back(network.turns, notes, last, path)
            if steps < 0:
                return 0
            path[steps, 0], path[steps, 1] = first, 0
            seconds = tenths / 10 - behind_m * links[first, SECONDS_PER_M] + past_m * links[last, SECONDS_PER_M]
            if cost < least - CLOSE_COST or seconds > slowest_s:
                slowest_s, count = seconds, steps + 1
                for step in range(count):
                    kept[step, 0], kept[step, 1] = path[steps - step, 0], path[steps - step, 1]
            least = min(least, cost)
    return count


@compiled_lean
def _walk_back(turns: NDArray[np.int32], notes: Notes, link: int, path: Ints) -> tuple[int, int]:
    """Writes each link but the first, with the tenths of the turn into it. A doubtful turn gives -1 steps."""
    steps = tenths = 0
    while link >= 0:
        turn = notes[link, CAME_BY]
        if turns[turn, IS_DOUBTFUL]:
            return -1, 0
        path[steps, 0], path[steps, 1] = link, turns[turn, TENTHS]
        steps, tenths, link = steps + 1, tenths + turns[turn, TENTHS], notes[link, CAME_FROM]
    return steps, tenths


@compiled_lean
def _search(
    network: Network, notes: Notes, queue: Ints, aim: Notes, first: int, goal: int, along_m: float, most: float
) -> bool:
    """From the mark of `first`, until no way to the goal's street can be close to the best. False if it gives up."""
    turns, turn_bounds, landmarks, links = network.turns, network.turn_bounds, network.landmarks, network.links
    notes[-1, SEARCH] = search = notes[-1, SEARCH] % 2**30 + 1
    link, came_from, cost, size = first, -1, 0, 0
    for _ in range(MOST_STEPS - 1):
        for turn in range(turn_bounds[link], turn_bounds[link + 1]):
            after, through = turns[turn, TO], cost + turns[turn, COST]
            if notes[after, SEARCH] == search and notes[after, BEST] <= through:
                continue
            if size == len(queue):
                return False
            notes[after, SEARCH], notes[after, BEST] = search, through
            notes[after, CAME_BY], notes[after, CAME_FROM] = turn, came_from
            if after >> 1 == goal >> 1:
                most = min(most, through + _past_mark_m(links, after, along_m) * links[after, COST_PER_M])
            ahead = aim[0] - landmarks[after, 0]
            for column in range(1, len(aim)):
                ahead = max(ahead, np.int32(aim[column] - landmarks[after, column]))
            push(queue, size, (through + ahead) << LINK_BITS | after)
            size += 1
        if not size or queue[0] >> LINK_BITS > most + CLOSE_COST:
            return True
        size -= 1
        link = came_from = pop(queue, size) & (2**LINK_BITS - 1)
        cost = notes[link, BEST]
    return False


@compiled_lean
def _trace(
    points: Floats, point_bounds: Ints, links: Floats, spots: Floats, path: Ints, count: int, rows: Floats, at: int
) -> int:
    """Writes a way from row `at`, and returns its last row. A turn's time is spent on the segment before it."""
    past_m = _past_mark_m(links, path[0, 0], spots[0, ALONG_M])
    mark_s, mark_m = -past_m * links[path[0, 0], SECONDS_PER_M], -past_m
    rows[at, 0], rows[at, 1], rows[at, 2], rows[at, 3] = spots[0, LON], spots[0, LAT], 0.0, 0.0
    end_m = _past_mark_m(links, path[count - 1, 0], spots[1, ALONG_M])
    origin = at
    for step in range(count):
        link = path[step, 0]
        pace, low, high = links[link, SECONDS_PER_M], point_bounds[link >> 1], point_bounds[(link >> 1) + 1]
        if step:
            mark_s, mark_m = mark_s + path[step, 1] / 10, rows[at, 3] + links[link, MARK_M]
            if at > origin:
                rows[at, 2] = max(mark_s - links[link, MARK_M] * pace, rows[at - 1, 2])
        for number in range(1, high - low):
            point = high - 1 - number if link & 1 else low + number
            here_m = _past_mark_m(links, link, points[point, ALONG_M])
            if (step or here_m > past_m) and (step < count - 1 or here_m < end_m):
                at += 1
                rows[at, 0], rows[at, 1] = points[point, LON], points[point, LAT]
                rows[at, 2], rows[at, 3] = max(mark_s + here_m * pace, rows[at - 1, 2]), mark_m + here_m
    seconds = max(mark_s + end_m * links[path[count - 1, 0], SECONDS_PER_M], rows[at, 2])
    rows[at + 1, 0], rows[at + 1, 1] = spots[1, LON], spots[1, LAT]
    rows[at + 1, 2], rows[at + 1, 3] = seconds, mark_m + end_m
    return at + 1
