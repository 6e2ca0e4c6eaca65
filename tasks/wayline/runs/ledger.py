"""Begins a run, carries out its steps and ends it, keeping the record of each in the database."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

import psycopg
from psycopg.types.json import Json

from wayline.database.connection import Connection, connect
from wayline.database.migrations import migrate
from wayline.datasets.files import parse_dataset
from wayline.datasets.settings import Dataset
from wayline.errors import InputError, WaylineError
from wayline.kinds import Step, kind_named
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.machine.home import code_version
from wayline.runs import locking
from wayline.runs.lake_migrations import migrate_lake
from wayline.runs.run import Run

PROBLEMS_SHOWN = 12
DID_NOT_RUN = "a task did not run; see the run in Airflow"
FILES_HERE: dict[str, Path] = {}
"""By dataset, where this machine has its file. The machine that began the run may have it elsewhere."""


def begin(
    dataset: Dataset,
    period: tuple[date, date] | None,
    airflow_run_id: str,
    forced: bool = False,
    scheduled: bool = False,
) -> str:
    """Record a new run and return its id. Its tasks use the settings as they are now, whatever becomes of the file."""
    now = datetime.now(UTC)
    run_id = f"{now:%Y%m%dT%H%M%S}-{now.microsecond:05x}{secrets.randbelow(16):x}"  # A later run's sorts later.
    values = {
        "run_id": run_id,
        "dataset": dataset.name,
        "kind": dataset.kind,
        "timezone": dataset.zone,
        "dag_id": dataset.dag_id,
        "airflow_run_id": airflow_run_id,
        "first_date": period and period[0],
        "last_date": period and period[1],
        "dataset_file": str(dataset.file),
        "settings": Json(dataset.model_dump(mode="json")),
        "settings_hash": dataset.settings_hash(),
        "code_version": code_version(),
        "forced": forced,
        "scheduled": scheduled,
    }
    with connect() as database:
        migrate(database)
        earlier = "SELECT max(run_id) FROM runs WHERE (dataset, airflow_run_id) = (%s, %s)"
        [(values["continues"],)] = database.execute(earlier, [dataset.name, airflow_run_id])
        placeholders = ", ".join(["%s"] * len(values))
        database.execute(f"INSERT INTO runs ({', '.join(values)}) VALUES ({placeholders})", list(values.values()))
    return run_id


def refuse(dataset: Dataset, airflow_run_id: str, cause: str) -> None:
    """Record a run that could not start."""
    run_id = begin(dataset, None, airflow_run_id)
    with connect() as database, database.transaction():
        database.execute(
            "INSERT INTO run_tasks (run_id, task, state, message, finished_at)"
            " VALUES (%s, 'start', 'failed', %s, now())",
            [run_id, cause.replace("\0", "")],
        )
        database.execute("UPDATE runs SET state = 'failed', finished_at = now() WHERE run_id = %s", [run_id])


def perform(run_id: str, task: str, work: Callable[[Run[Any]], str], step: Step | None = None) -> str:
    """Call `work`, record it under the name `task`, and return its summary.

    A bad date leaves the run and the others go on. The task fails when no date is left.
    """
    with connect() as database, _recorded(database, run_id, task) as summary:
        locking.give_up_dead_runs(database)
        if database.execute("SELECT FROM run_days WHERE run_id = %s AND pruned LIMIT 1", [run_id]).rowcount:
            raise InputError("this run's files have been removed from the lake. Clear all of its tasks, or start anew.")
        database.execute("UPDATE runs SET state = 'running', finished_at = NULL WHERE run_id = %s", [run_id])
        run = replace(_open(database, run_id, task), step=step)
        if not step or step.name == "ingest":
            migrate_lake(database, run.lake)
        database.execute(  # A task that runs again decides afresh.
            "UPDATE run_days SET state = 'running', task = NULL, message = NULL"
            " WHERE run_id = %s AND (task = %s OR state = 'published')",
            [run_id, task],
        )
        states = _states(database, run_id)
        if states and "running" not in states:
            summary.append("nothing to do")
        else:
            again = "SELECT FROM run_tasks WHERE (run_id, task) = (%s, %s) AND attempts > 1"
            if step and database.execute(again, [run_id, task]).rowcount:
                run.clear(step.writes, run.days(neighbours=True))
            summary.append(work(run))
            if not _states(database, run_id) & {"running", "published"} and (found := _day_problems(database, run_id)):
                raise InputError("\n".join(found))
    return summary[0]


def look_back(run_id: str, task: str, work: Callable[[Run[Any]], str]) -> str:
    """Like `perform`, for work that comes after the dates are decided and leaves their states as they are."""
    with connect() as database, _recorded(database, run_id, task) as summary:
        summary.append(work(_open(database, run_id, task)))
    return summary[0]


def ask[T](run_id: str, function: Callable[[Run[Any]], T]) -> T:
    """Call a function on the run, and leave no record."""
    with connect() as database:
        return function(_open(database, run_id, ""))


def has_nothing_left(run_id: str) -> bool:
    """Whether the run has dates, and needs to compute none of them."""
    with connect() as database:
        states = _states(database, run_id)
    return bool(states) and not states & {"running", "published"}


def needs_mending(run_id: str) -> bool:
    """Whether the run is over, and has failed on a date or before it had any: its input or settings are at fault."""
    query = """
        SELECT FROM runs r WHERE run_id = %s AND state = 'failed' AND finished_at IS NOT NULL
          AND (SELECT coalesce(bool_or(state IN ('blocked', 'failed')), true) FROM run_days WHERE run_id = r.run_id)"""
    with connect() as database:
        return bool(database.execute(query, [run_id]).rowcount)


def is_before_ingest(database: Connection, run_id: str) -> bool:
    """Whether the run has yet to look for its dates. A task that Airflow fails before it begins leaves no record."""
    query = "SELECT FROM run_tasks WHERE (run_id, task) = (%s, 'ingest') AND state <> 'running'"
    return not database.execute(query, [run_id]).rowcount and not _states(database, run_id)


def published_by(run_id: str) -> list[date]:
    query = "SELECT DISTINCT date FROM run_days WHERE run_id = %s AND state = 'published' ORDER BY date"
    with connect() as database:
        return [day for (day,) in database.execute(query, [run_id])]


def finish(run_id: str, cut_short: bool = False) -> None:
    """Close the run, and fail if it was cut short or if any task or any date failed."""
    with connect() as database:
        database.execute(
            "UPDATE run_tasks SET state = 'failed', message = 'stopped before it ended; see its log in Airflow'"
            " WHERE run_id = %s AND state = 'running'",
            [run_id],
        )
        found = problems(database, run_id)
        if not found and (cut_short or "running" in _states(database, run_id)):
            found = [DID_NOT_RUN]
        database.execute(
            "UPDATE runs SET state = %s, finished_at = clock_timestamp() WHERE run_id = %s",
            ["failed" if found else "success", run_id],
        )
    if found:
        raise InputError("\n".join(found))


def problems(database: Connection, run_id: str) -> list[str]:
    """Why the run failed: the dates that were stopped, and tasks that failed for other reasons."""
    days = _day_problems(database, run_id)
    query = "SELECT task, message FROM run_tasks WHERE run_id = %s AND state = 'failed' ORDER BY started_at"
    tasks = database.execute(query, [run_id]).fetchall()
    return days + [f"{task}: {message}" for task, message in tasks if message != "\n".join(days)]


def _day_problems(database: Connection, run_id: str) -> list[str]:
    query = "SELECT date, message FROM run_days WHERE run_id = %s AND state IN ('failed', 'blocked') ORDER BY date"
    lines = []
    for message, group in groupby(database.execute(query, [run_id]), key=lambda row: row[1]):
        days = [str(day) for day, _ in group]
        lines.append((", ".join(days) if len(days) < 8 else f"{len(days)} dates, {days[0]} to {days[-1]}", message))
    shown = [f"{days}: {message}" for days, message in lines[:PROBLEMS_SHOWN]]
    if rest := lines[PROBLEMS_SHOWN:]:
        shown.append(f"Also not published (see the run_days table): {', '.join(days for days, _ in rest)}")
    return shown


def _states(database: Connection, run_id: str) -> set[str]:
    return {state for (state,) in database.execute("SELECT DISTINCT state FROM run_days WHERE run_id = %s", [run_id])}


def _open(database: Connection, run_id: str, task: str) -> Run[Any]:
    query = "SELECT settings, dataset_file, first_date, last_date FROM runs WHERE run_id = %s"
    [(settings, file, first, last)] = database.execute(query, [run_id])
    dataset = parse_dataset(settings, FILES_HERE.get(settings["name"], Path(file)))
    lake, contracts = Lake(addresses.lake_uri(), dataset.name), kind_named(dataset.kind).contracts
    if lake.store:
        lake.store.reach()
    return Run(run_id, task, dataset, first and (first, last), lake, database, contracts)


@contextmanager
def _recorded(database: Connection, run_id: str, task: str) -> Iterator[list[str]]:
    if not database.execute("SELECT FROM runs WHERE run_id = %s", [run_id]).rowcount:
        raise InputError("the dataset has been removed since this run began. Start a new one.")
    database.execute(
        """
        INSERT INTO run_tasks (run_id, task, state) VALUES (%s, %s, 'running')
        ON CONFLICT (run_id, task) DO UPDATE SET state = 'running', attempts = run_tasks.attempts + 1,
            message = NULL, started_at = clock_timestamp(), finished_at = NULL
        """,
        [run_id, task],
    )
    end = (
        "UPDATE run_tasks SET state = %s, message = %s, finished_at = clock_timestamp() WHERE (run_id, task) = (%s, %s)"
    )
    summary: list[str] = []
    try:
        with locking.showing_life(run_id):
            yield summary
    except Exception as error:
        message = str(error) if isinstance(error, WaylineError) else f"{type(error).__name__}: {str(error)[:2000]}"
        with suppress(psycopg.Error):  # The database may be what failed.
            database.execute(end, ["failed", message.replace("\0", ""), run_id, task])
        raise
    database.execute(end, ["success", summary[0], run_id, task])
