"""Keeps the dispatcher's fleet in step with what live taxis report, and puts each batch of requests to it."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from wayline.geodesy import Floats, distance_m
from wayline.taxi.dispatch import Context, Dispatcher, Fleet, Plan, Request
from wayline.taxi.dispatch.planner import Planner
from wayline.taxi.streaming.itineraries import rider_id
from wayline.taxi.streaming.merging import WANTED
from wayline.taxi.streaming.waiting import Waiting

MOVED_M = 15.0
"""A standing taxi that reports itself farther away than this has moved."""
OFF_PLAN_M = 200.0
"""A driving taxi that is farther than this from where it should be is given its stops again, from where it is."""
TAKE_UP_S = 10.0
"""The time that a taxi has to fetch a new plan, in which its reports say nothing about that plan."""
SLICE = 200
"""Requests that are decided together, in about a tenth of a second."""
DAY_S = 86_400
"""A request that is older has no chance, and its year may have no local hour."""


@dataclass(frozen=True)
class Round:
    """What one batch changed."""

    admitted: list[Request]
    refused: pd.DataFrame
    """Requests that never reached the dispatcher, with a `reason`."""
    assigned: dict[Request, str]
    given_up: list[Request]
    plans: dict[str, Plan]
    taxis: int
    considered: int
    compute_s: float


class LiveDispatcher:
    def __init__(
        self, context: Context, folder: Path, max_road_m: float, plans: Mapping[str, Plan], waiting: Sequence[Request]
    ) -> None:
        """`plans` and `waiting` are what an earlier job left."""
        self._context, self._max_road_m = context, max_road_m
        self._dispatcher = Dispatcher(context, folder)
        self._planner = Planner(context.scenario, context.router, context.factors)
        self.fleet, self.waiting = Fleet(np.empty((0, 2))), Waiting()
        self.waiting.add(waiting)
        self._names = pd.Index([], dtype=object)
        self._known_until_s = np.empty(0)  # A report from before this is no news.
        self._lost = np.empty(0, np.bool_)  # Off the roads, or cut off from its stops.
        self._join(list(plans), np.array([plan.origin for plan in plans.values()]).reshape(-1, 2))
        for taxi, plan in enumerate(plans.values()):
            self._give(taxi, plan, plan.ready_s)

    def decide(self, now_s: float, taxis: pd.DataFrame, requests: pd.DataFrame, allowed_s: float = math.inf) -> Round:
        """`taxis` are all that may be given riders, and `requests` those not seen before.

        Requests go to the dispatcher in slices until `allowed_s` have passed. The rest wait for the next batch.
        """
        started, scenario = time.perf_counter(), self._context.scenario
        for _ in self.fleet.advance(now_s):
            pass
        plans = self._locate(now_s, taxis)
        admitted, refused = self._admit(now_s, requests)
        self.waiting.add(admitted)
        given_up, assigned = self.waiting.begin_batch(now_s - scenario.max_wait_s), dict[Request, str]()
        # A strategy on Spark starts a job for each call, so it gets all at once.
        size, considered = SLICE if scenario.strategy == "index" else len(self.waiting.requests), len(given_up)
        again: list[Request] = []
        while offered := again + self.waiting.next(size - len(again)):
            decision = self._dispatcher.decide(now_s, self.fleet, offered)
            for taxi, plan in decision.plans.items():
                self._give(taxi, plan, now_s)
            plans |= decision.plans
            taken = {assignment.request: self._names[assignment.taxi] for assignment in decision.assignments}
            alive = {request.id for request in (*taken, *decision.waiting)}
            dropped = [request for request in offered if request.id not in alive]
            self.waiting.settled([*taken, *dropped])
            assigned, given_up = assigned | taken, given_up + dropped
            considered, again = considered + len(offered) - len(again), decision.again
            if time.perf_counter() - started > allowed_s:
                break
        named = {self._names[taxi]: plan for taxi, plan in plans.items()}
        available, compute_s = int(self.fleet.available.sum()), time.perf_counter() - started
        return Round(admitted, refused, assigned, given_up, named, available, considered, compute_s)

    def _locate(self, now_s: float, taxis: pd.DataFrame) -> dict[int, Plan]:
        """Move each taxi to where it says it is. Returns the plans that this changes."""
        fleet, router = self.fleet, self._context.router
        places, times_s = taxis[["lon", "lat"]].to_numpy(), taxis["time_s"].to_numpy()
        if (new := self._names.get_indexer(taxis["id"]) < 0).any():
            snapped, off_m = router.snap(places[new])
            self._join(taxis["id"][new][off_m <= self._max_road_m].tolist(), snapped[off_m <= self._max_road_m])
        rows = self._names.get_indexer(taxis["id"])
        rows, places, times_s = rows[rows >= 0], places[rows >= 0], times_s[rows >= 0]
        fleet.available[:] = False
        fleet.available[rows] = True

        fresh = times_s > self._known_until_s[rows]
        rows, places = rows[fresh], places[fresh]
        self._known_until_s[rows], self._lost[rows] = times_s[fresh], False
        away_m = distance_m(*fleet.places(self._known_until_s)[rows].T, *places.T)
        astray = away_m > np.where(np.isinf(fleet.next_stop_s[rows]), MOVED_M, OFF_PLAN_M)
        snapped, off_m = router.snap(places[astray])
        changed = {}
        for taxi, (lon, lat), metres in zip(rows[astray].tolist(), snapped.tolist(), off_m.tolist(), strict=True):
            old = fleet.plans[taxi]
            if self._known_until_s[taxi] < old.ready_s:  # It is about a leg that has ended since.
                continue
            if not metres <= self._max_road_m:
                self._lost[taxi] = True
            elif not old.stops:
                fleet.follow(taxi, Plan((lon, lat), old.ready_s))
            elif plan := self._planner.resume(old, now_s, (lon, lat)):
                self._give(taxi, plan, now_s)
                changed[taxi] = plan
            else:
                self._lost[taxi] = True
        fleet.available &= ~self._lost
        return changed

    def _admit(self, now_s: float, requests: pd.DataFrame) -> tuple[list[Request], pd.DataFrame]:
        """Put requests on the roads, and split each party that is too large for a taxi."""
        router, capacity = self._context.router, self._context.scenario.capacity
        (pickups, pickup_m), (dropoffs, dropoff_m) = (
            router.snap(requests[[f"{end}lon", f"{end}lat"]].to_numpy()) for end in ("", "dropoff_")
        )
        free_flow_s = router.pairs(pickups, dropoffs)[0]
        faults = {
            "incomplete": requests[WANTED].isna().any(axis=1).to_numpy(),
            "off_network": ~(np.maximum(pickup_m, dropoff_m) <= self._max_road_m),
            "no_route": np.isnan(free_flow_s),
        }
        reason = np.select(list(faults.values()), list(faults), "")
        names, parties = requests["id"].tolist(), requests["passengers"].tolist()
        times_s, admitted = np.minimum(requests["time_s"], now_s).tolist(), []
        for row in sorted(np.flatnonzero(reason == "").tolist(), key=times_s.__getitem__):
            ends = tuple(pickups[row].tolist()), tuple(dropoffs[row].tolist())
            direct_s = float(free_flow_s[row]) * self._planner.factor(max(times_s[row], now_s - DAY_S))
            for part, left in enumerate(range(int(parties[row]), 0, -capacity), 1):
                admitted.append(Request(rider_id(names[row], part), times_s[row], *ends, min(left, capacity), direct_s))
        return admitted, requests.assign(reason=reason)[reason != ""]

    def _join(self, names: list[str], places: Floats) -> None:
        if names:
            self.fleet.extend(places)
            self._names = self._names.append(pd.Index(names, dtype=object))
            self._known_until_s = np.pad(self._known_until_s, (0, len(names)))
            self._lost = np.pad(self._lost, (0, len(names)))

    def _give(self, taxi: int, plan: Plan, now_s: float) -> None:
        self.fleet.follow(taxi, plan)
        self._known_until_s[taxi] = now_s + TAKE_UP_S
