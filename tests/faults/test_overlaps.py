"""Work that overlaps, or is never finished."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date

import pyarrow as pa
import pytest

from tests.driving import tasks_of
from tests.faults.locks import lock_table, waiting
from tests.homes import TRANSIT_TABLES, transit_rows, until
from wayline import addresses
from wayline.database.connection import connect
from wayline.datasets.files import load_dataset
from wayline.lake import Lake
from wayline.pipeline import ledger, turns
from wayline.pipeline.partitions import PartitionJob


def steps_of(dataset):
    from wayline.orchestration.operators import Step

    return [task for task in tasks_of(dataset) if isinstance(task, Step)]


def test_two_runs_of_one_date_at_once_do_not_mix(pipeline, versions):
    datasets = [load_dataset(version.file) for version in versions]
    runs = [ledger.begin(dataset, None, "test", forced=True) for dataset in datasets]
    *computing, publish = steps_of(datasets[0])

    def perform(run, step):
        return ledger.perform(run, step.name, step.function, **step.arguments)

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
    job = PartitionJob(lake, "run", "clean", lambda rows: [("pings", day, rows)])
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


def test_a_run_without_life_is_given_up_unless_it_waits_for_its_turn(database, versions):
    dataset = load_dataset(versions[0].file)
    names = {"killed": "abandoned", "fresh": "abandoned", "long task": "busy", "waiting": "busy"}
    runs = {case: ledger.begin(dataset.model_copy(update={"name": name}), None, case) for case, name in names.items()}

    def states():
        turns.give_up_dead_runs(database)
        query = "SELECT airflow_run_id, state FROM runs WHERE run_id = ANY(%s)"
        return dict(database.execute(query, [[*runs.values()]]).fetchall())

    with connect() as task:
        turns.show_life(task, runs["long task"])
        assert turns.take_turn(runs["long task"])
        database.execute(
            "UPDATE runs SET started_at = started_at - interval '1 hour', turn_at = turn_at - interval '1 hour'"
            " WHERE dataset IN ('abandoned', 'busy') AND airflow_run_id <> 'fresh'"
        )
        assert states() == dict.fromkeys(runs, "running") | {"killed": "failed"}
    until(lambda: states() == dict.fromkeys(runs, "failed") | {"fresh": "running"}, "the task's connection to end", 60)
    assert turns.take_turn(runs["waiting"])
    assert states()["waiting"] == "running"
