"""wayline in a team's own Airflow. A DAG file needs only:

from wayline.airflow import add_dags

add_dags(__file__, "datasets")
"""

import os
from functools import partial
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowFailException

from wayline.datasets.registry import read_folder
from wayline.datasets.settings import Dataset
from wayline.errors import SettingsError
from wayline.orchestration.operators import no_retry_on_bad_input
from wayline.orchestration.wiring import add_dag


def add_dags(dag_file: str | os.PathLike[str], folder: str | os.PathLike[str] = ".", **default_args: Any) -> None:
    """Add a DAG for each dataset file in `folder`, which starts at the DAG file. No service or URL is asked anything.

    `default_args` go to every task, such as `queue`, `pool` or `on_failure_callback`.
    """
    place = Path(dag_file).parent / folder
    datasets, problems = read_folder(place)
    if not datasets:
        raise SettingsError("\n".join(problems) or f"{place} has no dataset files, whose names end in .yaml")
    for dataset in datasets:
        add_dag(dataset, default_args | {"pre_execute": partial(_prepare, dataset)})
    if problems:
        _add_notice(f"{Path(dag_file).stem}_unreadable", "\n".join(problems))


def _prepare(dataset: Dataset, context: Any) -> None:
    from wayline.orchestration.connections import use_connections
    from wayline.runs import ledger

    ledger.FILES_HERE[dataset.name] = dataset.file
    with no_retry_on_bad_input():
        use_connections()


def _add_notice(dag_id: str, problems: str) -> None:
    """An import error would take the file's other DAGs with it."""

    @task
    def explain() -> None:
        raise AirflowFailException(problems)

    text = "".join(f"    {line}\n" for line in problems.splitlines())
    with DAG(dag_id, description="Dataset files that have no DAG", doc_md=text, tags={"wayline"}):
        explain()
