"""The eight transit cases of ../shared/cases in which a thin or odd feed gave guesses as facts."""

import io
import re
import shutil
import zipfile
from datetime import date

import pandas as pd
import pytest
from psycopg import sql

from benchmarks.degrading.transit import broken_laws
from tests.driving import dataset_file
from tests.shared_data import shared
from tests.transit.in_memory import Agency
from wayline.database.selection import Scope, select, snapshot
from wayline.datasets.files import load_dataset
from wayline.reports.ranges import range_page, table_selection
from wayline.transit.visits.observed import write_gtfs


def in_memory(case):
    agency = Agency(shared(f"../cases/{case}/gtfs"))
    return agency.run(agency.read(shared(f"../cases/{case}/positions.csv")))


@pytest.fixture
def published(pipeline):
    def publish(case):
        pipeline.steps(shared(f"../cases/{case}/dataset.yaml"))
        assert broken_laws(pipeline.database, case) == []
        return lambda table: pipeline.table(table, case)

    return publish


def observed_gtfs(database, case):
    scope, stream = Scope(case, (date(2026, 3, 17),) * 2), io.BytesIO()
    with snapshot(database, scope):
        write_gtfs(database, load_dataset(shared(f"../cases/{case}/dataset.yaml")), scope, stream)
    with zipfile.ZipFile(stream) as files:
        return {name.removesuffix(".txt"): pd.read_csv(files.open(name)) for name in files.namelist()}


def test_a_bus_turns_round_once_and_claims_no_dwell():
    found = in_memory("bus-on-two-trips-at-once")
    trips, visits = found.trips_performed.set_index("trip_id_scheduled"), found.stop_visits
    assert trips.loc["2027140", "actual_trip_end"] <= trips.loc["2027114", "actual_trip_start"]
    assert visits["dwell"].isna().all()
    assert not (visits["actual_departure_time"] > visits["actual_arrival_time"])[visits["method"] == "inferred"].any()


def test_a_lap_is_timed_by_its_own_pings():
    visits = in_memory("loop-lap-counted-twice").stop_visits.dropna(subset="method")
    before, own = (visits.query(f"trip_id_scheduled == '{trip}'") for trip in ("1810535", "1810538"))
    assert before["actual_departure_time"].max() < own["actual_departure_time"].min()
    assert own["actual_departure_time"].dropna().between("2026-08-19 23:00Z", "2026-08-19 23:25Z").all()
    assert own["delay_s"].median() == pytest.approx(35 * 60, abs=300)


def test_a_missed_trip_counts_in_the_excess_wait(published):
    table = published("missed-trip-hides-excess-wait")
    for view in ("regularity", "route_performance"):
        [waits] = table(view).dropna(subset="excess_wait_s").filter(like="excess_wait").to_numpy().tolist()
        assert waits == pytest.approx([50, 0, 50], abs=2)
    [row] = table("route_performance").dropna(subset="on_time_share").itertuples()
    assert (row.on_time_share, row.on_time_low, row.on_time_high) == pytest.approx((1, 6 / 7, 1))
    assert (row.delivered_low, row.delivered_high) == pytest.approx((6 / 7, 1))


def test_a_placeholder_is_no_trip_id():
    found = in_memory("placeholder-trip-id")
    observed = found.scheduled_trips.query("status == 'observed'").groupby("route_id").size()
    assert observed[["STAR", "BLANK"]].tolist() == [6, 6]
    assert found.stop_visits["method"].notna().all()


def test_an_added_trip_under_its_own_id_is_timed(published, database):
    visits = published("added-trip-own-id")("stop_visits").query("trip_stop_sequence == 4")
    for _, own in visits.groupby("route_id"):
        assert sorted(own["headway_s"].dropna()) == pytest.approx([300] * 2 + [600] * 4, abs=15)
    assert observed_gtfs(database, "added-trip-own-id")["trips"].groupby("route_id").size().tolist() == [7, 7]


def test_overtaking_is_not_bunching(published):
    gaps = published("overtaking-bunched")("headways").query("stop_id == 'XPRSe8' and headway_s < 300")
    assert len(gaps) >= 2
    assert not gaps["bunched"].any()


def test_a_route_is_followed_through_new_ids(published, database):
    published("route-ids-renumbered")
    scope = Scope("route-ids-renumbered", (date(2026, 3, 17), date(2026, 3, 19)))
    page = range_page(database, scope, (date(2026, 3, 10), date(2026, 3, 12)))
    assert "The GTFS changed on 2026-03-17 (gtfs-111 to gtfs-112). The id of 2 routes changed" in page
    assert "Of 2 routes compared, 1 changed, 1 for the worse. Route 71: " in page
    both = Scope(scope.dataset, (date(2026, 3, 10), date(2026, 3, 19)), routes=["71-112"])
    with table_selection(database, both, "trips_performed", is_whole=True) as (name, trips):
        [(ids,)] = database.execute(trips.summary(sql.SQL("array_agg(DISTINCT route_id)")))
    assert (ids, name.split(" 2026")[0]) == (["71-111", "71-112"], "route-ids-renumbered Route 71")


def test_the_observed_gtfs_keeps_boarding_rules_stations_and_transfers(published, database):
    published(case := "observed-gtfs-boarding-rules")
    files = observed_gtfs(database, case)
    given = {
        name: pd.read_csv(shared(f"../cases/{case}/gtfs/{name}.txt")) for name in ("stop_times", "stops", "transfers")
    }
    for name, columns in (
        ("stop_times", ["stop_id", "pickup_type", "drop_off_type"]),
        ("stops", ["stop_id", "location_type", "parent_station"]),
        ("transfers", list(given["transfers"])),
    ):
        ours, theirs = (set(side[name][columns].fillna("").itertuples(index=False)) for side in (files, given))
        assert ours == theirs


@pytest.mark.long
def test_routes_that_swap_their_ids_stay_apart(pipeline, database, tmp_path):
    case = shutil.copytree(shared("../cases/route-ids-renumbered"), tmp_path / "case")
    for file in (case / "gtfs-112/routes.txt", case / "gtfs-112/trips.txt"):
        swapped = pd.read_csv(file, dtype=str).replace({"route_id": {"71-112": "72-111", "72-112": "71-111"}})
        swapped.to_csv(file, index=False)
    pipeline.steps(dataset_file(case, case / "dataset.yaml", name="swapped"))
    routes = pipeline.table("route_performance", "swapped")
    assert len(routes[["route_id", "route_name"]].drop_duplicates()) == 4
    for asked in ("71", "72-111"):
        scope = Scope("swapped", (date(2026, 3, 17), date(2026, 3, 19)), routes=[asked])
        page = range_page(database, scope, (date(2026, 3, 10), date(2026, 3, 12)))
        assert re.search(r"On this route, there is a change: .*worse", page)
        assert "Route 72" not in page
    chosen = select(database, "headways", Scope("swapped", routes=["71"]))
    assert database.execute(chosen.summary(sql.SQL("array_agg(DISTINCT route_name)"))).fetchall() == [(["71"],)]
