"""What a DAG module is written with, and what loads those modules into a team's own Airflow:

from wayline.airflow import add_dags
add_dags(__file__, "datasets")
"""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowFailException

from wayline.datasets.registry import read_folder
from wayline.datasets.settings import Dataset
from wayline.errors import SettingsError
from wayline.kinds import kind_named
from wayline.orchestration.operators import no_retry_on_bad_input
from wayline.orchestration.wiring import dataset_dag, datasets, load_dag

__all__ = ["add_dags", "dataset_dag", "datasets", "steps_of"]


def steps_of(kind: str) -> SimpleNamespace:
    """The steps of a user's kind, whose file cannot be imported."""
    return SimpleNamespace(**{own.name: own for own in kind_named(kind).steps})


def add_dags(dag_file: str | os.PathLike[str], folder: str | os.PathLike[str] = ".", **default_args: Any) -> None:
    """Add a DAG for each dataset file in `folder`, which starts at the DAG file. No service or URL is asked anything.

    `default_args` go to every task, such as `queue`, `pool` or `on_failure_callback`.
    """
    place = Path(dag_file).parent / folder
    found, problems = read_folder(place)
    if not found:
        raise SettingsError("\n".join(problems) or f"{place} has no dataset files, whose names end in .yaml")
    default_args["pre_execute"] = partial(_prepare, {dataset.name: dataset.file for dataset in found})
    load_dags(found, f"{Path(dag_file).stem}_unreadable", default_args, problems)


def load_dags(
    found: Sequence[Dataset], notice_id: str, default_args: Mapping[str, Any] = {}, problems: Sequence[str] = ()
) -> None:
    """An import error would take the other DAGs with it, so the DAG `notice_id` tells of those that cannot be made."""
    for dataset in found:
        try:
            load_dag(dataset, default_args)
        except SettingsError as error:
            problems = [*problems, f"No DAG for {dataset.file}: {error}"]

    @task
    def explain() -> None:
        raise AirflowFailException(text)

    if text := "".join(f"    {line}\n" for problem in problems for line in problem.splitlines()):
        with DAG(notice_id, description="Dataset files that have no DAG", doc_md=text, tags={"wayline"}):
            explain()


def _prepare(files: Mapping[str, Path], context: Any) -> None:
    from wayline.orchestration.connections import use_connections
    from wayline.runs import ledger

    ledger.FILES_HERE.update(files)
    with no_retry_on_bad_input():
        use_connections()
