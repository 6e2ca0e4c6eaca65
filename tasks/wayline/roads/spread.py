"""Spreads long lists of places over the cores."""

from collections.abc import Callable
from functools import partial

import numpy as np

from wayline.geodesy import Floats
from wayline.machine.processes import in_parts
from wayline.roads.router import Route, Router

PART_ROWS = 100_000
PART_CELLS = 8_000_000
"""Each is several seconds of work."""


class SpreadRouter:
    """A `Router`. `opener` gives each process one of its own."""

    def __init__(self, opener: Callable[[], Router]) -> None:
        self._opener, self._own = opener, opener()
        self.roads = getattr(self._own, "roads", None)

    def snap(self, places: Floats) -> tuple[Floats, Floats]:
        if len(places) <= PART_ROWS:
            return self._own.snap(places)
        found = in_parts(partial(_columns, self._opener, "snap"), [places], PART_ROWS)
        return found[:, :2], found[:, 2]

    def pairs(self, origins: Floats, destinations: Floats) -> tuple[Floats, Floats]:
        if len(origins) <= PART_ROWS:
            return self._own.pairs(origins, destinations)
        found = in_parts(partial(_columns, self._opener, "pairs"), [origins, destinations], PART_ROWS)
        return found[:, 0], found[:, 1]

    def table(self, origins: Floats, destinations: Floats) -> Floats:
        if len(origins) * len(destinations) <= PART_CELLS:
            return self._own.table(origins, destinations)
        return in_parts(partial(_rows, self._opener, destinations), [origins], 1 + PART_CELLS // len(destinations))

    def route(self, origin: Floats, destination: Floats) -> Route | None:
        return self._own.route(origin, destination)

    def routes(self, ends: Floats) -> list[Route | None]:
        return self._own.routes(ends)


def _columns(opener: Callable[[], Router], method: str, *places: Floats) -> Floats:
    return np.column_stack(getattr(opener(), method)(*places))


def _rows(opener: Callable[[], Router], destinations: Floats, origins: Floats) -> Floats:
    return opener().table(origins, destinations).astype(np.float32)
