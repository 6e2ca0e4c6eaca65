"""Vehicle positions to times at every stop, as one Airflow DAG for each transit dataset.

wayline/transit/steps.py says what each step does, and which tables it reads and writes.
"""

from airflow.sdk import TaskGroup

from wayline.airflow import dataset_dag, datasets
from wayline.transit import steps

for dataset in datasets("transit"):
    with dataset_dag(dataset) as task:
        with TaskGroup("reference_layers", prefix_group_id=False) as layers:
            task(steps.load_reference)
            task(steps.load_tiles)

        with TaskGroup("feed", prefix_group_id=False) as feed:
            ingest = task(steps.ingest)
            ingest >> task(steps.skip_unchanged) >> task(steps.clean) >> task(steps.gate_clean)
            if dataset.is_daily:
                task.wait_for_day_end(steps.service_end) >> ingest

        with TaskGroup("service", prefix_group_id=False) as service:
            matched = task(steps.read_trip_updates) >> task(steps.match_trips)
            matched >> task(steps.contextualize) >> task(steps.measure_service)

        with TaskGroup("tiles_and_flows", prefix_group_id=False) as flows:
            task(steps.tessellate) >> [task(steps.flows), task(steps.motifs)]

        publish, finish = task(steps.publish), task.finish()
        checked = task.start() >> layers >> feed >> service >> flows >> task(steps.gate_results)
        checked >> task(steps.predict) >> publish  # After the gate, so that no date learns from one that is blocked.

        # report and finish run even after a failure. The second line holds finish back if only publish is cleared.
        publish >> task.report() >> finish
        publish >> finish
