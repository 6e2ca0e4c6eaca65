"""Pooling by insertion, with each batch solved as one assignment (after Simonetto et al. 2019)."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import linear_sum_assignment

from wayline.geodesy import Floats, Ints
from wayline.taxi.dispatch import insertion
from wayline.taxi.dispatch.matrix import TravelMatrix
from wayline.taxi.dispatch.plans import Plan
from wayline.taxi.dispatch.policy import Assignment, Batch, Context, Move, Policy
from wayline.taxi.dispatch.rebalancing import Rebalancer
from wayline.taxi.dispatch.schedules import Schedules

UNSERVED_COST = 1e9
SURPRISE = 150.0
"""A choice is reopened if its exact cost is this much above the estimate for another taxi."""
ROUNDS = 3
REFUSED_FOR_S = 30.0
NEAREST_ON_SPARK = 50


class Optimal(Policy):
    """Estimates taxis for every request, assigns at the least total cost, and confirms on exact routes."""

    matrix: TravelMatrix

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.matrix = TravelMatrix(context.router, context.expected_places)
        self._schedules = Schedules(self.matrix)
        self._rebalancer = Rebalancer(self.matrix, context.scenario.max_wait_s)
        self._refused_until: dict[tuple[str, int], float] = {}

    def assign(self, batch: Batch) -> list[Assignment]:
        costs, choices = self.estimate(batch)
        self._refused_until = {pair: end_s for pair, end_s in self._refused_until.items() if end_s > batch.time_s}
        rows = {request.id: row for row, request in enumerate(batch.requests)}
        for request_id, taxi in self._refused_until:
            if (row := rows.get(request_id)) is not None:
                costs[row, choices[row, :, 0] == taxi] = np.inf
        exact: dict[tuple[int, int], Assignment] = {}
        for _ in range(ROUNDS):
            fresh = [pair for pair in match(costs, choices[:, :, 0]) if pair not in exact]
            for row, rank in fresh:
                assignment = exact[row, rank] = Assignment(batch.requests[row], *choices[row, rank].tolist())
                costs[row, rank] = exact_cost(batch, assignment) - SURPRISE
                if costs[row, rank] == np.inf:
                    self._refused_until[assignment.request.id, assignment.taxi] = batch.time_s + REFUSED_FOR_S
            if not fresh:
                break
        confirmed = np.full_like(costs, np.inf)
        for pair in exact:
            confirmed[pair] = costs[pair]
        return [exact[pair] for pair in match(confirmed, choices[:, :, 0])]

    def rebalance(self, batch: Batch, plans: Mapping[int, Plan]) -> list[Move]:
        return self._rebalancer.moves(batch, plans)

    def estimate(self, batch: Batch) -> tuple[Floats, Ints]:
        scenario, requests = self.context.scenario, batch.requests
        anchors = self._schedules.anchors([r.pickup for r in requests] + [r.dropoff for r in requests])
        wanted = insertion.Wanted(
            anchors[: len(requests)],
            anchors[len(requests) :],
            np.array([request.passengers for request in requests], np.int64),
            np.array([request.time_s for request in requests], np.float64),
            np.array([request.direct_s for request in requests], np.float64),
        )
        rules = insertion.Rules(
            scenario.capacity,
            float(scenario.max_wait_s),
            float(scenario.max_delay_s),
            float(scenario.boarding_s),
            batch.planner.factor(batch.time_s),
        )
        schedules, stops = self._schedules.update(batch)
        nearest = scenario.nearest or (None if scenario.strategy == "index" else NEAREST_ON_SPARK)
        taxis = self.nearest_taxis(batch, nearest) if nearest else np.flatnonzero(batch.fleet.available)[None]
        return insertion.cheapest(schedules, stops, taxis, self.matrix.seconds_to, wanted, rules, scenario.candidates)


def match(costs: Floats, taxis: Ints) -> list[tuple[int, int]]:
    """The cells that serve the most rows at the least cost, with no row or taxi twice. Infinite ones are barred."""
    possible = np.isfinite(costs)
    rows = np.flatnonzero(possible.any(axis=1))
    ranks = costs[rows].argmin(axis=1)
    if len(set(taxis[rows, ranks].tolist())) == len(rows):
        return list(zip(rows.tolist(), ranks.tolist(), strict=True))
    rows, ranks = np.nonzero(possible)
    row_of = np.unique(rows, return_inverse=True)[1]
    column_of = np.unique(taxis[rows, ranks], return_inverse=True)[1]
    cells = np.full((row_of[-1] + 1, column_of.max() + 1), -1)
    cells[row_of, column_of] = np.arange(len(rows))
    chosen = cells[linear_sum_assignment(np.append(costs[rows, ranks], UNSERVED_COST)[cells])]
    chosen = chosen[chosen >= 0]
    return list(zip(rows[chosen].tolist(), ranks[chosen].tolist(), strict=True))


def exact_cost(batch: Batch, assignment: Assignment) -> float:
    if not (new := batch.plan(assignment)):
        return np.inf
    request, old = assignment.request, batch.fleet.plans[assignment.taxi]
    before_s = sum(stop.leg.end_s - batch.time_s for stop in old.promised if not stop.is_pickup)
    after_s = sum(stop.leg.end_s - batch.time_s for stop in new.stops if not stop.is_pickup)
    free_s = old.promised[-1].leave_s if old.promised else batch.time_s
    return insertion.cost(
        new.stops[assignment.pickup_at].leg.end_s - request.time_s,
        after_s - before_s - (request.time_s + request.direct_s - batch.time_s),
        new.stops[-1].leave_s - free_s,
    )
