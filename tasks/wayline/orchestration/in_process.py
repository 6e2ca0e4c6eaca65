"""Runs datasets' DAGs to their end, for when no scheduler is up. Several share the time that imports take.

usage: python -m wayline.orchestration.in_process PARENT INSTANT PRELOADS (DATASET_FILE CONF LOG)...

This process ends with the one whose id is PARENT, however that ends.
PRELOADS is 1 if the steps' libraries are to be imported first, while Spark starts.
"""

import gc
import json
import os
import signal
import sys
import threading
import time
from contextlib import ExitStack
from datetime import datetime
from itertools import batched
from pathlib import Path
from typing import Any

from wayline.datasets.files import load_dataset
from wayline.datasets.settings import Dataset
from wayline.errors import SettingsError
from wayline.orchestration.dag_runs import FAILED_EXIT
from wayline.orchestration.warm_scheduler import import_libraries
from wayline.runtime.installs import locked
from wayline.services import state
from wayline.services.airflow_internals import load_task_api


def run_dag(dataset: Dataset, instant: datetime, conf: dict[str, Any]) -> bool:
    """The run is recorded in Airflow's database like any other."""
    # Each process that a step starts imports this module again, and needs no Airflow.
    from wayline.orchestration.run_tasks import WITHOUT_SCHEDULER
    from wayline.orchestration.wiring import load_dag

    os.environ[WITHOUT_SCHEDULER] = "1"
    try:
        dag = load_dag(dataset)
    except SettingsError as error:
        from wayline.runs import ledger

        ledger.refuse(dataset, f"manual__{instant.isoformat()}", str(error))
        return False
    with ExitStack() as starting:
        # Two processes that register DAGs at once would collide in Airflow's tables.
        starting.enter_context(locked(state.folder("airflow") / "starting.lock"))
        dag.get_task("start").on_execute_callback = [lambda context: starting.close()]
        # Without a logical date, `test` would clear the DAG's whole history first.
        return bool(dag.test(run_after=instant, logical_date=instant, run_conf=conf).state == "success")


def _exit_code(instant: str, file: str, conf: str, log: str) -> int:
    with Path(log).open("ab") as output:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
    succeeded = run_dag(load_dataset(Path(file)), datetime.fromisoformat(instant), json.loads(conf))
    gc.freeze()  # At exit, Python would spend seconds on taking Airflow's objects apart.
    return 0 if succeeded else FAILED_EXIT


def _end_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def main(parent: str, instant: str, preloads: str, *wanted: str) -> int:
    _end_with(int(parent))
    os.register_at_fork(after_in_child=lambda: _end_with(os.getppid()))  # OpenLineage forks too.
    load_task_api()
    if preloads == "1":
        import_libraries()
    (first, *others), forks = batched(wanted, 3), []
    sys.stdout.flush()
    for other in others:
        if not (fork := os.fork()):
            return _exit_code(instant, *other)
        forks.append(fork)
    codes = {_exit_code(instant, *first)}
    codes |= {os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1]) for fork in forks}
    return max(codes) if codes <= {0, FAILED_EXIT} else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
