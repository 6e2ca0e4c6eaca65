"""Stop times on hand-made trips. Stop i of a route is due at 08:0i, which is second 60 x i."""

import numpy as np
import pytest

from tests.gtfs.synthetic import STOP_TIMES
from tests.transit.small_town import driven, one_route, ping, pings_at, ran, straight_route, timed, visits
from wayline.transit.visits.stop_radius import suggest_radius


def test_a_layover_is_not_earliness(tmp_path):
    found = visits(timed((-540, 0), (240, 0), (340, 1000), (360, 1000)), straight_route(tmp_path))
    assert found["arrival"][0] == -540
    assert found["delay_s"][0] == pytest.approx(180, abs=2)
    assert list(found["method"]) == ["observed", "inferred", "observed"]
    assert (found["arrival"][1], found["dwell"][1]) == (290, 0)


def test_a_loop_visits_its_first_stop_twice(tmp_path):
    square = [(0, 0), (300, 0), (300, 300), (0, 300), (0, 0)]
    network = one_route(tmp_path, {"A": (0, 0), "B": (300, 300)}, "ABA", square)
    places = [(0, 0)] * 7 + driven(square[:3], 100) + [(300, 300)] * 60 + driven(square[2:], 100) + [(0, 0)]
    found = visits(pings_at(places), network)
    assert list(found["stop_id"]) == ["A", "B", "A"]
    assert [found["delay_s"][0], found["delay_s"][2]] == pytest.approx([0, 600], abs=2)


def test_facing_stops_are_timed_each_on_its_own_leg(tmp_path):
    stops, line = {"A": (0, -7), "B": (300, -7), "C": (300, 8), "D": (0, 8)}, [(0, 0), (600, 0), (0, 0)]
    found = visits(pings_at([(0, 0), *driven(line, 100)]), one_route(tmp_path, stops, "ABCD", line))
    assert list(found["arrival"]) == pytest.approx([0, 30, 90, 120], abs=2)


def test_slack_between_sparse_pings_goes_to_the_stop(tmp_path):
    slow, fast = (visits([ping(0, 350), ping(s, 650)], straight_route(tmp_path)).iloc[1] for s in (70, 25))
    assert slow["dwell"] > 10
    assert fast["dwell"] <= 1
    assert slow["uncertainty_s"] > fast["uncertainty_s"]


@pytest.mark.parametrize(("speed", "method"), [(0.0, "observed"), (9.0, "inferred")])
def test_reported_speed_tells_standing_from_passing(tmp_path, speed, method):
    records = [ping(0, 250, speed_mps=8.0), ping(60, 495, speed_mps=speed), ping(120, 750, speed_mps=8.0)]
    assert visits(records, straight_route(tmp_path))["method"][1] == method


@pytest.mark.parametrize(
    ("middle", "reason", "relationship"),
    [([], "gap", "Missing"), ([ping(100, 400, 200), ping(200, 600, 200)], "detour", "Skipped")],
)
def test_nothing_is_invented_in_a_gap_or_on_a_detour(tmp_path, middle, reason, relationship):
    found = visits([*timed((0, 0), (30, 300)), *middle, *timed((400, 700), (410, 800))], straight_route(tmp_path))
    assert list(found["missing_reason"]) == [None, reason, "outside_trace"]
    assert found["schedule_relationship"][1] == relationship
    assert found["arrival"][1:].isna().all()


def test_a_trip_id_set_early_and_left_on_late_times_the_forward_run(tmp_path):
    found = visits(timed((0, 700), (70, 0), (100, 0), (200, 1000), (220, 1000), (290, 300)), straight_route(tmp_path))
    assert [found["departure"][0], found["arrival"][1], found["arrival"][2]] == pytest.approx([100, 150, 200], abs=2)


def test_a_feed_without_shapes_is_timed(tmp_path):
    network = one_route(tmp_path, {"A": (0, 0), "B": (400, 400), "C": (800, 400)}, "ABC", None)
    found = visits(pings_at([(0, 0), *driven([(0, 0), (400, 0), (400, 400), (800, 400)], 100)]), network)
    assert list(found["arrival"]) == pytest.approx([0, 80, 120], abs=5)


def test_two_buses_on_one_frequency_based_trip_have_their_own_schedules(tmp_path):
    network = straight_route(
        tmp_path, frequencies="trip_id,start_time,end_time,headway_secs,exact_times\nT,08:00:00,09:00:00,600,1\n"
    )
    records = timed((0, 0), (100, 1000), start_time=8 * 3600) + timed((630, 0), (730, 1000), vehicle_id="next")
    first = visits(records, network).query("trip_stop_sequence == 1")
    assert list(first["delay_s"]) == pytest.approx([0, 30], abs=2)
    assert first["scheduled_headway_s"].iloc[1] == 600


def test_an_unseen_trip_flags_the_headway_and_counts_only_within_the_coverage(tmp_path):
    names = ["T0", "T1", "T2", "T3", "T4", "other"]
    calls = "".join(
        f"{t},08:{i}{n}:00,08:{i}{n}:00,{s},{n}\n" for i, t in enumerate(names[:5]) for n, s in enumerate("ABC")
    )
    network = straight_route(
        tmp_path,
        routes="route_id,route_type\nR,3\nQ,3\n",
        trips="route_id,service_id,trip_id,shape_id\n" + "".join(f"{'RQ'[t == 'other']},daily,{t},S\n" for t in names),
        stop_times=STOP_TIMES + calls + "other,08:10:00,08:10:00,A,1\nother,08:12:00,08:12:00,C,2\n",
    )
    records = [row for i in (0, 1, 3) for row in timed((600 * i, 0), (600 * i + 100, 1000), trip_id=f"T{i}")]
    middle = visits(records, network).query("stop_id == 'B'")
    assert middle["headway_s"].tolist()[1:] == [600, 1200]
    assert middle[["unseen_trips", "scheduled_gap_s", "scheduled_wait_s"]].iloc[2].tolist() == [1, 1200, 300]
    assert middle["spans_unseen"].tolist() == [False, False, True]
    found = ran(records, network).tables["scheduled_trips"]
    assert dict(zip(found["trip_id"].to_pylist(), found["status"].to_pylist(), strict=True)) == {
        **dict.fromkeys(["T0", "T1", "T3"], "observed"),
        "T2": "not_observed",
        **dict.fromkeys(["T4", "other"], "outside_coverage"),
    }


def test_a_trip_that_follows_no_path_of_the_gtfs_is_performed_and_has_no_visits(tmp_path):
    found = ran(pings_at(driven([(0, 0), (0, 3000)]), trip_id="extra"), straight_route(tmp_path)).tables
    assert len(found["stop_visits"]) == len(found["links"]) == 0
    assert found["trips_performed"]["schedule_relationship"].to_pylist() == ["Unscheduled"]


@pytest.mark.parametrize(("every_s", "dwells", "runs"), [(30, 1, 2), (150, 0, 2), (300, 0, 0)])
def test_dwells_and_running_times_need_pings_that_can_show_them(tmp_path, every_s, dwells, runs):
    records = timed((-300, 0), (0, 0), (300, 1000), (600, 1000), every_s=every_s)
    found = visits(records, straight_route(tmp_path), interval_s=every_s)
    assert (found["dwell"][1:].count(), found["running_s"].count(), found["method"].count()) == (dwells, runs, 3)
    assert runs or found["arrival"][1] == found["departure"][1]


def test_times_that_no_bus_could_keep_are_withheld(tmp_path):
    network = one_route(tmp_path, {name: (2000 * n, 0) for n, name in enumerate("ABCD")}, "ABCD", [(0, 0), (6000, 0)])
    corners = (-60, 0), (0, 0), (200, 2000), (220, 2000), (265, 4000), (285, 4000), (500, 6000), (520, 6000)
    records = [row | {"lat": row["lat"] + 1e-6 * (n % 2)} for n, row in enumerate(timed(*corners, every_s=5))]
    found = visits(records, network, interval_s=5)
    assert list(found["missing_reason"]) == [None, "impossible", "impossible", None]
    assert found["running_s"].isna().all()


@pytest.mark.parametrize("every_s", [1, 2, 5])
def test_a_bus_moves_however_often_it_reports(tmp_path, every_s):
    pings = ran(timed((0, 0), (36, 500), (66, 500), (102, 1000), every_s=every_s), straight_route(tmp_path)).pings
    motion = pings.set_index((pings["time"] - pings["time"].min()).dt.total_seconds())["motion"]
    assert (set(motion[1.0:35.0]), set(motion[45.0:65.0])) == ({"move"}, {"stop"})


def test_the_suggested_radius_ignores_standing_in_traffic():
    stands = np.full(100, 50)
    stands[:20] += 10
    assert suggest_radius(stands) == {"stands": 200, "median_m": 10, "suggested_radius_m": 19}
    assert suggest_radius(np.full(100, 50))["suggested_radius_m"] is None
