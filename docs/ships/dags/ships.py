"""One Airflow DAG for each dataset of ships."""

from wayline.airflow import dataset_dag, datasets, steps_of

for dataset in datasets("ships"):
    steps = steps_of("ships")
    with dataset_dag(dataset) as task:
        clean, gate_results, publish = task(steps.clean), task(steps.gate_results), task(steps.publish)
        task.start() >> task(steps.load_tiles) >> task(steps.ingest) >> task(steps.skip_unchanged) >> clean
        tessellate, finish = task(steps.tessellate), task.finish()
        clean >> task(steps.gate_clean) >> tessellate >> [task(steps.flows), task(steps.motifs)] >> gate_results
        gate_results >> publish
        publish >> task.report() >> finish
        publish >> finish
