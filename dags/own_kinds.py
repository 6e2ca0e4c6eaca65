"""The Airflow DAGs of the kinds that users have added. Their DAG modules are in WAYLINE_HOME/kinds/dags."""

from wayline.airflow import load_dags
from wayline.datasets.registry import registered
from wayline.kinds import users_file

load_dags([dataset for dataset in registered() if users_file(dataset.kind)], notice_id="own_kinds_unreadable")
