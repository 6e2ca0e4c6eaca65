"""One Airflow DAG for each transit dataset file."""

from wayline.datasets.registry import registered
from wayline.orchestration.wiring import pipeline

TABLES = ["pings"]

for dataset in registered("transit"):
    with pipeline(dataset) as tasks:
        step = tasks.step
        (
            tasks.start
            >> step("wayline.transit.reference:load_reference")
            >> step("wayline.transit.steps:ingest")
            >> step("wayline.transit.steps:clean")
            >> step("wayline.transit.gates:gate_clean")
            >> step("wayline.transit.steps:contextualize")
            >> step("wayline.transit.gates:gate_results")
            >> step("wayline.pipeline.publish:publish", tables=TABLES)
        )
