"""The taxis nearest to each client, as the crow flies. Places are (n, 2) arrays of longitude and latitude."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from wayline import keys
from wayline.geodesy import Floats, Ints, to_space

type Finder = Callable[[Floats, Floats, int], Ints]
"""Given taxis, clients and k: for each client the rows of min(k, taxis) taxis, nearest first, ties to the lowest."""

# Distances closer than this may be put in either order by an index that computes them in its own way.
ROUNDING_M = 1e-6


def index(taxis: Floats, clients: Floats, k: int) -> Ints:
    """The in-process finder."""
    k = min(k, len(taxis))
    if k == 0 or len(clients) == 0:
        return np.empty((len(clients), k), np.int64)
    return TaxiTree(in_space(taxis), k).nearest(in_space(clients))


def in_space(places: Floats) -> Floats:
    """Straight distances between these points are in the same order as distances on the sphere."""
    return to_space(places[:, 0], places[:, 1])


class TaxiTree:
    """A spatial index of one or more taxis, as points in space, that finds the nearest k of them."""

    def __init__(self, points: Floats, k: int) -> None:
        self.points, self._k = points, min(k, len(points))
        self._rows = contenders(points, k)
        self._tree = KDTree(points[self._rows], balanced_tree=False)

    def nearest(self, clients: Floats) -> Ints:
        k, rows = self._k, self._rows
        found = np.empty((len(clients), k), np.int64)
        unsettled, width = np.arange(len(clients)), k + 1
        # The tree breaks ties as it likes, so the search widens until it has seen every taxi as near as the kth.
        while len(unsettled):
            width = min(width, len(rows))
            metres, near = (np.reshape(values, (-1, width)) for values in self._tree.query(clients[unsettled], width))
            near = rows[near]
            order = np.lexsort((near, squared_chords(self.points[near], clients[unsettled, None])))
            found[unsettled] = np.take_along_axis(near, order[:, :k], axis=1)
            unsettled = unsettled[(metres[:, -1] <= metres[:, k - 1] + ROUNDING_M) & (width < len(rows))]
            width *= 3
        return found


def contenders(taxis: Floats, k: int) -> Ints:
    """The rows that can be among anybody's nearest k: of the taxis at one point, only the first k."""
    order = np.lexsort(taxis.T)
    edges = keys.bounds(*taxis[order].view(np.int64).T)
    return order[np.arange(len(order)) - edges[keys.run_numbers(edges)] < k]


def squared_chords(a: Floats, b: Floats) -> Floats:
    """The measure by which every finder ranks, summed in one order so that all agree to the last bit."""
    x, y, z = np.moveaxis(a - b, -1, 0)
    return x * x + y * y + z * z
