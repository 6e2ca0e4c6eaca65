"""Changes published dates outside Airflow, in a run of its own."""

from collections.abc import Callable
from datetime import UTC, date, datetime
from typing import Any

from wayline.database.connection import Connection
from wayline.database.own_tables import with_trial
from wayline.datasets.files import parse_dataset
from wayline.datasets.settings import Dataset
from wayline.errors import SettingsError
from wayline.reports.steps import report
from wayline.runs import ledger, locking
from wayline.runs.run import Run


def require_idle(database: Connection, name: str) -> None:
    jobs = "SELECT FROM wayline_internal.dispatch_jobs WHERE dataset = ANY(%s) AND alive_at > now() - interval '15 s'"
    if locking.is_running(database, name) or database.execute(jobs, [with_trial(name)]).rowcount:
        raise SettingsError(
            f"{name} has a run or a dispatch job at work. Wait for it to end, or for {locking.TURN_LIMIT} if it "
            "was killed."
        )


def as_published(database: Connection, dataset: Dataset) -> Dataset:
    """With the settings that its dates were published with, if it has any."""
    query = "SELECT r.settings FROM dataset_settings s JOIN runs r USING (run_id) WHERE s.dataset = %s"
    found = database.execute(query, [dataset.name]).fetchone()
    return parse_dataset(found[0], dataset.file) if found else dataset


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
