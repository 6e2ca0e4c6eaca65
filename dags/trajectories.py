"""People's traces to stays, trips, flows and motifs, as one Airflow DAG for each trajectories dataset.

wayline/trajectories/steps.py says what each step does, and which tables it reads and writes.
"""

from airflow.sdk import TaskGroup

from wayline.airflow import dataset_dag, datasets
from wayline.trajectories import steps

for dataset in datasets("trajectories"):
    with dataset_dag(dataset) as task:
        with TaskGroup("reference", prefix_group_id=False) as reference:
            task(steps.load_tiles) >> task(steps.load_roads)

        with TaskGroup("traces", prefix_group_id=False) as traces:
            task(steps.ingest) >> task(steps.skip_unchanged) >> task(steps.clean) >> task(steps.gate_clean)

        # A stay may span dates, so from here on the runs of one dataset go one at a time.
        with TaskGroup("stays_and_trips", prefix_group_id=False) as stays:
            task.take_turn() >> task(steps.stays)

        with TaskGroup("tiles_and_flows", prefix_group_id=False) as flows:
            task(steps.tessellate) >> [task(steps.flows), task(steps.motifs)]

        publish, finish = task(steps.publish), task.finish()
        task.start() >> reference >> traces >> stays >> flows >> task(steps.gate_results) >> publish

        # report and finish run even after a failure. The second line holds finish back if only publish is cleared.
        publish >> task.report() >> finish
        publish >> finish
