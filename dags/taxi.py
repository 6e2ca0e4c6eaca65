"""Taxi trips to flows and dispatch scenarios, as one Airflow DAG for each taxi dataset.

wayline/taxi/steps.py says what each step does, and which tables it reads and writes.
"""

from airflow.sdk import TaskGroup

from wayline.airflow import dataset_dag, datasets
from wayline.taxi import steps

for dataset in datasets("taxi"):
    with dataset_dag(dataset) as task:
        with TaskGroup("reference_layers", prefix_group_id=False) as layers:
            task(steps.load_tiles)
            task(steps.build_roads)

        with TaskGroup("trips", prefix_group_id=False) as trips:
            task(steps.ingest) >> task(steps.skip_unchanged) >> task(steps.clean) >> task(steps.gate_clean)

        with TaskGroup("tiles_and_flows", prefix_group_id=False) as flows:
            task(steps.tessellate) >> [task(steps.flows), task(steps.motifs)]

        # Beside `route`, the task `scenarios` numbers the items of that setting. `simulate` is mapped over them.
        with TaskGroup("dispatch", prefix_group_id=False) as dispatch:
            task(steps.route) >> task.for_each("scenarios", steps.simulate)

        gate_results, publish, finish = task(steps.gate_results), task(steps.publish), task.finish()
        task.start() >> layers >> trips
        trips >> flows >> gate_results
        trips >> dispatch >> gate_results
        gate_results >> publish

        # report and finish run even after a failure. The second line holds finish back if only publish is cleared.
        publish >> task.report() >> finish
        publish >> finish
