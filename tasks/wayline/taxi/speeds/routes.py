"""The links that trips take if each goes the fastest way, as a sparse matrix with a row for each trip."""

import numpy as np
from scipy.sparse import csgraph, csr_array
from scipy.spatial import KDTree

from wayline import keys
from wayline.geodesy import Floats, Ints, to_space
from wayline.roads.matching.road_map import Roads

MOST_WORK = 40_000_000
"""Origins times junctions, which is some seconds. Beyond it, the trips of only some origins are routed."""
FEWEST_ORIGINS, CELLS_AT_ONCE = 300, 4_000_000


class Routes:
    """From junction to junction, on the public streets that all connect. `trips` are the rows of those it routes."""

    def __init__(self, roads: Roads, pickups: Floats, dropoffs: Floats) -> None:
        (start, end), links = roads.ends, roads.graph.links
        self._count, self._link_count = int(roads.ends.max()) + 1, len(links)
        public = np.flatnonzero(~roads.is_service & ~keys.flags(roads.links["is_closed"]))
        self._pairs, first = np.unique(start[public] * self._count + end[public], return_index=True)
        self._links = public[first]
        part = csgraph.connected_components(self._graph(np.ones(len(links))), connection="strong")[1]
        leaving = np.flatnonzero(part[start] == np.bincount(part[start]).argmax())
        junctions = KDTree(to_space(links["lon"][leaving], links["lat"][leaving]))
        origin, destination = (start[leaving[junctions.query(to_space(*own.T))[1]]] for own in (pickups, dropoffs))
        origins = np.random.default_rng(0).permutation(np.unique(origin))
        self._origins = np.sort(origins[: max(MOST_WORK // self._count, FEWEST_ORIGINS)])
        self.trips: Ints = np.flatnonzero(np.isin(origin, self._origins) & (origin != destination))
        self._origin, self._destination = np.searchsorted(self._origins, origin[self.trips]), destination[self.trips]

    def fastest(self, link_s: Floats) -> csr_array:
        graph, size = self._graph(link_s), 1 + CELLS_AT_ONCE // self._count
        rows, columns = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
        for low in range(0, len(self._origins), size):
            came_from = csgraph.dijkstra(graph, indices=self._origins[low : low + size], return_predecessors=True)[1]
            trips = np.flatnonzero((self._origin >= low) & (self._origin < low + size))
            here = self._destination[trips]
            while len(trips):
                before = came_from[self._origin[trips] - low, here].astype(np.int64)
                trips, here, before = (own[before >= 0] for own in (trips, here, before))
                rows.append(trips.astype(np.int32))
                columns.append(self._links[np.searchsorted(self._pairs, before * self._count + here)].astype(np.int32))
                here = before
        taken = np.concatenate(rows), np.concatenate(columns)
        return csr_array((np.ones(len(taken[0])), taken), (len(self.trips), self._link_count))

    def _graph(self, link_s: Floats) -> csr_array:
        return csr_array((link_s[self._links].clip(0.01), np.divmod(self._pairs, self._count)), (self._count,) * 2)
