"""The whole streaming path on a synthetic city: real collector, PostGIS, Spark and OSRM."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, date, datetime

import numpy as np
import pytest

from tests.driving import dataset_file, registered_alone
from tests.shared_data import ROOT
from wayline.datasets.files import load_dataset
from wayline.errors import SettingsError
from wayline.geodesy import distance_m
from wayline.live.feeds import Playback
from wayline.live.sender import Sender
from wayline.live.server import serving
from wayline.machine import addresses
from wayline.machine.home import shipped
from wayline.synthetic.city import City
from wayline.synthetic.taxis import DemandPlan, write_demand
from wayline.taxi.streaming.job import live_context, running
from wayline.taxi.streaming.live import feeds
from wayline.taxi.streaming.recording import DROPOFF, PICKUP
from wayline.taxi.streaming.replaying import Replay
from wayline.taxi.streaming.trial import drivable_trips

PATIENCE_S = 300
QUERY_IS_ALIVE = "SELECT FROM pg_stat_activity WHERE application_name = 'wayline dispatch killed'"


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    plan = DemandPlan(date(2026, 3, 2), trips=40, faults=False)
    return write_demand(City(), plan, tmp_path_factory.mktemp("taxis")).dataset_file


@contextmanager
def dispatching(pipeline, file):
    command = [sys.executable, ROOT / "wayline", "dispatch", file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=pipeline.user_environment) as job:
        try:
            assert job.stdout.readline().startswith("Dispatching")
            yield job
        finally:
            job.kill()


def until(done, meanwhile):
    deadline = time.monotonic() + PATIENCE_S
    while not (answer := done()):
        assert time.monotonic() < deadline
        meanwhile()
    return answer


@pytest.mark.long
def test_a_job_that_is_killed_loses_no_request_and_assigns_none_twice(pipeline, history):
    scenarios = [{"name": "pooled", "taxis": 30, "batch_s": 1, "max_wait_s": 3000, "max_delay_s": 6000}]
    settings = {"source": {"live": True}, "travel_time_factor": 2, "scenarios": scenarios}
    file = dataset_file(history.parent, history, name="killed", **settings)
    dataset, (trips, router) = load_dataset(file), drivable_trips(load_dataset(history))

    def rows(query):
        return pipeline.rows(query.replace("OURS", "dataset = 'killed'"))

    def send(name, *columns):
        record = {"request_id": name, "time": round(time.time())} | trips[list(columns)].iloc[0].to_dict()
        sender.send("requests", json.dumps([record]).encode())

    def set_duty(available):
        records = [{"taxi_id": taxi + 1, "time": round(time.time(), 3), "available": available} for taxi in range(30)]
        sender.send("taxis", json.dumps(records).encode())

    with serving(feeds(dataset), addresses.database_url(), "token") as url, Sender(url, "token") as sender:
        city = Replay(sender, Playback(batch=25, shuffle=True, repeat=2), scenario := dataset.scenario(None))
        with dispatching(pipeline, file) as job:
            with pytest.raises(SettingsError, match="already"), running(dataset, live_context(dataset, scenario)):
                pass
            send("straddles", *PICKUP, "passengers")
            send("waits", *PICKUP, *DROPOFF)
            until(lambda: sender.ask("requests", request_id="waits")["parts"], lambda: time.sleep(0.2))
            city.start_fleet(trips, router, 100)
            started = city.fleet.places(time.time())
            city.play(trips, np.linspace(0, 3, 30))
            until(lambda: city.taken, city.drive)
            set_duty(False)
            city.play(trips, np.zeros(40))
            until(lambda: rows("SELECT FROM live_requests WHERE OURS AND status = 'waiting'"), city.drive)
            assert rows(QUERY_IS_ALIVE)
            job.kill()
        until(lambda: not rows(QUERY_IS_ALIVE), city.drive)
        before = rows("SELECT * FROM live_assignments WHERE OURS")
        set_duty(True)
        city.play(trips, np.linspace(0, 1, 10))
        send("straddles", *DROPOFF)
        send("waits", *PICKUP, *DROPOFF)
        with dispatching(pipeline, file) as job:
            assert city.settle(PATIENCE_S)
            job.terminate()
            assert job.wait(PATIENCE_S) == 0
        [told] = sender.ask("requests", request_id="straddles")["parts"][:1]
        [plan] = sender.ask("taxis", taxi_id=told["taxi_id"])["plans"]

    assert rows("SELECT count(DISTINCT request_id) FROM live_requests WHERE OURS") == [(city.sent + 2,)]
    assert rows("SELECT DISTINCT status FROM live_requests WHERE OURS") == [("assigned",)]
    assert len(city.taken) == city.sent
    assert set() < set(before) < set(rows("SELECT * FROM live_assignments WHERE OURS"))
    assert "straddles" in {stop["request"]["request_id"] for stop in plan["stops"]}
    assert distance_m(*started.T, *city.fleet.places(time.time()).T).max() > 10
    # Every ride still under way is in the plan of its own taxi and of no other, whichever job assigned it.
    planned = rows(
        """SELECT stop -> 'request' ->> 'request_id', (stop -> 'request' ->> 'part')::int, taxi_id
           FROM live_plans, json_array_elements(stops) stop WHERE OURS AND stop ->> 'action' = 'dropoff'"""
    )
    assigned = "SELECT request_id, part, taxi_id FROM live_assignments WHERE OURS"
    assert len(planned) == len(set(planned))
    assert set(rows(f"{assigned} AND dropoff_time > now()")) <= set(planned) <= set(rows(assigned))
    assert rows("SELECT sum(assigned), count(DISTINCT job_id) FROM live_batches WHERE OURS") == [
        (len(rows(assigned)), 2)
    ]


@pytest.mark.long
def test_airflow_runs_a_bounded_trial_with_a_strategy_on_spark(pipeline, history):
    from airflow.dag_processing.dagbag import DagBag

    scenarios = [{"name": "few", "taxis": 1}, {"name": "many", "taxis": 40, "batch_s": 1, "max_wait_s": 900}]
    dataset = load_dataset(dataset_file(history.parent, history, name="tried", scenarios=scenarios))
    conf = {"scenario": "many", "strategy": "multi-knn", "seconds": 2, "rate": 5}
    with registered_alone(dataset):
        dag, now = DagBag(shipped("dags") / "trials.py").dags["trial_tried"], datetime.now(UTC)
        assert dag.test(run_after=now, logical_date=now, run_conf=conf).state == "success"
    [(strategy, taxis, requests, assigned, whole)] = pipeline.rows(
        """SELECT strategy, max(taxis), sum(new_requests), sum(assigned), bool_and(total_s > compute_s)
           FROM live_batches WHERE dataset = 'tried:trial' GROUP BY 1"""
    )
    assert (strategy, taxis, requests, whole) == ("multi-knn", 40, 11, True)
    assert assigned >= 9
