"""`up`, `down` and `status`."""

from pathlib import Path
from typing import Annotated

import typer
from psycopg.conninfo import conninfo_to_dict

from wayline.database.connection import connect
from wayline.database.migrations import migrate
from wayline.datasets.files import load_dataset
from wayline.datasets.registry import register, registered
from wayline.machine import addresses
from wayline.machine.home import home_dir
from wayline.orchestration.dag_runs import reload_dags
from wayline.services import airflow, postgres, processes, spark, stack

WARM_UP_S = 20


def up(
    files: Annotated[list[Path] | None, typer.Argument(metavar="[DATASET.yaml]...", help="Datasets to add.")] = None,
) -> None:
    """Keep PostGIS, Spark and Airflow running, with a DAG for each dataset that has been run or is given here."""
    for dataset in [load_dataset(file) for file in files or ()]:
        register(dataset)
    with stack.using(stack.Need.SCHEDULER) as env:
        with connect(env[addresses.DATABASE]) as database:
            migrate(database)
        with stack.warming_spark(env, WARM_UP_S):
            reload_dags(env)
        stack.keep_up()
    status()


def down() -> None:
    """Stop the services. All data stays."""
    stack.down()
    print("The services are stopped.")


def status() -> None:
    """Show which services are running, with their addresses and the login."""
    external = stack.external_settings()
    lines = {"Home": str(home_dir())}
    if url := external.get(addresses.DATABASE):
        parts = conninfo_to_dict(url)
        lines["PostGIS"] = f"external: {parts.get('dbname', '')} on {parts.get('host', 'this machine')}"
    else:
        lines["PostGIS"] = postgres.url("wayline") if processes.running(postgres.NAME) else "stopped"
    master = external.get(addresses.SPARK, "local").partition(";")[0]
    lines["Spark"] = f"running, on {spark.master()}" if processes.running(spark.NAME) else "stopped"
    if master.startswith("sc://"):
        lines["Spark"] = f"external: {master}"
    stopped = [name for name in airflow.COMMANDS if not processes.running(name)]
    if not stopped:
        lines |= {"Airflow": airflow.url(), "Login": f"{airflow.USER} / {airflow.password()}"}
    elif len(stopped) == len(airflow.COMMANDS):
        lines["Airflow"] = "stopped"
    else:
        lines["Airflow"] = f"{', '.join(stopped)} stopped; `wayline up` starts what is missing"
    lines["DAGs"] = ", ".join(dataset.dag_id for dataset in registered()) or "none; add one with `wayline up FILE`"
    for title, value in lines.items():
        print(f"{title:<8} {value}")
