"""Runs real DAGs and commands for the tests, and reads what they published."""

import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from graphlib import TopologicalSorter

import pandas as pd
import yaml

from tests.shared_data import ROOT
from wayline.database.catalog import describe
from wayline.datasets.files import load_dataset
from wayline.datasets.registry import register
from wayline.errors import WaylineError
from wayline.kinds import kind_named
from wayline.machine.home import home_dir
from wayline.orchestration.performing import perform
from wayline.runs import ledger


@dataclass
class Outcome:
    ok: bool
    run_id: str
    problems: str
    days: dict
    tasks: dict


class Pipeline:
    def __init__(self, database, user_environment):
        self.database = database
        self.user_environment = user_environment

    def run(self, file, first=None, last=None, **conf):
        """Run the dataset's DAG in this process, which saves importing Airflow again. It is forced by default."""
        from wayline.orchestration.in_process import run_dag

        dataset = load_dataset(file)
        conf.setdefault("force", True)
        conf |= {"from": str(first), "to": str(last or first)} if first else {}
        with registered_alone(dataset):
            ok = run_dag(dataset, datetime.now(UTC), conf)
        return self.latest(dataset.name, ok)

    def latest(self, dataset, ok=None):
        query = "SELECT run_id FROM runs WHERE dataset = %s ORDER BY started_at DESC LIMIT 1"
        [(run_id,)] = self.rows(query, dataset)
        return Outcome(
            ok,
            run_id,
            "\n".join(ledger.problems(self.database, run_id)),
            dict(self.rows("SELECT date::text, state FROM run_days WHERE run_id = %s", run_id)),
            dict(self.rows("SELECT task, state FROM run_tasks WHERE run_id = %s", run_id)),
        )

    def publish(self, file, first=None, last=None, **conf):
        outcome = self.run(file, first, last, **conf)
        assert outcome.ok, outcome.problems
        return outcome

    def steps(self, file, first=None, last=None, force=True, scheduled=False, until=None):
        """Perform the steps of the dataset's DAG in its order, without the seconds that Airflow adds to a run."""
        dataset = load_dataset(file)
        run_id = ledger.begin(dataset, first and (first, last or first), "test", force, scheduled)
        for step, index in steps_in_order(dataset):
            perform(run_id, step, index)
            if step.name == until:
                return run_id
        ledger.finish(run_id)
        return run_id

    def reported(self, file, *dates, **options):
        """The steps and then the report, as the DAG does however the steps end. Returns the run's id."""
        from wayline.reports.steps import report

        with suppress(WaylineError):
            self.steps(file, *dates, **options)
        [(run_id,)] = self.rows("SELECT run_id FROM runs ORDER BY started_at DESC LIMIT 1")
        ledger.look_back(run_id, "report", report)
        return run_id

    def rows(self, query, *parameters):
        return self.database.execute(query, parameters or None).fetchall()

    def table(self, name, dataset, keep=()):
        """A dataset's rows in a fixed order, without the columns that name the dataset and the run."""
        types = describe(self.database, name).types
        columns = [column for column in types if column not in {"dataset", "run_id"} or column in keep]
        listed = ", ".join(f'"{column}"' for column in columns)
        found = self.rows(f"SELECT {listed} FROM {name} WHERE dataset = %s ORDER BY {listed}", dataset)
        return pd.DataFrame(found, columns=columns)

    def command(self, *arguments, **variables):
        return wayline(*arguments, env=self.user_environment | variables)


@contextmanager
def registered_alone(dataset):
    """Every run parses all registered datasets, so the tests leave none behind."""
    register(dataset)
    try:
        yield
    finally:
        (home_dir() / "datasets" / f"{dataset.name}.yaml").unlink()


def steps_in_order(dataset):
    """Each step of the dataset's DAG, with the index of its item if it is mapped."""
    from wayline.orchestration.wiring import load_dag

    steps = {step.name: step for step in kind_named(dataset.kind).steps}
    waits = {task.task_id: sorted(task.upstream_task_ids) for task in load_dag(dataset).tasks}
    for name in (name for name in TopologicalSorter(waits).static_order() if name in steps):
        yield from ((steps[name], i) for i in (range(len(dataset.scenarios)) if "scenarios" in waits[name] else [None]))


def perform_named(run_id, kind, *names):
    """Returns the summary of the last."""
    return [perform(run_id, kind_named(kind).step(name)) for name in names][-1]


def wayline(*arguments, env=None, timeout_s=900):
    command = [sys.executable, ROOT / "wayline", *map(str, arguments)]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False, timeout=timeout_s)


def dataset_file(folder, base=None, **settings):
    """Write a dataset file named after the dataset, starting from the file `base` if there is one."""
    values = (yaml.safe_load(base.read_text()) if base else {}) | settings
    path = folder / f"{values['name']}.yaml"
    path.write_text(yaml.safe_dump({key: value for key, value in values.items() if value is not None}))
    return path
