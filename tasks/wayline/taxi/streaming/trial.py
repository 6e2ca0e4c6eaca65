"""A bounded run of the whole streaming path on historic trips: replay, collector, Spark, dispatcher and PostGIS."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from psycopg.rows import dict_row

from wayline.database.connection import connect
from wayline.database.migrations import migrate
from wayline.errors import WaylineError
from wayline.geodesy import Floats
from wayline.live.feeds import Playback
from wayline.live.sender import Sender
from wayline.live.server import serving
from wayline.machine import addresses
from wayline.roads.router import Router
from wayline.taxi.dispatch import Context
from wayline.taxi.routing.calibration import TravelFactors, fit_factors
from wayline.taxi.routing.reference import live_router
from wayline.taxi.settings import Scenario, Settings
from wayline.taxi.streaming.job import TRIPS_REMEMBERED, Job, running
from wayline.taxi.streaming.live import feeds
from wayline.taxi.streaming.recording import DROPOFF, PICKUP, recorded_trips
from wayline.taxi.streaming.replaying import Replay

WATCH_S = 2.0
WARM_UP_LIMIT_S = 600.0
ROWS_IN_A_BODY = 10_000

_SUMMARY = """
SELECT * FROM (
    SELECT count(DISTINCT request_id) AS requests, count(taxi_id) AS assigned,
           count(*) FILTER (WHERE status = 'waiting') AS waiting,
           count(*) FILTER (WHERE status = 'unserved') AS unserved,
           avg(date_part('epoch', assigned_time - request_time)) AS answer_mean_s,
           avg(date_part('epoch', pickup_time - request_time)) AS wait_mean_s
    FROM live_requests LEFT JOIN live_assignments USING (dataset, request_id, part) WHERE dataset = %(name)s
) requests, (
    SELECT count(*) AS batches, percentile_cont(0.5) WITHIN GROUP (ORDER BY total_s) AS batch_median_s,
           percentile_cont(0.95) WITHIN GROUP (ORDER BY total_s) AS batch_p95_s
    FROM live_batches WHERE dataset = %(name)s AND batch > %(batch)s
) batches"""


@dataclass
class Trial:
    job: Job
    replay: Replay
    trips: pd.DataFrame
    context: Context
    _watched_at: float = 0.0

    def watch(self) -> bool:
        if time.monotonic() > self._watched_at + WATCH_S:
            self.job.watch()
            self._watched_at = time.monotonic()
        return True

    def play(self, due_s: Floats) -> None:
        self.replay.play(self.trips, due_s, self.watch)

    def drain(self, limit_s: float) -> None:
        """Drive on until the dispatcher has seen every request sent, and the time of that batch is stored."""
        query = """SELECT coalesce(sum(new_requests), 0) FROM live_batches WHERE dataset = %s AND total_s IS NOT NULL"""
        deadline = time.monotonic() + limit_s
        while self.watch() and (seen := self.job.database.execute(query, [self.job.name]).fetchall()[0][0]) < (
            self.replay.sent
        ):
            if time.monotonic() > deadline:
                raise WaylineError(f"after {limit_s:g} s, dispatch has seen {seen:,} of {self.replay.sent:,} requests")
            self.replay.drive()


def run_trial(dataset: Settings, scenario: Scenario, seconds: float, rate: float) -> dict[str, Any]:
    """Send `rate` requests a second, and sum up. The rows stay until the dataset's next trial."""
    trips, router = drivable_trips(dataset)
    with on_trial(dataset, scenario, trips, router) as trial:
        first = trial.job.batch
        trial.play(np.arange(0, seconds, 1 / rate))
        trial.drain(scenario.max_wait_s + WARM_UP_LIMIT_S)
    with connect() as database:
        [summary] = database.cursor(row_factory=dict_row).execute(_SUMMARY, {"name": trial.job.name, "batch": first})
    return {"sent": trial.replay.sent, **summary, "real_time": summary["batch_p95_s"] <= scenario.batch_s}


def drivable_trips(dataset: Settings) -> tuple[pd.DataFrame, Router]:
    """The first of the recorded trips with both ends near a road, so that a trial's load is what it says."""
    trips, router = recorded_trips(dataset, Playback())[0].head(TRIPS_REMEMBERED).copy(), live_router(dataset)
    off_m = np.zeros(len(trips))
    for end in (PICKUP, DROPOFF):
        trips[end], metres = router.snap(trips[end].to_numpy())
        off_m = np.maximum(off_m, metres)
    return trips[off_m <= dataset.cleaning.max_road_distance_m], router


@contextmanager
def on_trial(dataset: Settings, scenario: Scenario, trips: pd.DataFrame, router: Router) -> Iterator[Trial]:
    """Yields once the fleet is known and a first request has been through, which loads all that a batch needs."""
    name, token, places = f"{dataset.name}:trial", secrets.token_hex(), trips[PICKUP + DROPOFF].to_numpy()
    context = Context(scenario, router, _factors(dataset, trips, router), expected_places=places.reshape(-1, 2))
    with connect() as database:
        migrate(database)
    with (
        running(dataset, context, name, afresh=True) as job,
        serving(feeds(dataset, name), addresses.database_url(), token) as url,
        Sender(url, token) as sender,
    ):
        trial = Trial(job, Replay(sender, Playback(batch=ROWS_IN_A_BODY), scenario), trips, context)
        trial.replay.start_fleet(trips, router, dataset.cleaning.max_road_distance_m)
        trial.play(np.zeros(1))
        trial.drain(WARM_UP_LIMIT_S)
        yield trial


def _factors(dataset: Settings, trips: pd.DataFrame, router: Router) -> TravelFactors:
    """The trips are played at another hour than their own, so one factor serves: the median of those fitted."""
    factor = dataset.travel_time_factor
    if factor == "auto":
        some = trips.iloc[:: 1 + len(trips) // 2000]
        observed_s = (some["dropoff_time"] - some["pickup_time"]).dt.total_seconds().to_numpy()
        free_flow_s = router.pairs(some[PICKUP].to_numpy(), some[DROPOFF].to_numpy())[0]
        factor = float(np.median(fit_factors(np.zeros(len(some)), observed_s, free_flow_s, "UTC").factors.by_hour))
    return TravelFactors.constant(dataset.zone, factor)
