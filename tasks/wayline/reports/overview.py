"""Datasets at a glance, with the last good date, the gaps and what needs attention; and a dataset's own page."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from wayline.database.connection import Connection
from wayline.database.selection import Scope
from wayline.reports import calendar
from wayline.reports.causes import listed
from wayline.reports.choices import choices, day_types
from wayline.reports.day import Row, fetch
from wayline.reports.links import Address
from wayline.reports.live import live_datasets
from wayline.reports.ranges import span_of
from wayline.reports.rendering import render
from wayline.wording import counted

OVERDUE = timedelta(2)
"""A daily run publishes a date on the next one, and may wait into the one after for late trips."""
LATEST_RUNS = """
    SELECT DISTINCT ON (dataset) dataset, kind, dag_id, airflow_run_id, state, timezone,
           settings ->> 'schedule' IS NOT NULL AS is_scheduled
    FROM runs WHERE dag_id = ANY(%s) ORDER BY dataset, started_at DESC"""


@dataclass(frozen=True)
class Glance:
    run: Row
    """The latest."""
    entries: calendar.Entries
    good: list[date]
    """The published dates, in order. A later run of one may have been stopped."""

    def links(self, folder: str) -> dict[date, str]:
        return {day: f"{folder}{day}" for day in self.entries}

    @property
    def last_week(self) -> tuple[date, date]:
        return _last_week(self.good)

    @property
    def gaps(self) -> dict[str, list[date]]:
        """The dates between the first good one and the last that are not good, but for those without service."""
        good, published, found = self.good, set(self.good), dict[str, list[date]]()
        for day in (good[0] + timedelta(days) for days in range((good[-1] - good[0]).days)) if good else ():
            entry = self.entries.get(day)
            if day not in published and (not entry or entry.verdict != "no_service"):
                found.setdefault(entry.title if entry else "Never run", []).append(day)
        return found

    @property
    def attention(self) -> list[str]:
        found, good = [], self.good
        today = datetime.now(ZoneInfo(self.run["timezone"])).date()
        if self.run["is_scheduled"] and good and today - good[-1] > OVERDUE:
            found.append(f"It has a schedule, but nothing has been published for {(today - good[-1]).days - 1} days.")
        for what, days in {
            "blocked or failed": [day for day, entry in self.entries.items() if entry.stopped],
            "unlike other dates": [day for day, entry in self.entries.items() if entry.unusual],
            "published with warnings": [day for day, entry in self.entries.items() if entry.verdict == "warned"],
        }.items():
            if days:
                found.append(f"{counted(len(days), 'date')} {'are' if days[1:] else 'is'} {what}: {listed(days, 3)}.")
        return found


def glances(database: Connection, dag_ids: list[str]) -> list[Glance]:
    return [
        Glance(run, calendar.load(database, run["dataset"]), list(Scope(run["dataset"]).dates(database)))
        for run in fetch(database, LATEST_RUNS, [dag_ids])
    ]


def dataset_page(database: Connection, dataset: str, entries: calendar.Entries, here: Address, **more: Any) -> str:
    """Its calendar and its forms. A run's tab adds that run's `days`."""
    values: Row = {"days": None, "links": {day: str(day) for day in entries}, "span": None}
    values["is_live"] = dataset in live_datasets(database)
    if Scope(dataset).dates(database):
        span = span_of(database, [Scope(dataset)])
        own = [row["date"] for row in more.get("days", ()) if not row["neighbour"] and row["date"] in span.now]
        period = (own[0], own[-1]) if own else _last_week(span.dates)
        values |= {
            "span": span,
            "period": period,
            "choices": partial(choices, span),
            "day_types": partial(day_types, span),
        }
    return render("dates.html", dataset=dataset, entries=entries, here=here, **values | more)


def _last_week(published: list[date]) -> tuple[date, date]:
    return max(published[0], published[-1] - timedelta(6)), published[-1]
