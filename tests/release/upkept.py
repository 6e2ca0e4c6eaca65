"""A home with a live feed, pseudonyms, erasures, scenarios and a backup, which format 2 was the first to have.

`write` runs on the release, and `read` on today's code in the same home. `restore` takes the backup to another.

usage: upkept.py write|read|restore DATA RESULTS
"""

import json
import os
import runpy
import sys
from pathlib import Path
from unittest.mock import patch

import yaml
from psycopg import sql

from wayline.database.catalog import dataset_tables
from wayline.database.connection import connect
from wayline.database.migrations import migrate
from wayline.datasets.files import load_dataset
from wayline.kinds import kind_named, kind_names
from wayline.orchestration.performing import perform
from wayline.runs import ledger
from wayline.services import stack

PROGRAM = runpy.run_path(str(Path(__file__).with_name("program.py")))
command = PROGRAM["command"]
PEOPLE = ("Qv1-erased-then", "Qv2-erased-now", "Qv3-stays")
SCENARIOS = [{"name": "fleets", "taxis": [10, 20], "batch_s": 60}]


def write_inputs(data):
    """Each person has a file that is named after them."""
    import pandas as pd

    PROGRAM["write_inputs"](data)
    rows = pd.concat(map(pd.read_csv, sorted((data / "phones").iterdir())))
    (data / "people").mkdir()
    for name, (_, own) in zip(PEOPLE, rows.groupby(rows.columns[0]), strict=False):
        own.assign(**{rows.columns[0]: name}).to_csv(data / "people" / f"{name}.csv", index=False)
    phones, taxis = (yaml.safe_load((data / f"{name}.yaml").read_text()) for name in ("trajectories", "taxi"))
    files = {
        "plain": phones | {"name": "plain", "source": "people"},
        "masked": phones | {"name": "masked", "source": "people", "privacy": {"pseudonyms": True}},
        "taxi": taxis | {"scenarios": SCENARIOS},
    }
    for name, settings in files.items():
        (data / f"{name}.yaml").write_text(yaml.safe_dump(settings))


def run_steps(file):
    """As `run` does without --force, but without the seconds that Airflow adds."""
    run_id = ledger.begin(dataset := load_dataset(file), None, "test")
    for task, index in tasks_of(dataset):
        perform(run_id, task, index)
    ledger.finish(run_id)


def tasks_of(dataset):
    """Those that do work, in order. The release has that in the kind, and today's code in the DAG."""
    if hasattr(kind := kind_named(dataset.kind), "steps"):
        sys.path.append(str(Path(__file__).parents[2]))
        from tests.driving import steps_in_order

        return steps_in_order(dataset)
    return [(task, 0) for task in kind.tasks.values() if hasattr(task, "work")]


def task_names(kind):
    if not hasattr(kind, "steps"):
        return kind.tasks
    from wayline.orchestration.wiring import load_dag

    dataset = kind.settings(name="any", kind=kind.name, timezone="UTC", source="x.csv", schedule="daily")
    return load_dag(dataset).task_ids


def save_tables(database, file):
    query = sql.SQL("SELECT coalesce(json_agg(t), '[]') FROM {} t")
    found = {
        name: database.execute(query.format(sql.Identifier(name))).fetchone()[0] for name in dataset_tables(database)
    }
    file.write_text(json.dumps(found))


def main(stage, data, results):
    results.mkdir()
    # PySpark sets this once, with its session, and each command in this process puts the environment back.
    os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"
    need = stack.Need.DATABASE if stage == "restore" else stack.Need.PIPELINE
    with stack.using(need) as env, connect(env["WAYLINE_DATABASE_URL"]) as database:
        if stage == "write":
            write_inputs(data)
            PROGRAM["collect"](data)
            command("run", data / "plain.yaml")  # For its logs and lineage events.
            with patch.dict(os.environ, env):
                for name in ("live", "masked", "taxi"):
                    run_steps(data / f"{name}.yaml")
            for name in ("plain", "masked"):
                command("erase", data / f"{name}.yaml", PEOPLE[0], "--yes")
            command("backup", data / "backup.zip")
        elif stage == "restore":
            command("restore", data / "backup.zip")
        migrate(database)
        save_tables(database, results / "tables.json")
        if stage == "read":
            command("erase", data / "plain.yaml", PEOPLE[1], "--yes")
            with patch.dict(os.environ, env):
                for name in ("live", "masked", "plain"):
                    run_steps(data / f"{name}.yaml")
            save_tables(database, results / "rerun.json")
        if stage != "restore":
            with connect(env["WAYLINE_DATABASE_URL"].rpartition("/")[0] + "/airflow") as airflow:
                names = {name for name in PROGRAM["public_names"](data, airflow) if not name.startswith("task ")}
            with patch.dict(os.environ, env):
                tasks = [f"task {kind}.{task}" for kind in kind_names() for task in task_names(kind_named(kind))]
            (results / "names.json").write_text(json.dumps(sorted({*names, *tasks})))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
