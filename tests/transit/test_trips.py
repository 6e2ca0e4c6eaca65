from datetime import date
from itertools import permutations

import pytest

from tests.gtfs.synthetic import FREQUENCIES
from tests.transit.in_memory import drives_of
from tests.transit.small_town import DAY, cleaned, in_context, ping, ran, reasons, straight_route, timed


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return straight_route(tmp_path_factory.mktemp("gtfs"))


def performed(records, network):
    return in_context(records, network)["trip_id_performed"].to_pylist()


@pytest.mark.parametrize(
    ("seconds", "interval_s", "is_incomplete"),
    [
        ([0, 500], 5, False),
        ([0, 505], 5, True),
        ([0, 502], 5, False),
        ([0, 503], 5, True),
        ([0, 255, 510], 5, True),
        ([0, 1, 2, 507], 5, True),
        (range(0, 3000, 30), 30, False),
        (range(0, 3000, 30), 5, True),
        (range(0, 3000, 44), 30, False),
    ],
)
def test_a_trip_lacking_500_s_is_flagged_or_dropped(network, seconds, interval_s, is_incomplete):
    records = [ping(second, 1000 * second / seconds[-1]) for second in seconds]
    assert ran(records, network, interval_s).trips_performed["incomplete"].tolist() == [is_incomplete]
    result = cleaned([*records, ping(9000, 0, trip_id="next")], network, interval_s, incomplete_trips="drop")
    assert reasons(result.reason) == ["incomplete_trip" if is_incomplete else "kept"] * len(records) + ["kept"]
    assert len(result.tables["clean_pings"]) == reasons(result.reason).count("kept")


def test_gaps_are_counted_for_each_vehicle(network):
    records = [ping(0, 0), ping(5, 0), ping(10, 0), ping(40, 0), ping(99, 0, vehicle_id="next")]
    assert cleaned(records, network).tables["ping_gaps"].to_pydict() == {"gap_s": [5, 30], "count": [2, 1]}


def test_three_snapshots_of_one_timestamp_are_one_ping(network):
    result = cleaned([ping(0, 0)] * 3 + [ping(0, 0, vehicle_id="other")], network)
    assert reasons(result.reason) == ["kept", "duplicate", "duplicate", "kept"]


def test_the_surviving_copy_does_not_depend_on_the_order_of_arrival(network):
    copies = [ping(0, 0, trip_id=None), ping(0, 9, speed_mps=1), ping(0, 5), ping(0, 5, speed_mps=7)]
    for order in permutations(copies):
        assert cleaned(order, network).tables["clean_pings"]["speed_mps"].to_pylist() == [7]


def test_a_ping_given_to_two_dates_survives_on_exactly_one(network):
    copies = [ping(0, 0, start_date=date(2026, 3, 1)), ping(0, 0, start_date=date(2026, 3, 2))]
    kept = [
        len(cleaned([own, other | {"of_other_date": True}], network).tables["clean_pings"])
        for own, other in permutations(copies)
    ]
    assert kept == [1, 0]


def test_a_missing_route_is_filled_and_only_a_missing_vehicle_is_rejected(network):
    records = [
        ping(-9000, 0, trip_id=None),
        ping(0, 500, route_id="not the GTFS route", vehicle_id="other"),
        ping(10, 0, trip_id="U"),
        ping(20, 0, trip_id="V"),
        ping(30, 0, trip_id="V", route_id="9"),
        ping(50, 0, vehicle_id=None),
    ]
    result = cleaned(records, network)
    assert reasons(result.reason) == ["kept"] * 5 + ["missing_vehicle"]
    assert in_context(records, network)["route_id"].to_pylist() == [None, "R", "N/A", "9", "9"]
    assert result.tables["named_trips"].sort_by("trip_id").to_pydict() == {
        "trip_id": ["T", "U", "V"],
        "trip": [0, -1, -1],
    }


def test_a_column_outside_the_schema_goes_no_further(network):
    assert not {"malformed", "stray", "of_other_date"} & set(
        cleaned([ping(0, 0)], network).tables["clean_pings"].column_names
    )


def test_runs_of_a_frequency_based_trip_are_trips_of_their_own(tmp_path):
    network = straight_route(tmp_path, frequencies=FREQUENCIES + "T,08:00:00,10:00:00,600,0\n")
    starts = {0: "bus", 600: "other", 1200: "bus"}
    records = [
        row for s, bus in starts.items() for row in timed((s, 0), (s + 100, 1000), start_time=28800 + s, vehicle_id=bus)
    ]
    assert performed(records, network)[5::11] == ["T:bus@28800", "T:other@29400", "T:bus@30000"]


def test_a_revised_start_time_does_not_split_a_scheduled_trip(network):
    records = timed((0, 0), (50, 500), start_time=28800) + timed((60, 600), (100, 1000), start_time=28860)
    assert set(performed(records, network)) == {"T:bus"}


def test_different_ids_never_name_one_trip_performed(network):
    ids = [("007", "1"), ("7", "1"), ("NA", "1"), ("1E2", "1"), ("a:b", "c"), ("a", "b:c"), ("a%3Ab", "c")]
    records = [ping(i, 0, trip_id=trip, vehicle_id=vehicle) for i, (trip, vehicle) in enumerate(ids)]
    assert len(set(performed(records, network))) == len(ids)


@pytest.mark.parametrize("records", [[], [ping(0, 0, time=None), ping(0, 0, vehicle_id=None)]])
@pytest.mark.parametrize("incomplete_trips", ["flag", "drop"])
def test_no_usable_row_gives_empty_tables_with_the_usual_schemas(network, records, incomplete_trips):
    result, usual = cleaned(records, network, incomplete_trips=incomplete_trips), cleaned([ping(0, 0)], network)
    assert reasons(result.reason) == ["missing_time", "missing_vehicle"][: len(records)]
    result, usual = (drives_of(own, network, DAY) for own in (result, usual))
    for name in usual.keys() - {"freezes"}:
        assert result[name] == usual[name].schema.empty_table()


def test_a_trip_still_under_way_is_neither_incomplete_nor_at_its_destination(network):
    seconds = {"ended": (0, 900), "running": (1000, 1900)}
    records = [ping(s, x, vehicle_id=bus) for bus, own in seconds.items() for s, x in zip(own, (0, 700), strict=True)]
    as_of_s = int(ping(2000, 0)["time"].timestamp())
    kept = reasons(cleaned(records, network, as_of_s=as_of_s, incomplete_trips="drop").reason)
    assert kept == ["incomplete_trip"] * 2 + ["kept"] * 2
    last = in_context(records, network, as_of_s=as_of_s).to_pylist()[1::2]
    assert [(row["incomplete"], row["trip_role"]) for row in last] == [(True, "destination"), (False, None)]
