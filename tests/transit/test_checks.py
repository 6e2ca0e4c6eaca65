"""Each date of one synthetic feed has one thing wrong with it, which its check must name."""

import hashlib
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from tests.datasets.test_downloads import site  # noqa: F401
from tests.driving import dataset_file
from tests.gtfs.synthetic import STOP_TIMES, STOPS, TRIPS, ZONE, write_feed
from tests.transit.small_town import lon_lat, timed
from wayline.database.selection import Scope
from wayline.errors import InputError
from wayline.reports.ranges import range_page

FIRST = date(2026, 4, 1)
HOURS = {f"T{hour}": hour for hour in (8, 9, 10, 11, 12, 13)}
ON_TIME = ((-60, 0), (0, 0), (200, 2000), (220, 2000), (420, 4000), (480, 4000))
FAULTS = {
    None: ON_TIME,
    "trip_ends_timed": ON_TIME[:4],
    "early_departures": tuple((second - 400, x) for second, x in ON_TIME),
    "possible_speeds": ((-60, 0), (0, 0), (55, 2000), (220, 2000), (275, 4000), (480, 4000)),
    "fleet_clock": tuple((second + 3600, x) for second, x in ON_TIME),
    "inferred_trips": ON_TIME,
    "fresh_fixes": ON_TIME,
}


ALSO = {"possible_speeds": {"stops_timed"}}
"""What follows from the times that are withheld."""


def gtfs(path, hours=HOURS, minute=0, more_stop_times="", stop="Stop", **options):
    stops = "".join("{0},{1},{3},{2}\n".format(name, stop, *lon_lat(2000 * n, 0)) for n, name in enumerate("ABC"))
    calls = (
        f"{trip},{timedelta(hours=hour, minutes=minute, seconds=s)},,{name},{s}\n".replace("1 day, 0", "24")
        for trip, hour in hours.items()
        for name, s in zip("ABC", (0, 210, 420), strict=True)
    )
    trips = TRIPS + "".join(f"R,daily,{trip}\n" for trip in hours)
    stop_times = STOP_TIMES + "".join(calls) + more_stop_times
    return write_feed(path, **{"stops": STOPS + stops, "trips": trips, "stop_times": stop_times} | options)


def feed(day, corners, hours=HOURS):
    parts = []
    for trip, hour in hours.items():
        rows = pd.DataFrame(timed(*corners, trip_id=trip, vehicle_id=f"bus-{trip}"))
        start = datetime.combine(day, datetime.min.time(), ZoneInfo(ZONE)) + timedelta(hours=hour)
        parts.append(rows.assign(time=rows["time"] - rows["time"][0] + start + timedelta(seconds=corners[0][0])))
    return pd.concat(parts, ignore_index=True)


@pytest.fixture(scope="module")
def results(pipeline, tmp_path_factory):
    folder, days = tmp_path_factory.mktemp("faults"), {}
    for number, (fault, corners) in enumerate(FAULTS.items()):
        days[fault] = rows = feed(FIRST + timedelta(number), corners)
        if fault == "early_departures":  # Were all early, the clock would be doubted.
            rows.loc[rows["trip_id"].isin(list(HOURS)[2:]), "time"] += timedelta(seconds=400)
        if fault == "inferred_trips":
            rows["trip_id"] = None
        if fault == "possible_speeds":  # Without noise, so quick a start would be taken for a frozen fix.
            rows["lat"] += 1e-6 * (rows.index % 2)
        if fault == "fresh_fixes":
            rows["lon"] = rows["lon"].mask(rows.groupby("trip_id").cumcount() % 7 > 4).ffill()
    pd.concat(days.values()).to_csv(folder / "positions.csv", index=False)
    gtfs(folder / "gtfs.zip")
    pipeline.steps(dataset_file(folder, name="faults", kind="transit", source="positions.csv", gtfs="gtfs.zip"))
    found = pipeline.table("quality_results", "faults")
    return {
        fault: found[found["date"] == FIRST + timedelta(n)].set_index("check_name") for n, fault in enumerate(FAULTS)
    }


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_raises_its_own_warning(results, fault):
    assert set(results[fault].query("outcome == 'failed'").index) == {fault} - {None} | ALSO.get(fault, set())


def test_the_clock_warning_names_its_cause(results):
    assert "60 minutes late" in results["fleet_clock"].loc["fleet_clock", "detail"]
    assert "summer time" in results["fleet_clock"].loc["fleet_clock", "detail"]


def test_a_date_whose_clock_was_off_is_left_out_of_a_range_that_has_others(pipeline, results):
    off = FIRST + timedelta(list(FAULTS).index("fleet_clock"))
    both, alone = (range_page(pipeline.database, Scope("faults", (off, off + timedelta(days)))) for days in (1, 0))
    assert f"Left out, for the warning below: {off}." in both
    assert "Of 18 timed stop visits, 100.0% were on time" in both
    assert "The delays of 6 trips are withheld" in alone
    assert "were on time" not in alone
    for table, column in (("stop_visits", "delay_s"), ("on_time_performance", "on_time_share")):
        assert set(pipeline.table(table, "faults").dropna(subset=column)["service_date"]) & {off, FIRST} == {FIRST}


def test_a_check_with_nothing_to_measure_is_not_applicable(results):
    for fault, check in ((None, "shapes_fit_stops"), (None, "feed_gaps"), ("inferred_trips", "trips_in_gtfs")):
        assert results[fault].loc[check, ["success", "outcome"]].tolist() == [None, "not applicable"]
    assert results[None].loc["trips_in_gtfs", "outcome"] == "passed"


def test_a_schedule_with_many_broken_rows_blocks_and_names_one(pipeline, tmp_path):
    feed(FIRST, ON_TIME).to_csv(tmp_path / "positions.csv", index=False)
    gtfs(tmp_path / "gtfs.zip", more_stop_times="".join(f"{trip},23:00:00,,Z,999\n" for trip in HOURS))
    with pytest.raises(InputError, match=r"schedule_usable is 0.25.*row 20: stop_id 'Z' is not in stops.txt"):
        pipeline.steps(dataset_file(tmp_path, name="broken", kind="transit", source="positions.csv", gtfs="gtfs.zip"))


def test_a_new_download_does_not_rewrite_the_past_and_a_night_needs_no_trip_ids(pipeline, site, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    hours = {"first": 0.25, "noon": 12, "last": 24.5}
    rows = pd.concat(feed(FIRST + timedelta(number), ON_TIME, hours) for number in range(2))
    for name, part in rows.drop(columns="trip_id").groupby(
        pd.to_datetime(rows["time"], utc=True) > "2026-04-02 07:33Z"
    ):
        part.to_csv(tmp_path / f"{'late' if name else 'early'}.csv", index=False)
    url = f"http://{site.host}/gtfs.zip?api_key="
    settings = {"name": "versions", "kind": "transit", "timezone": ZONE, "source": "*.csv", "gtfs_encoding": "cp1250"}
    file = dataset_file(tmp_path, gtfs=f"{url}old", **settings)
    site.body = old = gtfs(tmp_path / "old.zip", hours, stop="Łódź", encoding="cp1250").read_bytes()
    pipeline.steps(file, FIRST + timedelta(1))
    site.body, site.etag = gtfs(tmp_path / "new.zip", hours, minute=5).read_bytes(), '"2"'
    pipeline.steps(file, FIRST, until="load_reference")
    pipeline.steps(dataset_file(tmp_path, gtfs=f"{url}renewed", **settings), FIRST)

    assert set(pipeline.table("stops", "versions")["stop_name"]) == {"Łódź"}
    assert '"1"' in {request.get("If-None-Match") for request in site.requests}
    assert set(pipeline.table("day_inputs", "versions").query("role == 'gtfs'")["sha256"]) == {
        hashlib.sha256(old).hexdigest()
    }
    looked_at = pipeline.table("day_inputs", "versions").query("role == 'neighbour'")
    assert [FIRST, "late.csv"] in looked_at[["date", "source_file"]].to_numpy().tolist()
    trips = pipeline.table("trips_performed", "versions")
    assert trips.groupby("service_date")["trip_id_scheduled"].agg(set).tolist() == [set(hours)] * 2
    assert len(pipeline.table("pings", "versions")) == len(rows)
    assert pipeline.table("stop_visits", "versions")["delay_s"].abs().max() <= 15


def test_a_users_expectation_on_a_column_blocks_the_date_and_shows_rows(pipeline, tmp_path):
    feed(FIRST, ((-600, 0), *ON_TIME)).to_csv(tmp_path / "positions.csv", index=False)
    check = "{type: expect_column_values_to_not_be_null, kwargs: {column: route_id}, meta: {name: routed}}"
    (tmp_path / "own.yaml").write_text(f"meta: {{gate: gate_results, table: pings}}\nexpectations: [{check}]")
    inputs = {"source": "positions.csv", "gtfs": gtfs(tmp_path / "gtfs.zip").name, "quality": {"suites": "own.yaml"}}
    with pytest.raises(
        InputError, match=r"routed is \d+.*such as .*vehicle_id bus-T\d+, .*source_row \d+, route_id null"
    ):
        pipeline.steps(dataset_file(tmp_path, name="routeless", kind="transit", **inputs))


def test_service_dates_are_the_agencys_whatever_the_datasets_zone(pipeline, tmp_path):
    hours = {"noon": 12, "evening": 20, "night": 23.5}
    feed(FIRST, ON_TIME, hours).to_csv(tmp_path / "positions.csv", index=False)
    inputs = {"source": "positions.csv", "gtfs": gtfs(tmp_path / "gtfs.zip", hours).name, "timezone": "UTC"}
    pipeline.steps(dataset_file(tmp_path, name="in_utc", kind="transit", **inputs))
    visits = pipeline.table("stop_visits", "in_utc")
    assert (set(visits["service_date"]), set(visits["trip_id_scheduled"])) == ({FIRST}, set(hours))
    assert visits["delay_s"].abs().max() <= 15


def test_one_routes_fault_is_found_though_the_network_hides_it(pipeline, tmp_path):
    hours = {f"T{n}": 6 + n / 4 for n in range(24)}
    routes = {trip: "QR"[n % 8 > 0] for n, trip in enumerate(hours)}
    rows = feed(FIRST, ON_TIME, hours)
    rows.loc[rows["trip_id"].map(routes) == "Q", "time"] += timedelta(hours=1)
    rows.to_csv(tmp_path / "positions.csv", index=False)
    trips = TRIPS + "".join(f"{route},daily,{trip}\n" for trip, route in routes.items())
    gtfs(tmp_path / "gtfs.zip", hours, trips=trips, routes="route_id,route_type\nR,3\nQ,3\n")
    pipeline.steps(dataset_file(tmp_path, name="one_off", kind="transit", source="positions.csv", gtfs="gtfs.zip"))
    failed = pipeline.table("quality_results", "one_off").query("outcome == 'failed'")
    assert failed[["check_name", "detail"]].to_numpy().tolist() == [["other_clocks", "They are on these routes: Q."]]
    assert set(pipeline.table("on_time_performance", "one_off")["route_id"]) == {"R"}
