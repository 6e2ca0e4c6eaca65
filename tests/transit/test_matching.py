"""Whole days of hand-made vehicles. A line runs from A at 0 m to E at 4,000 m, at 10 m/s, and back."""

import numpy as np
import pytest

from tests.gtfs.synthetic import FREQUENCIES, STOP_TIMES
from tests.transit.small_town import at, driven, one_route, ping, pings_at, ran, timed, visits

STOPS = dict(zip("ABCDE", ((x, 0) for x in range(0, 4001, 1000)), strict=True))
STARTS = {"out1": 0, "back1": 900, "out2": 1800, "back2": 2700}


def clock(second):
    return f"{8 + second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}"


def shuttle(folder, starts=STARTS, calls=None, **files):
    """Without shapes. `calls` adds columns to the stop times: their header, and the cells for each stop."""
    header, cells = calls or ("", {})
    trips, times = "route_id,service_id,trip_id,direction_id\n", STOP_TIMES.strip() + header + "\n"
    for trip, start in starts.items():
        trips += f"R,daily,{trip},{int('back' in trip)}\n"
        for n, stop in enumerate("EDCBA" if "back" in trip else "ABCDE"):
            times += f"{trip},{clock(start + 100 * n)},{clock(start + 100 * n)},{stop},{n}{cells.get(stop, '')}\n"
    return one_route(folder, STOPS, "AE", None, **{"trips": trips, "stop_times": times} | files)


def day_of(late_s=30, **fields):
    """Two round trips, with their layovers."""
    corners = [(-300, 0)]
    for number, start in enumerate(STARTS.values()):
        ends = (0, 4000)[:: 1 - 2 * (number % 2)]
        corners += [(start + late_s, ends[0]), (start + late_s + 400, ends[1])]
    return timed(*corners, (corners[-1][0] + 100, 0), **{"trip_id": None} | fields)


def named(records, changes):
    """Give each ping the id that was last set."""
    for record in records:
        second = (record["time"] - ping(0, 0)["time"]).total_seconds()
        record["trip_id"] = [None, *(trip for since, trip in changes.items() if since <= second)][-1]
    return records


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    return shuttle(tmp_path_factory.mktemp("gtfs"))


@pytest.mark.parametrize(
    ("changes", "sources"),
    [
        ({}, ["inferred"] * 4),
        ({-300: "out1", 400: "back1", 1300: "out2", 2200: "back2"}, ["feed"] * 4),
        ({60: "out1", 990: "back1", 1890: "out2", 2790: "back2"}, ["feed"] * 4),
        ({-300: "out1"}, ["feed", "inferred", "inferred", "inferred"]),
    ],
    ids=["absent", "early", "late", "stale"],
)
def test_trips_and_their_ends_do_not_depend_on_when_the_id_changes(line, changes, sources):
    found = ran(named(day_of(), changes), line)
    trips = found.trips_performed.sort_values("actual_trip_start")
    assert (list(trips["trip_id_scheduled"]), list(trips["trip_source"])) == (list(STARTS), sources)
    assert found.stop_visits["delay_s"].to_numpy(float) == pytest.approx(30, abs=5)
    assert set(found.pings["phase"]) == {"in_trip", "layover"}
    assert set(found.pings["feed_trip_id"].dropna()) == set(changes.values())


def test_the_way_from_the_depot_is_kept_and_has_no_trip(line):
    places = [(0, 3000)] * 120 + driven([(0, 3000), (0, 0)], 100)
    before = [ping(10 * n - 1810, *place, trip_id="out1") for n, place in enumerate(places)]
    pings = ran(before + day_of(), line).pings.sort_values("time")
    assert list(pings["phase"].unique()) == ["depot", "dead_run", "layover", "in_trip"]
    assert (pings["trip_id"].notna() == (pings["phase"] == "in_trip")).all()


def test_a_departure_is_from_the_layover_spot_down_the_road(line):
    found = visits(timed((-1500, 0), (-1440, 600), (90, 600), (430, 4000), (500, 4000), trip_id="out1"), line)
    assert found["departure"][0] == pytest.approx(90, abs=5)


def test_the_end_of_a_trace_is_no_departure(line):
    found = visits(timed((0, 0), (200, 2000), (260, 2000), trip_id="out1"), line)
    assert found["arrival"][2] == pytest.approx(200, abs=5)
    assert np.isnan(found["departure"][2])


def test_two_buses_without_ids_are_not_given_one_trip(tmp_path):
    network = shuttle(tmp_path, {"first": 0, "second": 600})
    records = [row for s in (400, 620) for row in timed((s, 0), (s + 400, 4000), trip_id=None, vehicle_id=str(s))]
    assert set(ran(records, network).trips_performed["trip_id_performed"]) == {"first:400", "second:620"}


def test_route_direction_and_start_time_name_a_trip(tmp_path):
    network = shuttle(tmp_path, {"first": 0, "second": 600})
    said = {"trip_id": None, "route_id": "R", "direction_id": 0, "start_time": 8 * 3600}
    trips = ran(timed((590, 0), (990, 4000), **said), network).trips_performed
    assert trips[["trip_id_scheduled", "trip_source"]].to_numpy().tolist() == [["first", "feed"]]


def test_each_lap_of_a_frequency_based_loop_is_a_trip_with_headways_and_no_delay(tmp_path):
    square = [(0, 0), (750, 0), (750, 750), (0, 750), (0, 0)]
    frequencies = FREQUENCIES + "T,08:00:00,09:00:00,360,0\n"
    network = one_route(tmp_path, {"A": (0, 0), "B": (750, 750)}, "ABA", square, frequencies=frequencies)
    lap = [(0, 0)] * 4 + driven(square, 100)
    found = visits(pings_at([(0, 0)] * 11 + 3 * lap), network)
    assert found["trip_id_performed"].nunique() == 3
    assert found["delay_s"].isna().all()
    middle = found.query("stop_id == 'B'").sort_values("arrival")
    assert (list(middle["headway_s"][1:]), list(middle["scheduled_headway_s"])) == ([360, 360], [360] * 3)


@pytest.mark.parametrize("trip_id", ["out1", "its-own"])
@pytest.mark.parametrize(
    ("said", "relationship"),
    {"ADDED": "Added", "NEW": "Added", "1": "Added", "DUPLICATED": "Duplicated", "unscheduled": "Unscheduled"}.items(),
)
def test_an_added_trip_is_performed_and_not_scored(line, said, relationship, trip_id):
    found = ran(timed((900, 0), (1300, 4000), trip_id=trip_id, schedule_relationship=said), line)
    [trip] = found.trips_performed.itertuples()
    assert (trip.schedule_relationship, trip.trip_id_scheduled) == (relationship, "out1" if trip_id == "out1" else None)
    assert set(found.pings["trip_id"]) == {trip_id}
    assert list(found.stop_visits["stop_id"]) == list("ABCDE")
    assert found.stop_visits["method"].notna().all()
    assert found.stop_visits["delay_s"].isna().all()
    assert "observed" not in set(found.scheduled_trips["status"])


def test_a_cancelled_trip_is_not_delivered(line):
    notice = ping(0, 0, lon=None, lat=None, trip_id="back2", schedule_relationship="CANCELED", vehicle_id="other")
    trips = ran([notice, *timed((0, 0), (400, 4000), trip_id="out1")], line).scheduled_trips.set_index("trip_id")
    assert trips.loc["back2", ["status", "cancelled", "served_share"]].tolist() == ["not_observed", True, 0]


def test_a_stop_without_passengers_does_not_count(tmp_path):
    network = shuttle(tmp_path, calls=(",pickup_type,drop_off_type", {"C": ",1,1", "D": ",1,0"}))
    found = visits(day_of(), network)
    assert set(found["stop_id"][~found["counted"]]) == {"C"}
    assert found.query("stop_id == 'C'")["headway_s"].isna().all()
    assert found.query("stop_id == 'D'")["headway_s"].dropna().tolist() == [1800, 1800]


def test_a_blank_time_follows_the_shape(tmp_path):
    stops, shape = (
        {"A": (0, 0), "B": (1000, 0), "C": (2000, 0)},
        [(0, 0), (0, 1000), (1000, 1000), (1000, 0), (2000, 0)],
    )
    times = STOP_TIMES + "T,08:00:00,08:00:00,A,1\nT,,,B,2\nT,08:06:40,08:06:40,C,3\n"
    network = one_route(tmp_path, stops, "ABC", shape, stop_times=times)
    assert list(network.timetable.arrival_s) == pytest.approx([0, 300, 400], abs=1)


def test_a_train_whose_fixes_freeze_has_no_stand_on_the_open_line(tmp_path):
    stops = {name: (10 * x, 0) for name, (x, _) in STOPS.items()}
    times = STOP_TIMES + "".join(f"T,{clock(400 * n)},{clock(400 * n)},{s},{n}\n" for n, s in enumerate(stops))
    network = one_route(tmp_path, stops, "AE", None, stop_times=times, routes="route_id,route_type\nR,109\n")
    corners = [corner for n in range(5) for corner in ((400 * n - 60, 10_000 * n), (400 * n, 10_000 * n))]
    records = timed((-240, 0), *corners, (1800, 40_000), every_s=30)
    for n in range(1, len(records)):
        if n % 5 in {1, 2}:
            records[n] |= {name: records[n - 1][name] for name in ("lon", "lat")}
    found = ran(records, network, 30)
    assert found.frozen_share > 0.1
    assert set(found.reasons) == {"kept"}
    assert found.trips_performed["route_type"].tolist() == ["Suburban Railway"]
    own = visits(records, network, interval_s=30)[1:]
    assert ((own["arrival"] - [340, 740, 1140, 1540]).abs() <= own["uncertainty_s"]).all()
    assert (own["distance"] / own["running_s"]).max() < 40


def test_one_ping_can_show_a_trip(line):
    found = visits([ping(260, 2000, trip_id="out1")], line)
    assert found["trip_id_scheduled"].unique().tolist() == ["out1"]


@pytest.mark.parametrize("trip_id", ["******", "0", "-1", "of-another-version"])
def test_an_unknown_id_is_no_id(line, trip_id):
    trips = ran(day_of(trip_id=trip_id), line).trips_performed.sort_values("actual_trip_start")
    assert list(trips["trip_id_scheduled"]) == list(STARTS)


def test_a_replacement_on_another_path_is_timed_on_that_and_delivers_its_trip(line):
    found = ran(timed((0, 4000), (400, 0), trip_id="out1", schedule_relationship="REPLACEMENT"), line)
    assert list(found.stop_visits.dropna(subset="method")["stop_id"]) == list("EDCBA")
    assert list(found.scheduled_trips.query("status == 'observed'")["trip_id"]) == ["out1"]


def test_a_trip_that_is_driven_is_not_cancelled(line):
    notice = ping(-60, 0, lon=None, lat=None, trip_id="out1", schedule_relationship="CANCELED", vehicle_id="other")
    trips = ran([notice, *timed((0, 0), (400, 4000), trip_id="out1")], line).scheduled_trips.set_index("trip_id")
    assert trips.loc["out1", ["status", "cancelled", "not_run"]].tolist() == ["observed", False, False]


def with_blocks(folder, blocks, starts=STARTS):
    rows = "".join(
        f"R,daily,{trip},{int('back' in trip)},{block}\n" for trip, block in zip(starts, blocks, strict=True)
    )
    return shuttle(folder, starts, trips="route_id,service_id,trip_id,direction_id,block_id\n" + rows)


@pytest.mark.parametrize("said", [{"trip_id": None, "block_id": "x"}, {"trip_id": "x"}])
def test_a_block_id_tells_a_very_late_bus_from_the_next(tmp_path, said):
    network = with_blocks(tmp_path, "xy", {"first": 0, "second": 1200})
    assert list(ran(timed((1150, 0), (1550, 4000), **said), network).trips_performed["trip_id_scheduled"]) == ["first"]


def test_without_ids_a_bus_that_may_be_the_one_before_has_both_delays(tmp_path):
    found = visits(timed((400, 0), (800, 4000), trip_id=None), shuttle(tmp_path, {"first": 0, "second": 480}))
    assert found.loc[2, ["delay_s", "rival_delay_s"]].tolist() == pytest.approx([-80, 400], abs=2)


@pytest.mark.parametrize("is_heard", [True, False])
def test_trips_did_not_run_if_their_blocks_vehicle_was_seen_to_stand(tmp_path, is_heard):
    starts = STARTS | {"out3": 3600, "back3": 4500}
    records = timed((0, 0), (400, 4000), (900, 4000), (1300, 0), (1400, 0)) + timed((3500, 0), (3600, 0), (4000, 4000))
    records += timed((1410, 0), (3490, 0)) * is_heard
    found = ran(named(records, {0: "out1", 800: "back1", 3400: "out3"}), with_blocks(tmp_path, "xxxxxx", starts))
    assert set(found.scheduled_trips.query("not_run")["trip_id"]) == ({"out2", "back2"} if is_heard else set())
    later = found.stop_visits.query("trip_id_scheduled == 'out3' and stop_id == 'C'")
    assert later[["headway_s", "unseen_trips"]].to_numpy().tolist() == [[3600, int(not is_heard)]]


def test_a_layover_spot_before_the_terminal_does_not_prolong_a_trip_whose_end_was_not_heard(line):
    records = timed((0, 0), (300, 3000)) + timed((700, 3500), (850, 3500), (900, 4000), (1300, 0))
    trips = ran(named(records, {0: "out1", 700: "back1"}), line).trips_performed.set_index("trip_id_scheduled")
    assert trips["actual_trip_end"].isna().to_dict() == {"out1": True, "back1": False}


def test_two_dates_share_the_gap_in_which_a_vehicle_goes_from_one_to_the_other(line):
    records = named([ping(0, 0), ping(200, 2000), ping(560, 2000), ping(760, 0)], {0: "out1", 500: "back1"})
    ends = []
    for trip, end in (("out1", "last_time"), ("back1", "first_time")):
        own = [record | {"of_other_date": record["trip_id"] != trip} for record in records]
        ends.append(ran(own, line, 200).trips_performed.set_index("trip_id_scheduled").loc[trip, end])
    assert at(200) <= ends[0] <= ends[1] <= at(560)


def fleet(folder, late_s, vehicles=20):
    """Twenty trips a quarter of an hour apart, each as late as `late_s` says of its number."""
    starts = {f"T{n}": 900 * n for n in range(20)}
    records = [
        row
        for n, (trip, start) in enumerate(starts.items())
        for row in timed(
            (start + late_s(n), 0), (start + late_s(n) + 400, 4000), trip_id=trip, vehicle_id=str(n % vehicles)
        )
    ]
    return ran(records, shuttle(folder, starts))


@pytest.mark.parametrize(("first_late", "late_s", "vehicles"), [(6, 2100, 20), (9, 2700, 20), (3, 3600, 1)])
def test_service_that_falls_far_behind_keeps_its_trips_and_their_delays(tmp_path, first_late, late_s, vehicles):
    visits = fleet(tmp_path, lambda n: late_s * (n >= first_late), vehicles).stop_visits.query("stop_id == 'C'")
    expected = {f"T{n}": late_s * (n >= first_late) for n in range(20)}
    assert dict(zip(visits["trip_id_scheduled"], visits["delay_s"], strict=True)) == pytest.approx(expected, abs=5)


def test_a_vehicle_with_another_clock_has_no_delays_and_makes_no_headways(tmp_path):
    visits = fleet(tmp_path, lambda n: 3600 * (n % 3 == 1), 3).stop_visits.query("stop_id == 'C'")
    assert set(visits["vehicle_id"][visits["delay_s"].isna()]) == {"1"}
    assert set(visits.dropna(subset="headway_s")[["headway_s", "untimed_trips"]].itertuples(index=False)) == {
        (900, 0),
        (1800, 1),
    }


def test_directions_are_told_apart_without_direction_ids(tmp_path):
    trips = "route_id,service_id,trip_id\n" + "".join(f"R,daily,{trip}\n" for trip in STARTS)
    found = visits(day_of(), shuttle(tmp_path, trips=trips)).query("stop_id == 'C'")
    assert found["headway_s"].dropna().tolist() == [1800, 1800]
