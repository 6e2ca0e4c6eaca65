from itertools import groupby

import numpy as np
import pytest

from tests.transit.small_town import at, driven, in_context, one_route, ping, pings_at, straight_route
from wayline.transit.context.pings import WRONG_STREET
from wayline.transit.reference.patterns import build_network

SQUARE = [(0, 0), (500, 0), (500, 500), (0, 500), (0, 0)]


@pytest.fixture(scope="module")
def straight(tmp_path_factory):
    return straight_route(tmp_path_factory.mktemp("gtfs"), direction_id=0)


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    return one_route(tmp_path_factory.mktemp("gtfs"), {"A": (0, 0), "B": (500, 500)}, "ABA", SQUARE, direction_id=0)


def runs(values):
    return [value for value, _ in groupby(value for value in values if value is not None)]


def test_the_four_classes_and_the_times_of_a_visit(straight):
    places = [(x, 0) for x in (0, 200, 214, 469, 480, 490, 500, 516, 531)]
    found = in_context(pings_at(places), straight).to_pydict()
    assert found["motion_class"] == [
        *("stopover", "running", "suspension", "running", "stopover", "stopover", "stopover", "passing", "running")
    ]
    assert found["stop_id"] == ["A", None, None, None, "B", "B", "B", "B", None]
    assert found["arrival_time"] == [at(0), None, None, None, at(40), at(40), at(40), None, None]
    assert found["departure_time"] == [at(0), None, None, None, at(60), at(60), at(60), None, None]
    assert found["trip_index"] == list(range(1, 10))
    assert found["trip_role"] == ["origin", *[None] * 7, "destination"]


def test_a_loop_visits_its_first_stop_twice(loop):
    found = in_context(pings_at([(0, 0)] * 2 + driven(SQUARE) + [(0, 0)]), loop).to_pydict()
    assert runs(found["stop_id"]) == ["A", "B", "A"]
    assert runs(found["stop_sequence"]) == [1, 2, 3]
    assert runs(found["direction"]) == ["outbound", "return"]
    assert runs(found["departure_time"]) == [at(10), at(420)]


@pytest.mark.parametrize(("before", "after"), [(600, 2), (2, 600), (600, 600)])
@pytest.mark.parametrize("bay", [(0, 0), (0, 15), (15, 0), (-8, 20)])
def test_a_long_layover_stays_at_its_own_end_of_a_loop(loop, before, after, bay):
    waiting = (bay + np.random.default_rng(1).normal(0, 2, (before + after, 2))).tolist()
    found = in_context(pings_at(waiting[:before] + driven(SQUARE)[:-1] + waiting[before:]), loop).to_pydict()
    assert found["stop_sequence"][before - 2 : before] == [1, 1]
    assert found["stop_sequence"][-after:][:2] == [3, 3]
    assert runs(found["stop_sequence"]) == [1, 2, 3]
    assert found["phase"].count("in_trip") < 70


@pytest.mark.parametrize("bay", [(0, 0), (0, 15), (15, 0)])
def test_a_bus_that_signs_on_before_the_terminal_waits_at_the_first_call(loop, bay):
    found = in_context(pings_at([(0, 150), (0, 100), (0, 50)] + [bay] * 20 + driven(SQUARE)), loop).to_pydict()
    assert found["stop_sequence"][13:23] == [1] * 10
    assert runs(found["phase"][3:]) == ["layover", "in_trip"]
    assert runs(found["stop_sequence"]) == [1, 2, 3]


@pytest.mark.parametrize("bay", [(0, 0), (0, 15), (15, 0)])
def test_a_bus_that_signs_off_after_leaving_again_waits_at_the_last_call(loop, bay):
    places = [(0, 0), *driven(SQUARE)[:-1], *[bay] * 20, (50, 0), (100, 0), (150, 0)]
    found = in_context(pings_at(places), loop).to_pydict()
    assert found["stop_sequence"][-23:-18] == [3] * 5
    assert runs(found["phase"][:-3]) == ["in_trip", "layover"]
    assert runs(found["stop_sequence"]) == [1, 2, 3]


def test_facing_stops_are_each_on_their_own_leg(tmp_path):
    stops = {"A": (0, -7.5), "E": (400, -7.5), "W": (400, 7.5), "Z": (0, 7.5)}
    network = one_route(tmp_path, stops, "AEWZ", [(0, 0), (800, 0), (0, 0)])
    # Each time, the position errs towards the stop across the street.
    places = [(0, 5), *driven([(0, 5), (800, 5)]), *driven([(800, -5), (0, -5)])]
    assert runs(in_context(pings_at(places), network)["stop_id"].to_pylist()) == ["A", "E", "W", "Z"]


@pytest.mark.parametrize(
    ("in_gtfs", "in_feed", "expected"),
    [(0, 1, ["outbound"]), (1, None, ["return"]), ("", 1, ["return"]), ("", None, ["outbound", "return"])],
)
def test_direction_comes_from_the_gtfs_then_the_feed_then_the_midpoint(tmp_path, in_gtfs, in_feed, expected):
    records = pings_at(driven([(0, 0), (1000, 0)]), direction_id=in_feed)
    found = in_context(records, straight_route(tmp_path, direction_id=in_gtfs))
    assert runs(found["direction"].to_pylist()) == expected


def test_repeated_snapshots_make_no_dwell(straight):
    found = in_context([ping(0, 400), *[ping(10, 500)] * 3, ping(20, 600)], straight).to_pydict()
    assert found["motion_class"] == ["suspension", "passing", "running"]
    assert found["arrival_time"] == [None] * 3


def test_beyond_the_buffer_is_the_wrong_street(straight):
    found = in_context(
        pings_at([(0, 0), (100, 29), (150, 31), (200, 200), (300, 0), (500, 0), (750, 0)]), straight
    ).to_pydict()
    assert found["street_name"][1:5] == [None, WRONG_STREET, WRONG_STREET, None]
    assert found["near_route"][1:5] == [True, False, False, True]


def test_without_shapes_stops_are_found_and_no_street_is_wrong(tmp_path):
    network = one_route(tmp_path, {"A": (0, 0), "B": (500, 500), "C": (1000, 500)}, "ABC", None)
    found = in_context(pings_at([(0, 0), *driven([(0, 0), (500, 0), (500, 500), (1000, 500)])]), network).to_pydict()
    assert runs(found["stop_id"]) == ["A", "B", "C"]
    assert set(found["street_name"]) == {None}
    assert all(found["near_route"])


def test_stop_ids_that_look_like_numbers_stay_distinct(tmp_path):
    stops = {"007": (0, 0), "7": (200, 0), "NA": (400, 0), "1E2": (600, 0)}
    network = one_route(tmp_path, stops, list(stops), [(0, 0), (600, 0)])
    assert in_context(pings_at(stops.values()), network)["stop_id"].to_pylist() == list(stops)


@pytest.mark.parametrize("has_gtfs", [True, False])
def test_an_unknown_trip_keeps_what_needs_no_schedule(straight, has_gtfs):
    records = pings_at([(0, 0), (5, 0), (100, 0)], trip_id="extra")
    found = in_context(records, straight if has_gtfs else build_network(None, 10)).to_pydict()
    assert found["motion"] == ["stop", "stop", "move"]
    assert found["trip_role"] == ["origin", None, "destination"]
    for name in ("motion_class", "stop_id", "street_name", "direction", "arrival_time", "near_route"):
        assert found[name] == [None] * 3


def test_one_trip_does_not_reach_into_the_next(straight):
    records = [ping(0, 250, vehicle_id="a"), ping(5, 500, vehicle_id="b"), ping(900, 500, vehicle_id="c")]
    found = in_context(records, straight).to_pydict()
    assert found["motion"] == ["stop"] * 3
    assert found["trip_role"] == ["origin"] * 3
    assert found["arrival_time"] == found["departure_time"] == [None, at(5), at(900)]
    assert not any(found["incomplete"])


def test_a_route_across_the_antimeridian(tmp_path):
    origin = (179.996, -16.8)
    records = pings_at([(x, 0) for x in (0, 250, 420, 430, 500, 750, 1000)], origin=origin)
    found = in_context(records, straight_route(tmp_path, origin=origin)).to_pydict()
    assert found["lon"][2] > 0 > found["lon"][3]
    assert found["motion"][3] == "stop"
    assert found["along_m"] == pytest.approx([0, 250, 420, 430, 500, 750, 1000], abs=0.2)
    assert runs(found["stop_id"]) == ["A", "B", "C"]


@pytest.mark.parametrize("records", [[], [ping(0, 0, lon=None)]])
def test_no_usable_row_gives_an_empty_table_with_the_usual_schema(straight, records):
    found = in_context(records, straight)
    assert len(found) == 0
    assert found.schema == in_context([ping(0, 500)], straight).schema
