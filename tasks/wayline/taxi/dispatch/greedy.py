"""The policy of Tschümperlin's "Real-time processing of spatio-temporal data: taxi scheduling in New York City"."""

import numpy as np

from wayline.geodesy import Floats, to_space
from wayline.machine.compiled import compiled
from wayline.taxi.dispatch.plans import Plan, Request
from wayline.taxi.dispatch.policy import Assignment, Batch, Policy

SAME_ROAD_M = 25.0
SAME_HEADING_COSINE = 0.7


class Greedy(Policy):
    """Each request in turn takes the quickest of its nearest taxis that is idle, or is going its way."""

    retries = False

    def assign(self, batch: Batch) -> list[Assignment]:
        nearest = self.nearest_taxis(batch, self.context.scenario.candidates)
        chosen: dict[int, Assignment] = {}
        for request, candidates in zip(batch.requests, nearest.tolist(), strict=True):
            if assignment := self._quickest(batch, request, [taxi for taxi in candidates if taxi not in chosen]):
                chosen[assignment.taxi] = assignment
        return list(chosen.values())

    def _quickest(self, batch: Batch, request: Request, taxis: list[int]) -> Assignment | None:
        if not taxis:
            return None
        router, pickup = self.context.router, np.array(request.pickup)
        seconds = router.table(batch.places[taxis], pickup[None])[:, 0] * batch.planner.factor(batch.time_s)
        in_time = np.flatnonzero(batch.time_s + seconds <= batch.planner.latest_s(request, True))
        wanted = None
        for row in in_time[np.argsort(seconds[in_time], kind="stable")]:
            plan = batch.fleet.plans[taxis[row]]
            if plan.promised:
                if not (wanted := wanted or router.route(pickup, np.array(request.dropoff))):
                    return None
                if similarity(wanted.points, _remaining(plan, batch.time_s)) < self.context.scenario.min_similarity:
                    continue
            options = [Assignment(request, taxis[row], 0, at) for at in range(len(plan.promised) + 1)]
            finish_s = {option: new.stops[-1].leave_s for option in options if (new := batch.plan(option))}
            if finish_s:
                return min(finish_s, key=finish_s.__getitem__)
        return None


def similarity(wanted: Floats, driven: Floats) -> float:
    """The share of the length of one line of places that runs along another, in the same direction."""
    return _share_along(to_space(wanted[:, 0], wanted[:, 1]), to_space(driven[:, 0], driven[:, 1]))


def _remaining(plan: Plan, time_s: float) -> Floats:
    lines = [np.empty((0, 2))]
    for leg in (stop.leg for stop in plan.stops):
        if leg.route:
            passed = leg.until(time_s).route if leg.start_s < time_s else None
            lines += [passed.points[-1:], leg.route.points[len(passed.points) - 1 :]] if passed else [leg.route.points]
    return np.concatenate(lines)


@compiled
def _share_along(wanted: Floats, driven: Floats) -> float:
    total_m = along_m = 0.0
    steps = driven[1:] - driven[:-1]
    for i in range(len(wanted) - 1):
        step = wanted[i + 1] - wanted[i]
        length_m = np.sqrt((step**2).sum())
        pieces = int(np.ceil(length_m / (2 * SAME_ROAD_M)))
        total_m += length_m
        for piece in range(pieces):
            if _runs_along(wanted[i] + step * (piece + 0.5) / pieces, step / length_m, driven, steps):
                along_m += length_m / pieces
    return min(along_m / total_m, 1.0) if total_m else 0.0


@compiled
def _runs_along(point: Floats, heading: Floats, starts: Floats, steps: Floats) -> bool:
    for j in range(len(steps)):
        square = forward = projected = away = 0.0
        for axis in range(3):
            square += steps[j, axis] ** 2
            forward += steps[j, axis] * heading[axis]
            projected += steps[j, axis] * (point[axis] - starts[j, axis])
        if forward > SAME_HEADING_COSINE * np.sqrt(square):
            share = min(max(projected / square, 0.0), 1.0)
            for axis in range(3):
                away += (starts[j, axis] + share * steps[j, axis] - point[axis]) ** 2
            if away <= SAME_ROAD_M**2:
                return True
    return False
