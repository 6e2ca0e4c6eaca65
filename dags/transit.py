"""One Airflow DAG for each transit dataset file."""

from wayline.datasets.registry import registered
from wayline.orchestration.wiring import pipeline

TABLES = ["pings", "stop_visits", "trips_performed", "scheduled_trips", "stop_radius"]
TABLES += ["stays", "moves", "day_tiles", "od_flow_parts", "tile_flow_parts", "motif_parts"]

for dataset in registered("transit"):
    with pipeline(dataset) as tasks:
        step = tasks.step
        reference = step("wayline.transit.reference:load_reference")
        tiles = step("wayline.trajectories.flow_steps:load_tiles")
        ingest = step("wayline.transit.steps:ingest")
        tasks.start >> [reference, tiles] >> tasks.after_day_end("wayline.transit.day_end:service_end", ingest)
        (
            ingest
            >> tasks.skip_unchanged()
            >> step("wayline.transit.steps:clean")
            >> step("wayline.transit.gates:gate_clean")
            >> step("wayline.transit.steps:match_trips")
            >> step("wayline.transit.steps:contextualize")
            >> step("wayline.transit.steps:measure_service")
            >> step("wayline.trajectories.flow_steps:tessellate")
            >> [step("wayline.trajectories.flow_steps:flows"), step("wayline.trajectories.flow_steps:motifs")]
            >> step("wayline.transit.gates:gate_results")
            >> tasks.publish("wayline.pipeline.publish:publish", TABLES)
        )
