"""The `Router` operations in terms of OSRM's table and route services, wherever those run."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from wayline.geodesy import Flags, Floats, Ints, distance_m
from wayline.roads import answers
from wayline.roads.answers import Answer
from wayline.roads.router import Route

type Coordinates = list[list[float]]

# OSRM keeps millionths of a degree, so a place that it put on a road may be this far from it.
_ON_ROAD_M = 0.3
# OSRM leaves places on a small cut-off piece of road only if all the places of a request are nearest to that one
# piece. Two more places, at opposite ends of the map, make it choose the main network for a lone place too.
_OPPOSITE_ENDS = [[-179.0, -80.0], [179.0, 80.0]]


class OsrmRouter(ABC):
    """A `Router`. Places that are not on the globe, NaN among them, have no road and no route."""

    block: int
    """One request holds at most `block` x `block` cells."""
    max_places: int
    """And at most this many origins, or destinations."""
    max_pairs: int
    roads: str | None = None
    """A name that changes when the roads do, under which travel times may be kept."""

    @abstractmethod
    def _table(self, places: Coordinates, sources: range, destinations: range, *, waypoints: bool) -> Answer | None:
        """The table service's answer, with the places on the road if `waypoints`; None if it finds no road."""

    @abstractmethod
    def _totals(self, ends: Floats) -> Floats:
        """A row of seconds and metres for each of at most `max_pairs` rows of an origin and a destination."""

    @abstractmethod
    def _route(self, ends: Coordinates) -> Answer | None:
        """The route service's answer, in the form that `answers.route` reads; None if there is no route."""

    def snap(self, places: Floats) -> tuple[Floats, Floats]:
        """The nearest place on the main road network, and the metres to it. A place on a road stays where it is."""
        places = _as_places(places)
        distinct, rows = _distinct(places)
        snapped = np.vstack([self._nearest(distinct), [np.nan, np.nan]])[rows]
        with np.errstate(invalid="ignore"):
            metres = distance_m(places[:, 0], places[:, 1], snapped[:, 0], snapped[:, 1])
        there = metres < _ON_ROAD_M
        snapped[there], metres[there] = places[there], 0
        return snapped, metres

    def _nearest(self, places: Floats) -> Floats:
        found = np.full((len(places), 2), np.nan)
        # The nearest service would also answer with roads that lead nowhere.
        for part in _parts(len(places), self.max_places):
            asked = places[part].tolist()
            answer = self._table(asked + _OPPOSITE_ENDS, range(len(asked)), range(1), waypoints=True)
            if answer is not None:
                found[part] = answers.locations(answer["sources"])
        return found

    def table(self, origins: Floats, destinations: Floats) -> Floats:
        (starts, rows), (ends, columns) = _distinct(_as_places(origins)), _distinct(_as_places(destinations))
        seconds = np.full((len(starts) + 1, len(ends) + 1), np.nan)
        cells = self.block**2
        height = min(self.max_places, max(self.block, cells // max(len(ends), 1)), max(len(starts), 1))
        for down in _parts(len(starts), height):
            for across in _parts(len(ends), min(self.max_places, cells // height)):
                places, first_end = starts[down].tolist() + ends[across].tolist(), down.stop - down.start
                answer = self._table(places, range(first_end), range(first_end, len(places)), waypoints=False)
                if answer is not None:
                    seconds[down, across] = answers.matrix(answer["durations"])
        return seconds[np.ix_(rows, columns)]

    def pairs(self, origins: Floats, destinations: Floats) -> tuple[Floats, Floats]:
        distinct, rows = _distinct(np.hstack([_as_places(origins), _as_places(destinations)]))
        found = np.full((len(distinct) + 1, 2), np.nan)
        for part in _parts(len(distinct), self.max_pairs):
            found[part] = self._totals(distinct[part])
        return found[rows, 0], found[rows, 1]

    def route(self, origin: Floats, destination: Floats) -> Route | None:
        ends = np.array([origin, destination], np.float64).tolist()
        if not all(abs(lon) <= 180 and abs(lat) <= 90 for lon, lat in ends):
            return None
        answer = self._route([[round(lon * 1e6) / 1e6, round(lat * 1e6) / 1e6] for lon, lat in ends])
        return None if answer is None else answers.route(answer)

    def routes(self, ends: Floats) -> list[Route | None]:
        return [self.route(row[:2], row[2:]) for row in ends]


def _as_places(places: Floats) -> Floats:
    return np.asarray(places, np.float64).reshape(-1, 2)


def rounded(places: Floats) -> Floats:
    """To OSRM's own precision."""
    return np.rint(places * 1e6) / 1e6


def _on_globe(places: Floats) -> Flags:
    return ((np.abs(places[:, ::2]) <= 180) & (np.abs(places[:, 1::2]) <= 90)).all(axis=1)


def _distinct(places: Floats) -> tuple[Floats, Ints]:
    """The distinct rows that are on the globe, and each row's position among them, or -1."""
    usable = _on_globe(places)
    rows = np.full(len(places), -1)
    distinct, rows[usable] = np.unique(rounded(places[usable]), axis=0, return_inverse=True)
    return distinct, rows


def _parts(length: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, length)) for start in range(0, length, size))
