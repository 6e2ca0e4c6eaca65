"""Contextualization of synthetic pings, beside a bare Spark shuffle, sort and write of the same rows."""

from dataclasses import replace
from datetime import date, timedelta

from benchmarks.harness import Bench, open_run
from wayline.pipeline import spark
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit
from wayline.transit import reference, steps

FIRST = date(2026, 1, 5)


def measure(bench: Bench) -> None:
    plan = TransitPlan(FIRST, days=36, routes=30, trips_per_route=27, duplicate_share=0, file_format="parquet")
    days = [FIRST + timedelta(i) for i in range(plan.days)]
    run = open_run(write_transit(City(blocks=16), plan, bench.folder).dataset_file, "contextualize", days)
    for step in (reference.load_reference, steps.ingest, steps.clean):
        step(replace(run, task=step.__name__))
    rows = run.count("clean_pings", days)
    bench.note("pings", f"{rows:,}", "at least 5,000,000", rows >= 5_000_000)

    def bare() -> None:
        frame = spark.read_table(run, "clean_pings", days)
        assert frame is not None
        keyed = frame.repartition("date", "trip_id_performed").sortWithinPartitions("date", "trip_id_performed", "time")
        keyed.write.mode("overwrite").parquet(str(bench.folder / "bare"))

    ours = bench.time("contextualize", lambda: steps.contextualize(run, with_visits=False))
    timed = bench.time("the same with stop visits", lambda: steps.contextualize(run))
    theirs = bench.time("bare shuffle, sort and write", bare)
    bench.note("pings out", f"{run.count('pings', days):,}", "as many as went in", run.count("pings", days) == rows)
    bench.at_most("contextualize beside the bare job", ours.warm_s, theirs.warm_s, 3)
    bench.at_most("with stop visits beside without", timed.warm_s, ours.warm_s, 2)
