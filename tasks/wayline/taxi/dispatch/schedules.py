"""The fleet's plans as the arrays that insertion reads, rewritten only where they have changed."""

import numpy as np

from wayline.geodesy import Floats, Ints
from wayline.taxi.dispatch.fleet import Fleet
from wayline.taxi.dispatch.insertion import ANCHOR, DROPS, LEAVE_S
from wayline.taxi.dispatch.matrix import TravelMatrix
from wayline.taxi.dispatch.plans import Place
from wayline.taxi.dispatch.policy import Batch

MOVED_DEGREES = 0.0003
"""A taxi keeps its anchor until it has moved about 30 m."""
MAX_REMEMBERED_PLACES = 200_000


class Schedules:
    def __init__(self, matrix: TravelMatrix) -> None:
        self._matrix = matrix
        self._anchor_of: dict[Place, int] = {}
        self._fleet: Fleet | None = None
        self._known: Floats = matrix.anchors

    def anchors(self, places: list[Place]) -> Ints:
        if len(self._anchor_of) > MAX_REMEMBERED_PLACES:
            self._anchor_of.clear()
        if new := [place for place in places if place not in self._anchor_of]:
            self._anchor_of.update(zip(new, self._matrix.cover(np.array(new)).tolist(), strict=True))
        return np.array([self._anchor_of[place] for place in places], np.int64)

    def update(self, batch: Batch) -> tuple[Floats, Ints]:
        """Each taxi's schedule, and its number of promised stops."""
        fleet = batch.fleet
        if fleet is not self._fleet:
            self._start(fleet)
        if joined := fleet.plans[len(self._stops) :]:
            self._extend([plan.origin for plan in joined])
        for taxi in np.flatnonzero(fleet.revision != self._revision).tolist():
            self._write(fleet, taxi)
        self._revision[:] = fleet.revision
        away = np.abs(batch.places - self._anchored_at)
        moved = np.flatnonzero((away[:, 0] + away[:, 1] > MOVED_DEGREES) | (self._matrix.anchors is not self._known))
        self._rows[moved, 0, ANCHOR] = self._matrix.nearest(batch.places[moved])
        self._anchored_at[moved], self._known = batch.places[moved], self._matrix.anchors
        self._rows[:, 0, LEAVE_S] = np.maximum(self._ready_s, batch.time_s)
        return self._rows, self._stops

    def _start(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._rows = np.empty((0, 1, DROPS + 1))
        self._stops, self._revision = np.empty((2, 0), np.int64)
        self._ready_s, self._anchored_at = np.empty(0), np.empty((0, 2))

    def _extend(self, origins: list[Place]) -> None:
        more = (0, len(origins))
        self._rows = np.pad(self._rows, (more, (0, 0), (0, 0)))
        self._stops, self._ready_s = np.pad(self._stops, more), np.pad(self._ready_s, more)
        self._revision = np.pad(self._revision, more, constant_values=-1)
        self._anchored_at = np.pad(self._anchored_at, (more, (0, 0)), constant_values=np.inf)
        self._matrix.cover(np.array(origins))

    def _write(self, fleet: Fleet, taxi: int) -> None:
        plan = fleet.plans[taxi]
        stops, on_board = plan.promised, plan.on_board
        if (missing := len(stops) + 1 - self._rows.shape[1]) > 0:
            self._rows = np.pad(self._rows, ((0, 0), (0, missing), (0, 0)))
        rows = [(self._rows[taxi, 0, ANCHOR], 0.0, 0.0, on_board, False)]
        for stop, anchor in zip(stops, self.anchors([stop.leg.destination for stop in stops]).tolist(), strict=True):
            on_board += stop.boarding
            rows.append((anchor, stop.leave_s, stop.latest_s - stop.leg.end_s, on_board, not stop.is_pickup))
        self._rows[taxi, : len(rows)] = rows
        self._stops[taxi], self._ready_s[taxi] = len(stops), plan.ready_s
