"""Stays from 8.5M points beside fastmob: in memory, and on Spark from Parquet to Parquet."""

import shutil
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

import wayline.trajectories as wt
from benchmarks import peers, workloads
from benchmarks.harness import PAIRS, Bench, Timing, timed, warm_s
from benchmarks.peers import FASTMOB, WAYLINE
from wayline.geodesy import distance_m

NEEDS_SERVICES = False
ORDERS = {"by time": "by_time.parquet", "by object": "by_object.parquet"}
KEY = ["object_id", "start_time", "end_time"]


def measure(bench: Bench) -> None:
    folder, rule = workloads.phones(), asdict(workloads.RULE)
    bench.note("points", f"{pq.read_metadata(folder / 'by_time.parquet').num_rows:,}")
    peers.timed(WAYLINE, "stays", file=folder / "by_time.parquet", rule=rule, repeats=0)  # Compiles the kernels.
    for order, name in ORDERS.items():
        (ours, found), (theirs, expected) = peers.in_turns(FASTMOB, "stays", file=folder / name, rule=rule, repeats=2)
        bench.record(f"wayline in memory, rows {order}", Timing.median(ours))
        bench.record(f"{FASTMOB} in memory, rows {order}", Timing.median(theirs))
        bench.faster(f"in memory, rows {order}, beside fastmob", warm_s(ours), warm_s(theirs), 2)
        cold_s = ([timing.cold_s for timing in side] for side in (ours, theirs))
        bench.faster(f"in a new process, rows {order}, beside fastmob", next(cold_s), next(cold_s))
        _compare(bench, f"in memory, rows {order}", found, expected)

    file, theirs = folder / "by_time.parquet", []
    ways = {"file to file": on_spark, "through DataFrames": _through_frames}
    timings: dict[str, list[Timing]] = {way: [] for way in ways}
    with wt.spark_session() as spark:
        for _ in range(PAIRS):
            for way, work in ways.items():
                timings[way].append(timed(partial(work, spark, file, bench.folder / way), 1))
            timing, expected = peers.timed(FASTMOB, "stays_between_files", file=file, rule=rule, repeats=1)
            theirs.append(timing)
    bench.record(f"{FASTMOB}, file to file", Timing.median(theirs))
    for way in ways:
        bench.record(f"wayline on Spark, {way}", replace(Timing.median(timings[way]), cold_s=timings[way][0].cold_s))
        bench.at_most(f"on Spark, {way}, beside fastmob", warm_s(timings[way]), warm_s(theirs), ratio=None)
        _compare(bench, f"on Spark, {way}", pd.read_parquet(bench.folder / way), expected)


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
