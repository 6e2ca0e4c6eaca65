"""What is made for passing on holds no person's id, file name or place, with no setting."""

import html
import json
import re
import stat
from datetime import date

import pandas as pd
import psycopg
import pytest
import yaml
from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql import functions as sf

from tests.driving import dataset_file
from tests.reports.test_verdicts import words
from tests.shared_data import shared
from wayline.cli.export import export
from wayline.cli.report import report
from wayline.database.selection import Scope
from wayline.datasets.files import load_dataset, parse_dataset
from wayline.errors import InputError, SettingsError
from wayline.kinds import kind_named
from wayline.reports import calendar
from wayline.reports.checks import passed_on
from wayline.reports.files import report_file
from wayline.reports.links import Address
from wayline.reports.overview import dataset_page, glances
from wayline.reports.ranges import range_page
from wayline.reports.rendering import render
from wayline.reports.run_tab import run_page

NAME, MON, TUE = "exposed", date(2026, 3, 2), date(2026, 3, 3)
MARK, LONELY = "Xq9", "52.31234"
"""Every id and name of a file has the first. Only one person goes to the second, a latitude."""
SUITE = {
    "meta": {"gate": "gate_clean", "table": "points"},
    "expectations": [
        {"type": f"expect_column_{kind}", "kwargs": kwargs, "severity": "warning"}
        for kind, kwargs in {
            "max_to_be_between": {"column": "lat", "max_value": 52.2},
            "values_to_not_be_in_set": {"column": "object_id", "value_set": [f"{MARK}-0"]},
        }.items()
    ],
}


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    """Six commute on Monday, and one of them goes on alone. Tuesday's rows are all wrong."""
    folder = tmp_path_factory.mktemp(NAME)
    for number in range(6):
        places = [(6, 52.1), (7, 52.1), (9, 52.15), (16, 52.15), (18, 52.1), (19, 52.1), (20, f"{MARK}-north")]
        places += [(21, LONELY), (22, LONELY)] * (number == 0)
        rows = [f"{MARK}-{number},{MON}T{hour:02}:00:00Z,{lat},5.1," for hour, lat in places]
        rows.append(f"{MARK}-{number},{TUE}T12:00:00Z,{LONELY},500,")
        (folder / f"{MARK}-{number}.csv").write_text("\n".join([f"object_id,time,lat,lon,{MARK}-note", *rows]))
    (folder / "suite.yaml").write_text(yaml.safe_dump(SUITE))
    settings = {"timezone": "UTC", "source": f"{MARK}-*.csv", "quality": {"suites": ["suite.yaml"]}}
    return dataset_file(folder, name=NAME, kind="trajectories", **settings)


def pages_in_airflow(database):
    entries = calendar.load(database, NAME)
    runs = database.execute("SELECT dag_id, airflow_run_id FROM runs WHERE dataset = %s", [NAME]).fetchall()
    return {
        "range": range_page(database, Scope(NAME, (MON, TUE))),
        "calendar": dataset_page(database, NAME, entries, Address("./")),
        "menu": render("index.html", datasets=glances(database, [runs[0][0]])),
        "tabs": "".join(run_page(database, *run, None, lambda: "failed")[0] for run in runs),
    }


def test_nobody_is_in_reports_data_docs_logs_or_events(pipeline, people, home, capfd, caplog):
    partly = pipeline.run(people)
    assert partly.days == {str(MON): "published", str(TUE): "blocked"}
    (broken := people.with_name(f"{MARK}-6.csv")).write_text(f"{MARK}-6,{LONELY}\n1,2\n")
    failed = pipeline.run(people)
    broken.unlink()
    assert f"{MARK}-0.csv" in partly.problems
    assert f"{MARK}-6.csv" in failed.problems

    files = [*(home / "reports" / NAME).iterdir(), *(home / "data_docs" / NAME).rglob("*.html")]
    texts = {str(file): file.read_text() for file in files} | pages_in_airflow(pipeline.database)
    texts["log"] = "".join(capfd.readouterr()) + caplog.text
    texts["task logs"] = "".join(file.read_text() for file in (home / "airflow").glob(f"logs/*{NAME}/**/*.log"))
    texts["events"] = (home / "openlineage/events.jsonl").read_text()
    texts["rows"] = str(pipeline.rows("SELECT * FROM reports WHERE dataset = %s", NAME))
    [(lonely_tile,)] = pipeline.rows("SELECT tile_id FROM stays WHERE dataset = %s AND lat > 52.2", NAME)
    secrets = (f"{MARK}-", LONELY[:-1], lonely_tile)
    assert [(name, secret) for name, text in texts.items() for secret in secrets if secret in text] == []

    assert any("validations" in name for name in texts)
    assert f'"namespace": "wayline://{NAME}"' in texts["events"]
    for place in ("log", "events", "tabs"):
        assert "The task ingest failed." in texts[place]
        assert f"run_tasks, under the run_id {failed.run_id}" in texts[place]
    assert f"{TUE}: blocked by gate_clean: any_rows, reject_share." in texts["log"]
    assert "The input cannot be used as it is." in texts["log"]
    for page in (report_file(NAME, MON).read_text(), texts["range"]):
        assert "Withheld: 1 of 13 moves (7.7%), in groups of fewer than 5 people." in words(page)


def test_an_error_of_spark_or_postgresql_leaves_its_row_out_of_their_logs(database, spark, home, caplog, monkeypatch):
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):  # They write to a task's log.
        monkeypatch.setattr(PySparkLogger.getLogger(name), "handlers", [caplog.handler])
    with pytest.raises(PySparkException, match=f"{MARK}-0"):
        spark.range(1).select(sf.concat(sf.lit(f"{MARK}-"), "id").cast("int")).collect()
    with pytest.raises(psycopg.errors.UniqueViolation, match=MARK):
        database.execute(f"INSERT INTO thresholds VALUES ('{MARK}-0', 1), ('{MARK}-0', 1)")
    logs = {file.stem: file.read_text(errors="replace") for file in (home / "logs").iterdir()}
    assert [name for name in ("spark", "postgres") if f"{MARK}-" in logs[name]] == []
    assert f"{MARK}-" not in caplog.text


@pytest.fixture(scope="module")
def alone(reported):
    reported(file := shared("../cases/report-shows-a-home/dataset.yaml"))
    return file


def test_a_dataset_of_one_person_shows_neither_their_id_nor_their_day_nor_their_home(pipeline, alone):
    name = "report_shows_a_home"
    page, moves = report_file(name, MON).read_text(), pipeline.table("moves", name)
    assert [text for text in ("person-0417", "points.csv", *moves["origin"], 'role="figure"') if text in page] == []
    assert "This date has fewer than 5 objects" in page
    assert "Withheld: 2 of 2 moves (100.0%)" in html.unescape(page)
    views = ("od_flows", "tile_flows", "mode_flows", "modal_split", "motif_ranks", "uniqueness", "shared_trips")
    assert [view for view in views if len(pipeline.table(view, name))] == []


def test_a_range_in_which_everything_is_withheld_has_a_report(alone, tmp_path):
    report(alone, first=str(MON), last=str(TUE), output=(page := tmp_path / "range.html"))
    assert "Withheld: 2 of 2 moves (100.0%)" in words(page.read_text())
    assert "person-0417" not in page.read_text()
    assert "Withheld: 1 of 1 object (" in words(report_file("report_shows_a_home", MON).read_text())


def test_one_person_is_drawn_on_request_and_kept_nowhere(alone, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = sorted((home / "reports").rglob("*"))
    report(alone, str(MON), person="person-0417")
    [page] = tmp_path.iterdir()
    assert all(text in words(page.read_text()) for text in ("person-0417", "stay 2", "That day on a map"))
    assert stat.S_IMODE(page.stat().st_mode) == 0o600
    with pytest.raises(SettingsError, match="backed up"):
        report(alone, str(MON), home / "reports" / "own.html", person="person-0417")
    with pytest.raises(InputError, match="no stay or leg of 'person-9'"):
        report(alone, str(MON), person="person-9")
    assert sorted((home / "reports").rglob("*")) == before


def test_a_trip_across_midnight_has_the_times_of_each_day(pipeline, tmp_path):
    pipeline.steps(file := shared("../cases/report-clock-past-24/dataset.yaml"))
    query = "SELECT min(date), max(date), min(object_id) FROM stays WHERE dataset = 'report_clock_past_24'"
    [(first, last, person)] = pipeline.rows(query)
    report(file, None, page := tmp_path / "days.html", str(first), str(last), person=person)
    spans = re.findall(r"(-?\d+:\d\d) to (-?\d+:\d\d)", words(page.read_text()))
    assert all("00:00" <= start <= end <= "24:00" for start, end in spans)
    assert {"00:00", "24:00"} <= {time for span in spans for time in span}


def test_min_objects_holds_at_once_under_either_name(pipeline, reported, tmp_path):
    rows = [
        f"{ends[0]}{i},{MON}T08:00,{MON}T09:00,{ends}" for ends, size in (("a,b", 7), ("b,c", 3)) for i in range(size)
    ]
    (tmp_path / "moves.csv").write_text("\n".join(["object_id,departure_time,arrival_time,origin,destination", *rows]))
    source = {"path": "moves.csv", "view": "moves"}
    reported(file := dataset_file(tmp_path, name="raised", kind="trajectories", timezone="UTC", source=source))
    unset, settings = load_dataset(file), yaml.safe_load(file.read_text())
    assert list(pipeline.table("od_flows", "raised")["outflow"]) == [7, 3]
    for more, outflows in (
        ({"min_objects": 4}, [7]),
        ({"privacy": {"min_objects": 8}}, []),
        ({"min_objects": 2, "privacy": {"min_objects": 7}}, [7]),
        ({}, [7, 3]),
    ):
        changed = load_dataset(dataset_file(tmp_path, **settings, **more))
        assert changed.settings_hash() == unset.settings_hash()
        assert parse_dataset(json.loads(changed.model_dump_json()), file).min_objects == changed.min_objects
        export(file, "od_flows", output=(flows := tmp_path / "flows.csv"))
        assert list(pd.read_csv(flows)["outflow"]) == list(pipeline.table("od_flows", "raised")["outflow"]) == outflows
        report(file, str(MON), page := tmp_path / "page.html")
        assert f"fewer than {max(5, changed.min_objects)} people" in page.read_text()
    assert not report_file("raised", MON).exists()


@pytest.mark.parametrize(("too_few", "shown"), [(False, [0.04, 0.04]), (True, [None, 0.04])])
def test_the_measures_of_too_few_people_are_withheld_but_not_those_of_rows(too_few, shown):
    checks = [{"check_name": name, "observed": 0.04} for name in ("tracking_coverage", "reject_share")]
    assert [check["observed"] for check in passed_on(checks, kind_named("trajectories"), too_few)] == shown
