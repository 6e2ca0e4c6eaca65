"""The five transit faults of ../shared/cases with their right results, run as one dataset with five schedules."""

import pandas as pd
import pytest

from tests.driving import dataset_file
from tests.shared_data import shared

CASES = ("trip-never-driven", "two-vehicles", "reversed-shape", "id-flips-early", "detour")


@pytest.fixture(scope="module")
def table(pipeline, tmp_path_factory):
    folders = [shared(f"../cases/{name}") for name in CASES]
    positions, schedules = ([str(folder / name) for folder in folders] for name in ("positions.csv", "gtfs"))
    inputs = {"source": {"path": positions}, "gtfs": schedules}
    pipeline.steps(dataset_file(tmp_path_factory.mktemp("cases"), name="cases", kind="transit", **inputs))
    return lambda name: pipeline.table(name, "cases")


def seconds_after(times, clock):
    return [(time - pd.Timestamp(f"2026-02-16 {clock}+01:00")).total_seconds() for time in times.dropna()]


def test_a_trip_whose_id_is_carried_but_which_is_never_driven_is_not_delivered(table):
    delivered = table("service_delivered").set_index("route_id").loc[["depot", "signon"]]
    assert delivered[["scheduled", "observed"]].to_numpy().tolist() == [[5, 4], [5, 4]]
    assert not {"depot-0820", "signon-0820"} & set(table("stop_visits")["trip_id_scheduled"])


def test_two_vehicles_on_one_trip_are_one_call(table):
    regular = table("regularity").set_index("route_id")
    assert list(regular.loc[["coupled", "swap"], "mean_headway_s"]) == pytest.approx([600, 600], abs=1)
    assert set(regular["bunched_share"]) == {0}
    assert table("on_time_performance").query("route_id == 'coupled'")["visits"].sum() == 5 * 8
    fourth = table("stop_visits").query("trip_id_scheduled == 'swap-0820' and trip_stop_sequence == 4")
    assert seconds_after(fourth["actual_departure_time"], "08:29") == pytest.approx([0], abs=10)


def test_a_reversed_shape_is_turned_round_and_named(table):
    assert table("stop_visits").query("route_id == 'rev' and direction_id == 1")["method"].count() == 24
    warnings = table("quality_results").query("outcome == 'failed'").set_index("check_name")
    assert list(warnings.index) == ["shapes_fit_stops"]
    assert "'rev-0' runs against the order of its stops" in warnings["detail"].item()


def test_a_trip_has_its_end_though_the_id_flips_early(table):
    trips = table("trips_performed").query("route_id == 'term'").set_index("trip_id_scheduled")
    assert trips["actual_trip_end"].count() == 6
    assert seconds_after(trips.loc[["term-0800"], "actual_trip_end"], "08:10:10") == pytest.approx([0], abs=5)


def test_the_wait_at_a_bypassed_stop_counts(table):
    unserved = table("stop_visits").query("route_id in ('detour', 'short') and method.isna()")
    assert unserved.groupby("trip_id_scheduled")["trip_stop_sequence"].agg(sorted).to_dict() == {
        "detour-0820": [4, 5],
        "short-0820": [6, 7, 8],
    }
    assert set(unserved["schedule_relationship"]) == {"Skipped"}
    regular = table("regularity").set_index("route_id").loc["detour"]
    assert (regular["left_out"], regular["mean_headway_s"]) == pytest.approx((0, (24 * 600 + 2 * 1200) / 26), abs=1)
    assert table("service_delivered").set_index("route_id")["partly"].loc[["detour", "short"]].tolist() == [1, 1]
