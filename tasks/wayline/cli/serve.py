"""`serve`: one service in the foreground."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from wayline.errors import SettingsError
from wayline.services import foreground, state


class Role(enum.StrEnum):
    SPARK_MASTER = "spark-master"
    SPARK_WORKER = "spark-worker"
    SPARK_DRIVER = "spark-driver"
    AIRFLOW_SETUP = "airflow-setup"
    AIRFLOW_API_SERVER = "airflow-api-server"
    AIRFLOW_SCHEDULER = "airflow-scheduler"
    AIRFLOW_DAG_PROCESSOR = "airflow-dag-processor"
    OSRM = "osrm"


HOST_HELP = "The name or address to listen on. By default loopback; for a worker, its address towards the master."
PORTS = {Role.SPARK_MASTER: 7077, Role.SPARK_DRIVER: 15002, Role.AIRFLOW_API_SERVER: 8080, Role.OSRM: 5000}


def serve(
    role: Annotated[Role, typer.Argument(metavar="ROLE", help=f"One of {', '.join(Role)}.")],
    address: Annotated[str | None, typer.Option("--host", help=HOST_HELP)] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The role's usual port by default.")] = None,
    roads: Annotated[Path | None, typer.Option(help="For osrm: an OpenStreetMap file.")] = None,
) -> None:
    """Run one service in the foreground, in a container or on a machine of a cluster."""
    host, port = address or state.LOOPBACK, port or PORTS.get(role, 0)
    match role:
        case Role.SPARK_MASTER:
            process = foreground.spark_master(host, port)
        case Role.SPARK_WORKER:
            process = foreground.spark_worker(address, port)
        case Role.SPARK_DRIVER:
            process = foreground.spark_driver(host, port)
        case Role.AIRFLOW_SETUP:
            process = foreground.airflow_setup()
        case Role.OSRM:
            if roads is None:
                raise SettingsError("osrm needs --roads, an OpenStreetMap file")
            process = foreground.osrm(roads, host, port)
        case _:
            process = foreground.airflow_part(role, host, port)
    process.become()
