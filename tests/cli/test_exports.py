"""Exports that other programs open, and the measures over a range of dates that they carry."""

import csv
import gc
import io
import json
import re
import signal
import subprocess
import sys
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import gtfs_kit
import numpy as np
import openpyxl
import pandas as pd
import pyogrio
import pytest
import typer.main
from psycopg import sql

from tests.driving import dataset_file
from wayline.cli.commands import COMMANDS, build, main
from wayline.cli.lineage import lineage
from wayline.database import exports, workbooks
from wayline.database.catalog import dataset_tables, follows_session_dates
from wayline.database.selection import Scope, Selection, select, snapshot
from wayline.datasets.divisions import USUAL_PERIODS
from wayline.datasets.files import load_dataset
from wayline.errors import SettingsError
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit

# The clocks go forward on Sunday 8 March.
DAYS = [date(2026, 3, 4) + timedelta(day) for day in range(5)]
ZONE = ZoneInfo("America/New_York")
NOTES = ["=1+1", "007", "<r>x</r>", "http://example.com", "Łódź"]
FORMULAS = {
    "=1+1": "'=1+1",
    "x;=1+1": "x;'=1+1",
    "x\t@a;+b": "x\t'@a;'+b",
    "\n=1": "\n'=1",
    "\nx": "'\nx",
    "\uff1d1+1": "'\uff1d1+1",
    " -a": "' -a",
    "-1.5": "-1.5",
    "a-b; c": "a-b; c",
}


@pytest.fixture(scope="module")
def buses(pipeline, tmp_path_factory):
    folder, plan = tmp_path_factory.mktemp("exports"), TransitPlan(DAYS[0], days=5, routes=2, interval_s=15)
    base = write_transit(City(blocks=6), plan, folder).dataset_file
    pipeline.steps(file := dataset_file(folder, base, name="exported", streets=None))
    return file


@pytest.fixture(scope="module")
def noted(pipeline, tmp_path_factory):
    folder = tmp_path_factory.mktemp("noted")
    times = ["00", "10.5", "20", "30.000123", "40"]
    rows = [
        f"0{at},t,2026-03-02T10:00:{time}Z,52,5.00{at},{note},{at}"
        for at, (time, note) in enumerate(zip(times, NOTES, strict=True))
    ]
    (folder / "p.csv").write_text("\n".join(["vehicle_id,trip_id,time,lat,lon,note,fid", *rows]))
    source = {"path": "p.csv", "keep_columns": ["note", "fid"]}
    pipeline.steps(file := dataset_file(folder, name="noted", kind="transit", timezone="Europe/Warsaw", source=source))
    return file


def export(file, table, name, *options):
    """In this process, since there are many."""
    arguments = ["export", file, table, "-o", file.with_name(name), *options]
    typer.main.get_command(build(COMMANDS)).main(list(map(str, arguments)), standalone_mode=False)
    return file.with_name(name)


def csv_of(file, table, *options, **reading):
    return pd.read_csv(export(file, table, "rows.csv", *options), **reading)


def sheet_of(file):
    header, *rows = openpyxl.load_workbook(file).worksheets[0].values
    return pd.DataFrame(rows, columns=header)


def test_the_workbook_and_the_geopackage_have_the_rows_of_the_csv(buses):
    rows = csv_of(buses, "stop_visits", "--date", DAYS[-1])
    sheet = sheet_of(export(buses, "stop_visits", "rows.XLSX", "--date", DAYS[-1]))
    layer = pyogrio.read_dataframe(export(buses, "stop_visits", "rows.gpkg", "--date", DAYS[-1]), layer="stop_visits")
    assert len(rows) > 100
    assert list(rows) == list(sheet) == list(layer.drop(columns="geometry"))
    for name, values in rows.dropna(axis=1, how="all").items():
        found = [sheet[name], layer[name]]
        if name.endswith("_time"):
            values = pd.to_datetime(values, utc=True)
            found = [found[0].dt.round("s").dt.tz_localize(ZONE).dt.tz_convert("UTC"), found[1]]
        elif name == "service_date":
            values = pd.to_datetime(values)
        for own in found:
            assert own.isna().equals(values.isna()), name
            assert own.dropna().tolist() == values.dropna().tolist(), name
    assert (layer.crs.to_epsg(), set(layer.geom_type)) == (4326, {"Point"})
    assert layer.geometry.x.tolist() == rows["lon"].tolist()


@pytest.mark.parametrize("table", ["segment_speeds", "running_times", "lineage", "day_divisions", "schedule_faults"])
def test_views_lists_and_empty_tables_open_too(buses, table):
    rows = csv_of(buses, table)
    assert len(sheet_of(export(buses, table, "any.xlsx"))) == len(rows)
    assert pyogrio.read_info(export(buses, table, "any.gpkg"))["features"] == len(rows)


def test_text_stays_text(noted):
    sheet = openpyxl.load_workbook(export(noted, "pings", "text.xlsx", "--columns", "note,vehicle_id,fid")).active
    assert [cell.value for cell in sheet["A"]] == ["note", *NOTES]
    assert {cell.data_type for row in sheet.iter_rows() for cell in row} == {"s"}
    layer = pyogrio.read_dataframe(export(noted, "pings", "text.gpkg", "--columns", "note,fid"))
    assert (list(layer), layer["note"].tolist(), layer["fid"][0]) == (["note", "fid", "geometry"], NOTES, "0")


@pytest.mark.parametrize("write", [exports.write_csv, exports.write_tides])
def test_no_cell_of_a_csv_is_a_formula(database, write):
    rows = sql.SQL("FROM unnest({}::text[]) WITH ORDINALITY AS given (note, n)").format(list(FORMULAS))
    columns = dict.fromkeys(["a;=b", "schedule_relationship"], (sql.SQL("note"), "text"))
    with database.transaction():
        write(database, Selection("notes", columns, rows, sql.SQL("n")), stream := io.BytesIO())
    found = [row[0] for row in csv.reader(io.StringIO(stream.getvalue().decode(), newline=""))]
    assert found == ["a;'=b", *FORMULAS.values()]


def test_dates_narrow_every_table_and_view_or_are_refused(database, buses):
    dataset, refused = load_dataset(buses), set()

    def query(name, first, last):
        with snapshot(database, scope := Scope(dataset.name, (first, last))):
            return select(database, name, scope).summary(sql.SQL("count(*)")).as_string(database)

    same = set()
    for name in dataset_tables(database):
        whole = query(name, DAYS[0], DAYS[-1])
        try:
            if query(name, DAYS[0], DAYS[0]) == whole:
                same.add(name)
        except SettingsError:
            refused.add(name)
    assert {"places", "objects", "motif_ranks", "mobility_measures", "uniqueness"} <= refused
    assert {"route_performance", "running_times"} <= same
    assert all(follows_session_dates(database, name) for name in same)
    assert not refused & {"tiles", "runs", "run_tasks", "stops", "od_flows", "live_requests"}
    assert [len(csv_of(buses, "runs", "--date", day)) for day in (DAYS[0], DAYS[-1])] == [1, 1]
    assert csv_of(buses, "tiles", "--date", DAYS[0]).columns[-1] == "geom"


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("form", ["csv", "geojson", "parquet", "gpkg", "xlsx", "gtfs"])
def test_a_full_disk_is_a_clear_error(buses, monkeypatch, capsys, form):
    arguments = ["export", buses, "stop_visits", "--date", DAYS[0], "--format", form, "-o", "/dev/full"]
    monkeypatch.setattr(sys, "argv", ["wayline", *map(str, arguments)])
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit, match="1"):
        main()
    gc.collect()  # A file that was left open would now print a traceback.
    assert re.fullmatch(r"Error: the disk has no room.*\n", capsys.readouterr().err)


def test_an_unbuffered_standard_output_that_takes_only_a_part_is_an_error(tmp_path):
    program = """
import resource
from wayline.cli.export import destination
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
with destination(None) as stream:
    stream.write(bytes(100_000))
"""
    with (tmp_path / "out").open("wb") as out:
        done = subprocess.run([sys.executable, "-Buc", program], stdout=out, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, b"File too large" in done.stderr) == (1, True)


def test_lineage_spells_out_what_a_terminal_would_obey(database, noted, capsys):
    database.execute("UPDATE day_inputs SET source_file = %s WHERE dataset = 'noted'", ["\x1b[2Jp\n.csv"])
    lineage(noted, "pings", "2026-03-02")
    assert r"source    \x1b[2Jp\n.csv, 5 rows" in capsys.readouterr().out


def test_the_times_of_a_column_have_one_form(noted, buses):
    times = csv_of(noted, "pings")["time"]
    assert times[:2].tolist() == ["2026-03-02T11:00:00.000000+01:00", "2026-03-02T11:00:10.500000+01:00"]
    features = json.loads(export(noted, "pings", "times.geojson").read_text())["features"]
    assert [feature["properties"]["time"] for feature in features] == times.tolist()
    assert (
        csv_of(noted, "vehicle_locations", "--format", "tides")["event_timestamp"][0] == "2026-03-02T10:00:00.000000Z"
    )
    assert set(csv_of(buses, "trips_performed")["first_ping_time"].str.len()) == {len("2026-03-02T11:00:00+01:00")}


@pytest.mark.parametrize(
    ("table", "name", "options", "message"),
    [
        ("pings", "x.xls", [], r"no format ends in \.xls\. Use one of \.csv"),
        ("pings", "x.zip", [], "only the table stop_visits"),
        ("pings", "x.xlsx", [], "more than the 1,000 rows that an Excel sheet holds"),
        ("pings", "x.csv", ["--columns", "time,latt"], "'latt'. Did you mean lat"),
        ("pings", "x.csv", ["--route", "R11"], "no route 'R11'"),
        ("pings", "x.csv", ["--day-type", "weekdays"], "Did you mean weekday"),
        ("stops", "x.csv", ["--route", "R1"], "stops has no route_id"),
    ],
)
def test_a_refused_export_leaves_the_old_file(buses, monkeypatch, table, name, options, message):
    monkeypatch.setattr(workbooks, "MAX_ROWS", 1000)
    buses.with_name(name).write_text("old")
    with pytest.raises(SettingsError, match=message):
        export(buses, table, name, *options)
    assert buses.with_name(name).read_text() == "old"


def test_routes_day_types_and_columns_narrow_an_export(buses):
    every = csv_of(buses, "on_time_performance", dtype=str)
    name = every.query("route_id == 'R2'")["route_name"].iloc[0]
    options = ["--route", name, "--day-type", "saturday,sunday", "--columns", "visits, Route_ID"]
    expected = every.query("route_id == 'R2' and service_date >= '2026-03-07'")[["visits", "route_id"]]
    assert csv_of(buses, "on_time_performance", *options, dtype=str).equals(expected.reset_index(drop=True))


def test_periods_and_day_types_follow_the_file_without_a_run(pipeline, buses):
    divisions = {
        "periods": {"Rush": ["7:30-9:15", "16-18"], "late": "23:00-25:00"},
        "holidays": {"Feast": str(DAYS[1])},
    }
    (file := buses.with_name("divided.yaml")).write_text(
        buses.read_text()
        + json.dumps(divisions | {"day_types": {"weekend": ["Sat", "sunday"]}})[1:-1].replace('}, "', '}\n"')
    )
    assert csv_of(file, "day_types")["day_type"].tolist() == ["weekday", "holiday", "weekday", "weekend", "weekend"]
    rows = csv_of(file, "headways")
    clock = rows["actual_departure_time"].str[11:16]
    rush, late = clock.between("07:30", "09:14") | clock.between("16:00", "17:59"), ~clock.between("01:00", "22:59")
    assert rows["period"].tolist() == np.select([rush, late], ["Rush", "late"], "other").tolist()
    assert {"Rush", "other"} <= set(rows["period"])
    stops = csv_of(file, "stops").set_index("stop_id")["stop_name"]
    assert rows["stop_name"].tolist() == stops[rows["stop_id"]].tolist()


def test_a_run_from_before_periods_existed_has_the_usual_ones(pipeline, noted):
    query = "SELECT starts, periods FROM day_divisions WHERE dataset = 'noted'"
    [(starts, periods)] = stated = pipeline.rows(query)
    assert (starts[:3], periods) == ([0, 180, 360], ["night", *USUAL_PERIODS])
    pipeline.database.execute(
        "UPDATE runs SET settings = settings::jsonb - 'periods' - 'holidays' WHERE dataset = 'noted'"
    )
    assert pipeline.rows(query) == stated


def test_running_times_come_from_the_visits_of_the_chosen_dates(buses):
    (file := buses.with_name("whole.yaml")).write_text(buses.read_text() + "periods: {all: 00:00-24:00}")
    dates = ["--from", DAYS[0], "--to", DAYS[1]]
    visits = csv_of(file, "stop_visits", *dates).query("route_id == 'R1' and direction_id == 0")
    for column in visits.filter(regex="_time$"):
        visits[column] = (pd.to_datetime(visits[column], utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    ends = [1, visits["trip_stop_sequence"].max()]
    trips = visits[visits["timepoint"] | visits["trip_stop_sequence"].isin(ends)].set_index(
        ["trip_stop_sequence", "service_date", "trip_id_performed"]
    )
    found = csv_of(file, "running_times", *dates, "--route", "R1").query("direction_id == 0")
    assert found["span"].value_counts().to_dict() == {"timepoints": len(trips.index.unique(0)) - 1, "end_to_end": 1}
    for row in found.itertuples():
        first, last = trips.loc[row.from_sequence], trips.loc[row.to_sequence]
        taken = (last["actual_arrival_time"] - first["actual_departure_time"]).dropna()
        assert [row.trips, row.p50_s, row.p85_s] == pytest.approx([len(taken), *taken.quantile([0.5, 0.85])])
        assert row.scheduled_s == (last["schedule_arrival_time"] - first["schedule_departure_time"]).median()
        assert np.isnan(row.proposed_running_s) == (len(taken) < 10)

    found = csv_of(file, "running_times", "--day-type", "weekday", "--route", "R1").query("direction_id == 0")
    [whole], legs = found.query("span == 'end_to_end'").itertuples(), found.query("span == 'timepoints'")
    assert 0 <= whole.proposed_running_s - whole.p50_s < 60
    assert 0 <= whole.proposed_running_s + whole.proposed_recovery_s - whole.p95_s < 60
    assert abs(legs["proposed_running_s"].sum() - legs["p50_s"].sum() - legs["dwell_s"].sum()) <= 30
    delays = csv_of(file, "stop_visits", "--day-type", "weekday", "--route", "R1").query(
        "direction_id == 0 and timepoint and counted"
    )
    [route] = (
        csv_of(file, "route_performance", "--day-type", "weekday", "--route", "R1")
        .query("direction_id == 0")
        .itertuples()
    )
    assert route.p85_delay_s == pytest.approx(delays["delay_s"].quantile(0.85))


def sound_feed(path):
    """With times in seconds."""
    feed = gtfs_kit.read_feed(path, dist_units="km")
    times, trips = feed.stop_times, feed.trips
    assert set(times["trip_id"]) == set(trips["trip_id"])
    assert trips["trip_id"].is_unique
    assert set(times["stop_id"]) == set(feed.stops["stop_id"])
    assert set(trips["route_id"]) == set(feed.routes["route_id"])
    assert set(trips["service_id"]) == set(feed.calendar_dates["service_id"])
    assert set(trips["shape_id"]) == set(feed.shapes["shape_id"])
    assert set(feed.routes["agency_id"]) == set(feed.agency["agency_id"])
    for name in ("arrival_time", "departure_time"):
        times[name] = times[name].map(gtfs_kit.timestr_to_seconds)
    for _, own in times.sort_values("stop_sequence").groupby("trip_id"):
        assert (np.diff(own[["arrival_time", "departure_time"]].to_numpy(int).ravel()) >= 0).all()
    return feed


def departures(buses, *dates):
    """In seconds from 12 hours before noon."""
    visits = csv_of(buses, "stop_visits", *dates).query("counted").dropna(subset="actual_departure_time")
    noon = pd.to_datetime(visits["service_date"] + " 12:00").dt.tz_localize(ZONE)
    return visits.assign(
        left=(pd.to_datetime(visits["actual_departure_time"], utc=True) - noon).dt.total_seconds() + 43200
    )


def test_a_date_as_it_was_run_is_a_gtfs(buses):
    feed = sound_feed(export(buses, "stop_visits", "day.zip", "--format", "gtfs", "--date", DAYS[-1]))
    visits = departures(buses, "--date", DAYS[-1]).set_index(["trip_id_performed", "trip_stop_sequence"])
    times = feed.stop_times.set_index(["trip_id", "stop_sequence"])
    assert times["departure_time"][visits.index].tolist() == visits["left"].tolist()
    assert (times["timepoint"] == 0).any()
    assert len(feed.get_trips("20260308")) == len(visits.index.unique(0))


def test_a_range_gives_a_typical_day_of_each_type(buses):
    feed = sound_feed(export(buses, "stop_visits", "typical.zip"))
    assert feed.calendar_dates["service_id"].tolist() == ["weekday"] * 3 + ["saturday", "sunday"]
    visits = departures(buses, "--day-type", "weekday").groupby(["trip_id_scheduled", "trip_stop_sequence"])["left"]
    medians = visits.median()[visits.size() == 3]
    times = feed.stop_times.assign(trip=feed.stop_times["trip_id"].str.extract("weekday/(.*)@")[0]).dropna(
        subset="trip"
    )
    found = times.set_index(["trip", "stop_sequence"])["departure_time"][medians.index]
    assert (found.to_numpy() == medians.to_numpy()).mean() > 0.95
    assert len(medians) > 100
