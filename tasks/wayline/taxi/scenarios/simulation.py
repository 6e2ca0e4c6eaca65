"""Replays a day's requests against a fleet, on event time."""

import math
import time
from collections import deque
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline.geodesy import Floats
from wayline.roads.router import Router
from wayline.taxi.dispatch import Context, Dispatcher, Fleet, Request
from wayline.taxi.dispatch.outcome import Log, Outcome
from wayline.taxi.dispatch.streets import service_area
from wayline.taxi.proximity import nearest
from wayline.taxi.routing.calibration import TravelFactors, seconds
from wayline.taxi.settings import Scenario


def simulate(
    trips: pa.Table,
    scenario: Scenario,
    router: Router,
    factors: TravelFactors,
    *,
    finder: nearest.Finder | None = None,
    folder: Path = Path(),
    is_pooled: bool = True,
    with_lines: bool = True,
) -> Outcome:
    """Serve trips whose ends are on the road. Apart from `compute_s`, a seed always gives the same outcome.

    `folder` is where the path of a `file.py:Class` policy starts. Without pooling, each request takes all the seats.
    """
    requests = _requests(trips, scenario.capacity, factors)
    pickups, dropoffs = places_of(requests, "pickup"), places_of(requests, "dropoff")
    area = service_area(np.concatenate([pickups, dropoffs]))
    context = Context(scenario, router, factors, finder or nearest.index, area, scenario.reassign)
    dispatcher = Dispatcher(context, folder)
    log = Log(requests, scenario.taxis, with_lines)
    if len(requests):
        fleet = Fleet(np.random.default_rng(scenario.seed).choice(pickups, scenario.taxis))
        _run(dispatcher, fleet, _queue(requests, 1 if is_pooled else scenario.capacity), scenario.batch_s, log)
    return log.outcome(scenario, factors, dispatcher.policy.matrix)


def _run(dispatcher: Dispatcher, fleet: Fleet, coming: deque[Request], batch_s: float, log: Log) -> None:
    waiting: list[Request] = []
    tick = -math.inf
    while coming or waiting:
        tick = tick + 1 if waiting else max(tick + 1, math.ceil(coming[0].time_s / batch_s))
        now_s = float(tick * batch_s)
        while coming and coming[0].time_s <= now_s:
            waiting.append(coming.popleft())
        for arrival in fleet.advance(now_s):
            log.reached(*arrival)
        if waiting:
            started, offered = time.perf_counter(), len(waiting)
            waiting, assigned = _decide(dispatcher, fleet, now_s, waiting, log)
            log.decided(now_s, offered, assigned, time.perf_counter() - started)
    for arrival in fleet.advance(math.inf):
        log.reached(*arrival)


def _decide(
    dispatcher: Dispatcher, fleet: Fleet, now_s: float, requests: list[Request], log: Log
) -> tuple[list[Request], int]:
    """Returns the requests that still wait, and the number that were assigned."""
    decisions = []
    while requests:
        decisions.append(decision := dispatcher.decide(now_s, fleet, requests))
        for taxi, plan in decision.plans.items():
            if plan.cut:
                log.drove(taxi, plan.cut, fleet.plans[taxi].stops[0].purpose, plan.on_board, diverted=True)
            fleet.follow(taxi, plan)
        requests = decision.again
    taken = {assignment.request.id for decision in decisions for assignment in decision.assignments}
    return [request for request in decisions[0].waiting if request.id not in taken], len(taken)


def _requests(trips: pa.Table, capacity: int, factors: TravelFactors) -> pa.Table:
    """The trips in time order, with each party that is too large for a taxi split into full ones and the rest."""
    trips = trips.sort_by([("request_time", "ascending"), ("trip_id", "ascending")])
    party = trips["passengers"].to_numpy().astype(np.int64)
    parts = -(-party // capacity)
    rows = np.repeat(np.arange(len(trips)), parts)
    part = np.arange(len(rows)) - (np.cumsum(parts) - parts)[rows]
    requests, split = trips.take(rows), pa.array(parts[rows] > 1)
    trip_id = requests["trip_id"].cast(pa.string())
    numbered = pc.binary_join_element_wise(trip_id, pa.array(part + 1).cast(pa.string()), "/")
    factor = factors.at(seconds(requests["request_time"])) if len(rows) else 1.0
    return (
        requests.drop_columns("passengers")
        .append_column("passengers", pa.array(np.minimum(party[rows] - part * capacity, capacity)))
        .append_column("request_id", pc.if_else(split, numbered, trip_id))
        .append_column("split", split)
        .append_column("direct_s", pa.array(requests["free_flow_s"].to_numpy() * factor, pa.float64()))
    )


def places_of(requests: pa.Table, end: str) -> Floats:
    return np.column_stack([requests[f"{end}_lon"].to_numpy(), requests[f"{end}_lat"].to_numpy()])


def _queue(requests: pa.Table, least_seats: int) -> deque[Request]:
    return deque(
        map(
            Request,
            requests["request_id"].to_pylist(),
            seconds(requests["request_time"]).tolist(),
            map(tuple, places_of(requests, "pickup").tolist()),
            map(tuple, places_of(requests, "dropoff").tolist()),
            np.maximum(requests["passengers"].to_numpy(), least_seats).tolist(),
            requests["direct_s"].to_pylist(),
        )
    )
