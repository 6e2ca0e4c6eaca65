"""Flows beside scikit-mobility and trackintel: from points by H3, and from stays by a polygon join."""

import shutil
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

import wayline.trajectories as wt
from benchmarks import peers, workloads
from benchmarks.harness import Bench, Timing
from benchmarks.peers import SKMOB, TRACKINTEL, WAYLINE

NEEDS_SERVICES = False
RESOLUTION = 9
SAMPLE = 20
"""From points, the peers get one object in this many. They work object by object, so their time is scaled up."""
PAIR = ["origin", "destination"]


def measure(bench: Bench) -> None:
    folder, target = workloads.phones(), bench.folder / "flows"
    points, stays, tiles = (folder / name for name in ("by_time.parquet", "stays.parquet", "tiles.geojson"))
    with wt.spark_session() as spark:
        by_h3 = bench.time("from points: wayline on Spark", lambda: _from_points(spark, points, target))
        whole = pd.read_parquet(target)
        sample = _sample(points, bench.folder / "sample.parquet")
        _from_points(spark, sample, target)
        sampled = pd.read_parquet(target)
        by_join = bench.time("from stays: wayline on Spark", lambda: _from_stays(spark, stays, tiles, target))
        joined = pd.read_parquet(target)

    settings = {"rule": asdict(workloads.RULE), "resolution": RESOLUTION}
    timing, found = peers.timed(WAYLINE, "flows_from_points", file=points, **settings)
    bench.record("from points: wayline without Spark", timing)
    _compare(bench, "from points: pairs with the same flow with and without Spark", whole, found, "outflow")
    scale = pq.read_metadata(points).num_rows / pq.read_metadata(sample).num_rows
    for peer in (SKMOB, TRACKINTEL):
        timing, found = peers.timed(peer, "flows_from_points", file=sample, repeats=0, **settings)
        bench.note(f"from points: {peer} on 1 object in {SAMPLE}", timing)
        scaled = bench.timings[f"from points: {peer}, scaled up"] = Timing.of([scale * timing.warm_s], 0)
        bench.faster(f"from points: on Spark, beside {peer.name} scaled up", by_h3.warm_s, scaled.warm_s, 25)
        _compare(bench, f"from points: the sample's pairs with {peer.name}'s flow", sampled, found)

    bench.note("from stays: stays", f"{pq.read_metadata(stays).num_rows:,}")
    bench.note("from stays: polygons", f"{len(wt.Polygons.read(tiles, 'id').polygons()):,}")
    timing, found = peers.timed(WAYLINE, "flows_from_stays", file=stays, tiles=tiles)
    bench.record("from stays: wayline without Spark", timing)
    _compare(bench, "from stays: pairs with the same flow with and without Spark", joined, found, "outflow")
    timing, found = peers.timed(SKMOB, "flows_from_stays", file=stays, tiles=tiles, repeats=0)
    bench.record(f"from stays: {SKMOB}", timing)
    bench.faster("from stays: on Spark, beside scikit-mobility", by_join.warm_s, timing.warm_s, 5)
    _compare(bench, "from stays: pairs with scikit-mobility's flow", joined, found)


def _from_points(spark: SparkSession, points: Path, target: Path) -> None:
    stays = wt.Instants.from_points(points, spark=spark).stays(workloads.RULE)
    _write_flows(stays.tessellate(wt.H3(RESOLUTION)), target)


def _from_stays(spark: SparkSession, stays: Path, tiles: Path, target: Path) -> None:
    found = wt.Stays.from_points(stays, spark=spark, max_gap_minutes=None)
    _write_flows(found.tessellate(wt.Polygons.read(tiles, "id")), target)


def _write_flows(stays: wt.Stays[wt.Tile], target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    stays.moves().od_flows(window=None).write_parquet(target)


def _sample(points: Path, target: Path) -> Path:
    rows = pq.read_table(points)
    objects = pc.unique(rows["object_id"]).sort()
    # The residents' routines repeat in tens, so a run of them is typical where every twentieth would not be.
    pq.write_table(rows.filter(pc.is_in(rows["object_id"], objects[: len(objects) // SAMPLE])), target)
    return target


def _compare(bench: Bench, what: str, ours: pd.DataFrame, theirs: pd.DataFrame, flow: str = "flow") -> None:
    paired = ours.merge(theirs[PAIR].assign(theirs=theirs[flow]), on=PAIR, how="outer")
    bench.same(what, (paired.outflow == paired.theirs).sum(), len(paired))
