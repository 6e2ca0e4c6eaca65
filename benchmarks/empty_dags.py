"""For each dataset's DAG, one of the same shape whose tasks do nothing. `small_days` gives Airflow this file."""

import runpy
from datetime import UTC, datetime

from airflow.sdk import DAG, task
from airflow.sdk.definitions._internal.contextmanager import DagContext

from wayline.machine.home import shipped


def nothing() -> None:
    """An EmptyOperator would never be started: the scheduler marks it done."""


runpy.run_path(str(shipped("dags") / "transit.py"))
for real, _ in [DagContext.autoregistered_dags.pop() for _ in range(len(DagContext.autoregistered_dags))]:
    with DAG(f"empty_{real.dag_id}", schedule=real.timetable, start_date=datetime(1901, 1, 1, tzinfo=UTC)):
        steps = {name: task(task_id=name)(nothing)() for name in real.task_ids}
        for step in real.tasks:
            steps[step.task_id] >> [steps[name] for name in step.downstream_task_ids]
