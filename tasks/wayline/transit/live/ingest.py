"""What ingest and the first gate do for a live dataset."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from wayline.errors import InputError
from wayline.gtfs.schedule import Schedule
from wayline.pipeline import ingest as ingesting
from wayline.pipeline.raw import Layout
from wayline.pipeline.stray_dates import real_dates
from wayline.runs.run import Run
from wayline.transit.ingest.open_days import ServiceHours, as_of_s, open_among
from wayline.transit.live.parts import KEPT_COLUMNS, PART_FIELDS, Part, current_parts
from wayline.transit.live.standard import standard_columns
from wayline.transit.live.store import DUPLICATE, STORED
from wayline.transit.settings import Positions, Settings

MINUTE_S = 60


def ingest(
    run: Run[Settings],
    layout: Layout,
    schedule: Schedule,
    has_service: Callable[[date], bool],
    beside: Mapping[date, Collection[str]],
) -> str:
    def prepare(rows: pa.Table) -> pa.Table:
        return layout.prepare(rows.drop_columns("extra").rename_columns({KEPT_COLUMNS.name: "extra"}))

    # The collector has applied the settings that say how to read.
    own = run.dataset.source.model_dump(include={"period", "trip_id_pattern"})
    source = Positions(path="the collector's store", columns=standard_columns(PART_FIELDS), **own)
    part_layout = replace(layout, fields=PART_FIELDS, prepare=prepare)
    with current_parts(run.dataset, run.database, layout) as parts:
        collected = _collected_dates(run, parts)
        run = _with_last_night(run, schedule, collected)
        _check_open_days(run, schedule, collected)
        reading = replace(run, dataset=run.dataset.model_copy(update={"source": source}))
        found = [(part.name, part.path) for part in parts if part.day in collected]
        summary = ingesting.ingest(reading, part_layout, None, has_service, found, beside)
    for day in run.days():
        query = "SELECT outcome, rows FROM collected_counts WHERE dataset = %s AND date = %s ORDER BY 1"
        counts: dict[str, int] = dict(run.database.execute(query, [run.dataset.name, day]).fetchall())
        run.count_rows(day, "collect", sum(counts.values()), counts.pop(STORED, 0), counts)
    return summary


def feed_measures(run: Run[Settings], schedule: Schedule, day: date) -> dict[str, Any]:
    """The figures on the feed itself, for expectations/transit/clean.yaml."""
    if not run.dataset.source.live:
        return {"edge_reject_share": None, "longest_silence_s": None}
    rows = [row for row in run.read("row_counts", day) if row["stage"] == "collect"]
    counts = Counter({row["reason"] or row["outcome"]: row["rows"] for row in rows})
    distinct = counts["read"] - counts[DUPLICATE]
    silences_s = _silences_s(run, ServiceHours.of(schedule, run.dataset.zone, day))
    return {
        "edge_reject_share": 1 - counts["kept"] / distinct if distinct else None,
        "longest_silence_s": max(silences_s, default=None),
    }


def _collected_dates(run: Run[Settings], parts: list[Part]) -> set[date]:
    """As in a file, a few pings far from all others make no date, unless it is asked for."""
    rows: Counter[date] = Counter()
    for part in parts:
        rows[part.day] += part.rows
    if not (rows or run.period):
        raise InputError(f"no pings have been collected for {run.dataset.name}. Send some to `wayline collect`.")
    return real_dates(rows) | {day for day in rows if run.period and run.period[0] <= day <= run.period[1]}


def _with_last_night(run: Run[Settings], schedule: Schedule, collected: set[date]) -> Run[Settings]:
    """A scheduled run also watches the date before its own, while that one's trips run past midnight."""
    if (
        not run.period
        or not run.database.execute("SELECT FROM runs WHERE run_id = %s AND scheduled", [run.id]).rowcount
    ):
        return run
    before = open_among(run, schedule, {run.period[0] - timedelta(1)} & collected)
    return replace(run, period=(min(before, default=run.period[0]), run.period[1]))


def _check_open_days(run: Run[Settings], schedule: Schedule, collected: set[date]) -> None:
    """Stop an open date whose feed is silent. One with nothing to show yet leaves the run without failing it."""
    days = open_among(run, schedule, ingesting.dates_between(*run.period) if run.period else sorted(collected))
    days = {day: hours for day, hours in days.items() if schedule.feed_on(day) or not schedule.feeds}
    if not days:
        return
    from wayline.quality.gate import gate  # Great Expectations takes seconds to import.

    run.add_days(days)
    hint = {"silent_s": "Check that `wayline collect` is running, and that the feed reaches it."}
    silent_s = {day: next(reversed(_silences_s(run, hours)), None) for day, hours in days.items()}
    gate(
        run, {day: {"silent_s": silent_s[day], "rows_read": None, "files_read": None, "details": hint} for day in days}
    )
    for day, hours in days.items():
        # Buses that report from the depot have no trip, and would be all that the gates see.
        if hours.start_after(as_of_s(run)):
            run.end_day(day, "no_service", "service has not started yet")
        elif day not in collected:
            run.end_day(day, "no_service", "the date is still open, and has no pings yet")


def _silences_s(run: Run[Settings], hours: ServiceHours) -> list[int]:
    """The seconds of scheduled service in each stretch without a ping, in whole minutes. The last runs up to now."""
    if not len(hours.out_s):
        return []
    first_s, end_s = int(hours.out_s[0]) // MINUTE_S * MINUTE_S, min(as_of_s(run), hours.end_s)
    first, last = (datetime.fromtimestamp(seconds, UTC) for seconds in (first_s, end_s - MINUTE_S))
    found = run.database.execute(
        """
        SELECT (SELECT true FROM collected_pings WHERE dataset = %(dataset)s
                AND date = ANY(ARRAY[minute::date - 1, minute::date, minute::date + 1])
                AND time >= minute AND time < minute + interval '1 minute' LIMIT 1)
        FROM generate_series(%(first)s, %(last)s, interval '1 minute') AS minute ORDER BY minute
        """,
        {"dataset": run.dataset.name, "first": first, "last": last},
    )
    heard = np.array([bool(flag) for (flag,) in found], bool)
    missed = hours.in_service(first_s + MINUTE_S * np.arange(len(heard))) & ~heard
    return (MINUTE_S * np.bincount(np.cumsum(heard)[missed], minlength=heard.sum() + 1)).tolist()
