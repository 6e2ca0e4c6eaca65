"""The embedded Airflow: its settings, its database, and the three processes behind the UI."""

import base64
import json
import os
import subprocess
import sys
import urllib.request
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path

from wayline.machine.home import PACKAGE, cache_dir, shipped
from wayline.runtime.installs import keep_in_cache, say, short_hash
from wayline.services import postgres, processes, state

API_SERVER, SCHEDULER = "airflow-api-server", "airflow-scheduler"
# `airflow standalone` would also open log servers, on every interface.
COMMANDS = {
    API_SERVER: ["api-server"],
    SCHEDULER: ["scheduler", "--skip-serve-logs"],
    "airflow-dag-processor": ["dag-processor"],
}
USER = "admin"
TEMPLATES_KEPT = 8
# Variables that the user has set take the place of these.
DEFAULTS = {
    "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
    "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
    "AIRFLOW__CORE__PARALLELISM": "4",
    "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
    "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "120",
    "AIRFLOW__SCHEDULER__ORPHANED_TASKS_CHECK_INTERVAL": "10",  # The tasks of a killed scheduler wait for this.
    "AIRFLOW__API__INSTANCE_NAME": "wayline",
    "AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES": "1",
    "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "150",
    "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "False",
    "AIRFLOW__OPENLINEAGE__NAMESPACE": "wayline",
    "AIRFLOW__OPENLINEAGE__EXECUTE_IN_THREAD": "True",
}
# Any of these chooses an OpenLineage backend.
LINEAGE_BACKENDS = (
    *("AIRFLOW__OPENLINEAGE__TRANSPORT", "AIRFLOW__OPENLINEAGE__CONFIG"),
    *("OPENLINEAGE_URL", "OPENLINEAGE_CONFIG", "OPENLINEAGE__TRANSPORT"),
)


def url() -> str:
    return f"http://{state.LOOPBACK}:{state.recall(f'{API_SERVER}.port')}"


def password() -> str:
    return state.secret("airflow-login")


def environment() -> dict[str, str]:
    home = state.folder("airflow")
    port = state.port(API_SERVER, running=bool(processes.running(API_SERVER)), preferred=8080)
    state.write_private(home / "passwords.json", json.dumps({USER: password()}))
    defaults = {key: os.environ.get(key, value) for key, value in DEFAULTS.items()}
    if not any(name.startswith(LINEAGE_BACKENDS) for name in os.environ):
        events = {"type": "file", "log_file_path": str(state.folder("openlineage") / "events.jsonl"), "append": True}
        defaults["AIRFLOW__OPENLINEAGE__TRANSPORT"] = json.dumps(events)
    return defaults | {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW_CONFIG": str(home / "airflow.cfg"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(shipped("dags")),
        "AIRFLOW__CORE__PLUGINS_FOLDER": str(PACKAGE / "orchestration" / "plugins"),
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": f"{USER}:admin",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{url()}/execution/",
        "AIRFLOW__CORE__FERNET_KEY": base64.urlsafe_b64encode(bytes.fromhex(state.secret("fernet-key"))).decode(),
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": postgres.url("airflow").replace("://", "+psycopg://", 1),
        "AIRFLOW__API__HOST": state.LOOPBACK,
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__SECRET_KEY": state.secret("api-key"),
        "AIRFLOW__API_AUTH__JWT_SECRET": state.secret("jwt-key"),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
    }


def migrate(env: Mapping[str, str]) -> None:
    marker = state.folder(postgres.NAME) / f"airflow-{version('apache-airflow')}.migrated"
    if marker.exists():
        return
    migration = partial(command, "airflow-migrate", ["db", "migrate"], env)
    if postgres.is_empty("airflow") and not (state.folder("airflow") / "airflow.cfg").exists():
        _copy_template(env, migration)
    else:
        say("Preparing Airflow's database")
        migration()
    marker.touch()


def _copy_template(env: Mapping[str, str], migration: Callable[[], None]) -> None:
    """A new database is the same for all homes whose users have set the same variables. It holds no secret."""
    own = environment()
    settings = sorted(
        f"{name}={value}" for name, value in env.items() if name.startswith("AIRFLOW") and name not in own
    )
    folder = cache_dir() / "airflow-databases" / short_hash(version("apache-airflow"), *settings)

    def fill(draft: Path) -> None:
        say("Preparing Airflow's database")
        migration()
        postgres.run_client("pg_dump", "airflow", f"--file={draft / 'tables.sql'}")

    keep_in_cache(folder, fill, most=TEMPLATES_KEPT)
    if postgres.is_empty("airflow"):
        options = ["--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1"]
        postgres.run_client("psql", "airflow", *options, f"--file={folder / 'tables.sql'}")


def command(name: str, arguments: list[str], env: Mapping[str, str]) -> None:
    """Run Airflow's own CLI, with its output in the log called `name`."""
    with processes.log_file(name).open("wb") as log:
        result = subprocess.run(cli(*arguments), env=env, stdout=log, stderr=log, check=False)
    if result.returncode:
        raise processes.failure(name, "failed")


def launch(name: str, env: Mapping[str, str]) -> None:
    """Start one of COMMANDS, without waiting for it."""
    if not processes.running(name):
        processes.start(name, cli(*COMMANDS[name]), env)


def start(env: Mapping[str, str]) -> None:
    for name in COMMANDS:
        launch(name, env)
    processes.wait_until(API_SERVER, lambda: _is_healthy("metadatabase"))
    processes.wait_until(SCHEDULER, lambda: _is_healthy("scheduler"))


def stop() -> None:
    processes.stop(list(COMMANDS))


def cli(*arguments: str) -> list[str]:
    module = "wayline.orchestration.warm_scheduler" if arguments[0] == "scheduler" else "airflow"
    return [sys.executable, "-P", "-m", module, *arguments]


def _is_healthy(part: str) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"{url()}/api/v2/monitor/health", timeout=10) as response:
            return bool(json.load(response)[part]["status"] == "healthy")
    except OSError:
        return False
