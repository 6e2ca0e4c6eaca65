"""One Airflow DAG for each taxi dataset file."""

from wayline.datasets.registry import registered
from wayline.orchestration.wiring import pipeline

TABLES = ["rides", "taxi_legs", "dispatch_batches", "scenario_results", "travel_time_factors"]
TABLES += ["moves", "day_tiles", "od_flow_parts", "tile_flow_parts", "motif_parts"]

for dataset in registered("taxi"):
    with pipeline(dataset, editable=["scenarios"]) as tasks:
        step = tasks.step
        ingest = step("wayline.taxi.steps:ingest")
        cleaned = step("wayline.taxi.gates:gate_clean")
        results = step("wayline.taxi.gates:gate_results")
        references = [step("wayline.trajectories.flow_steps:load_tiles"), step("wayline.taxi.reference:build_roads")]
        counts = [step("wayline.trajectories.flow_steps:flows"), step("wayline.trajectories.flow_steps:motifs")]

        tasks.start >> references >> ingest >> tasks.skip_unchanged() >> step("wayline.taxi.steps:clean") >> cleaned
        cleaned >> step("wayline.trajectories.flow_steps:tessellate") >> counts >> results
        (
            cleaned
            >> step("wayline.taxi.steps:route")
            >> tasks.for_each("scenarios", "wayline.taxi.steps:simulate")
            >> results
        )
        results >> tasks.publish("wayline.pipeline.publish:publish", TABLES)
