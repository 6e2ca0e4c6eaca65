"""What every kind's DAG is built from. Parsing a DAG imports no step, so it stays quick."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import DAG, TriggerRule, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

from wayline.datasets.settings import Dataset
from wayline.orchestration import forms
from wayline.orchestration.dates import AUTOMATIC, period_of_run
from wayline.orchestration.documentation import documentation
from wayline.orchestration.operators import Publish, Step, assets, no_retry_on_bad_input
from wayline.orchestration.timetable import LocalDays

RETRIES = {"retries": 2, "retry_delay": timedelta(seconds=5)}
WAIT: dict[str, Any] = {"mode": "reschedule", "timeout": 7 * 86400}
"""A waiting task holds no worker."""


@dataclass(frozen=True)
class Tasks:
    dataset: Dataset
    start: Any
    """The first task. Its result, the run's id, is all that passes between tasks; their data is in the lake."""

    def step(self, function: str, **arguments: Any) -> Any:
        """A task named after the function, which is given as 'module:function'."""
        return self._task(Step, function, arguments)

    def publish(self, function: str, tables: Sequence[str]) -> Any:
        """The step that writes `tables`, each of which is an asset."""
        return self._task(Publish, function, {"tables": tables}, outlets=assets(self.dataset.name, tables))

    def skip_unchanged(self) -> Any:
        return self.step("wayline.pipeline.changes:skip_unchanged")

    def for_each(self, setting: str, function: str) -> Any:
        """A mapped task, with the `index` of each item of that setting."""
        name = function.partition(":")[2]
        items = _count_items.override(task_id=setting)(self.start, setting, name)
        return Step.partial(task_id=name, run=self.start, function=function).expand_kwargs(items)

    def take_turn(self) -> Any:
        """A task that waits until no other run of the dataset is past its own."""
        return _take_turn.override(task_id="take_turn")(self.start)

    def after_day_end(self, function: str, step: Any) -> Any:
        """`step`, behind a wait if the dataset runs daily. The function gives the instant to wait for."""
        if not self.dataset.schedule or self.dataset.schedule.refresh_minutes:
            return step
        wait = _wait_for_day_end.override(task_id="wait_for_day_end")(self.start, function)
        wait >> step
        return wait

    def _task(self, operator: type[Step], function: str, arguments: dict[str, Any], **options: Any) -> Step:
        name = function.partition(":")[2]
        return operator(task_id=name, run=self.start, name=name, function=function, arguments=arguments, **options)


@contextmanager
def pipeline(dataset: Dataset, editable: Sequence[str] = (), lasting: Sequence[str] = ()) -> Iterator[Tasks]:
    """Yield the means to wire a DAG. On leaving, the report and a last task are put after all the others.

    `editable` names the settings that the form can change, and `lasting` the lake tables that later runs join up with.
    """

    @task
    def start() -> str:
        from wayline.pipeline import ledger

        context = get_current_context()
        dag_run, params = context["dag_run"], context["params"]
        with no_retry_on_bad_input():
            return ledger.begin(
                forms.edited(dataset, editable, params),
                period_of_run(dag_run, params, dataset.zone),
                dag_run.run_id,
                forced=params["force"],
                scheduled=dag_run.run_type == "scheduled",
            )

    schedule, timetable = dataset.schedule, LocalDays(dataset.zone)
    if schedule:
        timetable = LocalDays(dataset.zone, schedule.every == "daily", schedule.delay_minutes, schedule.refresh_minutes)
    with DAG(
        dataset.dag_id,
        description=f"The {dataset.kind} dataset {dataset.name}, from its source to PostGIS",
        schedule=timetable,
        start_date=datetime(1901, 1, 1, tzinfo=UTC),
        catchup=False,
        max_active_runs=1 if timetable.refresh_minutes else 16,
        default_args=RETRIES,
        params=forms.form(dataset, editable),
        tags={"wayline", dataset.kind},
    ) as dag:
        run: Any = start()
        yield Tasks(dataset, run)
        dag.doc_md = documentation(dataset, [a.uri.rpartition("/")[2] for step in dag.tasks for a in step.outlets])
        dag.leaves >> _report.override(task_id="report")(run) >> _finish.override(task_id="finish")(run, list(lasting))


@task
def _count_items(run: str, setting: str, name: str) -> list[dict[str, Any]]:
    from wayline.pipeline import ledger

    # Mapping over nothing would skip all the tasks that follow.
    indexes = range(max(1, len(ledger.settings_of(run)[setting])))
    return [{"name": f"{name}.{index}", "arguments": {"index": index}} for index in indexes]


@task.sensor(poke_interval=5, **WAIT)
def _take_turn(run: str) -> bool:
    from wayline.pipeline import turns

    return turns.take_turn(run)


@task.sensor(poke_interval=300, **WAIT)
def _wait_for_day_end(run: str, function: str) -> bool:
    from wayline.pipeline import ledger

    if get_current_context()["dag_run"].run_type not in AUTOMATIC:
        return True
    print("Waiting until", end := ledger.ask(run, function))
    return bool(end <= datetime.now(UTC))


@task(trigger_rule=TriggerRule.ALL_DONE, do_xcom_push=False)
def _report(run: str | None) -> None:
    from wayline.pipeline import ledger

    if run is not None:
        print(ledger.look_back(run, "report", "wayline.reports.steps:report"))


@task(trigger_rule=TriggerRule.ALL_DONE)
def _finish(run: str | None, lasting: list[str]) -> None:
    from wayline.pipeline import ledger

    if run is None:
        raise AirflowFailException("the run did not start")
    print(ledger.ask(run, "wayline.pipeline.retention:prune", lasting=lasting))
    with no_retry_on_bad_input():
        ledger.finish(run)
