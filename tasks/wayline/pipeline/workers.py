"""Checks that a cluster's workers can do wayline's work, so that one which cannot is named along with the reason."""

import re
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from wayline import addresses
from wayline.errors import ServiceError, SettingsError
from wayline.home import code_version
from wayline.lake import Lake

PACKAGES = ("h3", "h3ronpy", "numba", "numpy", "pandas", "pyarrow", "pydantic", "pyproj", "scipy", "shapely")
"""Their objects pass between the tasks and the workers, or they decide results."""
WAIT_S = 300
LAKE_ADVICE = f"Set {addresses.LAKE} to a place that every worker reads and writes under the same name."
PYTHON_ADVICE = (
    "Give every worker Python 3.12 with the packages of config/locks/python.txt, at the path in PYSPARK_PYTHON."
)


def cores(spark: SparkSession) -> int:
    """Read from a plan, which has a split for each core there is now, and unlike a job needs none of them."""
    [(plan,)] = spark.sql("EXPLAIN SELECT * FROM range(1)").collect()
    [splits] = re.findall(r"splits=(\d+)", plan)
    return int(splits)


def check(spark: SparkSession) -> None:
    """Once for each start of the server, and again when the cluster changes in size."""
    if spark.conf.get("spark.wayline.ownWorkers", None):
        return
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


def releases() -> dict[str, str]:
    return {name: version(name) for name in PACKAGES}


def inspect(spark: SparkSession, lake: Lake, probe: str, count: int) -> None:
    """Have `count` tasks look around them, and at the file `probe`."""
    impatience = threading.Timer(WAIT_S, spark.interruptTag, [probe])
    spark.addTag(probe)
    impatience.start()
    advice = f"the workers' Python does not run. {PYTHON_ADVICE}"
    try:
        rows = spark.range(count, numPartitions=count).mapInArrow(_inspector(lake, probe), "problem string").collect()
        if rows:
            raise SettingsError("\n".join(sorted({row.problem for row in rows})))
        advice = "Spark cannot read the lake, or lacks Sedona. See docs/cluster.md."
        spark.read.schema("lon double").parquet(lake.for_spark(probe)).selectExpr("ST_X(ST_Point(lon, lon))").collect()
    except PySparkException as error:
        if impatience.finished.is_set():
            raise ServiceError(
                f"Spark had no free executor for {WAIT_S} s. Check that the master has workers with spare cores and "
                "memory, and that they can reach this machine."
            ) from None
        cores(spark)  # If Spark was lost, the workers are not to blame and a retry will help.
        raise SettingsError(f"{advice} Spark says: {str(error).partition('JVM stacktrace')[0].strip()[:600]}") from None
    finally:
        impatience.cancel()
        spark.removeTag(probe)


def _inspector(lake: Lake, probe: str) -> Callable[[Iterable[pa.RecordBatch]], Iterator[pa.RecordBatch]]:
    """A closure over plain values travels whole, and so runs where wayline cannot be imported."""
    uri, folder, code = lake.uri, lake.dataset, code_version()
    wanted = {name: release.split(".")[:2] for name, release in releases().items()}

    def problems() -> Iterator[str]:
        for name, release in wanted.items():
            try:
                if (found := version(name)).split(".")[:2] != release:
                    yield f"has {name} {found} instead of {'.'.join(release)}. {PYTHON_ADVICE}"
            except ImportError:
                yield f"lacks {name}. {PYTHON_ADVICE}"
        try:
            from wayline import home
            from wayline import lake as lakes

            if home.code_version() != code:
                yield f"has wayline {home.code_version()} instead of {code}. Start the Connect server again."
            seen = lakes.Lake(uri, folder)
            seen.remove(seen.draft(probe, seen.read(probe)))
        except ImportError as error:
            yield f"cannot import wayline ({error}). Start the Connect server with `wayline serve spark-driver`."
        except OSError as error:
            yield f"cannot use the lake at {uri} ({error.strerror or error}). {LAKE_ADVICE}"

    def report(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        import socket

        for _ in batches:
            found = [f"the Spark worker on {socket.gethostname()} {problem}" for problem in problems()]
            yield pa.record_batch({"problem": pa.array(found, pa.string())})

    return report
