"""Stays from 8.5M points beside fastmob: in memory, and on Spark from Parquet to Parquet."""

import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

import wayline.trajectories as wt
from benchmarks import peers, workloads
from benchmarks.harness import Bench
from benchmarks.peers import FASTMOB, WAYLINE
from wayline.geodesy import distance_m

NEEDS_SERVICES = False
ORDERS = {"by time": "by_time.parquet", "by object": "by_object.parquet"}
KEY = ["object_id", "start_time", "end_time"]


def measure(bench: Bench) -> None:
    folder, rule = workloads.phones(), asdict(workloads.RULE)
    bench.note("points", f"{pq.read_metadata(folder / 'by_time.parquet').num_rows:,}")
    for order, name in ORDERS.items():
        ours, found = peers.timed(WAYLINE, "stays", file=folder / name, rule=rule)
        theirs, expected = peers.timed(FASTMOB, "stays", file=folder / name, rule=rule)
        bench.record(f"wayline in memory, rows {order}", ours)
        bench.record(f"{FASTMOB} in memory, rows {order}", theirs)
        bench.faster(f"in memory, rows {order}, beside fastmob", ours.warm_s, theirs.warm_s)
        _compare(bench, f"in memory, rows {order}", found, expected)
    file, target = folder / "by_time.parquet", bench.folder / "stays"
    theirs, expected = peers.timed(FASTMOB, "stays_between_files", file=file, rule=rule)
    with wt.spark_session() as spark:
        ours = bench.time("wayline on Spark, file to file", lambda: on_spark(spark, file, target), 4)
        _compare(bench, "on Spark", pd.read_parquet(target), expected)
        framed = bench.time("wayline on Spark, through DataFrames", lambda: _through_frames(spark, file, target), 3)
        _compare(bench, "through DataFrames", pd.read_parquet(target), expected)
    bench.record(f"{FASTMOB}, file to file", theirs)
    bench.at_most("on Spark beside fastmob", ours.warm_s, theirs.warm_s, 3)
    bench.note("through DataFrames beside fastmob", f"{framed.warm_s / theirs.warm_s:.2f}x its time")


def on_spark(spark: SparkSession, points: Path, target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    wt.Instants.from_points(points, spark=spark).stays(workloads.RULE).write_parquet(target)


def _through_frames(spark: SparkSession, points: Path, target: Path) -> None:
    stays = wt.Instants.from_points(spark.read.parquet(str(points))).stays(workloads.RULE)
    stays.to_spark().write.mode("overwrite").parquet(str(target))


def _compare(bench: Bench, what: str, ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
    """Twins have the same object, start and end, and lie within a millimetre."""
    for table in (ours, theirs):
        for name in KEY[1:]:
            table[name] = pd.to_datetime(table[name], utc=True).dt.as_unit("us")
    paired = ours.merge(theirs, on=KEY, how="outer", suffixes=("", "_theirs"))
    apart_m = distance_m(*(paired[name].to_numpy() for name in ("lon", "lat", "lon_theirs", "lat_theirs")))
    bench.same(f"{what}: stays with a twin in fastmob's", np.sum(apart_m <= 0.001), len(paired))
