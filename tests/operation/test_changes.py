"""Which dates a run computes, and what stays in the lake. The tests of this file follow one dataset through time."""

import gzip
import os
import zipfile
from datetime import UTC, date, datetime, timedelta

import pandas as pd
import pytest

from tests.driving import dataset_file, perform_named
from tests.operation.traces import fixes, save
from wayline.errors import InputError
from wayline.gtfs.service_day import day_origin
from wayline.pipeline import retention
from wayline.runs import ledger
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit
from wayline.transit.ingest.open_days import service_end

DAYS = FIRST, SECOND, THIRD = [date(2026, 3, 2) + timedelta(days) for days in range(3)]
NAME = "changing"


@pytest.fixture(scope="module")
def file(pipeline, tmp_path_factory):
    """Published, but for the third date, whose file has not come yet."""
    folder = tmp_path_factory.mktemp("changing")
    base = write_transit(City(blocks=4), TransitPlan(FIRST, days=3, routes=1, faults=False), folder).dataset_file
    (folder / f"positions/{THIRD}.csv.gz").rename(folder / "held back")
    file = dataset_file(folder, base, name=NAME, streets=None)
    with pytest.raises(InputError, match=f"^{THIRD}: positions has no rows on this date"):
        pipeline.steps(file, FIRST, THIRD)
    return file


def states(pipeline, run_id):
    return dict(pipeline.rows("SELECT date, state FROM run_days WHERE run_id = %s", run_id))


def to_run(pipeline, file, first=None, last=None, **options):
    """The dates that a run would compute."""
    run_id = pipeline.steps(file, first, last, until="skip_unchanged", **{"force": False} | options)
    pipeline.database.execute("UPDATE runs SET state = 'success', finished_at = now() WHERE run_id = %s", [run_id])
    return [day for day, state in sorted(states(pipeline, run_id).items()) if state == "running"]


def test_a_date_runs_again_only_if_something_that_decides_it_has_changed(pipeline, file):
    def changed(**settings):
        text = (
            dataset_file(file.parent, file, name="other", **settings)
            .read_text()
            .replace("name: other", f"name: {NAME}")
        )
        (path := file.with_name("changed.yaml")).write_text(text)
        return path

    assert to_run(pipeline, file) == []
    assert to_run(pipeline, file, force=True) == [FIRST, SECOND]
    assert to_run(pipeline, changed(schedule="daily", retention_days=30)) == []
    assert to_run(pipeline, changed(context={"move_m": 20})) == [FIRST, SECOND]

    gtfs = file.with_name("gtfs.zip")
    original = gtfs.read_bytes()
    with zipfile.ZipFile(gtfs, "a") as archive:
        archive.comment = b"a new edition"
    assert to_run(pipeline, file) == [FIRST, SECOND]
    gtfs.write_bytes(original)
    assert to_run(pipeline, file) == []

    pipeline.database.execute("UPDATE runs SET code_version = code_version || 'x' WHERE dataset = %s", [NAME])
    assert to_run(pipeline, file) == [FIRST, SECOND]
    pipeline.database.execute("UPDATE runs SET code_version = rtrim(code_version, 'x') WHERE dataset = %s", [NAME])


def test_a_scheduled_run_reopens_the_dates_that_late_files_touch(pipeline, file):
    folder, before = file.parent, len(pipeline.table("pings", NAME).query("service_date == @FIRST"))
    (folder / "held back").rename(folder / f"positions/{THIRD}.csv.gz")
    late = pd.read_csv(folder / f"positions/{FIRST}.csv.gz", dtype=str).drop_duplicates().head(5)
    late[next(name for name in late if "vehicle" in name and "id" in name)] = [f"late-{i}" for i in range(5)]
    (folder / "positions/late.csv.gz").write_bytes(gzip.compress(late.to_csv(index=False).encode()))

    assert to_run(pipeline, file, SECOND) == []
    run_id = pipeline.steps(file, SECOND, force=False, scheduled=True)
    assert states(pipeline, run_id) == {FIRST: "published", SECOND: "unchanged", THIRD: "published"}
    assert len(pipeline.table("pings", NAME).query("service_date == @FIRST")) == before + 5
    assert states(pipeline, pipeline.steps(file, SECOND, force=False, scheduled=True)) == {SECOND: "unchanged"}


def test_a_service_date_ends_with_its_last_trip(pipeline, file):
    late = file.with_name("late trips.zip")
    with zipfile.ZipFile(file.with_name("gtfs.zip")) as source, zipfile.ZipFile(late, "w") as target:
        for name in source.namelist():
            rows = pd.read_csv(source.open(name), dtype=str)
            if name == "stop_times.txt":
                rows.loc[rows.index[-1], ["arrival_time", "departure_time"]] = "27:10:00"
            target.writestr(name, rows.to_csv(index=False))
    daily = dataset_file(file.parent, file, name="owl", gtfs=late.name, schedule="daily")
    run_id = pipeline.steps(daily, FIRST, until="load_reference")
    origin = datetime.fromtimestamp(day_origin(FIRST, "America/New_York"), UTC)
    assert ledger.ask(run_id, service_end) == origin + timedelta(hours=28, minutes=10)


def test_the_lake_loses_what_was_replaced_and_then_what_has_expired(pipeline, file, home):
    lake = home / "lake" / NAME

    def age(days):
        pipeline.database.execute(
            "UPDATE runs SET started_at = started_at - %(by)s, finished_at = finished_at - %(by)s"
            " WHERE dataset = %(name)s",
            {"by": timedelta(days), "name": NAME},
        )
        for path in (lake / "_raw").iterdir():
            os.utime(path, (path.stat().st_mtime - days * 86400,) * 2)

    def prune(**settings):
        run_id = pipeline.steps(dataset_file(file.parent, file, **settings), SECOND, force=False)
        ledger.ask(run_id, lambda run: retention.prune(run, ["row_counts"]))
        return {(date.fromisoformat(path.parent.name), path.name) for path in lake.glob("pings/*/*")}

    published = set(pipeline.rows("SELECT date, run_id FROM published_days WHERE dataset = %s", NAME))
    pings = pipeline.table("pings", NAME)
    assert prune() > published
    age(8)
    assert prune() == published
    assert len(list(lake.glob("_raw/*.parquet"))) == 4
    assert prune(retention_days=5) == set()
    assert list(lake.glob("_raw/*.parquet")) == []
    assert len(list(lake.glob("row_counts/*/*"))) == len(DAYS)
    with pytest.raises(InputError, match="have been removed from the lake"):
        perform_named(min(published)[1], "transit", "publish")
    assert pipeline.table("pings", NAME).equals(pings)
    pipeline.steps(file, FIRST)
    assert pipeline.table("pings", NAME).equals(pings)


def test_a_schedule_runs_all_the_dates_that_it_has_missed(pipeline, tmp_path):
    days = [FIRST + timedelta(number) for number in range(12)]
    save(tmp_path / "in/ann.csv", *(fixes("ann", day, 8, 2) for day in days))
    file = dataset_file(tmp_path, name="missing", kind="trajectories", timezone="UTC", source="in", schedule="daily")

    def scheduled(day):
        run_id = pipeline.steps(file, day, scheduled=True, until="ingest")
        return sorted(states(pipeline, run_id))

    assert scheduled(days[1]) == [days[1]]
    assert scheduled(days[2]) == [days[2]]
    (tmp_path / "in").rename(tmp_path / "unmounted")
    with pytest.raises(InputError):
        scheduled(days[3])
    pipeline.database.execute("UPDATE runs SET state = 'failed' WHERE run_id = %s", [pipeline.latest("missing").run_id])
    (tmp_path / "unmounted").rename(tmp_path / "in")
    assert scheduled(days[11]) == days[3:]
    assert scheduled(days[11]) == [days[11]]
