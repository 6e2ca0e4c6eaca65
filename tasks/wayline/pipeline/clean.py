"""Clean: runs a kind's rules over the raw rows of each date, and accounts for every row."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as sf

from wayline.pipeline import spark
from wayline.pipeline.keyed import by_date, reduce_by_key
from wayline.pipeline.partitions import DayKernel
from wayline.pipeline.rejects import REJECT_TABLES
from wayline.pipeline.run import Run

# Service dates overlap in time. Copies of one ping that name different trips can land on different dates.
OVERLAPPING_DAYS = (-2, -1, 1, 2)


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
        measures[day] = {
            "rows_read": read,
            "rows_kept": kept,
            "rows_unaccounted": read - kept - rejected.total(),
            "duplicate_share": rejected["duplicate"] / read,
            "reject_share": (distinct - kept) / distinct if distinct else 0.0,
            "details": dict.fromkeys(["reject_share", "rows_kept"], f"Rejected: {reasons or 'none'}."),
        }
    return measures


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
