"""Plans on exact routes. Every promise is checked here, and taxis drive these plans to the second."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np

from wayline.geodesy import EARTH_RADIUS_M
from wayline.roads.router import Route, Router
from wayline.taxi.dispatch.plans import Leg, Place, Plan, Request, Stop
from wayline.taxi.routing.calibration import TravelFactors
from wayline.taxi.settings import Scenario

type Ends = tuple[Place, Place]
type Call = tuple[Request | None, bool, Place]
"""A stop that has no time yet: for whom, whether it is a pickup, and where."""

TURN_OFF_AFTER_S = (0.0, 4.0, 10.0)
MAX_TURN_OFF_LAG_S = 8.0
MAX_JUMP_M = 2.0
RECENT_ROUTES, MOST_PARTS = 256, 4096
ROUNDING_S = 1e-4
"""Kept in hand, so that a promise still holds once instants are rounded to microseconds."""
FACTOR_STEP_S = 900
"""In every time zone, local hours begin on a multiple of this."""


class Planner:
    def __init__(
        self, scenario: Scenario, router: Router, factors: TravelFactors, max_lag_s: float = MAX_TURN_OFF_LAG_S
    ) -> None:
        self._scenario, self._factors, self._max_lag_s = scenario, factors, max_lag_s
        self._factor_by_step: dict[int, float] = {}
        # The taxis that are tried for one request share legs, as do the requests that are tried for one taxi.
        self._route = lru_cache(RECENT_ROUTES)(partial(_route, router, ahead := dict[Ends, Route | None]()))
        self._parts: dict[tuple[Place, Place, float, float], Leg] = {}
        self._ahead, self._routes = ahead, getattr(router, "routes", None)

    def factor(self, time_s: float) -> float:
        step = int(time_s // FACTOR_STEP_S)
        if step not in self._factor_by_step:
            self._factor_by_step[step] = float(self._factors.at(float(step * FACTOR_STEP_S)))
        return self._factor_by_step[step]

    def latest_s(self, request: Request, is_pickup: bool) -> float:
        allowed_s = self._scenario.max_wait_s if is_pickup else request.direct_s + self._scenario.max_delay_s
        return request.time_s + allowed_s - ROUNDING_S

    def expect(self, now_s: float, insertions: Iterable[tuple[Plan, Request, int, int]]) -> None:
        """Find the routes of these insertions together, if the router is quicker that way. No result changes."""
        if not self._routes:
            return
        wanted = dict[Ends, None]()
        for plan, request, pickup_at, dropoff_at in insertions:
            places = [plan.origin, *(place for *_, place in _calls_with(plan, request, pickup_at, dropoff_at))]
            if not pickup_at and plan.stops and plan.stops[0].leg.start_s < now_s:
                places.insert(1, self._until(plan.stops[0].leg, now_s).destination)
            known = {(stop.leg.origin, stop.leg.destination) for stop in plan.stops}
            wanted |= dict.fromkeys(ends for ends in pairwise(places) if ends not in known and ends[0] != ends[1])
        self._ahead.clear()
        self._ahead.update(zip(wanted, self._routes(np.array(list(wanted)).reshape(-1, 4)), strict=True))

    def insert(self, plan: Plan, now_s: float, request: Request, pickup_at: int, dropoff_at: int) -> Plan | None:
        """The plan with one more request, or None if that would break a limit or has no route."""
        calls, on_board = _calls_with(plan, request, pickup_at, dropoff_at), plan.on_board
        for rider, is_pickup, _ in calls:
            if rider:
                on_board += rider.passengers if is_pickup else -rider.passengers
            if on_board > self._scenario.capacity:
                return None
        return self._schedule(plan, now_s, calls, plan.promised[:pickup_at])

    def remove(self, plan: Plan, now_s: float, request: Request) -> Plan | None:
        """The plan without a request that is not picked up yet, or None if that would break another's limit."""
        calls = _calls(plan)
        kept = plan.promised[: calls.index((request, True, request.pickup))]
        return self._schedule(plan, now_s, [call for call in calls if call[0] != request], kept)

    def move(self, plan: Plan, now_s: float, place: Place) -> Plan | None:
        return self._schedule(plan, now_s, [(None, False, place)], ())

    def resume(self, plan: Plan, now_s: float, place: Place) -> Plan | None:
        """The promised stops, driven from where a live taxi turns out to be, however late that makes them."""
        return self._schedule(Plan(place, now_s, plan.on_board), now_s, _calls(plan), (), in_time=False)

    def _schedule(
        self, plan: Plan, now_s: float, calls: list[Call], kept: tuple[Stop, ...], in_time: bool = True
    ) -> Plan | None:
        origin, ready_s, cut = plan.origin, plan.ready_s, None
        if not kept:
            ready_s = max(now_s, ready_s)
            if plan.stops and plan.stops[0].leg.start_s < now_s:
                if not (cut := self._turn_off(plan.stops[0].leg, now_s)):
                    return None
                origin, ready_s = cut.destination, cut.end_s
        known = {(stop.leg.origin, stop.leg.destination): stop.leg.route for stop in plan.stops}
        stops = list(kept)
        here, time_s = (kept[-1].leg.destination, kept[-1].leave_s) if kept else (origin, ready_s)
        for request, is_pickup, place in calls[len(kept) :]:
            route, arrive_s = None, time_s
            if place != here:
                route = known.get((here, place)) or self._route(here, place)
                if route is None or (cut and not stops and _jumps(here, route)):
                    return None
                arrive_s += route.duration_s * self.factor(time_s)
            latest_s = self.latest_s(request, is_pickup) if request else math.inf
            if in_time and arrive_s > latest_s:
                return None
            leg = Leg(here, place, time_s, arrive_s, route)
            here, time_s = place, arrive_s + self._scenario.boarding_s * is_pickup
            stops.append(Stop(request, is_pickup, leg, latest_s, time_s))
        return Plan(origin, ready_s, plan.on_board, tuple(stops), cut)

    def _turn_off(self, leg: Leg, now_s: float) -> Leg | None:
        """The leg up to the next point from which the taxi can be sent elsewhere.

        OSRM may take a point on a route for one on a road that crosses it, or spread the time of turns differently.
        So the part is timed again, and never ends sooner than OSRM allows.
        """
        for ahead_s in TURN_OFF_AFTER_S:
            part = self._until(leg, now_s + ahead_s) if now_s + ahead_s < leg.end_s else leg
            route = self._route(part.origin, part.destination)
            earliest_s = leg.start_s + route.duration_s * self.factor(leg.start_s) if route else math.inf
            if earliest_s <= part.end_s + self._max_lag_s:
                return part if earliest_s <= part.end_s else replace(part, end_s=earliest_s)
        return None

    def _until(self, leg: Leg, time_s: float) -> Leg:
        if (key := (leg.origin, leg.destination, leg.start_s, time_s)) not in self._parts:
            if len(self._parts) > MOST_PARTS:
                self._parts.clear()
            self._parts[key] = leg.until(time_s)
        return self._parts[key]


def _route(router: Router, ahead: dict[Ends, Route | None], here: Place, place: Place) -> Route | None:
    return ahead[here, place] if (here, place) in ahead else router.route(np.array(here), np.array(place))


def _calls_with(plan: Plan, request: Request, pickup_at: int, dropoff_at: int) -> list[Call]:
    calls = _calls(plan)
    calls.insert(dropoff_at, (request, False, request.dropoff))
    calls.insert(pickup_at, (request, True, request.pickup))
    return calls


def _calls(plan: Plan) -> list[Call]:
    return [(stop.request, stop.is_pickup, stop.leg.destination) for stop in plan.promised]


def _jumps(place: Place, route: Route) -> bool:
    """Whether the route begins on another road, as it does from a place where OSRM starts none, such as a ferry."""
    lon, lat = route.points[0].tolist()
    degrees = math.hypot((lon - place[0]) * math.cos(math.radians(lat)), lat - place[1])
    return math.radians(degrees) * EARTH_RADIUS_M > MAX_JUMP_M
