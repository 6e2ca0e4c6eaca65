"""One Airflow DAG for each trajectories dataset file."""

from wayline.datasets.registry import registered
from wayline.orchestration.wiring import pipeline

TABLES = ["points", "object_days", "stays", "moves", "day_tiles", "od_flow_parts", "tile_flow_parts", "motif_parts"]

for dataset in registered("trajectories"):
    with pipeline(dataset, lasting=["carry", "found_stays", "links", "row_counts"]) as tasks:
        step = tasks.step
        (
            tasks.start
            >> step("wayline.trajectories.flow_steps:load_tiles")
            >> step("wayline.trajectories.steps:ingest")
            >> tasks.skip_unchanged()
            >> step("wayline.trajectories.steps:clean")
            >> step("wayline.trajectories.gates:gate_clean")
            >> tasks.take_turn()
            >> step("wayline.trajectories.days:stays")
            >> step("wayline.trajectories.flow_steps:tessellate")
            >> [step("wayline.trajectories.flow_steps:flows"), step("wayline.trajectories.flow_steps:motifs")]
            >> step("wayline.trajectories.gates:gate_results")
            >> tasks.publish("wayline.trajectories.steps:publish", TABLES)
        )
