"""Runs a dataset's DAG to its end in this process, for when no scheduler is up.

usage: python -m wayline.orchestration.in_process DATASET_FILE INSTANT CONF [PIPE]

PIPE is a file descriptor whose other end the parent holds. This process ends with the parent, however that ends.
"""

import gc
import json
import os
import signal
import sys
import threading
from datetime import datetime
from pathlib import Path
from typing import Any

from wayline.datasets.files import load_dataset
from wayline.datasets.settings import Dataset
from wayline.errors import SettingsError
from wayline.orchestration.dag_runs import FAILED_EXIT
from wayline.orchestration.run_tasks import WITHOUT_SCHEDULER
from wayline.orchestration.wiring import load_dag


def run_dag(dataset: Dataset, instant: datetime, conf: dict[str, Any]) -> bool:
    """The run is recorded in Airflow's database like any other."""
    os.environ[WITHOUT_SCHEDULER] = "1"
    try:
        dag = load_dag(dataset)
    except SettingsError as error:
        from wayline.runs import ledger

        ledger.refuse(dataset, f"manual__{instant.isoformat()}", str(error))
        return False
    # Without a logical date, `test` would clear the DAG's whole history first.
    return bool(dag.test(run_after=instant, logical_date=instant, run_conf=conf).state == "success")


def _end_with(pipe: int) -> None:
    os.read(pipe, 1)
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    file, instant, conf, *pipe = sys.argv[1:]
    if pipe:
        threading.Thread(target=_end_with, args=[int(pipe[0])], daemon=True).start()
    succeeded = run_dag(load_dataset(Path(file)), datetime.fromisoformat(instant), json.loads(conf))
    gc.freeze()  # At exit, Python would spend seconds on taking Airflow's objects apart.
    sys.exit(0 if succeeded else FAILED_EXIT)
