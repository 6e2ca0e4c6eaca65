"""Starts a DAG run and follows it: through the scheduler while the services are up, and otherwise in a child."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx
import psycopg

from wayline.database.connection import connect
from wayline.datasets.settings import Dataset
from wayline.errors import ServiceError, SettingsError
from wayline.machine import addresses
from wayline.runtime.installs import locked, say
from wayline.services import airflow, postgres, processes, stack, state
from wayline.services.airflow_internals import has_run

FAILED_EXIT = 3
"""Of a child whose DAG ran to its end and failed."""
RESTARTS = 2


@dataclass(frozen=True)
class DagRun:
    id: str
    succeeded: Callable[[], bool | None]
    """None while it is running."""
    logs: str


@contextmanager
def started(
    dataset: Dataset, conf: Mapping[str, Any], env: Mapping[str, str], needs_spark: bool = True
) -> Iterator[DagRun]:
    """A stopped Spark is started beside a run that surely `needs_spark`, and otherwise when a task asks for it."""
    instant = datetime.now(UTC)
    start = _scheduled if stack.is_up() else partial(_in_child, needs_spark=needs_spark)
    with start(dataset, instant, f"manual__{instant.isoformat()}", conf, env) as run:
        yield run


def reload_dags(env: Mapping[str, str]) -> None:
    """Have Airflow see new dataset files now, rather than within half a minute."""
    airflow.command("airflow-reload", ["dags", "reserialize"], env)


@contextmanager
def _in_child(
    dataset: Dataset, instant: datetime, run_id: str, conf: Mapping[str, Any], env: Mapping[str, str], needs_spark: bool
) -> Iterator[DagRun]:
    log = processes.log_file(f"{dataset.dag_id}-{instant:%Y%m%dT%H%M%S}")
    lifeline, bell, has_spark = os.pipe(), log.with_suffix(f".{os.getpid()}.bell"), False
    env = {**env, addresses.SPARK_BELL: str(bell)}
    arguments = [str(dataset.file), instant.isoformat(), json.dumps(conf), str(lifeline[0])]
    children: list[subprocess.Popen[bytes]] = []
    database_starts: list[datetime] = []

    def begin() -> None:
        database_starts.append(_database_start())
        # Two children that register DAGs at once would collide in Airflow's tables.
        with log.open("ab") as output, locked(state.folder("airflow") / "starting.lock"):
            command = [sys.executable, "-P", "-m", "wayline.orchestration.in_process", *arguments]
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            children.append(subprocess.Popen(command, env=env, pass_fds=[lifeline[0]], **streams))
            while children[-1].poll() is None and not _is_known(dataset.dag_id, run_id):
                time.sleep(0.2)

    def succeeded() -> bool | None:
        """The child is Airflow and the tasks in one, so if it is killed or loses its database, the run starts anew."""
        nonlocal has_spark
        if not has_spark and (has_spark := needs_spark or bell.exists()):
            stack.start_spark()
        if (code := children[-1].poll()) is None:
            return None
        # A database that is soon back leaves the child alive, with a task failed that Airflow does not try again.
        has_ended = code == 0 or (code == FAILED_EXIT and _database_start() == database_starts[-1])
        if has_ended or len(children) > RESTARTS:
            return code == 0
        say("The run was cut short. Starting it again.")
        begin()
        return None

    try:
        begin()
        yield DagRun(run_id, succeeded, str(log))
    finally:
        for child in children[-1:]:
            child.kill()
            child.wait()
        bell.unlink(missing_ok=True)
        for end in lifeline:
            os.close(end)


def _is_known(dag_id: str, run_id: str) -> bool:
    with suppress(psycopg.OperationalError), connect(postgres.url("airflow"), patient=True) as database:
        return has_run(database, dag_id, run_id)
    return False


def _database_start() -> datetime:
    """When the server of Airflow's database started. Waits for it, if it is away."""
    with connect(postgres.url("airflow"), patient=True) as database:
        return database.execute("SELECT pg_postmaster_start_time()").fetchall()[0][0]


@contextmanager
def _scheduled(
    dataset: Dataset, instant: datetime, run_id: str, conf: Mapping[str, Any], env: Mapping[str, str]
) -> Iterator[DagRun]:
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
