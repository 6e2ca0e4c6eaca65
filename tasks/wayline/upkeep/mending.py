"""Changes published dates outside Airflow, in a run of its own."""

import os
from collections.abc import Callable
from datetime import UTC, date, datetime
from typing import Any

from wayline.database.connection import Connection, connect
from wayline.database.own_tables import with_trial
from wayline.datasets.files import parse_stored
from wayline.datasets.settings import Dataset
from wayline.errors import SettingsError
from wayline.reports.steps import report
from wayline.runs import ledger, locking
from wayline.runs.run import Run
from wayline.services import postgres, stack
from wayline.services.airflow_internals import has_active_run
from wayline.services.foreground import AIRFLOW_DATABASE


def hold_back_runs(database: Connection, dataset: Dataset) -> None:
    """Refuse while a run may be at work or in a queue. One that has been silent for longer loses its dates.

    A task shows life before it looks for its dates, so one that wakes now either finds none or is seen the second time.
    """
    _require_idle(database, dataset)
    locking.stop_silent_runs(database, dataset.name, "the dataset was changed while this run waited. Run it again.")
    _require_idle(database, dataset)


def _require_idle(database: Connection, dataset: Dataset) -> None:
    name = dataset.name
    jobs = "SELECT FROM wayline_internal.dispatch_jobs WHERE dataset = ANY(%s) AND alive_at > now() - interval '15 s'"
    if locking.is_running(database, name) or database.execute(jobs, [with_trial(name)]).rowcount:
        raise SettingsError(
            f"{name} has a run or a dispatch job at work. Wait for it to end. If it was killed, wait for "
            f"{locking.TURN_LIMIT}, or for {locking.LIFE_LIMIT} if that was between two tasks."
        )
    if url := postgres.url("airflow") if stack.is_up() else os.environ.get(AIRFLOW_DATABASE):
        with connect(url) as airflow:
            if has_active_run(airflow, dataset.dag_id):
                raise SettingsError(
                    f"a run of {dataset.dag_id} waits in Airflow's queue. Let it end, or mark it as failed there."
                )


def as_published(database: Connection, dataset: Dataset) -> Dataset:
    """With the settings that its dates were published with, if it has any."""
    query = "SELECT r.settings FROM dataset_settings s JOIN runs r USING (run_id) WHERE s.dataset = %s"
    found = database.execute(query, [dataset.name]).fetchone()
    return parse_stored(found[0], dataset.file) if found else dataset


def mended(database: Connection, dataset: Dataset, task: str, work: Callable[[Run[Any]], str]) -> list[date]:
    """Returns the dates that `work` published."""
    run_id = ledger.begin(as_published(database, dataset), None, label := f"{task}__{datetime.now(UTC).isoformat()}")
    try:
        if not locking.take_turn(run_id):
            raise SettingsError(f"a run of {dataset.name} has started meanwhile. Wait for it to end.")
        ledger.perform(run_id, task, work)
        ledger.look_back(run_id, "report", report)
        ledger.finish(run_id)
    finally:
        locking.give_up_unfinished(database, dataset.name, label)
    return ledger.published_by(run_id)
