"""A small day with the services up, and Airflow's backfill of 30, beside DAGs of the same shape with empty tasks.

`small_days:day` and `small_days:backfill` take one of the two.
"""

import json
import os
import shutil
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from benchmarks import workloads
from benchmarks.harness import REAL_SETS, Bench, command
from wayline.database.connection import connect
from wayline.services import airflow, postgres
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit

NEEDS_SERVICES = False
MONTH = TransitPlan(workloads.FIRST, days=30, routes=3, trips_per_route=44)
"""Each day has about as many rows as wmata's."""
AT_ONCE = 4


def measure(bench: Bench) -> None:
    bench.shared("wmata")
    month = write_transit(City(blocks=16), MONTH, bench.folder / "month").dataset_file
    _add_empty_dags(bench.folder / "empty")
    try:
        command("up", REAL_SETS / "wmata.yaml", month)
        with httpx.Client(base_url=airflow.url(), trust_env=False, timeout=120) as api:
            login = api.post("/auth/token", json={"username": airflow.USER, "password": airflow.password()})
            api.headers["Authorization"] = f"Bearer {login.json()['access_token']}"
            if "backfill" not in bench.parts:
                _beside_empty(bench, "wmata's day", partial(_trigger, api), "transit_wmata", 3)
                bench.note("wmata's day: rows read", f"{_rows_read('wmata'):,}")
            if "day" not in bench.parts:
                _beside_empty(bench, "backfill", partial(_backfill, api), "transit_synthetic_transit", 0)
                bench.note("backfill: rows read a day", f"{_rows_read('synthetic_transit') // MONTH.days:,}")
                published = _value("wayline", "SELECT count(*) FROM published_days WHERE dataset <> 'wmata'")
                bench.same("backfill: dates published", published, MONTH.days)
    finally:
        command("down")


def _add_empty_dags(folder: Path) -> None:
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("empty_dags.py"), folder)
    local = "airflow.dag_processing.bundles.local.LocalDagBundle"
    bundles = {"dags-folder": {}, "empty": {"path": str(folder)}}
    listed = [{"name": name, "classpath": local, "kwargs": options} for name, options in bundles.items()]
    os.environ["AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST"] = json.dumps(listed)


def _beside_empty(bench: Bench, what: str, start: Callable[[str], int], dag: str, repeats: int) -> None:
    def run(name: str) -> None:
        """Watched in Airflow's database, which costs its API server nothing."""
        own = f"SELECT count(*) FROM dag_run WHERE dag_id = '{name}' AND state ="
        with connect(postgres.url("airflow")) as database:
            wanted = database.execute(f"{own} 'success'").fetchall()[0][0] + start(name)
            while database.execute(f"{own} 'success'").fetchall()[0][0] < wanted:
                if database.execute(f"{own} 'failed'").fetchall()[0][0]:
                    raise RuntimeError(f"a run of {name} failed")
                time.sleep(0.2)

    ours = bench.time(f"{what}: wayline", partial(run, dag), repeats)
    theirs = bench.time(f"{what}: empty tasks", partial(run, f"empty_{dag}"), repeats)
    done = "SELECT count(*) FROM task_instance WHERE state = 'success' AND dag_id = '{}'"
    counts = (_value("airflow", done.format(name)) for name in (dag, f"empty_{dag}"))
    bench.same(f"{what}: tasks run, of the empty DAG's", *counts)
    bench.at_most(f"{what}: beside empty tasks", ours.warm_s, theirs.warm_s, 3)


def _trigger(api: httpx.Client, dag: str) -> int:
    api.post(f"/api/v2/dags/{dag}/dagRuns", json={"logical_date": None, "conf": {"force": True}}).raise_for_status()
    return 1


def _backfill(api: httpx.Client, dag: str) -> int:
    last = workloads.FIRST + timedelta(MONTH.days - 1)
    dates = {"from_date": f"{workloads.FIRST}T00:00:00Z", "to_date": f"{last}T00:00:00Z"}
    api.post("/api/v2/backfills", json={"dag_id": dag, "max_active_runs": AT_ONCE} | dates).raise_for_status()
    return MONTH.days


def _rows_read(dataset: str) -> Any:
    where = f"dataset = '{dataset}' AND stage = 'clean' AND outcome = 'read'"
    return _value("wayline", f"SELECT sum(rows)::bigint FROM row_counts WHERE {where}")


def _value(database: str, query: str) -> Any:
    with connect(postgres.url(database)) as connection:
        return connection.execute(query).fetchall()[0][0]
