"""The links of a map as the arrays that matching works on, with what each link and turn costs.

A cost is minus the natural logarithm of a likelihood, so 0.7 makes a way half as likely.
"""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from wayline import keys
from wayline.geodesy import DEGREE_M, Flags, Floats, Ints, distance_m
from wayline.roads.classes import USUAL_KMH
from wayline.roads.network.arrays import ALONG_M, LAT, LON
from wayline.roads.network.grid import grid_of

type Records = Any

LINK = np.dtype(
    [
        *((name, float) for name in ("length_m", "pace", "toll", "lon", "lat")),
        *((name, np.int32) for name in ("first_turn", "stop_turn", "reverse")),
    ],
    align=True,
)
"""`pace` is the seconds and `toll` the cost of a metre. `lon` and `lat` are those of its start."""
TURN = np.dtype([("to", np.int32), ("cost", np.float32)])
LONGEST_SEGMENT_M = 200
TOLL_OF_A_SECOND, LEAST_PACE = 0.03, 0.04
"""Drivers prefer the faster roads. Each second beyond this pace costs so much."""
RIGHT_ANGLE, U_TURN, DOWNGRADE, FORBIDDEN = 0.8, 7.0, 1.5, 6.0
"""What a turn costs. The last two are for one into a service road, and for one that the map does not allow."""


class Graph(NamedTuple):
    links: Records
    turns: Records
    points: Floats
    """With the columns of a network's points, where the street is the link."""
    frame: Floats
    cell_points: Ints
    cell_bounds: Ints


@dataclass(frozen=True, eq=False)
class Roads:
    """The directed links of a road map. Each process makes its own arrays of them, when it first needs them."""

    links: pa.Table

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """From an OpenStreetMap file."""
        from wayline.roads.links import read_links  # Workers need no osmium.

        return cls(read_links(Path(path)))

    def __reduce__(self) -> tuple[type[Self], tuple[pa.Table]]:
        return type(self), (self.links,)

    @cached_property
    def usual_mps(self) -> Floats:
        """By the class of road, and no more than a fifth above the speed limit."""
        kinds, names = keys.ranks(self.links["road_class"])
        by_class = np.array([USUAL_KMH[name] / 3.6 for name in names.to_pylist()])[kinds]
        return np.fmin(by_class, 1.2 * keys.floats(self.links["limit_mps"]))

    @cached_property
    def usual_s(self) -> Floats:
        return np.asarray(self.graph.links["length_m"] / self.usual_mps)

    @cached_property
    def ends(self) -> Ints:
        """The numbers of the junctions at which each link starts, and of those at which it ends."""
        nodes = self.links["nodes"].combine_chunks()
        ids, offsets = keys.integers(nodes.values), keys.integers(nodes.offsets)
        return np.unique([ids[offsets[:-1]], ids[offsets[1:] - 1]], return_inverse=True)[1]

    @cached_property
    def streets(self) -> Ints:
        """A number for each link. Those with one name and class share it, and else those of one way."""
        name = pc.coalesce(self.links["street_name"], self.links["way_id"])
        return keys.ranks(pc.binary_join_element_wise(self.links["road_class"], name, " "))[0]

    @cached_property
    def is_service(self) -> Flags:
        return keys.flags(pc.equal(self.links["road_class"], "service"))

    @cached_property
    def has_signal(self) -> Flags:
        return keys.flags(self.links["has_signal"])

    @cached_property
    def ends_at_junction(self) -> Flags:
        """Of three or more arms that are no service roads."""
        arms = np.unique(np.sort(self.ends[:, ~self.is_service], axis=0), axis=1)
        return np.bincount(arms.ravel(), minlength=self.ends.max() + 1)[self.ends[1]] >= 3

    @cached_property
    def points(self) -> Floats:
        lines = shapely.from_wkb(self.links["geom"])
        is_long = keys.floats(self.links["length_m"]) > LONGEST_SEGMENT_M
        lines[is_long] = shapely.segmentize(lines[is_long], LONGEST_SEGMENT_M / DEGREE_M)
        places, link = shapely.get_coordinates(lines, return_index=True)
        so_far_m = np.r_[0, (distance_m(*places[:-1].T, *places[1:].T) * (np.diff(link) == 0)).cumsum()]
        return np.column_stack([places, so_far_m - so_far_m[keys.bounds(link)[link]], link])

    @cached_property
    def point_bounds(self) -> Ints:
        return keys.bounds(self.points[:, -1].astype(np.int64))

    @cached_property
    def graph(self) -> Graph:
        (start, end), points, bounds = self.ends, self.points, self.point_bounds
        by_start = np.argsort(start, kind="stable")
        leaving = np.searchsorted(start[by_start], [end, end + 1])
        after, before = keys.ranges(*leaving)
        after, length_m = by_start[after], points[bounds[1:] - 1, ALONG_M]
        is_back = (end[after] == start[before]) & (np.abs(length_m[after] - length_m[before]) < 0.01)

        links, turns = np.zeros(len(start), LINK), np.zeros(len(after), TURN)
        links["length_m"], links["pace"] = length_m, 1 / self.usual_mps
        links["toll"] = TOLL_OF_A_SECOND * (links["pace"] - LEAST_PACE).clip(0)
        links["lon"], links["lat"] = points[bounds[:-1], LON], points[bounds[:-1], LAT]
        links["first_turn"], links["stop_turn"] = (np.searchsorted(before, np.arange(len(start)) + k) for k in (0, 1))
        links["reverse"], links["reverse"][before[is_back]] = -1, after[is_back]
        turns["to"], turns["cost"] = after, self._turn_costs(before, after, is_back)
        return Graph(links, turns, points, *grid_of(points))

    def _turn_costs(self, before: Ints, after: Ints, is_back: Flags) -> Floats:
        bounds, banned, count = self.point_bounds, self.links["banned"].combine_chunks(), len(self.links)
        heading_in, heading_out = self._headings(bounds[1:] - 2)[before], self._headings(bounds[:-1])[after]
        right_angles = np.abs((heading_out - heading_in + np.pi) % (2 * np.pi) - np.pi) / (np.pi / 2)
        has_choice = np.bincount(before, ~is_back, count)[before] > 1
        costs = np.where(is_back, U_TURN, RIGHT_ANGLE * right_angles**1.5 * has_choice)
        is_closed = keys.flags(self.links["is_closed"])
        pairs = keys.integers(pc.list_parent_indices(banned)) * count + keys.integers(banned.flatten())
        is_forbidden = np.isin(before * count + after, pairs)
        is_down = self.is_service[after] != self.is_service[before]
        return costs + DOWNGRADE * (is_down * 1.0 + (is_closed[after] != is_closed[before])) + FORBIDDEN * is_forbidden

    def _headings(self, firsts: Ints) -> Floats:
        step = self.points[firsts + 1] - self.points[firsts]
        return np.arctan2(step[:, LON] * np.cos(np.radians(self.points[firsts, LAT])), step[:, LAT])
