"""An independent check of a scenario's stored rides and legs. It shares no code with the simulator."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints, distance_m
from wayline.roads.router import Router
from wayline.taxi.routing.calibration import TravelFactors
from wayline.taxi.settings import Scenario

SAME_TIME_S = 0.001
SAME_PLACE_M = 2.0
"""OSRM rounds places to a millionth of a degree, and moves them a little when it snaps them again."""
ROUNDING_S = 0.5
"""OSRM rounds each stretch of road to a tenth of a second."""
CUT_SHORT_S = 30.0
"""For diverted legs only. OSRM times a route exactly at its manoeuvres, so a cut between two of them may misplace the
dearest turn of the car profile: a U-turn at a signal."""
TOP_SPEED_MPS = 140 / 3.6
"""The highest speed of OSRM's car profile."""
_SHORTEST_HOUR_S = 1800  # where the clocks change by half an hour


@dataclass(frozen=True)
class _Spans:
    """Rides or legs. Taxis are numbered alike in both, and times are epoch seconds."""

    taxi: Ints
    start: Floats
    end: Floats
    origin: Floats
    destination: Floats
    passengers: Ints


def audit(
    trips: pa.Table, rides: pa.Table, legs: pa.Table, scenario: Scenario, router: Router, factors: TravelFactors
) -> dict[str, int]:
    """How often each rule is broken; all are 0 for a sound outcome.

    over_seats: pickups that overfill a taxi, and legs with too many passengers or with others than the rides give.
    two_places: legs that do not follow on from the last, and pickups and drop-offs where the taxi is not.
    too_fast: legs quicker than OSRM's way between their ends, or than their length at top speed, in the lightest
        traffic of their time.
    broken_limits: rides beyond the wait or the delay, or with times out of order, and taxis beyond the fleet.
    lost_requests: trips with passengers who are neither carried nor recorded as unserved.
    repeated_requests: trips with a request twice or with more passengers than they had, and rides of no trip.
    """
    carried = keys.flags(pc.equal(rides["status"], "served"))
    for name in ("taxi_id", "request_time", "pickup_time", "dropoff_time"):
        carried &= keys.flags(pc.is_valid(rides[name]))
    lost, repeated = _accounts(trips, rides, carried | keys.flags(pc.equal(rides["status"], "unserved")))

    rides, legs = rides.filter(carried), legs.sort_by([("taxi_id", "ascending"), ("leg", "ascending")])
    ids = [table["taxi_id"].cast(pa.string()).combine_chunks() for table in (rides, legs)]
    taxi, fleet = keys.ranks(pa.concat_arrays(ids))
    ridden = _spans(rides, taxi[: len(rides)], ("pickup_time", "dropoff_time"), ("pickup", "dropoff"))
    driven = _spans(legs, taxi[len(rides) :], ("start_time", "end_time"), ("from", "to"))
    late = _beyond_limits(ridden, _seconds(rides["request_time"]), scenario, router, factors)
    fast = _too_fast(driven, keys.floats(legs["distance_m"]), keys.flags(legs["diverted"]), router, factors)
    return {
        "over_seats": _over_seats(ridden, driven, scenario.capacity),
        "two_places": int(_disjointed(driven).sum() + _stops_elsewhere(ridden, driven).sum()),
        "too_fast": int(fast.sum()),
        "broken_limits": int(late.sum()) + max(len(fleet) - scenario.taxis, 0),
        "lost_requests": lost,
        "repeated_requests": repeated,
    }


def _accounts(trips: pa.Table, rides: pa.Table, settled: Flags) -> tuple[int, int]:
    """The numbers of lost and of repeated requests."""
    trip_ids, request_ids = trips["trip_id"].cast(pa.string()).combine_chunks(), rides["request_id"].cast(pa.string())
    party_ids = pc.replace_substring_regex(request_ids, r"/\d+$", "")
    trip = keys.integers(pc.coalesce(pc.index_in(request_ids, trip_ids), pc.index_in(party_ids, trip_ids)))
    known = trip >= 0
    passengers = keys.integers(rides["passengers"], null=0) * settled
    surplus = np.bincount(trip[known], passengers[known], len(trips)) - keys.integers(trips["passengers"])
    request = keys.ranks(request_ids)[0][known]
    repeated = surplus > 0
    repeated[trip[known][np.bincount(request)[request] > 1]] = True
    return int((surplus < 0).sum()), int(repeated.sum() + (~known).sum())


def _over_seats(rides: _Spans, legs: _Spans, capacity: int) -> int:
    taxi, time = np.tile(rides.taxi, 2), np.r_[rides.start, rides.end]
    order = np.lexsort((time, taxi))
    # Whoever boards also alights, so the running sum is back at 0 between one taxi and the next.
    on_board = np.r_[0, np.r_[rides.passengers, -rides.passengers][order].cumsum()]
    after_pickup = on_board[_count_up_to(taxi, time, rides.taxi, rides.start + SAME_TIME_S)]
    midway = on_board[_count_up_to(taxi, time, legs.taxi, (legs.start + legs.end) / 2)]
    miscounted = (legs.passengers != midway) & (legs.end - legs.start > 2 * SAME_TIME_S)
    overfull = np.maximum(after_pickup, rides.passengers) > capacity
    return int(overfull.sum() + (miscounted | (legs.passengers > capacity)).sum())


def _disjointed(legs: _Spans) -> Flags:
    follows = (legs.start[1:] >= legs.end[:-1] - SAME_TIME_S) & _same_place(legs.origin[1:], legs.destination[:-1])
    sound = (legs.end >= legs.start) & (legs.taxi >= 0)
    sound[1:] &= follows | (legs.taxi[1:] != legs.taxi[:-1])
    return ~sound


def _stops_elsewhere(rides: _Spans, legs: _Spans) -> Flags:
    """For the pickups and then the drop-offs, whether the taxi was under way or standing somewhere else."""
    taxi, time = np.tile(rides.taxi, 2), np.r_[rides.start, rides.end]
    place = np.vstack([rides.origin, rides.destination])
    # A taxi stands before its first leg and after each leg. One without legs stands at one of its stops for ever.
    parked, stop = np.unique(taxi, return_index=True)
    stop = stop[~np.isin(parked, legs.taxi)]
    edges = keys.bounds(legs.taxi)
    first, leaves = edges[:-1], np.roll(legs.start, -1)
    leaves[edges[1:] - 1] = np.inf
    stand_taxi = np.r_[taxi[stop], legs.taxi[first], legs.taxi]
    since = np.r_[np.full(len(stop) + len(first), -np.inf), legs.end]
    order = np.lexsort((since, stand_taxi))
    until = np.r_[np.full(len(stop), np.inf), legs.start[first], leaves][order]
    stand_place = np.vstack([place[stop], legs.origin[first], legs.destination])[order]

    stand = _count_up_to(stand_taxi, since, taxi, time + SAME_TIME_S) - 1
    return ~((time <= until[stand] + SAME_TIME_S) & _same_place(place, stand_place[stand]))


def _too_fast(legs: _Spans, length_m: Floats, diverted: Flags, router: Router, factors: TravelFactors) -> Flags:
    routed_s = _free_flow_s(legs, ~_same_place(legs.origin, legs.destination), router)
    least_s = np.maximum(routed_s - CUT_SHORT_S * diverted, length_m / TOP_SPEED_MPS) - ROUNDING_S
    timed = np.flatnonzero(legs.end >= legs.start)
    factor = np.full(len(least_s), np.nan)
    factor[timed] = _lowest_factor(legs.start[timed], legs.end[timed], factors)
    return ~(legs.end - legs.start >= least_s * factor)


def _lowest_factor(start: Floats, end: Floats, factors: TravelFactors) -> Floats:
    lowest = np.full(len(start), np.inf)
    rows = np.arange(len(start))
    for elapsed_s in range(0, 2 * 24 * 3600, _SHORTEST_HOUR_S):  # Two days hold every hour of the clock.
        if len(rows) == 0:
            break
        lowest[rows] = np.minimum(lowest[rows], factors.at(np.minimum(start[rows] + elapsed_s, end[rows])))
        rows = rows[start[rows] + elapsed_s < end[rows]]
    return lowest


def _beyond_limits(rides: _Spans, asked: Floats, scenario: Scenario, router: Router, factors: TravelFactors) -> Flags:
    """The direct time is routed afresh, so that a wrong `direct_s` cannot hide a delay."""
    # Even a ride to a place a metre away may have to go round the block.
    direct_s = (_free_flow_s(rides, rides.end - asked > scenario.max_delay_s, router) + ROUNDING_S) * factors.at(asked)
    in_order = (rides.start >= asked - SAME_TIME_S) & (rides.end >= rides.start)
    in_time = rides.start - asked <= scenario.max_wait_s + SAME_TIME_S
    return ~(in_order & in_time & (rides.end - asked - direct_s <= scenario.max_delay_s))


def _free_flow_s(spans: _Spans, wanted: Flags, router: Router) -> Floats:
    """0 where not wanted. NaN without a place or a route, which fails every comparison that a sound span passes."""
    seconds = _apart_m(spans.origin, spans.destination) * 0
    if wanted.any():
        seconds[wanted] = router.pairs(spans.origin[wanted], spans.destination[wanted])[0]
    return seconds


def _count_up_to(taxi: Ints, time: Floats, asked_taxi: Ints, asked_time: Floats) -> Ints:
    """How many events, in order of taxi and time, come no later than each one asked about."""
    order = np.lexsort((np.r_[time, asked_time], np.r_[taxi, asked_taxi]))
    counts = np.empty(len(order), np.int64)
    counts[order] = np.cumsum(order < len(taxi))
    return counts[len(taxi) :]


def _spans(table: pa.Table, taxi: Ints, times: tuple[str, str], ends: tuple[str, str]) -> _Spans:
    start, end = (_seconds(table[name]) for name in times)
    origin, destination = (np.c_[keys.floats(table[f"{name}_lon"]), keys.floats(table[f"{name}_lat"])] for name in ends)
    return _Spans(taxi, start, end, origin, destination, keys.integers(table["passengers"], null=0))


def _seconds(instants: keys.Column) -> Floats:
    return keys.floats(instants.cast(keys.INSTANT).cast(pa.int64())) / keys.MICROSECONDS


def _apart_m(a: Floats, b: Floats) -> Floats:
    return distance_m(a[:, 0], a[:, 1], b[:, 0], b[:, 1])


def _same_place(a: Floats, b: Floats) -> Flags:
    return _apart_m(a, b) <= SAME_PLACE_M
