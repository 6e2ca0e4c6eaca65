"""Pooling by insertion, with each batch solved as one assignment (after Simonetto et al. 2019)."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.optimize import linear_sum_assignment

from wayline.geodesy import Floats, Ints
from wayline.taxi.dispatch import insertion
from wayline.taxi.dispatch.matrix import TravelMatrix
from wayline.taxi.dispatch.plans import Plan
from wayline.taxi.dispatch.policy import Assignment, Batch, Context, Move, Policy, Transfer
from wayline.taxi.dispatch.rebalancing import Rebalancer
from wayline.taxi.dispatch.schedules import Schedules

UNSERVED_COST = 1e9
SURPRISE = 150.0
"""A choice is reopened if its exact cost is this much above the estimate for another taxi."""
ROUNDS = 3
REFUSED_FOR_S = 30.0
REST_S = 10.0
"""Until a request that no taxi could take is tried again."""
NEAREST_ON_SPARK = 50
WAIT_WEIGHT, DRIVING_WEIGHT = 0.5, 1.0
REASSIGN_EVERY_S, WORTH_A_TRANSFER = 60.0, 100.0


class Optimal(Policy):
    """Estimates taxis for every request, assigns at the least total cost, and confirms on exact routes."""

    matrix: TravelMatrix
    max_turn_off_lag_s = 60.0
    """The exact cost includes the lag, so there is no need to refuse all but the smallest."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.matrix = TravelMatrix(context.router, context.expected_places)
        self._schedules = Schedules(self.matrix)
        self._rebalancer = Rebalancer(self.matrix, context.scenario.max_wait_s)
        self._refused_until: dict[tuple[str, int], float] = {}
        self._rests_until: dict[str, float] = {}
        self._reassign_s = -np.inf

    def assign(self, batch: Batch) -> list[Assignment]:
        self._rests_until = {own: end_s for own, end_s in self._rests_until.items() if end_s > batch.time_s}
        batch = replace(batch, requests=[own for own in batch.requests if own.id not in self._rests_until])
        if not batch.requests:
            return []
        costs, choices = self.estimate(batch)
        self._rests_until |= {own.id: batch.time_s + REST_S for own in compress(batch.requests, np.isinf(costs[:, 0]))}
        self._refused_until = {pair: end_s for pair, end_s in self._refused_until.items() if end_s > batch.time_s}
        rows = {request.id: row for row, request in enumerate(batch.requests)}
        for request_id, taxi in self._refused_until:
            if (row := rows.get(request_id)) is not None:
                costs[row, choices[row, :, 0] == taxi] = np.inf
        exact: dict[tuple[int, int], Assignment] = {}
        for _ in range(ROUNDS):
            fresh = [pair for pair in match(costs, choices[:, :, 0]) if pair not in exact]
            if not fresh:
                break
            exact |= {pair: Assignment(batch.requests[pair[0]], *choices[pair].tolist()) for pair in fresh}
            batch.expect(exact[pair] for pair in fresh)
            for row, rank in fresh:
                assignment = exact[row, rank]
                costs[row, rank] = exact_cost(batch, assignment, self._rules(batch)) - SURPRISE
                if costs[row, rank] == np.inf:
                    self._refused_until[assignment.request.id, assignment.taxi] = batch.time_s + REFUSED_FOR_S
        confirmed = np.full_like(costs, np.inf)
        for pair in exact:
            confirmed[pair] = costs[pair]
        return [exact[pair] for pair in match(confirmed, choices[:, :, 0])]

    def reassign(self, batch: Batch, plans: Mapping[int, Plan]) -> Iterator[Transfer]:
        """Offers each request that is not picked up yet to all other taxis. Those that gain most go first."""
        if batch.time_s < self._reassign_s or self.context.scenario.strategy != "index":
            return
        self._reassign_s, rules = batch.time_s + REASSIGN_EVERY_S, self._rules(batch)
        (schedules, stops), seconds_to = self._schedules.update(batch), self.matrix.seconds_to
        holders, rows = map(np.ascontiguousarray, np.nonzero(schedules[:, :, insertion.DROPPED_AT]))
        if not len(holders):
            return
        pickups = schedules[holders, rows]
        wanted = insertion.Wanted(
            pickups,
            schedules[holders, pickups[:, insertion.DROPPED_AT].astype(np.int64)],
            (pickups[:, insertion.ON_BOARD] - schedules[holders, rows - 1, insertion.ON_BOARD]).astype(np.int64),
            pickups[:, insertion.ASKED_S].copy(),
            pickups[:, insertion.DIRECT_S].copy(),
            holders,
            insertion.present_costs(schedules, stops, holders, rows, seconds_to, rules) - WORTH_A_TRANSFER,
        )
        taxis, taken = np.flatnonzero(batch.fleet.available)[None], set(plans)
        costs, choices = insertion.cheapest(schedules, stops, taxis, seconds_to, wanted, rules, 1)
        for n in np.argsort(costs[:, 0] - wanted.most, kind="stable")[: np.isfinite(costs).sum()].tolist():
            holder, (taxi, *positions) = int(holders[n]), choices[n, 0].tolist()
            request = batch.fleet.plans[holder].promised[rows[n] - 1].request
            if request and taken.isdisjoint((holder, taxi)):
                assignment = Assignment(request, taxi, *positions)
                if exact_cost(batch, assignment, rules) < wanted.most[n] + WORTH_A_TRANSFER / 2:
                    taken |= {holder, taxi}
                    yield Transfer(holder, assignment)

    def rebalance(self, batch: Batch, plans: Mapping[int, Plan]) -> list[Move]:
        return self._rebalancer.moves(batch, plans)

    def estimate(self, batch: Batch) -> tuple[Floats, Ints]:
        scenario, requests = self.context.scenario, batch.requests
        spots = np.array(self._schedules.spots([r.pickup for r in requests] + [r.dropoff for r in requests]))
        wanted = insertion.Wanted(
            spots[: len(requests)],
            spots[len(requests) :],
            np.array([request.passengers for request in requests], np.int64),
            np.array([request.time_s for request in requests], np.float64),
            np.array([request.direct_s for request in requests], np.float64),
            np.full(len(requests), -1),
            np.full(len(requests), np.inf),
        )
        schedules, stops = self._schedules.update(batch)
        nearest = scenario.nearest or (None if scenario.strategy == "index" else NEAREST_ON_SPARK)
        taxis = self.nearest_taxis(batch, nearest) if nearest else np.flatnonzero(batch.fleet.available)[None]
        rules = self._rules(batch)
        return insertion.cheapest(schedules, stops, taxis, self.matrix.seconds_to, wanted, rules, scenario.candidates)

    def _rules(self, batch: Batch) -> insertion.Rules:
        own = self.context.scenario
        limits = float(own.max_wait_s), float(own.max_delay_s), float(own.boarding_s)
        return insertion.Rules(own.capacity, *limits, batch.planner.factor(batch.time_s), WAIT_WEIGHT, DRIVING_WEIGHT)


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


def exact_cost(batch: Batch, assignment: Assignment, rules: insertion.Rules) -> float:
    if not (new := batch.plan(assignment)):
        return np.inf
    request, old = assignment.request, batch.fleet.plans[assignment.taxi]
    added_s = [batch.time_s - request.time_s - request.direct_s, batch.time_s - request.time_s]  # delay and wait
    for sign, stops in ((1, new.stops), (-1, old.promised)):
        for stop in stops:
            added_s[stop.is_pickup] += sign * (stop.leg.end_s - batch.time_s)
    free_s = old.promised[-1].leave_s if old.promised else max(batch.time_s, old.ready_s)
    return insertion.cost(rules, added_s[1], added_s[0], new.stops[-1].leave_s - free_s)
