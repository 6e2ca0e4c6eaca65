"""Work that overlaps, or is never finished."""

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import date
from pathlib import Path

import pyarrow as pa
import pytest

from tests.driving import dataset_file, registered_alone, steps_in_order
from tests.faults.locks import lock_table, waiting
from tests.homes import TRANSIT_TABLES, transit_rows, until
from wayline.cli import run as run_command
from wayline.datasets.files import load_dataset
from wayline.errors import SettingsError
from wayline.keyed.partitions import PartitionJob
from wayline.keyed.spark import session
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.orchestration import dag_runs
from wayline.orchestration.performing import perform
from wayline.runs import ledger, locking
from wayline.tables.contract import Column, Table


@pytest.mark.long
def test_two_runs_of_one_date_at_once_do_not_mix(pipeline, versions):
    datasets = [load_dataset(version.file) for version in versions]
    runs = [ledger.begin(dataset, None, "test", forced=True) for dataset in datasets]
    *computing, publish = (step for step, _ in steps_in_order(datasets[0]))
    with ThreadPoolExecutor(2) as pool:
        for step in computing:
            list(pool.map(perform, runs, [step, step]))
        with closing(lock_table(addresses.database_url(), "day_inputs")) as half_way:
            first = pool.submit(perform, runs[1], publish)
            backend, _ = waiting(half_way)
            last = pool.submit(perform, runs[0], publish)
            behind = "SELECT FROM pg_stat_activity WHERE %s = ANY(pg_blocking_pids(pid))"
            until(lambda: pipeline.rows(behind, backend), "the second run to wait for the first")
        assert first.result() != last.result()
    assert transit_rows("shaken") == versions[0].rows
    for table in (*TRANSIT_TABLES, "published_days", "day_tables", "day_inputs"):
        assert pipeline.rows(f"SELECT DISTINCT run_id FROM {table} WHERE dataset = 'shaken'") == [(runs[0],)]


def test_the_job_of_a_killed_task_adds_no_files(tmp_path):
    lake, day = Lake(str(tmp_path), "buses"), date(2026, 3, 2)
    pings = Table(name="pings", description="", columns={"n": Column(type="bigint", description="")})
    job = PartitionJob(lake, "run", "clean", lambda rows: [("pings", day, rows)], {"pings": pings})
    [awaited], _ = (list(job([pa.record_batch({"n": [n]})])) for n in (1, 2))
    assert lake.parts("pings", day, "run") == []
    lake.commit(awaited["draft"][0].as_py())
    assert lake.read_all(lake.parts("pings", day, "run")).to_pylist() == [{"n": 1}]


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    lake = Lake(str(tmp_path), "buses")
    lake.write_json("note.json", "old")
    with pytest.raises(TypeError):
        lake.write_json("note.json", object())
    assert [(path.name, path.read_text()) for path in (tmp_path / "buses").iterdir()] == [("note.json", '"old"')]


def never_run(folder):
    return load_dataset(dataset_file(folder, name="queued", kind="trajectories", timezone="UTC", source="none.csv"))


def test_a_run_without_life_is_given_up_unless_it_waits_for_its_turn(database, tmp_path, monkeypatch):
    dataset = never_run(tmp_path)
    monkeypatch.setattr(locking, "BEAT_S", 0.1)
    names = {"killed": "abandoned", "fresh": "abandoned", "long task": "busy", "waiting": "busy"}
    runs = {case: ledger.begin(dataset.model_copy(update={"name": name}), None, case) for case, name in names.items()}

    def states():
        locking.give_up_dead_runs(database)
        query = "SELECT airflow_run_id, state FROM runs WHERE run_id = ANY(%s)"
        return dict(database.execute(query, [[*runs.values()]]).fetchall())

    beaten = "SELECT FROM runs WHERE run_id = %s AND alive_at IS NOT NULL"
    with locking.showing_life(runs["long task"]):
        until(lambda: database.execute(beaten, [runs["long task"]]).rowcount, "a sign of life")
        assert locking.take_turn(runs["long task"])
        database.execute(
            "UPDATE runs SET started_at = started_at - interval '1 hour', turn_at = turn_at - interval '1 hour'"
            " WHERE dataset IN ('abandoned', 'busy') AND airflow_run_id <> 'fresh'"
        )
        assert states() == dict.fromkeys(runs, "running") | {"killed": "failed"}

    def an_hour_later():
        database.execute("UPDATE runs SET alive_at = alive_at - interval '1 hour' WHERE dataset = 'busy'")
        return states()

    until(lambda: an_hour_later() == dict.fromkeys(runs, "failed") | {"fresh": "running"}, "the signs to end", 60)
    assert locking.take_turn(runs["waiting"])
    assert states()["waiting"] == "running"


def test_a_run_whose_next_task_is_queued_keeps_its_turn(database, tmp_path):
    dataset = never_run(tmp_path)
    holder, other = (ledger.begin(dataset, None, name) for name in ("holder", "other"))
    assert locking.take_turn(holder)
    for is_queued in (True, False):
        database.execute("UPDATE runs SET turn_at = now() - interval '100 seconds' WHERE run_id = %s", [holder])
        queue = [(dataset.dag_id, "holder")] * is_queued
        assert locking.take_turn(other, lambda *run, queue=queue: run in queue) == (not is_queued)


def test_warm_workers_with_other_code_get_no_work(spark):
    usual = spark.conf.get("spark.wayline.code")
    spark.conf.set("spark.wayline.code", "0.1.0+earlier")
    try:
        with pytest.raises(SettingsError, match=r"earlier version.*wayline up"):
            session()
    finally:
        spark.conf.set("spark.wayline.code", usual)


@pytest.mark.long
def test_two_first_runs_at_once_both_start(pipeline, tmp_path):
    """Each fails at once for want of its file, which is after the point at which they would collide."""
    settings = {"kind": "trajectories", "timezone": "UTC", "source": "absent.csv"}
    datasets = [load_dataset(dataset_file(tmp_path, name=name, **settings)) for name in ("first-a", "first-b")]

    def starts(dataset):
        with dag_runs.started([(dataset, {})], os.environ) as [run]:
            until(lambda: pipeline.rows("SELECT FROM runs WHERE dataset = %s", dataset.name), "the first task", 120)
            return Path(run.logs).read_text()

    with registered_alone(datasets[0]), registered_alone(datasets[1]), ThreadPoolExecutor(2) as pool:
        assert [log for log in pool.map(starts, datasets) if "IntegrityError" in log] == []


@pytest.mark.long
def test_of_runs_side_by_side_each_has_its_own_outcome_and_log(pipeline, tmp_path):
    (tmp_path / "ann.csv").write_text(
        "id,time,lat,lon\n" + "".join(f"ann,{1772445600 + 60 * n},52,5\n" for n in range(60))
    )
    sources = {"beside-a": "absent.csv", "beside-b": "ann.csv", "beside-c": "absent.csv"}
    datasets = [
        load_dataset(dataset_file(tmp_path, name=name, kind="trajectories", timezone="UTC", source=source))
        for name, source in sources.items()
    ]
    with ExitStack() as held:
        for dataset in datasets:
            held.enter_context(registered_alone(dataset))
        runs = held.enter_context(dag_runs.started([(dataset, {}) for dataset in datasets], os.environ))
        until(lambda: runs[-1].succeeded() is not None, "the end of the runs")
        assert [run.succeeded() for run in runs] == [False, True, False]
    finished = [re.findall(r"DagRun Finished: dag_id=([\w-]+)", Path(run.logs).read_text()) for run in runs]
    assert finished == [[dataset.dag_id] for dataset in datasets]
    assert pipeline.rows("SELECT dataset FROM published_days WHERE dataset LIKE 'beside-_'") == [("beside-b",)]


@pytest.mark.long
def test_an_interrupted_run_stays_failed(pipeline, tmp_path, monkeypatch):
    (tmp_path / "ann.csv").write_text("id,time,lat,lon\nann,1772445600,52,5\n")
    file = dataset_file(tmp_path, name="interrupted", kind="trajectories", timezone="UTC", source="ann.csv")
    states = "SELECT state FROM runs WHERE dataset = 'interrupted'"

    def interrupt(*arguments):
        until(lambda: pipeline.rows(states), "the run to begin")
        raise KeyboardInterrupt

    def give_up_slowly(*arguments):
        locking.give_up_unfinished(*arguments)
        time.sleep(5)  # A run that still went on would start its next task meanwhile.

    monkeypatch.setattr(run_command, "_follow", interrupt)
    monkeypatch.setattr(run_command, "give_up_unfinished", give_up_slowly)
    with registered_alone(dataset := load_dataset(file)), pytest.raises(KeyboardInterrupt):
        run_command.run_datasets([(dataset, None)], os.environ)
    assert pipeline.rows(states) == [("failed",)]
