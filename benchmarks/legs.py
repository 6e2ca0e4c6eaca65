"""Legs from 8.5M points and from ten times as many, on Spark from Parquet to Parquet."""

import shutil
from functools import partial
from pathlib import Path

import pyarrow.dataset as ds
from pyspark.sql import SparkSession

import wayline.trajectories as wt
from benchmarks import workloads
from benchmarks.harness import Bench

NEEDS_SERVICES = False
MORE_MEMORY = 1.25
"""The JVM lets its heap grow while there is room."""


def measure(bench: Bench) -> None:
    few, many = workloads.phones() / "by_time.parquet", workloads.tenfold_phones()
    with wt.spark_session() as spark:
        small = bench.time("8.5M points", partial(_legs, spark, few, bench.folder / "few"), 2)
        large = bench.time("85M points", partial(_legs, spark, many, bench.folder / "many"), 0)
    legs = [ds.dataset(bench.folder / name).count_rows() for name in ("few", "many")]
    bench.same("legs of 85M points, of ten times those of 8.5M", legs[1], 10 * legs[0])
    bench.at_most("85M points, beside 8.5M", large.warm_s, small.warm_s, 12)
    bench.within_memory("85M points: memory", large, round(MORE_MEMORY * small.peak_gb, 1))


def _legs(spark: SparkSession, points: Path, target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    wt.Instants.from_points(points, spark=spark).legs().write_parquet(target)
