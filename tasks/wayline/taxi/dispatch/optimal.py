"""Pooling by insertion, with each batch solved as one assignment (after Simonetto et al. 2019)."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
from scipy.optimize import linear_sum_assignment

from wayline.geodesy import Floats, Ints
from wayline.machine.processes import cores
from wayline.taxi.dispatch import insertion
from wayline.taxi.dispatch.insertion import Wanted
from wayline.taxi.dispatch.matrix import TravelMatrix
from wayline.taxi.dispatch.plans import Plan, Request
from wayline.taxi.dispatch.policy import Assignment, Batch, Context, Move, Policy, Transfer
from wayline.taxi.dispatch.rebalancing import Rebalancer
from wayline.taxi.dispatch.reminders import Reminders
from wayline.taxi.dispatch.schedules import Schedules
from wayline.taxi.dispatch.spots import ENTRY, Seconds

UNSERVED_COST = 1e9
SURPRISE = 150.0
"""A choice is reopened if its exact cost is this much above the estimate for another taxi."""
MARGIN = 2 * SURPRISE
ROUNDS = 3
REFUSED_FOR_S = 30.0
REST_S = 10.0
"""Until a request that no taxi could take is tried again."""
NEAREST_ON_SPARK = 50
WAIT_WEIGHT, DRIVING_WEIGHT, ERRAND_WEIGHT = 0.8, 1.0, 1.0
REASSIGN_EVERY_S, WORTH_A_TRANSFER = 60.0, 100.0
ROWS_FOR_A_THREAD = 200


class Optimal(Policy):
    """Estimates taxis for every request, assigns at the least total cost, and confirms on exact routes."""

    matrix: TravelMatrix
    max_turn_off_lag_s = 60.0
    """The exact cost includes the lag, so there is no need to refuse all but the smallest."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.matrix = TravelMatrix(context.router, context.expected_places)
        self._rebalancer = Rebalancer(self.matrix, context.scenario)
        self._schedules = Schedules(self.matrix, self._rebalancer.urgent)
        self._refused, self._resting = Reminders[tuple[str, int]](), Reminders[str]()
        self._reassign_s = -np.inf

    def assign(self, batch: Batch) -> list[Assignment]:
        self._resting.forget(batch.time_s)
        self._refused.forget(batch.time_s)
        requests, self.crowded_out = [own for own in batch.requests if own.id not in self._resting], []
        if not requests:
            return []
        batch, rules = replace(batch, requests=requests), self._rules(batch)
        wanted, (schedules, stops) = self._wanted(requests), self._schedules.update(batch)
        costs, choices = self._estimate(batch, wanted, schedules, stops)
        taxis, rows = choices[:, :, 0], {request.id: row for row, request in enumerate(requests)}
        for request_id, taxi in self._refused:
            if (row := rows.get(request_id)) is not None:
                costs[row, taxis[row] == taxi] = np.inf
        exact: dict[tuple[int, int], Assignment] = {}
        confirmed = np.full_like(costs, np.inf)
        for _ in range(ROUNDS):
            if not (fresh := [pair for pair in match(costs, taxis) if pair not in exact]):
                break
            cells = tuple(np.array(fresh).T.copy())
            tried = [
                Assignment(requests[row], *own) for row, own in zip(cells[0], choices[cells].tolist(), strict=True)
            ]
            batch.expect(tried)
            bound_for = schedules[taxis[cells], 0, insertion.BOUND_FOR]
            errands = insertion.errand_costs(bound_for, self.matrix.seconds_to, wanted, cells[0], rules)
            costs[cells] = confirmed[cells] = errands + [exact_cost(batch, own, rules) for own in tried] - SURPRISE
            exact.update(zip(fresh, tried, strict=True))
            for own in compress(tried, np.isinf(costs[cells])):
                self._refused.hold((own.request.id, own.taxi), batch.time_s + REFUSED_FOR_S)
        chosen, has_hope = match(confirmed, taxis), np.isfinite(costs).any(axis=1)
        for request in compress(requests, ~has_hope):
            self._resting.hold(request.id, batch.time_s + REST_S)
        has_hope[[row for row, _ in chosen]] = False
        self.crowded_out = list(compress(requests, has_hope))
        return [exact[pair] for pair in chosen]

    def reassign(self, batch: Batch, plans: Mapping[int, Plan]) -> Iterator[Transfer]:
        """Offers each request that is not picked up yet to all other taxis. Those that gain most go first."""
        if batch.time_s < self._reassign_s or self.context.scenario.strategy != "index":
            return
        self._reassign_s, rules = batch.time_s + REASSIGN_EVERY_S, self._rules(batch)
        (schedules, stops), seconds_to = self._schedules.update(batch), self.matrix.seconds_to
        holders, rows = np.nonzero(schedules[:, :, insertion.DROPPED_AT])
        if not len(holders):
            return
        by_place = np.argsort(schedules[holders, rows, ENTRY], kind="stable")  # Neighbours read the same taxis' plans.
        holders, rows = holders[by_place], rows[by_place]
        pickups = schedules[holders, rows]
        wanted = Wanted(
            pickups,
            schedules[holders, pickups[:, insertion.DROPPED_AT].astype(np.int64)],
            (pickups[:, insertion.ON_BOARD] - schedules[holders, rows - 1, insertion.ON_BOARD]).astype(np.int64),
            pickups[:, insertion.ASKED_S].copy(),
            pickups[:, insertion.DIRECT_S].copy(),
            holders,
            insertion.present_costs(schedules, stops, holders, rows, seconds_to, rules) - WORTH_A_TRANSFER,
        )
        taxis, taken = np.flatnonzero(batch.fleet.available)[None], set(plans)
        estimate = partial(insertion.cheapest, schedules, stops, taxis, self._seconds, rules=rules, keep=1)
        costs, choices = _on_threads(estimate, wanted)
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

    def _wanted(self, requests: Sequence[Request]) -> Wanted:
        spots = np.array(self._schedules.spots([r.pickup for r in requests] + [r.dropoff for r in requests]))
        return Wanted(
            spots[: len(requests)],
            spots[len(requests) :],
            np.array([request.passengers for request in requests], np.int64),
            np.array([request.time_s for request in requests], np.float64),
            np.array([request.direct_s for request in requests], np.float64),
            np.full(len(requests), -1),
            np.full(len(requests), np.inf),
        )

    def _estimate(self, batch: Batch, wanted: Wanted, schedules: Floats, stops: Ints) -> tuple[Floats, Ints]:
        scenario = self.context.scenario
        nearest = scenario.nearest or (None if scenario.strategy == "index" else NEAREST_ON_SPARK)
        taxis = self.nearest_taxis(batch, nearest) if nearest else np.flatnonzero(batch.fleet.available)[None]
        rules = self._rules(batch)
        return insertion.cheapest(schedules, stops, taxis, self._seconds, wanted, rules, scenario.candidates)

    @property
    def _seconds(self) -> tuple[Seconds, Seconds]:
        return self.matrix.seconds_to, self.matrix.seconds_from

    def _rules(self, batch: Batch) -> insertion.Rules:
        own = self.context.scenario
        limits = float(own.max_wait_s), float(own.max_delay_s), float(own.boarding_s)
        weights = WAIT_WEIGHT, DRIVING_WEIGHT, ERRAND_WEIGHT, MARGIN
        return insertion.Rules(own.capacity, *limits, batch.planner.factor(batch.time_s), *weights)


def _on_threads(estimate: Callable[[Wanted], tuple[Floats, Ints]], wanted: Wanted) -> tuple[Floats, Ints]:
    if (count := min(len(wanted.most) // ROWS_FOR_A_THREAD, cores())) < 2:
        return estimate(wanted)
    parts = map(Wanted._make, zip(*(np.array_split(column, count) for column in wanted), strict=True))
    with ThreadPoolExecutor(count) as threads:
        costs, choices = zip(*threads.map(estimate, parts), strict=True)
    return np.concatenate(costs), np.concatenate(choices)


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
