"""Builds a network by having OSRM drive each way, each link and each turn. No rule of its profile is repeated here."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.sparse import csgraph, csr_array

from wayline.geodesy import Floats, Ints, distance_m, to_space
from wayline.machine.processes import in_parts
from wayline.roads.embedded import EmbeddedRouter
from wayline.roads.network.arrays import COST_OF_WEIGHT, Network
from wayline.roads.network.grid import grid_of
from wayline.roads.network.ways import Way, long_restrictions, read_ways, streets_of

MAX_WAYS = 300_000
"""Of any kind. Each takes about a millisecond."""
INSETS = (0.15, 0.42)
"""A probe keeps a share of a segment away from its nodes, where OSRM could take it for another road. The second is
for a line on which the first has failed both ways."""
SAME_LENGTH_M, SAME_LENGTH_SHARE = 0.6, 0.01
LANDMARKS = 16
PROBES_IN_A_PART = 20_000


def survey(osm: Path, router: EmbeddedRouter) -> Network | None:
    """None if the file has too many ways, or no turn."""
    ways = list(islice(read_ways(osm), MAX_WAYS + 1))
    if not 0 < len(ways) <= MAX_WAYS:
        return None
    lines = _Lines(ways)
    is_driven = np.isfinite(_paces(router, lines, lines.longest, lines.longest)[:, 0]).reshape(-1, 2).any(axis=1)
    if not (streets := streets_of([way for way, driven in zip(ways, is_driven, strict=True) if driven], osm)):
        return None
    lines = _Lines(streets)
    paces = _paces(router, lines, lines.bounds[:-1], lines.bounds[1:] - 2)
    marks = lines.spot(lines.longest, 0.5)
    length_m = np.repeat(lines.along_m[lines.bounds[1:] - 1], 2)
    mark_m = np.column_stack([marks[:, 3], length_m[::2] - marks[:, 3]]).ravel()
    marks = _both_ways(marks, marks)[0]

    before, after = _neighbours(streets, np.isfinite(paces[:, 0]))
    turn_s, turn_weight = _drive(router, marks[before], marks[after], (length_m - mark_m)[before] + mark_m[after]).T
    if not (allowed := np.isfinite(turn_s)).any():
        return None
    before, after, turn_s = before[allowed], after[allowed], turn_s[allowed]
    costs = np.maximum(_cost(turn_s, turn_weight[allowed]).round(), 1)
    is_open, landmarks = _main_network(csr_array((costs, (before, after)), (len(marks),) * 2), marks)
    doubtful, way_of = long_restrictions(osm), np.repeat([street.id for street in streets], 2)
    is_doubtful = [pair in doubtful for pair in zip(way_of[before].tolist(), way_of[after].tolist(), strict=True)]
    kept, points = is_open[before] & is_open[after], np.c_[lines.places, lines.along_m, lines.owner]
    return Network(
        points,
        lines.bounds,
        np.column_stack([paces[:, 0], _cost(*paces.T), mark_m, length_m, is_open]),
        np.column_stack([after, costs, (turn_s * 10).round(), is_doubtful])[kept].astype(np.int32),
        np.searchsorted(before[kept], np.arange(len(marks) + 1)),
        landmarks,
        *grid_of(points),
    )


class _Lines:
    """Ways as one array of points. A segment is named by its first point."""

    def __init__(self, ways: Sequence[Way]) -> None:
        counts = [len(way.places) for way in ways]
        self.places, self.bounds = np.concatenate([way.places for way in ways]), np.cumsum([0, *counts])
        self.owner = np.repeat(np.arange(len(ways)), counts)
        self._steps_m = np.append(distance_m(*self.places[:-1].T, *self.places[1:].T), 0)
        self._steps_m[self.bounds[1:] - 1] = 0
        before_m = np.cumsum(self._steps_m) - self._steps_m
        self.along_m = before_m - before_m[self.bounds[self.owner]]
        self.longest = np.lexsort((-self._steps_m, self.owner))[self.bounds[:-1]]

    def spot(self, segments: Ints, share: float) -> Floats:
        """Longitude, latitude, bearing and the metres along its way, of a place within each segment."""
        start, step = self.places[segments], self.places[segments + 1] - self.places[segments]
        bearing = np.degrees(np.arctan2(step[:, 0] * np.cos(np.radians(start[:, 1])), step[:, 1]))
        along_m = self.along_m[segments] + share * self._steps_m[segments]
        return np.column_stack([start + share * step, bearing, along_m])


def _paces(router: EmbeddedRouter, lines: _Lines, first: Ints, last: Ints) -> Floats:
    """The seconds and the weight of a metre, from each first segment to its last one, and then back."""
    paces = np.full((len(first), 2, 2), np.nan)
    for inset in INSETS:
        left = np.isnan(paces).all(axis=(1, 2))
        starts, ends, metres = _both_ways(lines.spot(first[left], inset), lines.spot(last[left], 1 - inset))
        paces[left] = (_drive(router, starts, ends, metres) / metres[:, None]).reshape(-1, 2, 2)
    return paces.reshape(-1, 2)


def _both_ways(starts: Floats, ends: Floats) -> tuple[Floats, Floats, Floats]:
    """Each drive and then its reverse, with their metres."""
    about = np.array([0, 0, 180, 0])
    first, last = (np.stack([a, b + about], axis=1).reshape(-1, 4) for a, b in ((starts, ends), (ends, starts)))
    return first, last, np.abs(last[:, 3] - first[:, 3])


def _drive(router: EmbeddedRouter, starts: Floats, ends: Floats, metres: Floats) -> Floats:
    """Seconds and weight of each drive. They are NaN where OSRM finds none, or one of another length."""
    found = in_parts(partial(EmbeddedRouter.probe, router), [starts[:, :3], ends[:, :3]], PROBES_IN_A_PART)
    is_direct = np.abs(found[:, 2] - metres) <= SAME_LENGTH_M + SAME_LENGTH_SHARE * metres
    return np.where(is_direct[:, None], found[:, :2], np.nan)


def _cost(seconds: Floats, weight: Floats) -> Floats:
    return weight * COST_OF_WEIGHT - seconds * 10


def _neighbours(streets: Sequence[Way], is_driven: np.ndarray) -> tuple[Ints, Ints]:
    """Each pair of links of which the first ends where the second begins, in the order of the first."""
    ends = [street.nodes[end] for street in streets for end in (0, -1)]
    leaving, links = defaultdict[int, list[int]](list), np.flatnonzero(is_driven).tolist()
    for link in links:
        leaving[ends[link]].append(link)
    pairs = np.array([(link, after) for link in links for after in leaving[ends[link ^ 1]]], np.int64).reshape(-1, 2)
    return pairs[:, 0], pairs[:, 1]


def _main_network(turns: csr_array, marks: Floats) -> tuple[np.ndarray, np.ndarray]:
    """Which links can all reach each other, and their landmarks. Each is the link farthest from those before."""
    part = csgraph.connected_components(turns, connection="strong")[1]
    is_open = part == np.bincount(part).argmax()
    links, chosen = np.flatnonzero(is_open), []
    points = to_space(marks[links, 0], marks[links, 1])
    away_m = np.linalg.norm(points - points.mean(axis=0), axis=1)
    for count in range(LANDMARKS):
        chosen.append(links[far := away_m.argmax()])
        away_m = np.minimum(away_m if count else np.inf, np.linalg.norm(points - points[far], axis=1))
    costs = np.vstack([csgraph.dijkstra(turns, indices=chosen), -csgraph.dijkstra(turns.T, indices=chosen)]).T
    return is_open, np.ascontiguousarray(np.where(is_open[:, None], costs, 0), np.int32)
