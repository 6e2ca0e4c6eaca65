"""The fleet's plans as the arrays that insertion reads, rewritten only where they have changed."""

import numpy as np

from wayline.geodesy import Floats, Ints
from wayline.taxi.dispatch.fleet import Fleet
from wayline.taxi.dispatch.insertion import COLUMNS, LEAVE_S
from wayline.taxi.dispatch.matrix import TravelMatrix
from wayline.taxi.dispatch.plans import Place
from wayline.taxi.dispatch.policy import Batch
from wayline.taxi.dispatch.spots import SPOT

MOVED_DEGREES = 0.0003
"""A taxi keeps its spot until it has moved about 30 m."""
MAX_REMEMBERED_PLACES = 200_000


class Schedules:
    def __init__(self, matrix: TravelMatrix) -> None:
        self._matrix = matrix
        self._spot_of: dict[Place, list[float]] = {}
        self._fleet: Fleet | None = None
        self._known: Floats = matrix.anchors

    def spots(self, places: list[Place]) -> list[list[float]]:
        if len(self._spot_of) > MAX_REMEMBERED_PLACES:
            self._spot_of.clear()
        if new := [place for place in places if place not in self._spot_of]:
            self._matrix.cover(np.array(new))
            self._spot_of.update(zip(new, self._matrix.spots(np.array(new)).tolist(), strict=True))
        return [self._spot_of[place] for place in places]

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
        away = np.abs(batch.places - self._seen_at)
        moved = np.flatnonzero((away[:, 0] + away[:, 1] > MOVED_DEGREES) | (self._matrix.anchors is not self._known))
        self._rows[moved, 0, :SPOT] = self._matrix.spots(batch.places[moved])
        self._seen_at[moved], self._known = batch.places[moved], self._matrix.anchors
        self._rows[:, 0, LEAVE_S] = np.maximum(self._ready_s, batch.time_s)
        return self._rows, self._stops

    def _start(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._rows = np.empty((0, 1, COLUMNS))
        self._stops, self._revision = np.empty((2, 0), np.int64)
        self._ready_s, self._seen_at = np.empty(0), np.empty((0, 2))

    def _extend(self, origins: list[Place]) -> None:
        more = (0, len(origins))
        self._rows = np.pad(self._rows, (more, (0, 0), (0, 0)))
        self._stops, self._ready_s = np.pad(self._stops, more), np.pad(self._ready_s, more)
        self._revision = np.pad(self._revision, more, constant_values=-1)
        self._seen_at = np.pad(self._seen_at, (more, (0, 0)), constant_values=np.inf)
        self._matrix.cover(np.array(origins))

    def _write(self, fleet: Fleet, taxi: int) -> None:
        plan = fleet.plans[taxi]
        stops, on_board = plan.promised, plan.on_board
        if (missing := len(stops) + 1 - self._rows.shape[1]) > 0:
            self._rows = np.pad(self._rows, ((0, 0), (0, missing), (0, 0)))
        rows = [[0.0] * SPOT + [0, 0, on_board, 0, 0, 0, 0]]
        last_row = {stop.request.id: row for row, stop in enumerate(stops, 1) if stop.request}
        for stop, spot in zip(stops, self.spots([stop.leg.destination for stop in stops]), strict=True):
            on_board += stop.boarding
            asked = stop.request
            own = (last_row[asked.id], asked.time_s, asked.direct_s) if asked and stop.is_pickup else (0, 0, 0)
            rows.append([*spot, stop.leave_s, stop.latest_s - stop.leg.end_s, on_board, not stop.is_pickup, *own])
        self._rows[taxi] = 0
        self._rows[taxi, : len(rows)] = rows
        self._stops[taxi], self._ready_s[taxi], self._seen_at[taxi] = len(stops), plan.ready_s, np.inf
