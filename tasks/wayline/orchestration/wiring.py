"""A dataset's DAG, and the tasks that its module in dags/ puts in order."""

import runpy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import DAG, Asset, TriggerRule, conf, task

from wayline.datasets.registry import registered
from wayline.datasets.settings import Dataset
from wayline.errors import SettingsError
from wayline.kinds import ADVICE, Kind, Step, dag_module, kind_named
from wayline.orchestration import forms, run_tasks
from wayline.orchestration.documentation import documentation, step_documentation
from wayline.orchestration.operators import PublishOperator, StepOperator
from wayline.orchestration.timetable import LocalDays

RETRIES = {"retries": 2, "retry_delay": timedelta(seconds=5)}
WAIT: dict[str, Any] = {"mode": "reschedule", "timeout": 7 * 86400}
"""A waiting task holds no worker."""
BACKING_OFF = {"poke_interval": 60, "exponential_backoff": True, "max_wait": 300}
"""For an executor on which each look at whose turn it is may start a pod or a container."""


@dataclass
class _Loading:
    dataset: Dataset
    default_args: Mapping[str, Any]
    dags: list[DAG] = field(default_factory=list)


_loading: ContextVar[_Loading | None] = ContextVar("loading", default=None)


def datasets(kind: str) -> list[Dataset]:
    """Those that `run` and `up` have registered, or the one that `load_dag` has been given."""
    return [loading.dataset] if (loading := _loading.get()) else registered(kind)


def load_dag(dataset: Dataset, default_args: Mapping[str, Any] = {}) -> DAG:
    """Run the DAG module of the dataset's kind, for this dataset alone."""
    file, token = dag_module(dataset.kind), _loading.set(loading := _Loading(dataset, default_args))
    try:
        runpy.run_path(str(file))
        [dag] = loading.dags
    except Exception as error:
        raise SettingsError(f"{file} gives no DAG: {type(error).__name__}: {error}. {ADVICE}") from error
    finally:
        _loading.reset(token)
    return dag


@dataclass(frozen=True)
class Tasks:
    """Makes the tasks of one DAG. Calling it with a step gives the task that performs the step."""

    dag: DAG
    dataset: Dataset
    kind: Kind

    def __call__(self, step: Step) -> StepOperator:
        if not step.publishes:
            return StepOperator(**self._options(step))
        name = self.dataset.name
        assets = [Asset(f"{name}.{table}", f"wayline://{name}/{table}", group=name) for table in _published(self.kind)]
        return PublishOperator(**self._options(step), outlets=assets)

    def for_each(self, setting: str, step: Step) -> Any:
        """A mapped task. The step also takes the index of an item of the setting."""
        indexes = task(task_id=setting)(run_tasks.indexes)(setting)
        return StepOperator.partial(**self._options(step)).expand(index=indexes)

    def start(self) -> Any:
        """Records the run. Its id is all that passes between tasks, since their tables are in the lake."""

        @task
        def start() -> str:
            return run_tasks.start(self.dataset)

        return start()

    def wait_for_day_end(self, until: Callable[[Any], datetime]) -> Any:
        """Holds back a scheduled run or a backfill."""

        @task.sensor(poke_interval=300, **WAIT)
        def wait_for_day_end() -> bool:
            return run_tasks.has_ended(until)

        return wait_for_day_end()

    def take_turn(self) -> Any:
        """Waits until no other run of the dataset is past this point."""
        executor = self.dag.default_args.get("executor") or conf.get("core", "executor").partition(",")[0]
        looks: dict[str, Any] = {"poke_interval": 5} if "LocalExecutor" in executor else BACKING_OFF
        return task.sensor(**looks, **WAIT)(run_tasks.take_turn)()

    def report(self) -> Any:
        return task(trigger_rule=TriggerRule.ALL_DONE, do_xcom_push=False)(run_tasks.report)(self.kind.name)

    def finish(self) -> Any:
        return task(trigger_rule=TriggerRule.ALL_DONE)(run_tasks.finish)(self.kind.name)

    def _options(self, step: Step) -> dict[str, Any]:
        declared = self.kind.step(step.name)
        return {"task_id": step.name, "kind": self.kind.name, "doc_md": step_documentation(declared)}


@contextmanager
def dataset_dag(dataset: Dataset) -> Iterator[Tasks]:
    """The DAG, with the dataset's schedule and form. Airflow gets it only if its steps are in a possible order."""
    kind, loading = kind_named(dataset.kind), _loading.get()
    schedule, timetable = dataset.schedule, LocalDays(dataset.zone)
    if schedule:
        timetable = LocalDays(dataset.zone, dataset.is_daily, schedule.delay_minutes, schedule.refresh_minutes)
    with DAG(
        dataset.dag_id,
        description=f"The {dataset.kind} dataset {dataset.name}, from its source to PostGIS",
        doc_md=documentation(dataset, _published(kind)),
        schedule=timetable,
        start_date=datetime(1901, 1, 1, tzinfo=UTC),
        catchup=False,
        max_active_runs=1 if timetable.refresh_minutes else 16,
        default_args={**RETRIES, **(loading.default_args if loading else {})},
        params=forms.form(dataset, kind.editable),
        tags={"wayline", dataset.kind},
        auto_register=False,
    ) as dag:
        yield Tasks(dag, dataset, kind)
        if faults := list(_faults_of_order(dag, kind)):
            raise SettingsError(f"in {dag.dag_id}, {'; '.join(faults)}")
        dag.auto_register = True
    if loading:
        loading.dags.append(dag)


def _faults_of_order(dag: DAG, kind: Kind) -> Iterator[str]:
    if absent := {"start", "report", "finish", *(step.name for step in kind.steps)} - set(dag.task_ids):
        yield f"there is no task {min(absent)}"
        return
    before = {own.task_id: own.get_flat_relative_ids(upstream=True) for own in dag.tasks}
    for step in kind.steps:
        written = {table for other in kind.steps if other.name in before[step.name] for table in other.writes}
        for table in sorted(set(step.reads) - written):
            yield f"{step.name} reads {table}, which no step before it writes"
    later_gates = {name for name in kind.gates if "gate_results" in before[name]}  # They check their own tables.
    writers = {step.name for step in kind.steps if step.writes} - later_gates
    waits = {name: {"start"} for name in before} | {"gate_results": writers, "finish": set(before)}
    waits |= {step.name: {own.name for own in kind.steps} for step in kind.steps if step.publishes}
    waits["report"] = set(before) - {"finish"}
    for name, others in waits.items():
        if skipped := others - before.get(name, others) - {name}:
            yield f"{name} does not wait for {min(skipped)}"


def _published(kind: Kind) -> list[str]:
    return [table.read_as or table.name for table in kind.tables if table.stored == "daily"] + ["row_counts", "rejects"]
