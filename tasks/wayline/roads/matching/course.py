"""Matched drives laid end to end on one axis of metres, on which their links and fixes have their places."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import isotonic_regression

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints
from wayline.roads.matching.paths import Matched
from wayline.roads.matching.road_map import Records, Roads

FEWEST_FIXES, SHORTEST_ERRORS = 3, 4
"""A piece of a path needs so many fixes, and must be longer than so many times their error."""
APART_M = 1000.0
"""Between two pieces on the axis."""


@dataclass(frozen=True)
class Course:
    """A *pass* is one link of a piece of path. A *step* leads from a fix to the next, and has the first's number."""

    roads: Roads
    link: Ints
    start_m: Floats
    pass_piece: Ints
    """These three are of the passes."""
    row: Ints
    """Of each matched fix, among all the fixes."""
    fixes: Records
    aside_m: Floats
    at_m: Floats
    """It never falls, however the fixes scatter."""
    edges: Ints
    """Piece k has the fixes `edges[k]:edges[k + 1]`."""

    @classmethod
    def of(cls, roads: Roads, matched: Matched) -> Self:
        whole = cls._of_rows(roads, matched, np.flatnonzero(matched.matches["at"] >= 0))
        first, last = whole.edges[:-1], whole.edges[1:] - 1
        is_long = whole.at_m[last] - whole.at_m[first] > SHORTEST_ERRORS * whole.fixes["error_m"][first]
        is_sound = is_long & (np.diff(whole.edges) >= FEWEST_FIXES)
        return whole if is_sound.all() else cls._of_rows(roads, matched, whole.row[is_sound[whole.piece]])

    @classmethod
    def _of_rows(cls, roads: Roads, matched: Matched, rows: Ints) -> Self:
        own = matched.matches[rows]
        edges = np.r_[np.flatnonzero(own["is_first"]), len(rows)]
        piece, first_at = keys.run_numbers(edges), own["at"][edges[:-1]]
        places, pass_piece = keys.ranges(first_at, own["at"][edges[1:] - 1] + 1)
        length_m = exact(roads.graph.links["length_m"][link := matched.path[places]])
        start_m = length_m.cumsum() - length_m + APART_M * pass_piece
        on_pass = np.searchsorted(pass_piece, np.arange(len(first_at)))[piece] + own["at"] - first_at[piece]
        origin_m = start_m[on_pass[edges[:-1]]]
        at_m = start_m[on_pass] - origin_m[piece] + exact(own["along_m"])
        is_back = (np.diff(at_m) < 0) & (np.diff(piece) == 0)
        for number in np.unique(piece[1:][is_back]).tolist():
            span = slice(edges[number], edges[number + 1])
            at_m[span] = exact(isotonic_regression(at_m[span]).x)
        return cls(
            roads, link, start_m, pass_piece, rows, matched.fixes[rows], own["aside_m"], at_m + origin_m[piece], edges
        )

    @cached_property
    def piece(self) -> Ints:
        """Of each fix."""
        return keys.run_numbers(self.edges)

    @cached_property
    def end_m(self) -> Floats:
        return self.start_m + exact(self.roads.graph.links["length_m"][self.link])

    @cached_property
    def from_m(self) -> Floats:
        """The first and the last link of a piece are driven only in part."""
        return np.clip(self.at_m[self.edges[:-1]][self.pass_piece], self.start_m, self.end_m)

    @cached_property
    def to_m(self) -> Floats:
        return np.clip(self.at_m[self.edges[1:] - 1][self.pass_piece], self.start_m, self.end_m)

    @cached_property
    def steps(self) -> tuple[Ints, Ints]:
        """The first and the last step that each pass has a part of."""
        low, high = self.edges[:-1][self.pass_piece], self.edges[1:][self.pass_piece] - 2
        first = (np.searchsorted(self.at_m, self.from_m, "left") - 1).clip(low, high)
        return first, (np.searchsorted(self.at_m, self.to_m, "left") - 1).clip(first, high)

    def most_of_steps(self, values: Floats | Flags) -> Floats:
        """For each pass, the greatest value that any of its steps has."""
        first, last = self.steps
        return np.maximum.reduceat(np.r_[values, 0.0], np.column_stack([first, last + 1]).ravel())[::2]

    def pass_at(self, at_m: Floats) -> Ints:
        return np.searchsorted(self.start_m, at_m, "right") - 1


def exact(metres: Floats) -> Floats:
    """In 64ths, which add up without rounding. So a drive's result does not depend on which others go with it."""
    return np.rint(metres * 64) / 64
