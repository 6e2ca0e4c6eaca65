"""Clean: runs a kind's rules over the raw rows of each date, and accounts for every row."""

import json
from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as sf

from wayline.pipeline import spark
from wayline.pipeline.keyed import by_date, reduce_by_key
from wayline.pipeline.partitions import DayKernel
from wayline.pipeline.rejects import REJECT_TABLES
from wayline.pipeline.run import Run

# Service dates overlap in time. Copies of one ping that name different trips can land on different dates.
OVERLAPPING_DAYS = (-2, -1, 1, 2)

ADVICE = {
    "malformed_row": "Check source.delimiter, and that cells which contain it are quoted.",
    "missing_time": "Name the right column in source.columns, or give source.time_format.",
    "outside_period": "If those dates are real, give source.period.",
    "missing_vehicle": "Name the right column in source.columns, or set source.id_from_path.",
    "missing_object": "Name the right column in source.columns, or set source.id_from_path.",
    "missing_position": "Name the right columns in source.columns, or set source.decimal.",
    "impossible_position": "Positions must be in degrees. If they are swapped, name them in source.columns.",
    "low_accuracy": "Raise cleaning.max_accuracy_m.",
    "jump": "Check that each id is one object, or raise cleaning.max_speed_mps.",
    "missing_trip": "Transit needs trip ids. Name their column in source.columns.trip_id; if the feed has none, "
    "use kind: trajectories, for stays and flows.",
    "incomplete_trip": "Raise cleaning.max_missing_s, or set cleaning.incomplete_trips to flag.",
    "unknown_zone": "Check that the zones' id_column holds the ids that the trips give.",
}
"""What to do when this is the commonest reason for rejects."""


def run_rules(run: Run[Any], key: Sequence[str], kernel: DayKernel, tables: Sequence[str]) -> None:
    """`kernel` gets raw rows, and returns `tables` along with those of `wayline.pipeline.rejects`."""
    raw = {date.fromisoformat(day): parts for day, parts in run.load("raw").items()}
    days = run.days()
    rows = {day: sum(part["rows"] for part in raw[day]) for day in days}
    reduce_by_key(run, _raw_rows(run, raw, days), key, rows, kernel, [*tables, *REJECT_TABLES])


def account(run: Run[Any], kept_table: str) -> str:
    """Write each date's row counts. The three figures come from three places, so the gate's sum is a real check."""
    raw, totals = run.load("raw"), [0, 0]
    for day in run.days():
        read, kept = sum(part["rows"] for part in raw[str(day)]), run.count(kept_table, [day])
        rejected: Counter[str] = Counter()
        for row in run.read("reject_counts", day):
            rejected[row["reason"]] += row["rows"]
        run.count_rows(day, "clean", read, kept, dict(sorted(rejected.items())))
        totals = [totals[0] + kept, totals[1] + read]
    return "kept {:,} of {:,} rows".format(*totals)


def clean_measures(run: Run[Any]) -> dict[date, dict[str, Any]]:
    """The figures that expectations/common/clean.yaml checks."""
    measures = {}
    for day in run.days():
        counts = [row for row in run.read("row_counts", day) if row["stage"] == "clean"]
        rejected = Counter({row["reason"] or row["outcome"]: row["rows"] for row in counts})
        read, kept = rejected.pop("read"), rejected.pop("kept")
        # Polling a feed repeats most rows, which says nothing about their quality.
        distinct = read - rejected["duplicate"]
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in rejected.most_common())
        commonest = [reason for reason, count in rejected.most_common() if count and reason != "duplicate"]
        advice = _advice(run, day, commonest[0]) if commonest else ""
        measures[day] = {
            "rows_read": read,
            "rows_kept": kept,
            "rows_unaccounted": read - kept - rejected.total(),
            "duplicate_share": rejected["duplicate"] / read,
            "reject_share": (distinct - kept) / distinct if distinct else 0.0,
            "details": dict.fromkeys(["reject_share", "rows_kept"], f"Rejected: {reasons or 'none'}.{advice}"),
        }
    return measures


def _advice(run: Run[Any], day: date, reason: str) -> str:
    """A blocked date's rejects are never published, so the message has to point to one."""
    places = []
    for part in run.parts("rejects", [day]):
        rows = run.lake.read(part, ["reason", "source_file", "source_row"])
        rows = rows.filter(pc.equal(rows["reason"], reason))
        firsts = rows.group_by("source_file").aggregate([("source_row", "min")]).to_pylist()
        places += [(row["source_file"], row["source_row_min"]) for row in firsts]
    example = ""
    if places:
        file, row = min(places)
        notes = next((given["notes"] for given in run.read("day_inputs", day) if given["source_file"] == file), None)
        unreadable = "; ".join(json.loads(notes or "{}").get("unreadable", {}).values())
        example = f" The first {reason} is in {file}, row {row}." + (unreadable and f" Unreadable there: {unreadable}.")
    return f"{example} {ADVICE.get(reason, '')}".rstrip()


def _raw_rows(run: Run[Any], raw: dict[date, list[dict[str, Any]]], days: list[date]) -> DataFrame:
    """Each date's rows, and as `borrowed` those of neighbouring dates that fall within its span of time."""

    def read(dates: Sequence[date]) -> DataFrame:
        paths = sorted({part["path"] for day in dates for part in raw[day]})
        return spark.read_files(run.lake, paths).where(sf.col("date").between(min(dates), max(dates)))

    times = {day: [time for part in parts for time in part["times"]] for day, parts in raw.items()}
    spans = {day: (min(found), max(found)) for day, found in times.items() if found}
    frame = read(days).where(by_date(dict.fromkeys(days, 1)).isNotNull()).withColumn("borrowed", sf.lit(False))
    for shift in OVERLAPPING_DAYS:
        lenders = {
            other: spans[day]
            for day in spans.keys() & set(days)
            if (other := day + timedelta(shift)) in spans
            and spans[other][0] <= spans[day][1]
            and spans[day][0] <= spans[other][1]
        }
        if lenders:
            first, last = (by_date({day: span[end] for day, span in lenders.items()}) for end in (0, 1))
            lent = read(list(lenders)).where(sf.unix_micros("time").between(first, last) & ~sf.col("stray"))
            frame = frame.union(lent.withColumns({"date": sf.date_sub("date", shift), "borrowed": sf.lit(True)}))
    return frame


def file_names(run: Run[Any]) -> dict[int, str]:
    """The name behind each `source_file_id` of the run."""
    rows = (row for day in run.days() for row in run.read("day_inputs", day))
    return {row["source_file_id"]: row["source_file"] for row in rows if row["role"] == "source"}
