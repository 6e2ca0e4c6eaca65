"""Contextualization of a synthetic year's pings, beside a per-trip `applyInPandas` and a bare shuffle, sort and write.

`contextualize:30` takes only that many days.
"""

from datetime import date
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame

from benchmarks import per_trip, workloads
from benchmarks.harness import Bench, Timing, open_run
from wayline.keyed import spark
from wayline.runs.run import Run
from wayline.transit import steps
from wayline.transit.context.step import contextualize
from wayline.transit.reference import loading as reference

SAMPLE_DAYS = 10
"""What `applyInPandas` gets. It works trip by trip, so its time is scaled up."""
KEY = ["vehicle_id", "time"]
SAME = ["motion", "trip_index", "trip_role", "intersection_id"]
BY_PASS = ["motion_class", "stop_id", "street_name"]


def measure(bench: Bench) -> None:
    days = workloads.bus_dates(bench.parts)
    run = open_run(workloads.bus_days(bench.folder / "year", days), "contextualize", days)
    for step in (steps.load_reference, steps.ingest, steps.clean, steps.match_trips):
        step.work(run.as_step(step))
    rows, sample = run.count("clean_pings", days), days[:SAMPLE_DAYS]

    def bare() -> None:
        key = ("date", "vehicle_id")
        keyed = _pings(run, days).repartition(64, *key).sortWithinPartitions(*key, "time")
        keyed.write.mode("overwrite").parquet(str(bench.folder / "bare"))

    def plainly(some: list[date]) -> None:
        network = reference.reference_of(run).on(days[0]).folder
        found = per_trip.contextualize(_in_trips(run, some), run.lake, network, run.dataset.context)
        found.write.mode("overwrite").parquet(str(bench.folder / "plain"))

    ours = bench.time("wayline", lambda: contextualize(run, with_visits=False), 1)
    timed = bench.time("wayline, with stop visits", lambda: contextualize(run), 1)
    bench.same("pings out, of pings in", run.count("pings", days), rows)
    theirs = bench.time("bare shuffle, sort and write", bare, 1)
    bench.at_most("beside the bare job", ours.warm_s, theirs.warm_s, 2)
    bench.at_most("with stop visits beside without", timed.warm_s, ours.warm_s, 2)

    plainly(sample[:1])
    plain = bench.time(what := f"applyInPandas on {len(sample)} days", lambda: plainly(sample), 0)
    scaled_s = bench.timings.pop(what).warm_s * rows / run.count("clean_pings", sample)
    bench.timings["applyInPandas, scaled up"] = Timing(scaled_s, scaled_s, plain.peak_gb)
    bench.faster("beside applyInPandas, scaled up", ours.warm_s, scaled_s, 5)
    found = run.lake.read_all(run.parts("pings", sample)).to_pandas()
    _compare(bench, found[found["phase"] == "in_trip"], pd.read_parquet(bench.folder / "plain"))


def _pings(run: Run[Any], days: list[date]) -> DataFrame:
    frame = spark.read_table(run, "clean_pings", days)
    assert frame is not None
    return frame


def _in_trips(run: Run[Any], days: list[date]) -> DataFrame:
    """`applyInPandas` is handed each ping's trip, and none of the pings between trips."""
    frame = spark.read_table(run, "pings", days)
    assert frame is not None
    return frame.where("phase = 'in_trip'").select("date", "trip_id_performed", "trip_id", *KEY, "lon", "lat")


def _compare(bench: Bench, ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
    sides = (side.set_index(KEY).sort_index()[SAME + BY_PASS].fillna("") for side in (ours, theirs))
    equal = pd.DataFrame.eq(*sides)
    bench.same("pings with its motion, index, role and intersection", equal[SAME].all(axis=1).sum(), len(equal))
    share = equal[BY_PASS].all(axis=1).mean()
    bench.note("pings with its class, stop and street", f"{share:.1%}", "at least 95%", share >= 0.95)
