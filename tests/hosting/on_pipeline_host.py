"""What the pipeline's host does in test_hosts.py: a run, and streaming dispatch that loses a batch and starts again.

usage: python -m tests.hosting.on_pipeline_host FOLDER
"""

import json
import os
import sys
import time
from contextlib import closing, suppress
from datetime import date
from pathlib import Path

from tests.driving import dataset_file, wayline
from tests.faults.locks import lock_table, waiting
from tests.homes import transit_rows, until
from wayline.database.connection import connect
from wayline.datasets.files import load_dataset
from wayline.errors import ServiceError
from wayline.machine import addresses
from wayline.services import stack
from wayline.synthetic.city import City
from wayline.synthetic.residents import write_districts
from wayline.synthetic.taxis import DemandPlan, write_demand
from wayline.synthetic.transit import TransitPlan, write_transit

DAY = date(2026, 3, 2)


def write_buses(folder):
    base = write_transit(city := City(blocks=6), TransitPlan(DAY, routes=2, trips_per_route=4), folder).dataset_file
    write_districts(city, folder / "districts.geojson")
    return dataset_file(folder, base, name="spread", tiles={"path": "districts.geojson", "id_column": "id"})


def dispatch_across_a_restart(folder):
    """Returns what became of a request whose batch was cut short."""
    from wayline.taxi.streaming import intake
    from wayline.taxi.streaming.job import live_context, running
    from wayline.taxi.streaming.recording import DROPOFF, PICKUP
    from wayline.taxi.streaming.trial import drivable_trips

    history = write_demand(City(blocks=6), DemandPlan(DAY, trips=10, faults=False), folder).dataset_file
    scenarios = [{"name": "one", "taxis": 1, "batch_s": 1, "max_wait_s": 3000, "max_delay_s": 6000, "silent_s": 900}]
    settings = {"source": {"live": True}, "travel_time_factor": 2, "scenarios": scenarios}
    dataset = load_dataset(dataset_file(folder, history, name="restarted", **settings))
    trip = drivable_trips(load_dataset(history))[0][[*PICKUP, *DROPOFF]].iloc[0].to_dict()
    context = live_context(dataset, dataset.scenario(None))
    with connect() as database:

        def send(stream, **record):
            body = json.dumps([record | {"time": round(time.time())}]).encode()
            assert intake.store(dataset.name, dataset.zone, stream, database, body).stored

        with running(dataset, context) as job, closing(lock_table(addresses.database_url(), "live_requests")) as lock:
            send("requests", request_id="cut", **trip)
            database.execute("SELECT pg_terminate_backend(%s)", [waiting(lock)[0]])
            with suppress(ServiceError):
                until(job.watch, "the query to fail")
        send("taxis", taxi_id="1", lon=trip["pickup_lon"], lat=trip["pickup_lat"], available=True)
        with running(dataset, context) as job:
            query = "SELECT request_id, taxi_id FROM live_assignments WHERE dataset = 'restarted'"
            return until(lambda: job.watch() or database.execute(query).fetchall(), "the assignment")


def main(folder):
    with stack.using(stack.Need.PIPELINE) as env:
        result = wayline("run", write_buses(folder))
        assert result.returncode == 0, result.stdout + result.stderr
        os.environ.update(env)
        print(json.dumps([transit_rows("spread"), dispatch_across_a_restart(folder)]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
