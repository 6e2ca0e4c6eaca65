"""Starts DAG runs and follows them: through the scheduler while the services are up, and otherwise in a child."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
import psutil
import psycopg

from wayline.database.connection import connect
from wayline.datasets.settings import Dataset
from wayline.errors import ServiceError, SettingsError
from wayline.machine import addresses
from wayline.runtime.installs import say
from wayline.services import airflow, postgres, processes, stack
from wayline.services.airflow_internals import has_succeeded

FAILED_EXIT = 3
"""Of a child whose DAG ran to its end and failed."""
RESTARTS = 2


@dataclass(frozen=True)
class DagRun:
    id: str
    succeeded: Callable[[], bool | None]
    """None while it is running."""
    logs: str


type Wanted = Sequence[tuple[Dataset, Mapping[str, Any]]]
"""Datasets, each with the conf of its run."""


@contextmanager
def started(wanted: Wanted, env: Mapping[str, str], needs_spark: bool = True) -> Iterator[list[DagRun]]:
    """They go on side by side. A stopped Spark starts at once if a run surely `needs_spark`, or else when asked for."""
    instant = datetime.now(UTC)
    run_id = f"manual__{instant.isoformat()}"
    with ExitStack() as runs:
        if stack.is_up():
            yield [runs.enter_context(_scheduled(dataset, run_id, conf, env)) for dataset, conf in wanted]
        else:
            child = runs.enter_context(closing(_Child(wanted, instant, env, needs_spark)))
            child.begin()
            yield [
                DagRun(run_id, partial(child.succeeded, dataset, run_id), str(child.log(dataset)))
                for dataset, _ in wanted
            ]


def reload_dags(env: Mapping[str, str]) -> None:
    """Have Airflow see new dataset files now, rather than within half a minute."""
    airflow.command("airflow-reload", ["dags", "reserialize"], env)


class _Child:
    """Airflow and the tasks in one. So if it is killed or loses its database, its runs start anew."""

    def __init__(self, wanted: Wanted, instant: datetime, env: Mapping[str, str], needs_spark: bool) -> None:
        self._wanted, self._instant, self._env, self._needs_spark = wanted, instant, env, needs_spark
        self._bell = self.log(wanted[0][0]).with_suffix(f".{os.getpid()}.bell")
        self._starts: list[tuple[subprocess.Popen[bytes], datetime]] = []
        """Each with the time at which the database had started."""
        self._has_spark, self._warming = False, ExitStack()

    def log(self, dataset: Dataset) -> Path:
        return processes.log_file(f"{dataset.dag_id}-{self._instant:%Y%m%dT%H%M%S}")

    def begin(self) -> None:
        command = [sys.executable, "-P", "-m", "wayline.orchestration.in_process", str(os.getpid())]
        command += [self._instant.isoformat(), f"{self._needs_spark:d}"]
        for dataset, conf in self._wanted:
            command += [str(dataset.file), json.dumps(conf), str(self.log(dataset))]
        env, database_start = {**self._env, addresses.SPARK_BELL: str(self._bell)}, _database_start()
        with self.log(self._wanted[0][0]).open("ab") as output:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(command, env=env, **streams)
        self._starts.append((process, database_start))

    def succeeded(self, dataset: Dataset, run_id: str) -> bool | None:
        if not self._has_spark and (self._needs_spark or self._bell.exists()):
            self._has_spark = True
            if self._needs_spark:
                self._warming.enter_context(stack.warming_spark(self._env))
            stack.start_spark()
        process, database_start = self._starts[-1]
        code = process.poll()
        if code == 0 or (dataset is not self._wanted[-1][0] and _has_succeeded(dataset, run_id)):
            return True
        if code is None:
            return None
        # A database that is soon back leaves the child alive, with a task failed that Airflow does not try again.
        if (code == FAILED_EXIT and _database_start() == database_start) or len(self._starts) > RESTARTS:
            return False
        say("The run was cut short. Starting it again.")
        self.begin()
        return None

    def close(self) -> None:
        self._warming.close()
        for process, _ in self._starts[-1:]:
            forks = psutil.Process(process.pid).children() if process.poll() is None else []
            process.kill()
            processes.kill(forks)
            process.wait()
        self._bell.unlink(missing_ok=True)


def _has_succeeded(dataset: Dataset, run_id: str) -> bool:
    with suppress(psycopg.OperationalError), connect(postgres.url("airflow"), patient=True) as database:
        return has_succeeded(database, dataset.dag_id, run_id)
    return False


def _database_start() -> datetime:
    """When the server of Airflow's database started. Waits for it, if it is away."""
    with connect(postgres.url("airflow"), patient=True) as database:
        return database.execute("SELECT pg_postmaster_start_time()").fetchall()[0][0]


@contextmanager
def _scheduled(dataset: Dataset, run_id: str, conf: Mapping[str, Any], env: Mapping[str, str]) -> Iterator[DagRun]:
    with httpx.Client(base_url=airflow.url(), timeout=120, trust_env=False) as client:

        def call(method: str, path: str, body: Any = None, missing_ok: bool = False) -> Any:
            try:
                response = client.request(method, path, json=body)
                if response.status_code in {401, 403} and path != "/auth/token":
                    login = call("POST", "/auth/token", {"username": airflow.USER, "password": airflow.password()})
                    client.headers["Authorization"] = f"Bearer {login['access_token']}"
                    response = client.request(method, path, json=body)
                return None if missing_ok and response.status_code == 404 else response.raise_for_status().json()
            except httpx.HTTPError as error:
                raise ServiceError(f"Airflow did not answer as expected: {str(error).splitlines()[0]}") from None

        dag_path = f"/api/v2/dags/{dataset.dag_id}"
        run_path = f"{dag_path}/dagRuns/{quote(run_id)}"
        dag = call("GET", dag_path, missing_ok=True)
        if dag is None or dag["is_stale"]:
            reload_dags(env)
            if not call("GET", dag_path, missing_ok=True):
                raise SettingsError(
                    f"Airflow has no DAG {dataset.dag_id}. The list of DAGs at {airflow.url()} says why."
                )
        elif dag["is_paused"]:
            raise SettingsError(f"the DAG {dataset.dag_id} is paused. Switch it on at {airflow.url()}.")
        call("POST", f"{dag_path}/dagRuns", {"dag_run_id": run_id, "logical_date": None, "conf": conf})

        def succeeded() -> bool | None:
            deadline = time.monotonic() + addresses.PATIENCE_S
            while True:
                try:
                    if not processes.running(airflow.SCHEDULER):
                        raise processes.failure(airflow.SCHEDULER, "has stopped")
                    return {"success": True, "failed": False}.get(call("GET", run_path)["state"])
                except ServiceError:
                    if not stack.is_up() or time.monotonic() > deadline:
                        raise
                time.sleep(1)  # While `up` is in force, what has died comes back.

        try:
            yield DagRun(run_id, succeeded, f"{airflow.url()}/dags/{dataset.dag_id}/runs/{quote(run_id)}")
        except KeyboardInterrupt:
            with suppress(ServiceError):
                call("PATCH", run_path, {"state": "failed"})
            raise
