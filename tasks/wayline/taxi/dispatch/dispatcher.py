"""Decides one batch at a time, for a simulator or a live feed, and holds the policy to the rules."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path

import numpy as np

from wayline.errors import SettingsError
from wayline.taxi.dispatch.catalogue import find_policy
from wayline.taxi.dispatch.fleet import Fleet
from wayline.taxi.dispatch.planner import Planner
from wayline.taxi.dispatch.plans import Place, Plan, Request
from wayline.taxi.dispatch.policy import Assignment, Batch, Context, Move, Transfer

MAX_OFF_ROAD_M = 500.0


@dataclass(frozen=True)
class Decision:
    assignments: list[Assignment]
    plans: dict[int, Plan]
    """The new plan of each taxi that was assigned, relieved of a request or moved."""
    waiting: list[Request]
    """To be offered again. Requests that are neither here nor assigned are given up."""
    again: list[Request] = field(default_factory=list)
    """Those of `waiting` that may find a taxi at the same instant, once the fleet follows the new plans."""


class Dispatcher:
    def __init__(self, context: Context, folder: Path = Path()) -> None:
        """`folder` is where the path of a `file.py:Class` policy starts."""
        self._context = context
        self.policy = find_policy(context.scenario.policy, folder)(context)
        self._planner = Planner(context.scenario, context.router, context.factors, self.policy.max_turn_off_lag_s)

    def decide(self, time_s: float, fleet: Fleet, requests: Sequence[Request]) -> Decision:
        """The fleet must have been advanced to `time_s`. It is left as it is."""
        offered = {request.id: request for request in requests if time_s <= self._planner.latest_s(request, True)}
        if not offered:
            return Decision([], {}, [])
        if not fleet.available.any():
            return Decision([], {}, list(offered.values()) if self.policy.retries else [])
        batch = Batch(time_s, tuple(offered.values()), fleet, fleet.places(time_s), self._planner)
        assignments, plans, taken = [], {}, set[int]()
        for assignment in self._each(self.policy.assign(batch), Assignment, fleet, taken):
            self._check(assignment, offered, fleet)
            if plan := batch.plan(assignment):
                assignments.append(assignment)
                plans[int(assignment.taxi)] = plan
            del offered[assignment.request.id]
        if self._context.may_reassign:
            for transfer in self.policy.reassign(batch, dict(plans)):
                plans |= self._transferred(transfer, batch, set(plans))
        if self._context.scenario.rebalance:
            moves = self._each(self.policy.rebalance(batch, dict(plans)), Move, fleet, set(plans))
            for move, place in zip(moves, self._on_road(moves), strict=True):
                if not fleet.idle[move.taxi]:
                    raise self._broke(f"moved taxi {move.taxi}, which has riders. Move only those in fleet.idle")
                if fleet.available[move.taxi] and (plan := self._planner.move(fleet.plans[move.taxi], time_s, place)):
                    plans[int(move.taxi)] = plan
        served = {assignment.request.id for assignment in assignments}
        waiting = [request for request in batch.requests if request.id not in served] if self.policy.retries else []
        return Decision(assignments, plans, waiting, list(self.policy.crowded_out) if assignments and waiting else [])

    def _transferred(self, transfer: Transfer, batch: Batch, taken: set[int]) -> dict[int, Plan]:
        """The new plans of its two taxis, or none if either would break a limit."""
        if not isinstance(transfer, Transfer):
            raise self._broke(f"returned {transfer!r} where only Transfer is allowed")
        assignment, fleet = transfer.assignment, batch.fleet
        self._each([assignment], Assignment, fleet, taken)
        self._each([Assignment(assignment.request, transfer.holder)], Assignment, fleet, taken)
        old = fleet.plans[transfer.holder]
        if not any(stop.is_pickup and stop.request == assignment.request for stop in old.promised):
            raise self._broke(f"took {assignment.request!r} from taxi {transfer.holder}, which is not to pick it up")
        self._check(assignment, {assignment.request.id: assignment.request}, fleet)
        if not (fleet.available[transfer.holder] and (taker := batch.plan(assignment))):
            return {}
        relieved = self._planner.remove(old, batch.time_s, assignment.request)
        return {int(transfer.holder): relieved, int(assignment.taxi): taker} if relieved else {}

    def _each[T: (Assignment, Move)](self, answer: object, kind: type[T], fleet: Fleet, taken: set[int]) -> list[T]:
        if not isinstance(answer, Iterable):
            raise self._broke(f"returned {answer!r}. Return a list of {kind.__name__}, which may be empty")
        items = list(answer)
        for item in items:
            if not isinstance(item, kind):
                raise self._broke(f"returned {item!r} where only {kind.__name__} is allowed")
            if not isinstance(item.taxi, Integral) or not 0 <= item.taxi < len(fleet):
                raise self._broke(f"named taxi {item.taxi!r}. Taxis are the integers from 0 to {len(fleet) - 1}")
            if item.taxi in taken:
                raise self._broke(f"used taxi {item.taxi} twice in one batch. Leave the second use for the next")
            taken.add(item.taxi)
        return items

    def _check(self, assignment: Assignment, offered: dict[str, Request], fleet: Fleet) -> None:
        request, positions = assignment.request, (assignment.pickup_at, assignment.dropoff_at)
        if not isinstance(request, Request) or offered.get(request.id) != request:
            raise self._broke(f"assigned {request!r} twice, or it is not one of batch.requests")
        stops = len(fleet.plans[assignment.taxi].promised)
        if not all(isinstance(at, Integral) for at in positions) or not 0 <= positions[0] <= positions[1] <= stops:
            raise self._broke(
                f"put request {request.id} at {positions} in the plan of taxi {assignment.taxi}. "
                f"Keep 0 <= pickup_at <= dropoff_at <= {stops}, its number of promised stops"
            )

    def _on_road(self, moves: list[Move]) -> list[Place]:
        if not moves:
            return []
        places = np.array([move.place if np.shape(move.place) == (2,) else (np.nan, np.nan) for move in moves], float)
        snapped, metres = self._context.router.snap(places)
        for move, off_road_m in zip(moves, metres, strict=True):
            if not off_road_m <= MAX_OFF_ROAD_M:
                raise self._broke(f"moved taxi {move.taxi} to {move.place}. Give a longitude and latitude near a road")
        return [(lon, lat) for lon, lat in snapped.tolist()]

    def _broke(self, rule: str) -> SettingsError:
        scenario = self._context.scenario
        return SettingsError(f"Scenario {scenario.name}: policy {scenario.policy} {rule}.")
