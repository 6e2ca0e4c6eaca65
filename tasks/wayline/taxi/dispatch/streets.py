"""Learns the streets of an area from the router's own routes, so that it works with a server as with a file."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wayline.geodesy import DEGREE_M, Floats, distance_m
from wayline.roads.router import Router
from wayline.taxi.dispatch.plans import Place

SQUARE_M = 1500.0
SAMPLE_M, MAX_SAMPLES = 50.0, 60_000
ROUTE_M = 400.0
MARK_M, LONGEST_STREET_M = 6.0, 400.0
MAX_MARKS = 1_000_000


@dataclass(frozen=True)
class Streets:
    junctions: Floats
    marks: Floats
    """Places every few metres along the streets."""
    spots: Floats
    """Of each mark."""


def service_area(places: Floats) -> Floats:
    """The centres of the squares, of a grid that is the same everywhere, that hold any of the places."""
    height = SQUARE_M / DEGREE_M
    lat = (np.floor(places[:, 1] / height) + 0.5) * height
    width = height / np.cos(np.radians(lat))
    return np.unique(np.column_stack([(np.floor(places[:, 0] / width) + 0.5) * width, lat]), axis=0)


def survey(router: Router, area: Floats) -> Streets:
    seconds = _segments(router, _samples(router, area))
    neighbours = defaultdict[Place, set[Place]](set)
    for start, end in seconds:
        neighbours[start].add(end)
        neighbours[end].add(start)
    ends = np.array(list(seconds)).reshape(-1, 4)
    mark_m = max(MARK_M, distance_m(*ends.T).sum() / MAX_MARKS)
    junctions, marks, spots = dict[Place, int](), [np.empty((0, 2))], [np.empty((0, 4))]
    for street in _streets(neighbours):
        if not any(pair in seconds for pair in pairwise(street)):
            street.reverse()
        entry, leave = (junctions.setdefault(street[end], len(junctions)) for end in (0, -1))
        line = np.array(street)
        along_m = np.r_[0, distance_m(*line[:-1].T, *line[1:].T).cumsum()]
        share = (np.arange(count := int(along_m[-1] / mark_m) + 1) + 0.5) / count
        marks.append(np.column_stack([np.interp(share * along_m[-1], along_m, axis) for axis in line.T]))
        if any(pair[::-1] in seconds for pair in pairwise(street)):  # A taxi can leave a two-way street at either end.
            nearer = np.where(share < 0.5, entry, leave)
            spots.append(np.column_stack([nearer, 0 * share, nearer, 0 * share]))
        else:
            total_s, ones = sum(seconds[pair] for pair in pairwise(street)), np.ones(count)
            spots.append(np.column_stack([leave * ones, (1 - share) * total_s, entry * ones, share * total_s]))
    return Streets(np.array(list(junctions)).reshape(-1, 2), np.concatenate(marks), np.concatenate(spots))


def _samples(router: Router, area: Floats) -> Floats:
    """Places on the roads all over the area, each a short drive from the one before."""
    across = max(int(min(SQUARE_M / SAMPLE_M, np.sqrt(MAX_SAMPLES / max(len(area), 1)))), 2)
    steps_m = ((np.arange(across) + 0.5) / across - 0.5) * SQUARE_M
    offsets_m = np.random.default_rng(0).permutation(np.stack(np.meshgrid(steps_m, steps_m), -1).reshape(-1, 2))
    offsets_m = offsets_m[np.lexsort(((offsets_m + SQUARE_M / 2) // ROUTE_M).T)]
    degree_m = DEGREE_M * np.column_stack([np.cos(np.radians(area[:, 1])), np.ones(len(area))])
    grid = (area[:, None] + offsets_m / degree_m[:, None]).reshape(-1, 2)
    snapped, metres = router.snap(grid)
    return snapped[metres <= SQUARE_M / across]


def _segments(router: Router, samples: Floats) -> dict[tuple[Place, Place], float]:
    """The seconds from node to node, for each segment that a tour of the samples drives."""
    seconds: dict[tuple[Place, Place], float] = {}
    came: tuple[Place, float] | None = None
    for origin, destination in pairwise(samples):
        if (route := router.route(origin, destination)) is None or len(route.points) < 3:
            came = None
            continue
        nodes: list[Place] = [(lon, lat) for lon, lat in route.points[1:-1].tolist()]
        first_s, *steps_s, last_s = np.diff(route.elapsed_s).tolist()
        for pair, step_s in zip(pairwise(nodes), steps_s, strict=True):
            seconds[pair] = min(step_s, seconds.get(pair, step_s))
        if came and _is_on_the_way(came[0], origin, nodes[0]):
            seconds.setdefault((came[0], nodes[0]), came[1] + first_s)
        came = nodes[-1], last_s
    return {pair: step_s for pair, step_s in seconds.items() if pair[0] != pair[1]}


def _is_on_the_way(start: Place, sample: Floats, end: Place) -> bool:
    """Whether the sample lies within a segment, and is not itself a node."""
    return min(abs(sample[0] - lon) + abs(sample[1] - lat) for lon, lat in (start, end)) > 3e-6


def _streets(neighbours: dict[Place, set[Place]]) -> Iterator[list[Place]]:
    """The nodes from each junction to the next. A long street gets junctions along its way."""
    starts, walked = [node for node, around in neighbours.items() if len(around) != 2], set[tuple[Place, Place]]()
    while starts:
        for second in sorted(neighbours[start := starts.pop()]):
            if (start, second) in walked:
                continue
            street = [start, second]
            while len(around := neighbours[street[-1]]) == 2 and street[-1] != start:
                [following] = around - {street[-2]}
                if (street[-1], following) in walked or distance_m(*start, *street[-1]) > LONGEST_STREET_M:
                    starts.append(street[-1])
                    break
                street.append(following)
            walked |= {(start, second), (street[-1], street[-2])}
            yield street
