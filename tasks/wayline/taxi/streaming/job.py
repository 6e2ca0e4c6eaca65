"""Starts the streaming query of a dataset on Spark, and watches it."""

import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np
import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.streaming import DataStreamWriter, StreamingQuery

from wayline.database.connection import Connection, connect
from wayline.errors import ServiceError, SettingsError
from wayline.geodesy import Floats
from wayline.keyed import spark
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.reports.day import fetch
from wayline.runtime.pyspark_internals import spark_schema
from wayline.taxi.dispatch import Context
from wayline.taxi.dispatch.catalogue import find_policy
from wayline.taxi.routing.calibration import TravelFactors
from wayline.taxi.routing.reference import live_router
from wayline.taxi.settings import Scenario, Settings
from wayline.taxi.speeds.choice import DrivingSpeeds
from wayline.taxi.streaming import lease, messages
from wayline.taxi.streaming.merging import RECORDS, Merger
from wayline.taxi.streaming.sink import Sink
from wayline.taxi.streaming.source import QueueReader, queue_source

TAXIS_IN_A_BUCKET = 50_000
TRIPS_REMEMBERED = 30_000
SLOW_START, MOST_STARTS = "failed to connect back", 5
"""Spark gives each Python process of a query 10 s to start, which a busy machine can miss."""
SPARK_SETTINGS = {
    "spark.sql.streaming.minBatchesToRetain": "20",
    "spark.sql.streaming.numRecentProgressUpdates": "20",
    "spark.sql.streaming.stopActiveRunOnRestart": "true",
    # Without Hadoop's native library, each file of a checkpoint costs several child processes. These write fewer.
    "spark.sql.streaming.checkpoint.fileChecksum.enabled": "false",
}
WITH_RENAMES = "org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager"
WITHOUT_RENAMES = "org.apache.spark.internal.io.cloud.AbortableStreamBasedCheckpointFileManager"


class Job:
    def __init__(self, database: Connection, name: str, job_id: str, start: Callable[[], StreamingQuery]) -> None:
        self.database, self.name, self.id = database, name, job_id
        self.batch = -1
        """The latest that has ended."""
        self._start, self._starts = start, 0
        self._query: StreamingQuery | None = None

    def watch(self) -> None:
        """Start the query if need be, and store the times of the batches that have ended. Raises its error."""
        failure: object
        try:
            if self._query is None:
                self._starts += 1
                self._query = self._start()
            self._store_times(self._query)
            failure = None if self._query.isActive else self._query.exception() or "it was stopped from outside"
        except PySparkException as error:
            failure = error
        if failure and SLOW_START in str(failure) and self._starts < MOST_STARTS:
            self._query = None
        elif failure:
            # Spark passes on the whole Python traceback, whose last error is the cause.
            causes = re.findall(r"^[\w.]+(?:Error|Exception|Shutdown): (.+)", str(failure), re.MULTILINE)
            raise ServiceError(f"streaming dispatch stopped: {causes[-1] if causes else str(failure).splitlines()[0]}")

    def stop(self) -> None:
        if self._query:
            with suppress(PySparkException):
                self._query.stop()

    def _store_times(self, query: StreamingQuery) -> None:
        for progress in query.recentProgress:
            if progress.batchId > self.batch and "addBatch" in progress.durationMs:
                self.batch = progress.batchId
                self.database.execute(
                    "UPDATE live_batches SET total_s = %s WHERE dataset = %s AND job_id = %s AND batch = %s",
                    [progress.durationMs["triggerExecution"] / 1000, self.name, self.id, self.batch],
                )


def live_context(dataset: Settings, scenario: Scenario) -> Context:
    """With the speeds and factors of the latest published date, and the places of earlier requests."""
    with connect() as database:
        return Context(
            scenario,
            live_router(dataset, _speeds(database, dataset)),
            _factors(database, dataset),
            expected_places=_places(database, dataset.name),
        )


@contextmanager
def running(dataset: Settings, context: Context, name: str | None = None, afresh: bool = False) -> Iterator[Job]:
    """Dispatch the streams stored under `name`, by default the dataset's. Yields once a first batch is through.

    `afresh` first deletes all that is stored under the name.
    """
    name, scenario, job_id = name or dataset.name, context.scenario, uuid.uuid4().hex
    find_policy(scenario.policy, dataset.file.parent)
    url, lake = addresses.database_url(), Lake(addresses.lake_uri(), dataset.name)
    wanted = 1 + scenario.taxis // TAXIS_IN_A_BUCKET
    with connect(url) as database, lease.leased(database, name, job_id, wanted) as (checkpoint, buckets):
        if afresh:
            _forget(database, lake, name, checkpoint)
            checkpoint, buckets = lease.start_afresh(database, name, job_id, wanted)
        sink = Sink(url, name, job_id, context, dataset.file.parent, dataset.cleaning.max_road_distance_m)
        location = re.sub(r"\\(.)", r"\1", lake.for_spark(checkpoint))  # It is not taken for a pattern.
        with _own_session(buckets, lake) as session:

            def start() -> StreamingQuery:
                reader = QueueReader(url, name, buckets, messages.backlog(database, name))
                return _writer(session, reader, sink, location).start()

            job = Job(database, name, job_id, start)
            try:
                while job.batch < 0:
                    job.watch()
                    time.sleep(0.25)
                yield job
            finally:
                job.stop()


@contextmanager
def _own_session(partitions: int, lake: Lake) -> Iterator[SparkSession]:
    """Beside the shared session, whose settings must stay as they are."""
    spark.session()
    session = spark.open_session(re.sub(";session_id=[^;]*", "", addresses.spark_url()), shared=False)
    checkpoints = {"spark.sql.streaming.checkpointFileManagerClass": WITHOUT_RENAMES if lake.store else WITH_RENAMES}
    try:
        for key, value in (SPARK_SETTINGS | checkpoints | {"spark.sql.shuffle.partitions": str(partitions)}).items():
            session.conf.set(key, value)
        yield session
    finally:
        with suppress(PySparkException):
            session.stop()


def _writer(session: SparkSession, reader: QueueReader, sink: Sink, checkpoint: str) -> DataStreamWriter:
    scenario, source = sink.context.scenario, queue_source(reader)
    session.dataSource.register(source)
    merger = Merger(scenario.silent_s, scenario.max_wait_s)
    return (
        session.readStream.format(source.name())
        .load()
        .groupBy("stream", "bucket")
        .applyInPandasWithState(merger.merge, spark_schema(RECORDS), "records binary", "update", "NoTimeout")
        .writeStream.outputMode("update")
        .foreachBatch(sink.write)
        .option("checkpointLocation", checkpoint)
        .trigger(processingTime=f"{max(round(scenario.batch_s * 1000), 1)} milliseconds")
    )


def _speeds(database: Connection, dataset: Settings) -> pa.Table | None:
    if dataset.travel_time_factor != "auto":
        return DrivingSpeeds(dataset).as_measured(None)
    query = """SELECT link_id, speed_mps FROM driving_speeds WHERE dataset = %(name)s
               AND date = (SELECT max(date) FROM travel_time_factors WHERE dataset = %(name)s)"""
    return pa.Table.from_pylist(fetch(database, query, {"name": dataset.name}))


def _factors(database: Connection, dataset: Settings) -> TravelFactors:
    if dataset.travel_time_factor != "auto":
        return TravelFactors.constant(dataset.zone, dataset.travel_time_factor)
    query = "SELECT array_agg(factor ORDER BY hour) FROM travel_time_factors WHERE dataset = %s GROUP BY date"
    if not (latest := database.execute(f"{query} ORDER BY date DESC LIMIT 1", [dataset.name]).fetchone()):
        raise SettingsError(
            f"{dataset.file}: `travel_time_factor: auto` needs a published date of {dataset.name}. "
            "Run its trips first, or set a number: 1 is OSRM's own time, and city traffic is about 2."
        )
    return TravelFactors(dataset.zone, tuple(latest[0]))


def _places(database: Connection, name: str) -> Floats:
    ends = "SELECT pickup_lon, pickup_lat, dropoff_lon, dropoff_lat FROM"
    found = database.execute(
        f"""({ends} live_requests WHERE dataset = %(name)s AND direct_s IS NOT NULL
             ORDER BY request_time DESC LIMIT %(most)s)
            UNION ({ends} rides WHERE dataset = %(name)s LIMIT %(most)s)""",
        {"name": name, "most": TRIPS_REMEMBERED},
    )
    return np.array(found.fetchall(), np.float64).reshape(-1, 2)


def _forget(database: Connection, lake: Lake, name: str, checkpoint: str) -> None:
    with database.transaction():
        for table in ("wayline_internal.dispatch_messages", "live_requests", "live_plans", "live_batches"):
            database.execute(f"DELETE FROM {table} WHERE dataset = %s", [name])
    lake.remove_folder(checkpoint)
