"""The Spark session, and lake tables as DataFrames."""

import atexit
import socket
from collections.abc import Iterable, Sequence
from datetime import date
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.connect.client.retries import DefaultPolicy
from pyspark.sql.pandas.types import from_arrow_schema

from wayline import addresses
from wayline.errors import ServiceError
from wayline.lake import Lake
from wayline.pipeline.run import Run

GRPC_PORT = 15002


def session() -> SparkSession:
    """The Spark Connect session that all tasks share. Do not stop it, and give it no temporary views."""
    url = addresses.spark_url()
    address = urlsplit(url.partition(";")[0])
    try:  # The client itself would go on trying for ten minutes.
        socket.create_connection((address.hostname, address.port or GRPC_PORT), timeout=15).close()
    except OSError as error:
        raise ServiceError(f"cannot reach Spark at {address.netloc}: {error}") from None
    return _session(url)


@cache
def _session(url: str) -> SparkSession:
    spark = SparkSession.builder.remote(url).create()
    spark.client.set_retry_policies([DefaultPolicy(max_retries=5, max_backoff=4000)])
    # At exit the client would call the server about a cache that we never use, and wait if the server has gone.
    atexit.unregister(spark.client._cleanup_ml_cache)
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    return spark


def read_files(lake: Lake, paths: Sequence[str]) -> DataFrame:
    """Stating the schema saves the Spark job that would find it out."""
    schema = from_arrow_schema(lake.schema(paths[0]))
    return session().read.schema(schema).parquet(*map(lake.for_spark, paths))


def read_table(run: Run[Any], table: str, days: Iterable[date]) -> DataFrame | None:
    """A table of this run, or None if it has no rows on these dates."""
    parts = run.parts(table, days)
    return read_files(run.lake, parts) if parts else None


@cache
def _cores(url: str) -> int:
    plan = _session(url).range(1 << 20).selectExpr("spark_partition_id() AS p").selectExpr("max(p) + 1 AS cores")
    return int(plan.collect()[0].cores)


def cores() -> int:
    """How many tasks the cluster runs at once."""
    return _cores(addresses.spark_url())
