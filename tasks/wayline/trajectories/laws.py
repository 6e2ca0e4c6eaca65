"""Counts the rows that break a law of travel. expectations/trajectories/results.yaml allows none."""

from collections.abc import Sequence
from datetime import date
from functools import reduce
from typing import Any

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sf

from wayline.keyed import spark
from wayline.quality.gate import aggregate
from wayline.runs.run import Run
from wayline.trajectories.settings import Settings
from wayline.trajectories.trips.modes import ModeRule


def broken_laws(run: Run[Settings], days: Sequence[date]) -> dict[date, dict[str, Any]]:
    """In one Spark job. The legs that an earlier release found on a neighbouring date have no basis, and are let be."""
    spans, parts = ["date", "object_id", "start_time", "end_time"], []
    for table in ("stays", "trips", "legs", "street_passes"):
        if (frame := spark.read_table(run, table, days)) is not None:
            if table == "street_passes":
                frame = frame.withColumnsRenamed({"enter_time": "start_time", "exit_time": "end_time"})
            own = (
                frame.where("basis IS NOT NULL").select(*spans, "mode", "distance_m")
                if table == "legs"
                else frame[spans]
            )
            parts.append(own.withColumn("part", sf.lit(table)))
    if not parts:
        return {day: dict.fromkeys(("repeated_stays", "overlaps", "fast_legs", "empty_legs")) for day in days}
    limits = ModeRule(run.dataset.modes.run_mps, run.dataset.modes.bike_mps).limits_mps
    limit_mps = sf.create_map(*(sf.lit(value) for pair in limits.items() for value in pair))[sf.col("mode")]
    rows = sf.col("part")
    figures = {
        "repeated_stays": sf.count_if(rows == "stays")
        - sf.count_distinct(sf.when(rows == "stays", sf.struct(*spans[1:3]))),
        "overlaps": sf.count_if(sf.col("start_time") < sf.col("busy_until")),
        "fast_legs": sf.count_if(sf.col("distance_m") > limit_mps * sf.col("duration_s") + 1e-6),
        "empty_legs": sf.count_if(sf.col("distance_m") <= 0),
    }
    found = aggregate(_in_turn(parts), **figures)
    return {day: found.get(day, dict.fromkeys(figures)) for day in days}


def _in_turn(parts: Sequence[DataFrame]) -> DataFrame:
    """Stays and trips follow each other, and so do legs, and passes."""
    blank = (
        parts[0].limit(0).withColumns({"mode": sf.lit(None).cast("string"), "distance_m": sf.lit(None).cast("double")})
    )
    rows = reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), parts, blank)
    before = Window.partitionBy("object_id", sf.replace("part", sf.lit("stays"), sf.lit("trips"))).orderBy(
        "start_time", "end_time"
    )
    duration_s = (sf.unix_micros("end_time") - sf.unix_micros("start_time")) / 1e6
    busy_until = sf.max("end_time").over(before.rowsBetween(Window.unboundedPreceding, -1))
    return rows.withColumns({"busy_until": busy_until, "duration_s": duration_s})
