"""One Airflow DAG for each dataset file."""

from wayline.datasets.registry import registered
from wayline.orchestration.wiring import add_dag

for dataset in registered():
    add_dag(dataset)
