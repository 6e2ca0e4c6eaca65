"""Bus routes and stops laid over the city's streets. Buses keep to the centre line, and stops stand to its right."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely

from wayline.synthetic.city import City, Crossing, crossing_positions, random_stream, street_between, street_names

OFF_STREET = -1
_KERB_M = 7.5
_STOP_LINE_M = 12.0  # from a red light to the middle of its crossing
_DETOUR_DEPTH_M = 90.0


@dataclass(frozen=True)
class Stop:
    stop_id: str
    name: str
    xy: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Course:
    """A line that a bus drives. Distances count from its start."""

    xy: np.ndarray
    driven_m: np.ndarray  # to each vertex
    along_m: np.ndarray  # the same, measured on the route's shape; it differs only from a detour on
    street: np.ndarray  # of each segment: an index in street_names, or OFF_STREET
    stop_m: np.ndarray
    light_m: np.ndarray
    hold_m: float  # where a bus that is held up stands

    @property
    def is_round_trip(self) -> bool:
        return np.allclose(self.xy[0], self.xy[-1])


@dataclass(frozen=True, eq=False)
class Pattern:
    """One direction of a route."""

    route_id: str
    route_name: str
    direction_id: int
    stops: tuple[Stop, ...]
    course: Course

    @property
    def shape_id(self) -> str:
        return f"{self.route_id}-{self.direction_id}"


def lay_routes(city: City, count: int) -> list[tuple[Pattern, ...]]:
    """The patterns of each route. The second is a loop, the third goes out and back, and all others run both ways."""
    grid, names = crossing_positions(city), street_names(city)
    routes = []
    for number in range(1, count + 1):
        if number == 2:
            name, paths = "Loop", [_loop(city)]
        elif number == 3:
            name, paths = "Out and back", [_out_and_back(city)]
        else:
            path = _crosstown(city, number)
            name, paths = f"Crosstown {number}", [path, path[::-1]]
        patterns = []
        for direction, path in enumerate(paths):
            blocks = _blocks_with_stops(path)
            stops = tuple(_stop(city, grid, names, path[block], path[block + 1]) for block in blocks)
            patterns.append(Pattern(f"R{number}", name, direction, stops, _course(city, grid, path, blocks)))
        routes.append(tuple(patterns))
    return routes


def with_detour(course: Course) -> Course:
    """The course with one block that has no stop replaced by a swing off the streets, as far from the route as any."""
    free = np.setdiff1d(np.arange(len(course.xy) - 2), np.searchsorted(course.driven_m, course.stop_m, "right") - 1)
    fractions = np.array([0.25, 0.5, 0.75])
    swings = []
    for block in free:
        step = course.xy[block + 1] - course.xy[block]
        for depth_m in (_DETOUR_DEPTH_M, -_DETOUR_DEPTH_M):
            swings.append((block, course.xy[block] + np.outer(fractions, step) + depth_m * _to_the_right(step)))
    route = shapely.LineString(course.xy)
    block, swing = max(swings, key=lambda option: round(route.distance(shapely.Point(option[1][1]))))

    leave_m, rejoin_m = course.along_m[block : block + 2]
    xy = np.insert(course.xy, block + 1, swing, axis=0)
    driven_m = _distances(xy)
    along_m = np.insert(course.along_m, block + 1, leave_m + fractions * (rejoin_m - leave_m))
    lights = course.light_m[(course.light_m < leave_m) | (course.light_m > rejoin_m)]
    return Course(
        xy=xy,
        driven_m=driven_m,
        along_m=along_m,
        street=np.concatenate([course.street[:block], [OFF_STREET] * (len(swing) + 1), course.street[block + 1 :]]),
        stop_m=np.interp(course.stop_m, along_m, driven_m),
        light_m=np.interp(lights, along_m, driven_m),
        hold_m=driven_m[block + 2],
    )


def _crosstown(city: City, number: int) -> list[Crossing]:
    """From one side of the city to the other, with two turns."""
    rng = random_stream(city, f"route {number}")
    first, last = rng.choice(city.blocks + 1, 2, replace=False).tolist()
    turn = int(rng.integers(1, city.blocks))
    path = _through([(0, first), (turn, first), (turn, last), (city.blocks, last)])
    return path if number % 2 else [(row, column) for column, row in path]


def _loop(city: City) -> list[Crossing]:
    low, high = city.blocks // 4, city.blocks - city.blocks // 4
    return _through([(low, low), (high, low), (high, high), (low, high), (low, low), (low + 1, low)])


def _out_and_back(city: City) -> list[Crossing]:
    row, west = city.blocks // 2, city.blocks // 3
    return _through([(west, row), (west + max(3, city.blocks // 3), row), (west, row)])


def _through(corners: list[Crossing]) -> list[Crossing]:
    """Every crossing on the straight runs between the corners."""
    path = [corners[0]]
    for column, row in corners[1:]:
        while (here := path[-1]) != (column, row):
            path.append((here[0] + int(np.sign(column - here[0])), here[1] + int(np.sign(row - here[1]))))
    return path


def _blocks_with_stops(path: list[Crossing]) -> list[int]:
    """The two ends, and every second block of a street, so that routes on one street share their stops."""
    return [
        block
        for block, (start, end) in enumerate(pairwise(path))
        if block in (0, len(path) - 2) or _block_number(start, end) % 2 == 0
    ]


def _block_number(start: Crossing, end: Crossing) -> int:
    return min(start[0], end[0]) if start[1] == end[1] else min(start[1], end[1])


def _stop(city: City, grid: np.ndarray, names: list[str], start: Crossing, end: Crossing) -> Stop:
    heading = {(1, 0): "east", (-1, 0): "west", (0, 1): "north", (0, -1): "south"}[end[0] - start[0], end[1] - start[1]]
    column, row = min(start, end)
    x, y = (grid[start] + grid[end]) / 2 + _KERB_M * _to_the_right(grid[end] - grid[start])
    name = f"{names[street_between(city, start, end)]}, block {_block_number(start, end) + 1}, {heading}bound"
    return Stop(f"S{column:02}{row:02}{heading[0].upper()}", name, (x, y))


def _course(city: City, grid: np.ndarray, path: list[Crossing], stop_blocks: list[int]) -> Course:
    """From the middle of the path's first block to the middle of its last."""
    xy = np.array([grid[crossing] for crossing in path])
    xy[0], xy[-1] = xy[:2].mean(axis=0), xy[-2:].mean(axis=0)
    driven_m = _distances(xy)
    middle_m = (driven_m[:-1] + driven_m[1:]) / 2
    light_m = driven_m[1:-1] - _STOP_LINE_M
    return Course(
        xy=xy,
        driven_m=driven_m,
        along_m=driven_m,
        street=np.array([street_between(city, start, end) for start, end in pairwise(path)]),
        stop_m=np.concatenate([[0.0], middle_m[stop_blocks[1:-1]], driven_m[-1:]]),
        light_m=light_m,
        hold_m=light_m[len(light_m) // 2],
    )


def _distances(xy: np.ndarray) -> np.ndarray:
    return np.concatenate([[0.0], np.linalg.norm(np.diff(xy, axis=0), axis=1).cumsum()])


def _to_the_right(step: np.ndarray) -> np.ndarray:
    return np.array([step[1], -step[0]]) / np.linalg.norm(step)
