"""Checks that a cluster's workers can do wayline's work, so that one which cannot is named along with the reason."""

import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql import functions as sf

from wayline.errors import ServiceError, SettingsError
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.machine.home import code_version

PACKAGES = ("h3", "h3ronpy", "numba", "numpy", "pandas", "pyarrow", "pydantic", "pyproj", "scipy", "shapely")
"""Their objects pass between the tasks and the workers, or they decide results."""
WAIT_S = 300
LAKE_ADVICE = f"Set {addresses.LAKE} to a place that every worker reads and writes under the same name."
PYTHON_ADVICE = (
    "Give every worker Python 3.12 with the packages of config/locks/python.txt, at the path in PYSPARK_PYTHON."
)


def cores(spark: SparkSession) -> int:
    """A range has a partition for each core there is now."""
    [(last,)] = spark.range(1 << 16).select(sf.spark_partition_id().alias("n")).agg(sf.max("n")).collect()
    return int(last) + 1


def check(spark: SparkSession) -> None:
    """A cluster's workers are inspected once for each start of the server, and again when it changes in size."""
    if spark.conf.get("spark.wayline.ownWorkers", None):
        if spark.conf.get("spark.wayline.code", None) != code_version():
            raise SettingsError("Spark's workers hold an earlier version of wayline. Run `wayline up` to renew them.")
        return
    with _impatient(spark):
        lake, count = Lake(addresses.lake_uri(), "_checks"), cores(spark)
    passed = f"{spark.conf.get('spark.app.id', None)}-{count}-{code_version()}.json"
    if lake.exists(passed):
        return
    probe = f"{uuid.uuid4().hex}.parquet"
    lake.write(probe, pa.table({"lon": [1.0]}))
    try:
        inspect(spark, lake, probe, count)
    finally:
        lake.remove(probe)
    lake.write_json(passed, True)


@contextmanager
def _impatient(spark: SparkSession) -> Iterator[None]:
    """A job without an executor would wait for ever."""
    timer = threading.Timer(WAIT_S, spark.interruptTag, [tag := uuid.uuid4().hex])
    spark.addTag(tag)
    timer.start()
    try:
        yield
    except PySparkException:
        if not timer.finished.is_set():
            raise
        raise ServiceError(
            f"Spark had no free executor for {WAIT_S} s. Check that the master has workers with spare cores and "
            "memory, and that they can reach this machine."
        ) from None
    finally:
        timer.cancel()
        spark.removeTag(tag)


def releases() -> dict[str, str]:
    return {name: version(name) for name in PACKAGES}


def inspect(spark: SparkSession, lake: Lake, probe: str, count: int) -> None:
    """Have `count` tasks look around them, and at the file `probe`."""
    advice = f"the workers' Python does not run. {PYTHON_ADVICE}"
    try:
        with _impatient(spark):
            tasks = spark.range(count, numPartitions=count)
            if rows := tasks.mapInArrow(_inspector(lake, probe), "problem string").collect():
                raise SettingsError("\n".join(sorted({row.problem for row in rows})))
            advice = "Spark cannot read the lake, or lacks Sedona. See docs/tasks/hosting.md."
            found = spark.read.schema("lon double").parquet(lake.for_spark(probe))
            found.selectExpr("ST_X(ST_Point(lon, lon))").collect()
    except PySparkException as error:
        spark.conf.get("spark.app.name")  # If Spark was lost, the workers are not to blame and a retry will help.
        raise SettingsError(f"{advice} Spark says: {str(error).partition('JVM stacktrace')[0].strip()[:600]}") from None


def _inspector(lake: Lake, probe: str) -> Callable[[Iterable[pa.RecordBatch]], Iterator[pa.RecordBatch]]:
    """A closure over plain values travels whole, and so runs where wayline cannot be imported."""
    uri, shown, folder, code = lake.uri, str(lake), lake.dataset, code_version()
    wanted = {name: release.split(".")[:2] for name, release in releases().items()}

    def problems() -> Iterator[str]:
        for name, release in wanted.items():
            try:
                if (found := version(name)).split(".")[:2] != release:
                    yield f"has {name} {found} instead of {'.'.join(release)}. {PYTHON_ADVICE}"
            except ImportError:
                yield f"lacks {name}. {PYTHON_ADVICE}"
        try:
            from wayline.lake import files as lakes
            from wayline.machine import home

            if home.code_version() != code:
                yield f"has wayline {home.code_version()} instead of {code}. Start the Connect server again."
            seen = lakes.Lake(uri, folder)
            seen.remove(seen.draft(probe, seen.read(probe)))
        except ImportError as error:
            yield f"cannot import wayline ({error}). Start the Connect server with `wayline serve spark-driver`."
        except OSError as error:
            yield f"cannot use the lake at {shown} ({error.strerror or error}). {LAKE_ADVICE}"

    def report(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        import socket

        for _ in batches:
            found = [f"the Spark worker on {socket.gethostname()} {problem}" for problem in problems()]
            yield pa.record_batch({"problem": pa.array(found, pa.string())})

    return report
