"""Sends standing taxis to where riders have just been served badly. It knows nothing of requests to come."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import linear_sum_assignment

from wayline.taxi.dispatch.matrix import TravelMatrix
from wayline.taxi.dispatch.plans import Place, Plan
from wayline.taxi.dispatch.policy import Batch, Move

EVERY_S = 30.0
LONG_WAIT_SHARE = 0.5
"""Of the wait limit. A longer wait is a sign that taxis are short there."""
MAX_DRIVE_S = 1800.0
MAX_MOVES = 200


class Rebalancer:
    def __init__(self, matrix: TravelMatrix, max_wait_s: float) -> None:
        self._matrix, self._long_wait_s = matrix, LONG_WAIT_SHARE * max_wait_s
        self._short: list[Place] = []
        self._seen: set[str] = set()
        self._due_s = -np.inf

    def moves(self, batch: Batch, plans: Mapping[int, Plan]) -> list[Move]:
        """One taxi for each request that found none at once, or must wait long, at the least driving in all."""
        self._note_shortages(batch, plans)
        if batch.time_s < self._due_s or not self._short:
            return []
        places, self._short, self._due_s = self._short[-MAX_MOVES:], [], batch.time_s + EVERY_S
        standing = np.isinf(batch.fleet.next_stop_s) & batch.fleet.available
        standing[list(plans)] = False
        taxis = np.flatnonzero(standing)
        cells = np.ix_(self._matrix.nearest(np.array(places)), self._matrix.nearest(batch.places[taxis]))
        seconds = np.minimum(self._matrix.seconds_to[cells] * batch.planner.factor(batch.time_s), MAX_DRIVE_S)
        return [
            Move(int(taxis[column]), places[row])
            for row, column in zip(*linear_sum_assignment(seconds), strict=True)
            if 0 < seconds[row, column] < MAX_DRIVE_S
        ]

    def _note_shortages(self, batch: Batch, plans: Mapping[int, Plan]) -> None:
        pickup_s = {
            s.request.id: s.leg.end_s for plan in plans.values() for s in plan.stops if s.request and s.is_pickup
        }
        self._short += [
            request.pickup
            for request in batch.requests
            if request.id not in self._seen and pickup_s.get(request.id, np.inf) - request.time_s > self._long_wait_s
        ]
        self._seen = {request.id for request in batch.requests}
