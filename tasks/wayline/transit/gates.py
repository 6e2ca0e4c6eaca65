"""The figures that the transit suites in expectations/ check."""

from datetime import date
from typing import Any

import pyarrow.compute as pc
from pyspark.sql import functions as sf

from wayline.pipeline import spark
from wayline.pipeline.clean import clean_measures
from wayline.pipeline.run import Run
from wayline.quality.gate import aggregate, gate, repeated_keys
from wayline.trajectories.gates import flow_measures
from wayline.transit.live.steps import feed_measures
from wayline.transit.reference import Reference, reference_of
from wayline.transit.settings import Settings

EXAMPLES = 3


def gate_clean(run: Run[Settings]) -> str:
    reference, measures = reference_of(run), clean_measures(run)
    for day, figures in measures.items():
        trips = run.read("clean_trips", day) if reference.schedule.feeds else []
        figures["trips_in_gtfs_share"] = sum(trip["in_gtfs"] for trip in trips) / len(trips) if trips else None
        if unknown := sorted({trip["trip_id"] for trip in trips if not trip["in_gtfs"]}):
            figures["details"]["trips_in_gtfs_share"] = _both_sides(unknown, reference, day)
        figures |= feed_measures(run, reference.schedule, day)
    return gate(run, measures)


def gate_results(run: Run[Settings]) -> str:
    days, flows = run.days(), flow_measures(run)
    found = aggregate(
        spark.read_table(run, "pings", days),
        pings=sf.count("*"),
        repeated_pings=repeated_keys("vehicle_id", "time"),
        near_route_share=sf.avg(sf.col("near_route").cast("int")),
        incomplete_trip_share=sf.avg(sf.when(sf.col("trip_index") == 1, sf.col("incomplete").cast("int"))),
    )
    nothing = {"pings": 0, "repeated_pings": 0, "near_route_share": None, "incomplete_trip_share": None}
    measures: dict[date, dict[str, Any]] = {day: nothing | found.get(day, {}) | flows[day] for day in days}
    for day, figures in measures.items():
        figures["pings_lost"] = run.count("clean_pings", [day]) - figures["pings"]
        figures["details"]["near_route_share"] = "Check that the GTFS is the one for this feed and this date."
        figures |= _visit_measures(run, day)
    return gate(run, measures)


def _visit_measures(run: Run[Settings], day: date) -> dict[str, float | None]:
    timed = passed = backwards = 0
    for part in run.parts("stop_visits", [day]):
        visits = run.lake.read(part, ["method", "missing_reason", "dwell", "running_s"])
        timed += len(visits) - visits["method"].null_count
        passed += len(visits) - (pc.sum(pc.equal(visits["missing_reason"], "outside_trace")).as_py() or 0)
        backwards += sum(pc.sum(pc.less(visits[name], 0)).as_py() or 0 for name in ("dwell", "running_s"))
    return {"timed_stop_share": timed / passed if passed else None, "backward_times": backwards}


def _both_sides(unknown: list[str], reference: Reference, day: date) -> str:
    feed = reference.schedule.require_feed(day)
    scheduled = [*sorted(feed.trips_on(day)["trip_id"]), *feed.trips["trip_id"][:EXAMPLES]]
    ours, theirs = (", ".join(map(repr, ids[:EXAMPLES])) for ids in (unknown, scheduled))
    return (
        f"The feed has trip ids such as {ours}; {feed.name} has {theirs}. "
        "If they differ by a prefix or a suffix, set source.trip_id_pattern."
    )
