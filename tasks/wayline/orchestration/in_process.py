"""Runs a dataset's DAG to its end in this process, for when no scheduler is up.

usage: python -m wayline.orchestration.in_process KIND DAG_ID INSTANT CONF
"""

import json
import sys
from datetime import datetime
from typing import Any

from airflow.dag_processing.dagbag import DagBag

from wayline.errors import WaylineError
from wayline.home import shipped
from wayline.orchestration.dag_runs import FAILED_EXIT


def run_dag(kind: str, dag_id: str, instant: datetime, conf: dict[str, Any]) -> bool:
    """The run is recorded in Airflow's database like any other."""
    bag = DagBag(shipped("dags") / f"{kind}.py")
    if dag_id not in bag.dags:
        raise WaylineError(f"there is no DAG {dag_id}: {bag.import_errors}")
    # Without a logical date, `test` would clear the DAG's whole history first.
    return bool(bag.dags[dag_id].test(run_after=instant, logical_date=instant, run_conf=conf).state == "success")


if __name__ == "__main__":
    kind, dag_id, instant, conf = sys.argv[1:]
    sys.exit(0 if run_dag(kind, dag_id, datetime.fromisoformat(instant), json.loads(conf)) else FAILED_EXIT)
