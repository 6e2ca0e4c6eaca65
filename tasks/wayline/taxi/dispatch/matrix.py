"""Travel times between anchors on the roads, standing in for those between any two places near them."""

import numpy as np
from scipy.spatial import KDTree

from wayline.geodesy import Floats, Ints, to_space
from wayline.roads.router import Router

SPACING_M = 90.0
MAX_ANCHORS = 4096
"""64 MB of travel times."""
ROWS_AT_ONCE = 1024


class TravelMatrix:
    """Grows to cover the places that it is shown. Once it is full, a place makes do with the nearest anchor."""

    def __init__(self, router: Router, expected: Floats, max_anchors: int = MAX_ANCHORS) -> None:
        """Expected places are covered ahead of time, more coarsely if they would take over three quarters of it."""
        self._router, self._max_anchors = router, max_anchors
        self.spacing_m = SPACING_M
        self.anchors = np.empty((0, 2))
        self.seconds_to = np.empty((0, 0), np.float32)
        """OSRM's seconds by destination and origin; infinite where there is no route."""
        self._tree = KDTree(np.empty((0, 3)))
        while len(anchors := _thin(expected, self.spacing_m)) > max(0.75 * max_anchors, 8):
            self.spacing_m *= 1.1
        self._add(anchors)

    def cover(self, places: Floats) -> Ints:
        """The anchor of each place, after adding anchors for the places that are far from all."""
        metres, anchors = self._tree.query(to_space(places[:, 0], places[:, 1]))
        far = metres > 2 * self.spacing_m
        if not far.any() or len(self.anchors) == self._max_anchors:
            return np.asarray(anchors, np.int64)
        self._add(_thin(places[far], self.spacing_m))
        return self.nearest(places)

    def nearest(self, places: Floats) -> Ints:
        return np.asarray(self._tree.query(to_space(places[:, 0], places[:, 1]))[1], np.int64)

    def estimate(self, origins: Floats, destinations: Floats) -> Floats:
        """OSRM's seconds from `origins[i]` to `destinations[i]`, roughly."""
        return self.seconds_to[self.nearest(destinations), self.nearest(origins)].astype(np.float64)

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
        self.anchors, self.seconds_to = anchors, seconds
        self._tree = KDTree(to_space(anchors[:, 0], anchors[:, 1]))


def _thin(places: Floats, spacing_m: float) -> Floats:
    """One place for each cube of a grid in space: the one nearest to the mean of those in it."""
    if not len(places):
        return places
    points = to_space(places[:, 0], places[:, 1])
    _, cube, counts = np.unique(points // spacing_m, axis=0, return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(cube, axis) for axis in points.T]) / counts[:, None]
    order = np.lexsort([np.linalg.norm(points - means[cube], axis=1), cube])
    return places[order[np.cumsum(counts) - counts]]
