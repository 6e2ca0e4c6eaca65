"""What every kind's DAG is built from. Parsing a DAG imports no step, so it stays quick."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import DAG, Param, TriggerRule, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

from wayline.datasets.settings import Dataset
from wayline.errors import InputError, SettingsError
from wayline.orchestration.dates import period_of

RETRIES = {"retries": 2, "retry_delay": timedelta(seconds=5)}


@dataclass(frozen=True)
class Tasks:
    start: Any
    """The first task. Its result, the run's id, is all that passes between tasks; their data is in the lake."""
    step: Callable[..., Any]
    """`step("module:function", **arguments)` makes a task named after the function."""
    for_each: Callable[[str, str], Any]
    """`for_each("scenarios", "module:function")` makes a mapped task, with the `index` of each item of that setting."""
    take_turn: Callable[[], Any]
    """Makes a task that waits, holding no worker, until no other run of the dataset is past its own."""


@contextmanager
def pipeline(dataset: Dataset, editable: Sequence[str] = ()) -> Iterator[Tasks]:
    """Yield the means to wire a DAG. On leaving, a last task is put after all the others."""

    @task
    def start() -> str:
        from wayline.pipeline import ledger

        context = get_current_context()
        with _no_retry_on_bad_input():
            return ledger.begin(dataset, period_of(context["params"]), context["run_id"])

    @task(do_xcom_push=False)
    def perform(run: str, name: str, function: str, arguments: dict[str, Any]) -> None:
        from wayline.pipeline import ledger

        with _no_retry_on_bad_input():
            print(ledger.perform(run, name, function, **arguments))

    @task
    def count_items(run: str, setting: str, name: str) -> list[dict[str, Any]]:
        from wayline.pipeline import ledger

        # Mapping over nothing would skip all the tasks that follow.
        indexes = range(max(1, len(ledger.settings_of(run)[setting])))
        return [{"name": f"{name}.{index}", "arguments": {"index": index}} for index in indexes]

    @task.sensor(mode="reschedule", poke_interval=5, timeout=7 * 86400)
    def take_turn(run: str) -> bool:
        from wayline.pipeline import turns

        return turns.take_turn(run)

    @task(trigger_rule=TriggerRule.ALL_DONE, do_xcom_push=False)
    def report(run: str | None) -> None:
        from wayline.pipeline import ledger

        if run is not None:
            print(ledger.look_back(run, "report", "wayline.reports.steps:report"))

    @task(trigger_rule=TriggerRule.ALL_DONE)
    def finish(run: str | None) -> None:
        from wayline.pipeline import ledger

        if run is None:
            raise AirflowFailException("the run did not start")
        with _no_retry_on_bad_input():
            ledger.finish(run)

    def step(function: str, **arguments: Any) -> Any:
        name = function.partition(":")[2]
        return perform.override(task_id=name)(run, name, function, arguments)

    def for_each(setting: str, function: str) -> Any:
        name = function.partition(":")[2]
        items = count_items.override(task_id=setting)(run, setting, name)
        return perform.override(task_id=name).partial(run=run, function=function).expand_kwargs(items)

    with DAG(
        dataset.dag_id,
        schedule=None,
        start_date=datetime(1970, 1, 1, tzinfo=UTC),
        catchup=False,
        default_args=RETRIES,
        params={
            "date": _date_param("Date", "One local date. Leave all three empty for every date in the input."),
            "from": _date_param("From", "The first date of a range."),
            "to": _date_param("To", "The last date of that range."),
        },
        tags={"wayline", dataset.kind},
    ) as dag:
        run: Any = start()
        yield Tasks(run, step, for_each, lambda: take_turn(run))
        leaves = dag.leaves
        leaves >> report(run) >> finish(run)


def _date_param(title: str, description: str) -> Param:
    return Param(None, type=["null", "string"], format="date", title=title, description=description)


@contextmanager
def _no_retry_on_bad_input() -> Iterator[None]:
    try:
        yield
    except (InputError, SettingsError) as error:
        raise AirflowFailException(str(error)) from None
