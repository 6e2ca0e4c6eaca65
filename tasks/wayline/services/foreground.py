"""Each service as one process in the foreground, for a container or a cluster's own supervisor."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from wayline.database.connection import connect
from wayline.database.migrations import migrate
from wayline.errors import SettingsError
from wayline.machine import addresses
from wayline.machine.home import cache_dir, home_dir
from wayline.roads.graph import build_graph, osrm_file
from wayline.runtime.python import environment
from wayline.services import airflow, spark, state

AIRFLOW_DATABASE = "WAYLINE_AIRFLOW_DATABASE_URL"
AIRFLOW_URL = "WAYLINE_AIRFLOW_URL"
AIRFLOW_PASSWORD = "WAYLINE_AIRFLOW_PASSWORD"
DEPLOY = "org.apache.spark.deploy"


@dataclass(frozen=True)
class Process:
    command: list[str]
    env: dict[str, str]

    def become(self) -> None:
        os.execvpe(self.command[0], self.command, self.env)


def spark_master(host: str, port: int) -> Process:
    return _spark_daemon("master.Master", host, port)


def spark_worker(host: str | None, port: int) -> Process:
    """Spark itself reads SPARK_WORKER_CORES and SPARK_WORKER_MEMORY."""
    master = _master()
    host = host or addresses.reach_spark(master)
    return _spark_daemon("worker.Worker", host, port, "--work-dir", str(state.folder("spark-work")), master)


def spark_driver(host: str, port: int) -> Process:
    """A Connect server that takes the cluster's secret as its token. With the master `local[*]`, it is all of Spark."""
    env = spark.variables(host) | {spark.TOKEN: _spark_secret()}
    master = given if (given := os.environ.get(addresses.SPARK, "")).startswith("local") else _master()
    return Process(spark.driver_command(state.folder("spark-driver"), master, host, port), env)


def airflow_setup() -> Process:
    """Prepare both databases, and the keys in the home that Airflow's processes share."""
    with connect() as database:
        migrate(database)
    return Process(airflow.cli("db", "migrate"), _airflow_variables())


def airflow_part(name: str, host: str, port: int) -> Process:
    listening = {"AIRFLOW__API__HOST": host, "AIRFLOW__API__PORT": str(port)}
    return Process(airflow.cli(*airflow.COMMANDS[name]), _airflow_variables() | listening)


def osrm(roads: Path, host: str, port: int) -> Process:
    graph = build_graph(roads, cache_dir() / "graphs")
    options = ["--ip", host, "--port", str(port), "--verbosity", "WARNING"]
    return Process([str(osrm_file("bin/osrm-routed")), str(graph), *options], dict(os.environ))


def _spark_daemon(kind: str, host: str, port: int, *arguments: str) -> Process:
    _spark_secret()
    env = spark.variables(host) | {"SPARK_SCALA_VERSION": "2.13"}  # Or a worker looks for a source tree.
    del env["PYTHONPATH"]  # The driver brings its own copy of wayline.
    # The REST port and the buttons in the web pages would take orders without the secret.
    settings = {
        "spark.master.rest.enabled": "false",
        "spark.ui.killEnabled": "false",
        "spark.worker.cleanup.enabled": "true",
    }
    file = spark.properties(state.folder(f"spark-{kind.partition('.')[0]}"), settings)
    options = ["--host", host, "--port", str(port), "--webui-port", "0", "--properties-file", str(file)]
    return Process(spark.program("spark-class", f"{DEPLOY}.{kind}", *options, *arguments), env)


def _master() -> str:
    if not (master := os.environ.get(addresses.SPARK, "")).startswith("spark://"):
        raise SettingsError(f"set {addresses.SPARK} to the master's address, as spark://host:7077.")
    return master


def _spark_secret() -> str:
    """Whoever reaches Spark without one can run any code."""
    secret = _required(addresses.SPARK_SECRET, "the secret that the cluster's processes share")
    if not re.fullmatch(r"[A-Za-z0-9_-]{16,}", secret):
        raise SettingsError(
            f"{addresses.SPARK_SECRET} must be 16 or more letters and digits. Try `openssl rand -hex 16`."
        )
    return secret


def _airflow_variables() -> dict[str, str]:
    """The embedded Airflow's settings, but for its addresses and its login."""
    database = _required(AIRFLOW_DATABASE, "the PostgreSQL URL of a database for Airflow")
    url = _required(AIRFLOW_URL, "the address by which tasks reach the API server")
    addresses.keep_private()
    if password := os.environ.get(AIRFLOW_PASSWORD):
        state.remember("airflow-login.secret", password)
    return (
        environment()
        | airflow.environment()
        | {
            "WAYLINE_HOME": str(home_dir()),
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"postgresql+psycopg://{database.partition('://')[2]}",
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{url.rstrip('/')}/execution/",
        }
    )


def _required(variable: str, meaning: str) -> str:
    if value := os.environ.get(variable):
        return value
    raise SettingsError(f"set {variable} to {meaning}.")
