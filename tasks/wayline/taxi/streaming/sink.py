"""The end of the streaming query: decides each micro-batch and commits it. It runs beside Spark's driver."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pyspark.sql import DataFrame

from wayline.database.connection import Connection, connect, try_lock
from wayline.errors import ServiceError
from wayline.taxi import nearest_spark
from wayline.taxi.dispatch import Context
from wayline.taxi.streaming import results
from wayline.taxi.streaming.live_dispatcher import LiveDispatcher
from wayline.taxi.streaming.merging import TAXIS

LEASE = "dispatch"
"""The lock that a job's process holds, with the dataset's name, for as long as it lives."""


@dataclass
class Sink:
    database_url: str
    dataset: str
    job_id: str
    context: Context
    folder: Path
    max_road_m: float
    _desk: LiveDispatcher | None = None

    def write(self, frame: DataFrame, batch: int) -> None:
        """A batch that Spark gives again after a failure does no harm: its requests are known, and its taxis the same.

        An error ends the query, so a dispatcher that is ahead of the database is never used again.
        """
        database, scenario = self._database, self.context.scenario
        rows = frame.toArrow().to_pandas()
        taxis, requests = rows[rows["stream"] == TAXIS], rows[rows["stream"] != TAXIS]
        if self._desk is None:
            context = replace(self.context, finder=nearest_spark.finder(scenario.strategy, frame.sparkSession))
            left = results.open_plans(database, self.dataset), results.waiting_requests(database, self.dataset)
            self._desk = LiveDispatcher(context, self.folder, self.max_road_m, *left)
        known = results.known_requests(database, self.dataset, requests["id"].tolist())
        requests, now_s = requests[~requests["id"].isin(known)], time.time()
        done = self._desk.decide(now_s, taxis, requests)
        with database.transaction():
            self._check_lease()
            results.write(database, self.dataset, now_s, done)
            if len(rows) or done.considered:
                counts = done.taxis, len(requests), done.considered, len(done.assigned), done.compute_s
                database.execute(
                    "INSERT INTO live_batches VALUES (%s, %s, %s, %s, %s, to_timestamp(%s), %s, %s, %s, %s, %s)",
                    [self.dataset, self.job_id, batch, scenario.name, scenario.strategy, now_s, *counts],
                )

    @cached_property
    def _database(self) -> Connection:
        database = connect(self.database_url)
        database.execute("SELECT set_config('application_name', %s, false)", [f"wayline dispatch {self.dataset}"])
        return database

    def _check_lease(self) -> None:
        """Ends a query whose job has gone. The row's lock keeps a new job from starting until this batch is in."""
        query = "SELECT FROM wayline_internal.dispatch_jobs WHERE dataset = %s AND job_id = %s FOR UPDATE"
        is_current = self._database.execute(query, [self.dataset, self.job_id]).rowcount
        if not is_current or try_lock(self._database, LEASE, self.dataset):
            raise ServiceError(f"the dispatch job of {self.dataset} has ended, so its query ends too")
