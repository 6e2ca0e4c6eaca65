"""Routes on the copy of a graph, and leaves to OSRM whatever the copy cannot answer for certain."""

from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree

from wayline.geodesy import Flags, Floats, Ints, to_space, writable
from wayline.roads.embedded import EmbeddedRouter
from wayline.roads.network import search
from wayline.roads.network.arrays import IS_OPEN, STREET, Network
from wayline.roads.queries import rounded
from wayline.roads.router import Route
from wayline.runtime.installs import locked

FILE = "network-1.npz"
"""Raise the number when the survey or the arrays change."""
SMALL_TABLE = 100
FAR_M = 1000.0
"""A place that is this far from all streets goes to the middle of a segment. OSRM is slow to place it."""
TRIALS, SAME_S, LEAST_AGREEMENT = 1000, 0.5, 0.97
"""A copy is kept only if it times that share of so many random routes like OSRM."""


class NetworkRouter(EmbeddedRouter):
    def __init__(self, graph: Path, network: Network | None = None) -> None:
        super().__init__(graph)
        self.roads = f"{self.roads}/{FILE}"
        if network is None:
            with np.load(self.graph.with_name(FILE)) as arrays:
                network = Network(**arrays)
        self.network, self._notes = network, search.blank_notes(network)

    def route(self, origin: Floats, destination: Floats) -> Route | None:
        return self.routes(np.array([[*origin, *destination]], np.float64))[0]

    def routes(self, ends: Floats) -> list[Route | None]:
        rows, bounds = self._ways(rounded(ends), with_points=True)
        points, elapsed_s, travelled_m = rows[: bounds[-1], :2].copy(), *rows[: bounds[-1], 2:].T.copy()
        found = list[Route | None]()
        for row, (low, high) in enumerate(zip(bounds.tolist(), bounds[1:].tolist(), strict=False)):
            if low < high:
                found.append(Route(points[low:high], elapsed_s[low:high], travelled_m[low:high]))
            else:
                found.append(super().route(ends[row, :2], ends[row, 2:]))
        return found

    def table(self, origins: Floats, destinations: Floats) -> Floats:
        if (cells := len(origins) * len(destinations)) > SMALL_TABLE or not cells:
            return super().table(origins, destinations)
        ends = np.repeat(origins, len(destinations), axis=0), np.tile(destinations, (len(origins), 1))
        return self.pairs(*ends)[0].reshape(len(origins), -1)

    def _nearest(self, places: Floats) -> Floats:
        found = search.snapped(self.network, writable(places, np.float64))
        left = np.flatnonzero(np.isnan(found[:, 0]))
        (middles, is_open), (away_m, nearest) = self._segments, self._tree.query(to_space(*places[left].T))
        is_far = (away_m > FAR_M) & is_open[nearest]
        found[left[is_far]] = middles[nearest[is_far]].round(6)
        found[left[~is_far]] = super()._nearest(places[left[~is_far]])
        return found

    @cached_property
    def _segments(self) -> tuple[Floats, Flags]:
        """The middle of each, and whether it is of the main network."""
        points, links = self.network.points, self.network.links
        firsts = np.flatnonzero(np.diff(points[:, STREET]) == 0)
        is_open = links[:, IS_OPEN].reshape(-1, 2).any(axis=1)[points[firsts, STREET].astype(np.int64)]
        return (points[firsts, :2] + points[firsts + 1, :2]) / 2, is_open

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(to_space(*self._segments[0].T))

    def _totals(self, ends: Floats) -> Floats:
        rows, bounds = self._ways(ends, with_points=False)
        found, is_known = np.empty((len(ends), 2)), np.diff(bounds) > 0
        found[is_known], found[~is_known] = rows[: bounds[-1], 2:], super()._totals(ends[~is_known])
        return found

    def _ways(self, ends: Floats, *, with_points: bool) -> tuple[Floats, Ints]:
        return search.ways(self.network, *self._notes, writable(ends, np.float64), with_points)

    @classmethod
    def copying(cls, osm: Path, graph: Path) -> Self | None:
        """The copy is made once, beside the graph. An empty file there says that the roads have none."""
        from wayline.roads.network.survey import survey

        with locked((file := graph.with_name(FILE)).with_suffix(".lock")):
            if not file.exists():
                engine = EmbeddedRouter(graph)
                with (draft := file.with_suffix(".draft")).open("wb") as out:
                    if (network := survey(osm, engine)) and cls(graph, network).agreement(engine) >= LEAST_AGREEMENT:
                        arrays: dict[str, Any] = network._asdict()
                        np.savez(out, **arrays)
                draft.rename(file)
        return cls(graph) if file.stat().st_size else None

    def agreement(self, engine: EmbeddedRouter) -> float:
        """The share of routes between random segments whose time is the engine's."""
        middles, is_open = self._segments
        ends = np.random.default_rng(0).choice(middles[is_open], (2, TRIALS))
        return float(np.isclose(self.pairs(*ends)[0], engine.pairs(*ends)[0], 0, SAME_S, equal_nan=True).mean())
