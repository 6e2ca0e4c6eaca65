"""Spreads lists of places over the cores."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from wayline.geodesy import Floats
from wayline.machine.processes import Assistant, in_processes
from wayline.roads.router import Route, Router

PART_ROWS = 40_000
"""Several seconds of work."""
type Ends = tuple[tuple[float, float], tuple[float, float]]


class SpreadRouter:
    """A `Router`. `opener` gives each process one of its own."""

    def __init__(self, opener: Callable[[], Router]) -> None:
        self._opener, self._own = opener, opener()
        self.roads = getattr(self._own, "roads", None)
        self._assistant: Assistant[Sequence[Ends], list[Route | None]] | None = None

    def snap(self, places: Floats) -> tuple[Floats, Floats]:
        return self._spread("snap", places)

    def pairs(self, origins: Floats, destinations: Floats) -> tuple[Floats, Floats]:
        return self._spread("pairs", origins, destinations)

    def table(self, origins: Floats, destinations: Floats) -> Floats:
        return self._own.table(origins, destinations)

    def route(self, origin: Floats, destination: Floats) -> Route | None:
        return self._own.route(origin, destination)

    def routes(self, ends: Sequence[Ends]) -> list[Route | None]:
        """For many short lists in a row. A second process finds half of each, and ends when this router is dropped."""
        self._assistant = self._assistant or Assistant(partial(_route_finder, self._opener))
        half = len(ends) // 2
        self._assistant.ask(ends[half:])
        return _routes(self._own, ends[:half]) + self._assistant.answer()

    def _spread(self, method: str, *columns: Floats) -> tuple[Floats, Floats]:
        if len(columns[0]) <= PART_ROWS:
            return _answer(lambda: self._own, method, columns)
        count = 2 * -(-len(columns[0]) // (2 * PART_ROWS))
        parts = list(zip(*(np.array_split(column, count) for column in columns), strict=True))
        first, second = zip(*in_processes(partial(_answer, self._opener, method), parts), strict=True)
        return np.concatenate(first), np.concatenate(second)


def _answer(opener: Callable[[], Router], method: str, columns: tuple[Floats, ...]) -> tuple[Floats, Floats]:
    return getattr(opener(), method)(*columns)


def _route_finder(opener: Callable[[], Router]) -> Callable[[Sequence[Ends]], list[Route | None]]:
    return partial(_routes, opener())


def _routes(router: Router, ends: Sequence[Ends]) -> list[Route | None]:
    return [router.route(np.array(origin), np.array(destination)) for origin, destination in ends]
