"""The Spark session, and lake tables as DataFrames."""

import os
import threading
import time
from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql import DataFrame, SparkSession

from wayline.errors import ServiceError
from wayline.keyed import workers
from wayline.lake.files import Lake
from wayline.lake.s3 import Store
from wayline.machine import addresses
from wayline.runs.run import Run
from wayline.runtime.pyspark_internals import adjust_client, spark_schema

_sessions: dict[str, SparkSession] = {}
_stores: dict[int, Store] = {}
_opening = threading.Lock()
_ever_opened: list[SparkSession] = []
"""PySpark's finaliser of a session joins threads. Run by the garbage collector inside a gRPC call, it deadlocks."""


def session() -> SparkSession:
    """The Spark Connect session that all tasks share. Give it no temporary views.

    Waits for a server that is starting again, and checks a cluster's workers before they get any work.
    """
    url = addresses.spark_url()
    with _opening:
        _wait_for_server(url)
        if url in _sessions and not _is_current(_sessions[url]):
            _sessions.pop(url).stop()
        if url not in _sessions:
            _sessions[url] = open_session(url)
        _use_lake(_sessions[url])
        workers.check(_sessions[url])
        return _sessions[url]


def _wait_for_server(url: str) -> None:
    """The client itself would go on trying for ten minutes."""
    deadline = time.monotonic() + addresses.PATIENCE_S
    if bell := os.environ.get(addresses.SPARK_BELL):
        Path(bell).touch()
    while True:
        try:
            addresses.reach_spark(url)
            return
        except ServiceError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(0.5)


def _is_current(spark: SparkSession) -> bool:
    """A server that has started again refuses the clients of its predecessor."""
    try:
        return not spark.is_stopped and bool(spark.conf.get("spark.app.name"))  # type: ignore[attr-defined]
    except PySparkException:
        return False


def _use_lake(spark: SparkSession) -> None:
    """Spark passes a session's settings on to Hadoop, on the driver and on the executors."""
    store = Lake(addresses.lake_uri(), "").store
    if store and _stores.get(id(spark)) != store:
        for name, value in store.hadoop_settings().items():
            spark.conf.set(name, value)
        _stores[id(spark)] = store


def open_session(url: str, shared: bool = True) -> SparkSession:
    if (secret := os.environ.get(addresses.SPARK_SECRET)) and addresses.SPARK_TOKEN not in os.environ:
        # As a plain header, since the client would send a token to another host only over TLS.
        url += f"{'' if url.count('/') > 2 else '/'};authorization={quote(f'Bearer {secret}')}"
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger", "pyspark.sql.connect.logging"):
        # They log each error, which may quote a row. Airflow's set-up of logging would enable a disabled logger.
        PySparkLogger.getLogger(name).filters = [lambda record: False]
    _ever_opened.append(spark := SparkSession.builder.remote(url).create())
    adjust_client(spark, shared)
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    _use_lake(spark)
    return spark


def read_files(lake: Lake, paths: Sequence[str]) -> DataFrame:
    """Stating the schema saves the Spark job that would find it out."""
    schema = spark_schema(lake.schema(paths[0]))
    return session().read.schema(schema).parquet(*map(lake.for_spark, paths))


def read_table(run: Run[Any], table: str, days: Iterable[date]) -> DataFrame | None:
    """A table of this run, or None if it has no rows on these dates."""
    parts = run.parts(table, days)
    return read_files(run.lake, parts) if parts else None


def cores() -> int:
    """How many tasks the cluster runs at once, as of now."""
    return workers.cores(session())
