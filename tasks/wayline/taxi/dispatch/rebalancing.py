"""Sends standing taxis to where riders have just been served badly. It knows nothing of requests to come."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import linear_sum_assignment

from wayline.taxi.dispatch.matrix import TravelMatrix
from wayline.taxi.dispatch.plans import Place, Plan
from wayline.taxi.dispatch.policy import Batch, Move
from wayline.taxi.dispatch.reminders import Reminders
from wayline.taxi.settings import Scenario

EVERY_S = 30.0
LONG_WAIT_SHARE = 0.4
"""Of the wait limit. A longer wait is a sign that taxis are short there."""
MAX_DRIVE_S = 1800.0
MAX_MOVES = 200


class Rebalancer:
    def __init__(self, matrix: TravelMatrix, scenario: Scenario) -> None:
        self._matrix, self._scenario = matrix, scenario
        self._short: list[tuple[Place, bool]] = []
        self._seen = Reminders[str]()
        self._due_s = -np.inf
        self.urgent: set[int] = set()
        """The taxis whose latest move was to where a request found no seat at all."""

    def moves(self, batch: Batch, plans: Mapping[int, Plan]) -> list[Move]:
        """One taxi for each request that found none at once, and then for each that must wait long, at the least
        driving in all."""
        self._note_shortages(batch, plans)
        if batch.time_s < self._due_s or not self._short:
            return []
        places, is_urgent = zip(*self._short[-MAX_MOVES:], strict=True)
        self._short, self._due_s = [], batch.time_s + EVERY_S
        standing = np.isinf(batch.fleet.next_stop_s) & batch.fleet.available
        standing[list(plans)] = False
        taxis = np.flatnonzero(standing)
        cells = np.ix_(self._matrix.nearest(np.array(places)), self._matrix.nearest(batch.places[taxis]))
        seconds = self._matrix.seconds_to[cells] * batch.planner.factor(batch.time_s)
        costs = np.where(seconds < MAX_DRIVE_S, seconds - MAX_DRIVE_S * np.array(is_urgent)[:, None], MAX_DRIVE_S)
        moves = []
        for row, column in zip(*linear_sum_assignment(costs), strict=True):
            if 0 < seconds[row, column] < MAX_DRIVE_S:
                moves.append(Move(taxi := int(taxis[column]), places[row]))
                (self.urgent.add if is_urgent[row] else self.urgent.discard)(taxi)
        return moves

    def _note_shortages(self, batch: Batch, plans: Mapping[int, Plan]) -> None:
        """A party that needs a whole taxi can fail to find one anywhere, so it makes no place urgent."""
        pickup_s = {
            s.request.id: s.leg.end_s for plan in plans.values() for s in plan.stops if s.request and s.is_pickup
        }
        limit_s = self._scenario.max_wait_s
        self._seen.forget(batch.time_s)
        for request in batch.requests:
            if request.id not in self._seen:
                self._seen.hold(request.id, batch.time_s + limit_s + 1)
                if pickup_s.get(request.id, np.inf) - request.time_s > LONG_WAIT_SHARE * limit_s:
                    is_urgent = request.id not in pickup_s and request.passengers < self._scenario.capacity
                    self._short.append((request.pickup, is_urgent))
