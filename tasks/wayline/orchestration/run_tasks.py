"""What the tasks do that are no steps: they start a run, make it wait, report on it and finish it."""

import os
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from airflow.sdk import get_current_context
from airflow.sdk.exceptions import AirflowFailException

from wayline.datasets.files import load_dataset
from wayline.datasets.settings import Dataset
from wayline.errors import InputError, SettingsError
from wayline.kinds import kind_named
from wayline.orchestration import forms
from wayline.orchestration.dates import AUTOMATIC, period_of_run
from wayline.orchestration.operators import CLEARED, current_run, no_retry_on_bad_input, started_run
from wayline.orchestration.withholding import withholding

WITHOUT_SCHEDULER = "WAYLINE_IN_PROCESS"


def start(dataset: Dataset) -> str:
    from wayline.database.thresholds import follow_min_objects
    from wayline.runs import ledger

    context = get_current_context()
    dag_run, params = context["dag_run"], context["params"]
    context["ti"].xcom_push(CLEARED, dag_run.clear_number)
    with no_retry_on_bad_input():
        try:
            # Parsing leaves the zone open where it would have to download the GTFS for it.
            zoned = dataset if dataset.timezone else load_dataset(dataset.file)
            edited = forms.edited(zoned, kind_named(dataset.kind).editable, params)
            period = period_of_run(dag_run, params, zoned.zone)
        except (InputError, SettingsError) as error:
            ledger.refuse(dataset, dag_run.run_id, str(error))
            raise
        run_id = ledger.begin(edited, period, dag_run.run_id, params["force"], dag_run.run_type == "scheduled")
        ledger.ask(run_id, lambda run: follow_min_objects(run.database, run.dataset))
        return run_id


def indexes(setting: str) -> list[int]:
    from wayline.runs import ledger

    # Mapping over nothing would skip all the tasks that follow.
    return list(range(max(1, ledger.ask(current_run(), lambda run: len(getattr(run.dataset, setting))))))


def take_turn() -> bool:
    from wayline.runs import locking

    def is_queued(dag_id: str, airflow_run_id: str) -> bool:
        states = ["scheduled", "queued", "up_for_retry"]
        return get_current_context()["ti"].get_ti_count(dag_id, run_ids=[airflow_run_id], states=states) > 0

    # Without a scheduler, a task that seems to wait belongs to a run that was killed.
    run_id = current_run()
    return locking.take_turn(run_id) if os.environ.get(WITHOUT_SCHEDULER) else locking.take_turn(run_id, is_queued)


def has_ended(until: Callable[[Any], datetime]) -> bool:
    from wayline.runs import ledger

    if get_current_context()["dag_run"].run_type not in AUTOMATIC:
        return True
    print("Waiting until", end := ledger.ask(current_run(), until))
    return end <= datetime.now(UTC)


def report(kind: str) -> None:
    """Writes each date's report, also for one that was not published."""
    from wayline.reports.steps import report
    from wayline.runs import ledger

    if (run_id := started_run()) is None:
        raise AirflowFailException("the run did not start")
    with withholding(kind, run_id):
        print(ledger.look_back(run_id, "report", report))
    # As a failed task it is cleared with the others, and runs again.
    if ledger.ask(run_id, lambda run: ledger.is_before_ingest(run.database, run_id) or run.days()):
        raise AirflowFailException("the reports are not final, since an earlier task has failed")


def finish(kind: str) -> None:
    """Removes old files from the lake and closes the run. It fails if any date or task did, and says why."""
    from wayline.pipeline.retention import prune
    from wayline.runs import ledger

    run_id = current_run()
    with no_retry_on_bad_input(), withholding(kind, run_id):
        print(ledger.ask(run_id, lambda run: prune(run, kind_named(kind).lasting)))
        ledger.finish(run_id, cut_short=ledger.ask(run_id, lambda run: ledger.is_before_ingest(run.database, run_id)))
