"""Travel times between the junctions of an area, from which those between any two places on its streets follow."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from wayline.datasets.settings import fingerprint
from wayline.geodesy import Floats, Ints
from wayline.machine.home import cache_dir
from wayline.roads.router import Router
from wayline.runtime.installs import keep_in_cache
from wayline.taxi.dispatch.spots import ENTRY, EXIT, TO_EXIT_S, Seconds, row_by_row_s
from wayline.taxi.dispatch.streets import service_area, survey
from wayline.taxi.proximity.nearest import in_space

SPACING_M = 90.0
FINEST_M = 10.0
MAX_ANCHORS = 6144
"""150 MB of travel times, which are kept in two orders."""
ROOM_TO_GROW = 0.15
ROWS_AT_ONCE = 3000
CELL_DEGREES, REMEMBERED_CELLS = 3e-5, 999_983
TURN_SAMPLES = 300
KEPT_IN_CACHE = 8
FORMAT = 2
"""Raise this when the survey or the stored arrays change."""
STORED = ("anchors", "seconds_to", "seconds_from", "marks", "mark_spots", "spacing_m")


class TravelMatrix:
    """Its anchors are junctions, and any place that it is shown far from all known streets, until it is full."""

    def __init__(self, router: Router, expected: Floats, max_anchors: int = MAX_ANCHORS) -> None:
        """The area around the expected places is covered ahead of time. Where it has too many junctions, close ones
        share an anchor. If the router names its `roads`, the processes of a machine share the work."""
        self._router, self._max_anchors = router, max_anchors
        self.spacing_m = SPACING_M
        self.anchors, self.marks, self.mark_spots = np.empty((0, 2)), np.empty((0, 2)), np.empty((0, 4))
        self.seconds_to: Seconds = np.empty((0, 0), np.float32)
        """OSRM's seconds by destination and origin; infinite where there is no route."""
        self.seconds_from = self.seconds_to
        """The same by origin and destination."""
        if len(area := service_area(expected)) and (roads := getattr(router, "roads", None)):
            self._share(area, cache_dir() / "matrices" / fingerprint(roads, area.tolist(), max_anchors, FORMAT)[:24])
        elif len(area):
            self._survey(area)
        self._index_marks()

    def cover(self, places: Floats) -> Floats:
        """The spot of each place, after adding anchors for the places that are far from all streets."""
        metres, marks = self._tree.query(in_space(places))
        far = metres > 2 * self.spacing_m
        if not far.any() or len(self.anchors) == self._max_anchors:
            return self.mark_spots[marks]
        old = len(self.anchors)
        self._add(_thin(places[far], self.spacing_m))
        self.marks = np.concatenate([self.marks, self.anchors[old:]])
        self.mark_spots = np.concatenate([self.mark_spots, np.arange(old, len(self.anchors))[:, None] * [1.0, 0, 1, 0]])
        self._index_marks()
        return self.spots(places)

    def spots(self, places: Floats) -> Floats:
        return self.mark_spots[self._tree.query(in_space(places))[1]]

    def passed_spots(self, places: Floats) -> Floats:
        """For taxis, which pass the same places all day. All within a few metres get one spot, which is remembered."""
        cells = np.rint(places / CELL_DEGREES)
        names = (cells[:, 0] * 2**24 + cells[:, 1]).astype(np.int64)
        known = self._passed[slots := names % REMEMBERED_CELLS]
        if len(new := np.flatnonzero(known[:, 0] != names)):
            known[new, 0], known[new, 1] = names[new], self._tree.query(in_space(cells[new] * CELL_DEGREES))[1]
            self._passed[slots[new]] = known[new]
        return self.mark_spots[known[:, 1]]

    def nearest(self, places: Floats) -> Ints:
        return self.spots(places)[:, EXIT].astype(np.int64)

    def estimate(self, origins: Floats, destinations: Floats) -> Floats:
        """OSRM's seconds from `origins[i]` to `destinations[i]`, roughly."""
        return row_by_row_s(self.seconds_to, self.spots(origins), self.spots(destinations))

    def _index_marks(self) -> None:
        self._tree, self._passed = KDTree(in_space(self.marks)), np.full((REMEMBERED_CELLS, 2), 2**62)

    def _survey(self, area: Floats) -> None:
        streets, spacing_m = survey(self._router, area), FINEST_M
        while len(anchors := _thin(streets.junctions, spacing_m)) > max((1 - ROOM_TO_GROW) * self._max_anchors, 8):
            spacing_m *= 1.1
        self._add(anchors)
        anchor_of = KDTree(in_space(self.anchors)).query(in_space(streets.junctions))[1]
        self.marks, self.mark_spots, self.spacing_m = streets.marks, streets.spots, max(spacing_m, SPACING_M)
        self.mark_spots[:, [EXIT, ENTRY]] = anchor_of[streets.spots[:, [EXIT, ENTRY]].astype(np.int64)]
        if len(self.marks):  # The turns at the first and the last junction are in neither part.
            start, end = np.random.default_rng(0).integers(len(self.marks), size=(2, TURN_SAMPLES))
            estimate_s = row_by_row_s(self.seconds_to, self.mark_spots[start], self.mark_spots[end])
            lack_s = self._router.pairs(self.marks[start], self.marks[end])[0] - estimate_s
            self.mark_spots[:, TO_EXIT_S] += max(np.median(np.nan_to_num(lack_s, neginf=0)), 0)

    def _share(self, area: Floats, folder: Path) -> None:
        def fill(draft: Path) -> None:
            self._survey(area)
            for name in STORED:
                np.save(draft / name, getattr(self, name))

        keep_in_cache(folder, fill, KEPT_IN_CACHE)
        for name in STORED:
            setattr(self, name, np.asarray(np.load(folder / f"{name}.npy", "c"))[()])

    def _add(self, places: Floats) -> None:
        old = len(self.anchors)
        anchors = np.concatenate([self.anchors, places])[: self._max_anchors]
        seconds = np.empty((len(anchors), len(anchors)), np.float32)
        seconds[:old, :old] = self.seconds_to
        for begin in range(old, len(anchors), ROWS_AT_ONCE):
            new = slice(begin, begin + ROWS_AT_ONCE)
            seconds[new] = self._router.table(anchors, anchors[new]).T
            if old:
                seconds[:old, new] = self._router.table(anchors[new], anchors[:old]).T
        seconds[np.isnan(seconds)] = np.inf
        self.anchors, self.seconds_to, self.seconds_from = anchors, seconds, seconds.T.copy()


def _thin(places: Floats, spacing_m: float) -> Floats:
    """One place for each cube of a grid in space: the one nearest to the mean of those in it."""
    if not len(places):
        return places
    points = in_space(places)
    _, cube, counts = np.unique(points // spacing_m, axis=0, return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(cube, axis) for axis in points.T]) / counts[:, None]
    order = np.lexsort([np.linalg.norm(points - means[cube], axis=1), cube])
    return places[order[np.cumsum(counts) - counts]]
