"""The fleet's plans as the arrays that insertion reads, rewritten only where they have changed."""

import numpy as np

from wayline.geodesy import Floats, Ints
from wayline.machine.compiled import ZERO, compiled
from wayline.taxi.dispatch.fleet import Fleet
from wayline.taxi.dispatch.insertion import (
    ASKED_S,
    BOUND_FOR,
    COLUMNS,
    DIRECT_S,
    DROPPED_AT,
    DROPS_AFTER,
    LEAVE_S,
    NEXT_S,
    ON_BOARD,
    SLACK_S,
)
from wayline.taxi.dispatch.matrix import TravelMatrix
from wayline.taxi.dispatch.plans import Place
from wayline.taxi.dispatch.policy import Batch
from wayline.taxi.dispatch.spots import ENTRY, SPOT, Seconds, between_s

MOVED_DEGREES = 0.0003
"""A taxi keeps its spot until it has moved about 30 m."""
MAX_REMEMBERED_PLACES = 200_000
STOP_LEAVE_S, STOP_SLACK_S, BOARDING, RIDER, RIDER_ASKED_S, RIDER_DIRECT_S = range(SPOT, SPOT + 6)
"""What is read off each stop, after its spot."""


class Schedules:
    def __init__(self, matrix: TravelMatrix, urgent: set[int]) -> None:
        """`urgent` is the rebalancer's."""
        self._matrix, self._urgent = matrix, urgent
        self._spot_of: dict[Place, list[float]] = {}
        self._fleet: Fleet | None = None
        self._known: Floats = matrix.anchors

    def spots(self, places: list[Place]) -> list[list[float]]:
        if len(self._spot_of) > MAX_REMEMBERED_PLACES:
            self._spot_of.clear()
        if new := [place for place in places if place not in self._spot_of]:
            self._spot_of.update(zip(new, self._matrix.cover(np.array(new)).tolist(), strict=True))
        return [self._spot_of[place] for place in places]

    def update(self, batch: Batch) -> tuple[Floats, Ints]:
        """Each taxi's schedule, and its number of promised stops."""
        fleet = batch.fleet
        if fleet is not self._fleet:
            self._start(fleet)
        if joined := fleet.plans[len(self._stops) :]:
            self._extend([plan.origin for plan in joined])
        if len(changed := np.flatnonzero(fleet.revision != self._revision)):
            self._write(fleet, changed)
        if self._matrix.anchors is not self._known:
            self._seen_at[:], self._known = np.inf, self._matrix.anchors
        moved = _note_moves(self._rows, self._seen_at, batch.places, self._ready_s, batch.time_s)
        _place(self._rows, self._stops, moved, self._matrix.passed_spots(batch.places[moved]), self._matrix.seconds_to)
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

    def _write(self, fleet: Fleet, taxis: Ints) -> None:
        plans = [fleet.plans[taxi] for taxi in taxis.tolist()]
        counts, stops = [len(plan.promised) for plan in plans], [stop for plan in plans for stop in plan.promised]
        if (missing := max(counts) + 1 - self._rows.shape[1]) > 0:
            self._rows = np.pad(self._rows, ((0, 0), (0, missing), (0, 0)))
        values: list[float] = []
        for stop, spot in zip(stops, self.spots([stop.leg.destination for stop in stops]), strict=True):
            if asked := stop.request:
                values += spot
                values += (
                    stop.leave_s,
                    stop.latest_s - stop.leg.end_s,
                    asked.passengers if stop.is_pickup else -asked.passengers,
                )
                values += hash(asked.id) % 2**52, asked.time_s, asked.direct_s
        self._stops[taxis], self._revision[taxis], self._seen_at[taxis] = counts, fleet.revision[taxis], np.inf
        self._ready_s[taxis], self._rows[taxis, 0, ON_BOARD] = [plan.ready_s for plan in plans], fleet.on_board[taxis]
        self._rows[taxis, 0, BOUND_FOR] = -1
        for taxi in self._urgent.intersection(taxis.tolist()):
            if (plan := fleet.plans[taxi]).stops and not plan.promised:
                self._rows[taxi, 0, BOUND_FOR] = self.spots([plan.stops[0].leg.destination])[0][ENTRY]
        _fill(
            self._rows,
            self._stops,
            taxis,
            np.array(values, float).reshape(-1, RIDER_DIRECT_S + 1),
            self._matrix.seconds_to,
        )


@compiled
def _fill(rows: Floats, stops: Ints, taxis: Ints, values: Floats, seconds_to: Seconds) -> None:
    """`values` has the stops of all these taxis one after another."""
    at = 0
    for taxi in taxis:
        plan = rows[taxi]
        plan[1:], last = 0, stops[taxi]
        for row in range(1, last + 1):
            own = values[at + row - 1]
            for column in range(SPOT):
                plan[row, column] = own[column]
            plan[row, LEAVE_S], plan[row, ON_BOARD] = own[STOP_LEAVE_S], plan[row - 1, ON_BOARD] + own[BOARDING]
            plan[row - 1, NEXT_S] = between_s(seconds_to, plan, row - 1, plan, row)
            for later in range(row + 1, last + 1):
                if values[at + later - 1, RIDER] == own[RIDER]:
                    plan[row, DROPPED_AT] = later
                    plan[row, ASKED_S], plan[row, DIRECT_S] = own[RIDER_ASKED_S], own[RIDER_DIRECT_S]
        plan[last, SLACK_S], plan[last, DROPS_AFTER] = np.inf, 0
        for row in range(last, 0, -1):
            plan[row - 1, SLACK_S] = min(plan[row, SLACK_S], values[at + row - 1, STOP_SLACK_S])
            plan[row - 1, DROPS_AFTER] = plan[row, DROPS_AFTER] + (plan[row, DROPPED_AT] == 0)
        at += last


@compiled
def _note_moves(rows: Floats, seen_at: Floats, places: Floats, ready_s: Floats, time_s: float) -> Ints:
    """Sets when each taxi can leave, and returns those that need a new spot."""
    moved, count = np.empty(len(places), np.int64), 0
    for taxi in range(len(places)):
        rows[taxi, 0, LEAVE_S] = max(ready_s[taxi], time_s)
        if abs(places[taxi, 0] - seen_at[taxi, 0]) + abs(places[taxi, 1] - seen_at[taxi, 1]) > MOVED_DEGREES:
            seen_at[taxi, 0], seen_at[taxi, 1], moved[count] = places[taxi, 0], places[taxi, 1], taxi
            count += 1
    return moved[:count]


@compiled
def _place(rows: Floats, stops: Ints, taxis: Ints, spots: Floats, seconds_to: Seconds) -> None:
    for at, taxi in enumerate(taxis):
        plan = rows[taxi]
        for column in range(SPOT):
            plan[0, column] = spots[at, column]
        if stops[taxi]:
            plan[0, NEXT_S] = between_s(seconds_to, plan, ZERO, plan, ZERO + 1)
