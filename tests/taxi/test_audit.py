from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from wayline.taxi.checks.audit import audit
from wayline.taxi.routing.calibration import TravelFactors
from wayline.taxi.settings import Scenario

SCENARIO = Scenario(name="pooled", taxis=3, capacity=4, max_wait_s=300, max_delay_s=350)
DOUBLE = TravelFactors.constant("UTC", 2.0)
KM = 0.009  # degrees along the equator


class Road:
    """One road along the equator, at 50 s a kilometre. Nothing west of Greenwich can be reached."""

    def pairs(self, origins, destinations):
        km = np.where(origins[:, 0] < 0, np.nan, np.abs(origins - destinations)[:, 0] / KM)
        return 50 * km, 1000 * km


def at(seconds):
    return None if seconds is None else datetime(2026, 3, 4, 8, 55, tzinfo=UTC) + timedelta(seconds=seconds)


def ride(request_id, taxi_id, passengers, asked, pickup, dropoff, from_km, to_km):
    return {
        "request_id": request_id,
        "status": "served" if taxi_id else "unserved",
        "taxi_id": taxi_id,
        "passengers": passengers,
        "request_time": at(asked),
        "pickup_time": at(pickup),
        "dropoff_time": at(dropoff),
        "pickup_lon": from_km * KM,
        "pickup_lat": 0.0,
        "dropoff_lon": to_km * KM,
        "dropoff_lat": 0.0,
    }


def leg(taxi_id, number, passengers, start, end, from_km, to_km):
    return {
        "taxi_id": taxi_id,
        "leg": number,
        "passengers": passengers,
        "start_time": at(start),
        "end_time": at(end),
        "diverted": False,
        "distance_m": 1000.0 * abs(to_km - from_km),
        "from_lon": from_km * KM,
        "from_lat": 0.0,
        "to_lon": to_km * KM,
        "to_lat": 0.0,
    }


@pytest.fixture
def outcome():
    """Taxi 1 pools a and b, and fills up with part of c as they leave. Taxi 2 starts at d. Taxi 3 never moves."""
    parties = {"a": 1, "b": 2, "c": 6, "d/1": 1, "e": 1}
    return {
        "trips": [{"trip_id": trip_id, "passengers": count} for trip_id, count in parties.items()],
        "rides": [
            ride("a", "1", 1, 0, 100, 400, 1, 4),
            ride("b", "1", 2, 50, 200, 400, 2, 4),
            ride("c/1", "1", 4, 100, 400, 500, 4, 5),
            ride("c/2", None, 2, 100, None, None, 4, 5),
            ride("d/1", "2", 1, 0, 0, 500, 9, 7),
            ride("e", "3", 1, 0, 10, 10, 3, 3),
        ],
        "legs": [
            leg("1", 1, 0, 0, 100, 0, 1),
            leg("1", 2, 1, 100, 200, 1, 2),
            leg("1", 3, 3, 200, 400, 2, 4),
            leg("1", 4, 4, 400, 500, 4, 5),
            leg("2", 1, 1, 0, 500, 9, 7),
            leg("2", 2, 0, 600, 700, 7, 8),
        ],
    }


def broken(outcome, factors=DOUBLE, **settings):
    tables = (pa.Table.from_pylist(rows[::-1]) for rows in outcome.values())
    counts = audit(*tables, SCENARIO.model_copy(update=settings), Road(), factors)
    return {rule: count for rule, count in counts.items() if count}


def test_a_sound_outcome_breaks_nothing(outcome):
    assert broken(outcome) == {}


def test_no_trips_break_nothing(outcome):
    tables = (pa.Table.from_pylist(rows).slice(0, 0) for rows in outcome.values())
    rules = ["over_seats", "two_places", "too_fast", "broken_limits", "lost_requests", "repeated_requests"]
    assert audit(*tables, SCENARIO, Road(), DOUBLE) == dict.fromkeys(rules, 0)


@pytest.mark.parametrize(
    ("table", "row", "column", "value", "expected"),
    [
        ("legs", 2, "passengers", 2, {"over_seats": 1}),
        ("rides", 1, "dropoff_time", at(500), {"over_seats": 2, "two_places": 1}),
        ("legs", 5, "start_time", at(490), {"two_places": 2}),
        ("legs", 5, "from_lon", 7.01 * KM, {"two_places": 1}),
        ("rides", 0, "pickup_lon", 1.01 * KM, {"two_places": 1}),
        ("rides", 1, "pickup_time", at(210), {"two_places": 1}),
        ("rides", 5, "dropoff_lon", 4 * KM, {"two_places": 1}),
        ("legs", 5, "end_time", at(698), {"too_fast": 1}),
        ("legs", 5, "end_time", at(699.5), {}),
        ("legs", 5, "end_time", None, {"two_places": 1, "too_fast": 1}),
        ("legs", 5, "distance_m", 2500.0, {"too_fast": 1}),
        ("legs", 0, "from_lon", -0.1 * KM, {"too_fast": 1}),
        ("rides", 2, "request_time", at(99), {"broken_limits": 1}),
        ("rides", 4, "request_time", at(-52), {"broken_limits": 1}),
        ("rides", 0, "request_time", at(101), {"broken_limits": 1}),
        ("rides", 3, "passengers", 1, {"lost_requests": 1}),
        ("rides", 3, "status", "served", {"lost_requests": 1}),
        ("rides", 3, "passengers", 3, {"repeated_requests": 1}),
        ("rides", 3, "request_id", "c/1", {"repeated_requests": 1}),
        ("rides", 5, "request_id", "z", {"lost_requests": 1, "repeated_requests": 1}),
    ],
)
def test_one_wrong_value_breaks_its_rule(outcome, table, row, column, value, expected):
    outcome[table][row][column] = value
    assert broken(outcome) == expected


@pytest.mark.parametrize(("end_s", "expected"), [(740, {}), (738, {"too_fast": 1})])
def test_a_diverted_leg_is_forgiven_one_turn(outcome, end_s, expected):
    outcome["legs"][5] |= {"diverted": True, "end_time": at(end_s), "to_lon": 9 * KM}
    assert broken(outcome) == expected


def test_seats_and_fleet_are_the_scenarios(outcome):
    assert broken(outcome, capacity=3) == {"over_seats": 2}
    assert broken(outcome, taxis=2) == {"broken_limits": 1}


def test_a_request_served_by_two_taxis_is_repeated(outcome):
    outcome["rides"].append(outcome["rides"][5] | {"taxi_id": "4"})
    assert broken(outcome, taxis=4) == {"repeated_requests": 1}


def test_a_leg_may_use_the_lightest_traffic_of_its_own_time_only(outcome):
    heavy_until_nine = TravelFactors("UTC", tuple(3.0 if hour == 8 else 2.0 for hour in range(24)))
    assert broken(outcome, heavy_until_nine) == {"too_fast": 2}


@pytest.mark.parametrize(("end_s", "late"), [(540, 0), (560, 1)])
def test_a_ride_to_a_metre_behind_is_allowed_its_way_round_the_block(end_s, late):
    class OneWay:
        def pairs(self, origins, destinations):
            return np.full(len(origins), 100.0), np.full(len(origins), 500.0)

    rows = [
        {"trip_id": "a", "passengers": 1},
        ride("a", "1", 1, 0, 0, end_s, 1, 0.999),
        leg("1", 1, 1, 0, end_s, 1, 0.999),
    ]
    counts = audit(*(pa.Table.from_pylist([row]) for row in rows), SCENARIO, OneWay(), DOUBLE)
    assert counts["broken_limits"] == sum(counts.values()) == late
