"""The Airflow tasks that perform steps, and the run that a task works in."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from airflow.sdk import BaseOperator, Context, SkipMixin, TriggerRule, get_current_context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from wayline.kinds import kind_named
from wayline.orchestration.withholding import LASTING, summary_for_log, withholding

CLEARED = "times_cleared"
"""The key under which `start` notes how often Airflow's run had been cleared."""


class StepOperator(BaseOperator):
    """Performs the step of the kind that has its `task_id`."""

    def __init__(self, *, kind: str, index: int | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.kind, self.index = kind, index

    def execute(self, context: Context) -> None:
        from wayline.orchestration.performing import perform
        from wayline.runs import ledger

        self.run_id = current_run()
        with no_retry_on_bad_input(), withholding(self.kind, self.run_id):
            summary = perform(self.run_id, kind_named(self.kind).step(self.task_id), self.index)
        print(summary := summary_for_log(self.kind, self.run_id, summary))
        if ledger.has_nothing_left(self.run_id):
            # Left to itself, Airflow would take a round of scheduling to skip each of them.
            later = [own for own in self.get_flat_relatives() if own.trigger_rule != TriggerRule.ALL_DONE]
            SkipMixin().skip(context["ti"], later)
            raise AirflowSkipException(summary)


class PublishOperator(StepOperator):
    """Tells DAGs that wait on the tables, and OpenLineage, what has changed."""

    def execute(self, context: Context) -> None:
        from wayline.runs import ledger

        super().execute(context)
        days: list[Any] = [str(day) for day in ledger.published_by(self.run_id)]
        for asset in self.outlets:
            context["outlet_events"][asset].extra = {"run_id": self.run_id, "dates": days}

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        from wayline.orchestration.open_lineage import published_lineage

        return published_lineage(self.run_id, kind_named(self.kind).of_people)


def started_run() -> str | None:
    return get_current_context()["ti"].xcom_pull("start", map_indexes=-1)


def current_run() -> str:
    """The id of the run, if the task can go on with it.

    It cannot when it has been cleared after a date was blocked or has failed, since the tasks that succeeded hold the
    file as it was. It then has Airflow clear the whole run, itself included.
    """
    from wayline.runs import ledger

    context = get_current_context()
    if (run_id := started_run()) is None:
        raise AirflowFailException("the run did not start")
    dag_run = context["dag_run"]
    is_cleared = dag_run.clear_number and dag_run.clear_number != context["ti"].xcom_pull(
        "start", key=CLEARED, map_indexes=-1
    )
    if is_cleared and ledger.needs_mending(run_id):
        from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator

        print("Clearing the whole run, so that its files and settings are read again.")
        same_run: dict[str, Any] = {"trigger_dag_id": dag_run.dag_id, "trigger_run_id": dag_run.run_id}
        TriggerDagRunOperator(
            task_id="clear",
            **same_run,
            logical_date=None,
            reset_dag_run=True,
            wait_for_completion=True,
            poke_interval=1,
        ).execute(context)
    return run_id


@contextmanager
def no_retry_on_bad_input() -> Iterator[None]:
    try:
        yield
    except tuple(LASTING) as error:
        raise AirflowFailException(str(error)) from None
