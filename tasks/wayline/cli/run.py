"""`run`: a dataset's DAG, with its progress."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Annotated

import psycopg
import typer
from rich.text import Text

from wayline import wording
from wayline.cli import options
from wayline.cli.terminal import console, one_line
from wayline.database.connection import Connection, connect
from wayline.database.migrations import migrate
from wayline.datasets.files import load_dataset
from wayline.datasets.registry import register, require_own_name
from wayline.datasets.settings import Dataset
from wayline.errors import WaylineError
from wayline.machine import addresses
from wayline.machine.home import home_dir
from wayline.orchestration import dag_runs
from wayline.pipeline.steps import publish, skip_unchanged
from wayline.quality.suites import load_suites
from wayline.reports.files import report_file
from wayline.runs.ledger import problems
from wayline.runs.locking import give_up_unfinished
from wayline.runs.run import QUIET
from wayline.services import stack

POLL_S = 0.2
OUTCOMES = {
    "published": "Published",
    "no_service": "No service on",
    "unchanged": "Unchanged, so skipped without --force:",
}


def run(
    file: options.DatasetFile,
    day: options.Day = None,
    first: options.First = None,
    last: options.Last = None,
    force: Annotated[
        bool,
        typer.Option("--force", help="Also run dates that have not changed, and replace those that would lose rows."),
    ] = False,
) -> None:
    """Run a dataset's DAG. With no date, for every date in the input."""
    period, dataset = options.period(day, first, last), load_dataset(file)
    require_own_name(dataset)
    load_suites(dataset)
    dataset.inputs.download_all(dataset)
    with stack.using(stack.Need.PIPELINE, spark_later=True) as env:
        run_datasets([(dataset, period)], env, force)


def run_datasets(
    asked: Sequence[tuple[Dataset, tuple[date, date] | None]],
    env: Mapping[str, str],
    force: bool = False,
    after_each: Callable[[Dataset], None] = lambda dataset: None,
) -> None:
    """They run side by side, and are shown one after the other."""
    wanted, needs_spark = [], force
    with connect(url := env[addresses.DATABASE]) as database:
        migrate(database)
        query = "SELECT DISTINCT dataset_file FROM runs JOIN dataset_settings s USING (run_id) WHERE s.dataset = %s"
        for dataset, period in asked:
            require_own_name(dataset, [Path(file) for (file,) in database.execute(query, [dataset.name])])
            register(dataset)
            needs_spark |= not _was_published(database, dataset, period)
            dates = {"from": str(period[0]), "to": str(period[1])} if period else {}
            wanted.append((dataset, {"force": force, **dates}))
    started: list[dag_runs.DagRun] = []
    try:
        with dag_runs.started(wanted, env, needs_spark) as started:
            for (dataset, _), dag_run in zip(asked, started, strict=True):
                console.print(f"Running {dataset.dag_id}", style="bold")
                _conclude(url, dataset, dag_run, *_follow(url, dataset, dag_run))
                after_each(dataset)
    except (KeyboardInterrupt, WaylineError):
        # Only now that the tasks have ended, since one that starts sets its run going again.
        with suppress(WaylineError, psycopg.Error), connect(url) as database:
            for (dataset, _), dag_run in zip(asked, started, strict=False):
                give_up_unfinished(database, dataset.name, dag_run.id)
        raise


def _conclude(url: str, dataset: Dataset, dag_run: dag_runs.DagRun, succeeded: bool, run_id: str | None) -> None:
    with connect(url, patient=True) as database:
        give_up_unfinished(database, dataset.name, dag_run.id)
        if run_id:
            _print_outcome(database, dataset, run_id)
        if not succeeded:
            causes = (problems(database, run_id) if run_id else []) or ["it stopped early"]
            raise WaylineError("\n".join([f"{dataset.dag_id} failed.", *causes, f"Logs: {dag_run.logs}"]))


def _was_published(database: Connection, dataset: Dataset, period: tuple[date, date] | None) -> bool:
    """Whether the period's last date was, or without a period any date."""
    query = "SELECT FROM published_days WHERE dataset = %s AND date = coalesce(%s, date) LIMIT 1"
    return bool(database.execute(query, [dataset.name, period and period[1]]).rowcount)


def _follow(url: str, dataset: Dataset, dag_run: dag_runs.DagRun) -> tuple[bool, str | None]:
    """Print each task as it ends. Returns whether the run succeeded, and its id in wayline."""
    shown: set[tuple[str, str, int]] = set()
    while True:
        # The run outlives a database that dies and comes back.
        with suppress(psycopg.OperationalError), connect(url, patient=True) as database:
            return _show_tasks(database, dataset, dag_run, shown)


def _show_tasks(
    database: Connection, dataset: Dataset, dag_run: dag_runs.DagRun, shown: set[tuple[str, str, int]]
) -> tuple[bool, str | None]:
    query = """
        SELECT run_id, task, attempts, t.state, message, extract(epoch FROM t.finished_at - t.started_at)
        FROM (SELECT max(run_id) AS run_id FROM runs WHERE dataset = %s AND airflow_run_id = %s) r
        LEFT JOIN run_tasks t USING (run_id) ORDER BY t.finished_at
    """
    with console.status("") as status:
        while True:
            succeeded, running = dag_run.succeeded(), []
            for row in database.execute(query, [dataset.name, dag_run.id]).fetchall():
                run_id, task, attempt, state, message, seconds = row
                if state == "running":
                    running.append(task)
                elif task and (run_id, task, attempt) not in shown:
                    shown.add((run_id, task, attempt))
                    line = (
                        f"  {task:<15} {seconds or 0:6.1f} s  {one_line(message) if state == 'success' else 'failed'}"
                    )
                    console.print(line, style=None if state == "success" else "red")
            if succeeded is not None:
                return succeeded, run_id
            status.update(Text(", ".join(running) or "Airflow"))
            time.sleep(POLL_S)


def _print_outcome(database: Connection, dataset: Dataset, run_id: str) -> None:
    warnings = database.execute(
        """SELECT DISTINCT ON (check_name) date, count(*) OVER (PARTITION BY check_name) - 1, check_name, observed,
                  expected, concat_ws(' ', description, detail)
           FROM quality_results WHERE run_id = %s AND NOT success AND severity = 'warning'
            AND date IN (SELECT date FROM published_days WHERE run_id = %s) ORDER BY check_name, date""",
        [run_id, run_id],
    )
    for day, others, check, observed, expected, text in sorted(warnings):
        value = "failed" if observed is None else f"is {wording.observed(observed, expected)}"
        again = f" It warns on {others:,} more of the dates; see the table quality_results." * (others > 0)
        console.print(f"Warning for {day}: {check} {value}, expected {expected}. {text}{again}", style="yellow")
    query = """SELECT state, task, count(*), min(date), max(date), (array_agg(message ORDER BY date))[1] FROM run_days
               WHERE run_id = %s AND NOT neighbour GROUP BY 1, 2 ORDER BY 4"""
    for state, task, count, first, last, message in database.execute(query, [run_id]):
        days = first if count == 1 else f"{count} dates, {first} to {last}"
        if state == "unchanged" and task != skip_unchanged.name:
            console.print(f"Kept as published: {days}. For {first}, {one_line(message)}.", style="bold")
        elif state == "no_service" and task == publish.name:
            console.print(f"Emptied, since the rows belong to other dates now: {days}.", style="bold")
        elif message == QUIET:
            console.print(f"Nothing was recorded on {days}.", style="bold")
        elif title := OUTCOMES.get(state):
            console.print(f"{title} {days}.", style="bold")
    query = "SELECT DISTINCT date FROM run_days WHERE run_id = %s AND NOT neighbour"
    files = [report_file(dataset.name, day) for (day,) in database.execute(query, [run_id])]
    if files := [file for file in files if file.exists()]:
        console.print(f"Report: {files[0]}" if len(files) == 1 else f"Reports: {files[0].parent}")
    for index in sorted((home_dir() / "data_docs" / dataset.name / run_id).glob("*/index.html")):
        console.print(f"Data Docs: {index}")
