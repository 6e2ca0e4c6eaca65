"""The end of the streaming query: decides each micro-batch and commits it. It runs beside Spark's driver."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from psycopg.conninfo import make_conninfo
from pyspark.sql import DataFrame

from wayline.database.connection import Connection, connect
from wayline.taxi.dispatch import Context
from wayline.taxi.proximity import nearest_spark
from wayline.taxi.streaming import results
from wayline.taxi.streaming.lease import require_lease
from wayline.taxi.streaming.live_dispatcher import LiveDispatcher
from wayline.taxi.streaming.merging import TAXIS

DECIDED_BY, AT_LEAST = 0.6, 0.25
"""Shares of the time between batches: when deciding stops, so that the commit is in time too, and the least that it
gets however slow Spark was."""


@dataclass
class Sink:
    database_url: str
    dataset: str
    job_id: str
    context: Context
    folder: Path
    max_road_m: float
    _dispatcher: LiveDispatcher | None = None

    def write(self, frame: DataFrame, batch: int) -> None:
        """A batch that Spark gives again after a failure does no harm: its requests are known, and its taxis the same.

        An error ends the query, so a dispatcher that is ahead of the database is never used again.
        """
        started, database, scenario = time.monotonic(), self._database, self.context.scenario
        rows = frame.toArrow().to_pandas()
        taxis, requests = rows[rows["stream"] == TAXIS], rows[rows["stream"] != TAXIS]
        if self._dispatcher is None:
            context = replace(self.context, finder=nearest_spark.finder(scenario.strategy, frame.sparkSession))
            left = results.open_plans(database, self.dataset), results.waiting_requests(database, self.dataset)
            self._dispatcher = LiveDispatcher(context, self.folder, self.max_road_m, *left)
        known = results.known_requests(database, self.dataset, requests["id"].tolist())
        requests, now_s = requests[~requests["id"].isin(known)], time.time()
        allowed_s = max(DECIDED_BY * scenario.batch_s - (time.monotonic() - started), AT_LEAST * scenario.batch_s)
        done = self._dispatcher.decide(now_s, taxis, requests, allowed_s)
        with database.transaction():
            require_lease(database, self.dataset, self.job_id)
            results.write(database, self.dataset, now_s, done)
            if len(rows) or done.considered:
                counts = done.taxis, len(requests), done.considered, len(done.assigned), done.compute_s
                database.execute(
                    "INSERT INTO live_batches VALUES (%s, %s, %s, %s, %s, to_timestamp(%s), %s, %s, %s, %s, %s)",
                    [self.dataset, self.job_id, batch, scenario.name, scenario.strategy, now_s, *counts],
                )

    @cached_property
    def _database(self) -> Connection:
        return connect(make_conninfo(self.database_url, application_name=f"wayline dispatch {self.dataset}"))
