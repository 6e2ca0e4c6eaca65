"""The report on a range of dates: the kind's findings and pictures, and then how far its dates can be trusted."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from statistics import median

from wayline.database.connection import Connection
from wayline.database.selection import Scope, Selection, nothing_published, select, snapshot
from wayline.errors import InputError, SettingsError
from wayline.reports import calendar
from wayline.reports.checks import check_rows, passed_on, sentence
from wayline.reports.choices import choices, day_types, name_of
from wayline.reports.day import Row, fetch, published_day
from wayline.reports.record import PUBLISHED
from wayline.reports.span import Span, periods_of
from wayline.reports.view import View

THIN_SHARE = 0.5
"""A date is thin with less than this share of the rows that are usual for its day type."""
MIN_PEERS = 3
CHECKS = f"""
    SELECT check_name, max(description) AS description, max(expected) AS expected,
           min(observed) AS least, max(observed) AS most, min(observed) FILTER (WHERE NOT success) AS failed_least,
           max(observed) FILTER (WHERE NOT success) AS failed_most, count(*) FILTER (WHERE success) AS passed,
           count(*) FILTER (WHERE NOT success) AS warned,
           coalesce(array_agg(DISTINCT q.date) FILTER (WHERE NOT success), '{{}}') AS failed
    FROM quality_results q JOIN ({PUBLISHED}) AS p ON (p.own_run, p.date) = (q.run_id, q.date)
    WHERE p.dataset = %(dataset)s AND p.date = ANY(%(both)s)
    GROUP BY 1 ORDER BY count(*) FILTER (WHERE NOT success) DESC, 1"""
KEPT = """
    SELECT date, day_type, coalesce(sum(rows), 0) AS rows FROM day_types
    LEFT JOIN (SELECT * FROM row_counts WHERE (stage, outcome) = ('clean', 'kept')) AS kept USING (dataset, date)
    WHERE dataset = %(dataset)s AND date BETWEEN %(first)s AND %(last)s GROUP BY 1, 2"""


@dataclass(frozen=True)
class Dates:
    """What became of the dates of one range."""

    first: date
    last: date
    published: list[date]
    gaps: dict[str, list[date]]
    """The dates of which something has to be said, by what it is."""


def range_page(
    database: Connection,
    scope: Scope,
    against: tuple[date, date] | None = None,
    stop: str | None = None,
    scenario: str | None = None,
) -> str:
    """As a file."""
    with range_view(database, scope, against, stop, scenario) as view:
        return view.page()


@contextmanager
def range_view(
    database: Connection,
    scope: Scope,
    against: tuple[date, date] | None = None,
    stop: str | None = None,
    scenario: str | None = None,
) -> Iterator[View]:
    first, last = scope.bounds
    if against and against[0] <= last and first <= against[1]:
        raise SettingsError(f"the dates to compare with, {against[0]} to {against[1]}, overlap {first} to {last}")
    scopes = [scope, replace(scope, period=against)] if against else [scope]
    with snapshot(database, scope):
        whole = replace(span_of(database, scopes), stop=stop, scenario=scenario)
        entries = calendar.load(database, scope.dataset)
        own = (entry for day, entry in entries.items() if day in whole.now or day in whole.before)
        too_few = any(calendar.are_too_few(entry.figures, whole.min_objects) for entry in own)
        kind, checks = whole.kind, passed_on(whole.rows(CHECKS), whole.kind, too_few)
        misleading = {day for check in checks if check["check_name"] in kind.misleading for day in check["failed"]}
        span = kind.whole_routes(whole.without(misleading))
        ranges = [_dates(span, own, entries, misleading) for own in scopes]
        holidays = span.rows("SELECT date, holiday FROM day_types WHERE dataset = %(dataset)s AND holiday IS NOT NULL")
        subject = _subject(span)
        values = {
            "span": span,
            "kind": kind,
            "scope": scope,
            "subject": subject,
            "ranges": ranges,
            "checks": checks,
            "warnings": [(check["failed"], sentence(check, kind)) for check in checks if check["failed"]],
            "holidays": [row for row in holidays if row["date"] in span.now | span.before],
            "entries": {
                day: entry for day, entry in entries.items() if any(own.first <= day <= own.last for own in ranges)
            },
            "choices": partial(choices, span),
            "day_types": partial(day_types, span),
        }
        name = name_of_range(scope, subject) + (f" against {against[0]} to {against[1]}" if against else "")
        yield View(
            database, "range.html", name, span.zone, kind.over_dates(span), values, {"checks": check_rows(checks)}
        )


@contextmanager
def table_selection(database: Connection, scope: Scope, table: str, is_whole: bool) -> Iterator[tuple[str, Selection]]:
    """A name for a file, and one of the kind's `exports`: as the owner has it, or else as a reader's role does."""
    with snapshot(database, scope):
        span = span_of(database, [scope])
        if span.routes:
            span = span.kind.whole_routes(span)
            scope = replace(scope, found_routes=(span.routes, span.namesakes))
        if table not in span.kind.exports:
            raise InputError(f"These pages offer no table {table!r}.")
        query = "SELECT set_config('timezone', %s, true), set_config('wayline.min_objects', %s, true)"
        database.execute(query, [span.zone, str(1 if is_whole else span.min_objects)])
        yield (
            name_of_range(scope, _subject(span)) + " complete" * (is_whole and span.kind.of_people) + " table",
            select(database, table, scope, span.settings["source"].get("keep_columns", ())),
        )


def name_of_range(scope: Scope, subject: str) -> str:
    return " ".join([scope.dataset, subject, *scope.day_types, " to ".join(map(str, dict.fromkeys(scope.bounds)))])


def _subject(span: Span) -> str:
    """The names of what has been chosen."""
    routes = choices(span, "route").get("route", {}) if span.routes else {}
    names = [name_of(span, noun, key) for noun, key in (("stop", span.stop), ("scenario", span.scenario)) if key]
    meant = [routes[own] for own in span.routes if own in routes and f"{span.date}/{own}" not in span.namesakes]
    return ", ".join([*names, *(meant or span.routes)])


def span_of(database: Connection, scopes: Sequence[Scope]) -> Span:
    dates = [scope.dates(database) for scope in scopes]
    for scope, found in zip(scopes, dates, strict=True):
        if not found:
            raise InputError(nothing_published(database, scope))
    day = published_day(database, scopes[0].dataset, max(dates[0]))
    before = dates[1] if dates[1:] else {}
    routes, namesakes = scopes[0].route_ids(database), scopes[0].namesakes(database)
    return Span(**vars(day), now=dates[0], before=before, periods=periods_of(day), routes=routes, namesakes=namesakes)


def _dates(span: Span, scope: Scope, entries: calendar.Entries, misleading: set[date]) -> Dates:
    first, last = scope.bounds
    reach = timedelta(calendar.PEER_DAYS)
    near = fetch(span.database, KEPT, {"dataset": span.dataset, "first": first - reach, "last": last + reach})
    known, used = {row["date"] for row in near}, [day for day in span.now | span.before if first <= day <= last]
    gaps: dict[str, list[date]] = {"Missing": [], "Blocked": [], "Failed": [], "No service": []}
    for day in (first + timedelta(number) for number in range((last - first).days + 1)):
        if day not in known:
            gaps.setdefault(entries[day].title if day in entries else "Missing", []).append(day)
        elif day in misleading and day not in used:
            gaps.setdefault("Left out, for the warning below", []).append(day)
        elif day in used and day in entries and entries[day].stopped:
            gaps.setdefault("As an earlier run published them, since the latest was stopped", []).append(day)
    gaps["Thin, with under half the usual rows"] = [day for day in _thin(near) if day in used]
    return Dates(first, last, used, {what: days for what, days in gaps.items() if days})


def _thin(days: list[Row]) -> Iterator[date]:
    """Against dates of the same type; with few of those, against all that are not weekdays, or else against all."""
    groups: dict[str | bool | None, list[float]] = {}
    for row in days:
        for group in (row["day_type"], row["day_type"] == "weekday", None):
            groups.setdefault(group, []).append(float(row["rows"]))
    usual = {group: median(rows) for group, rows in groups.items() if group is None or len(rows) >= MIN_PEERS}
    for row in days:
        group = next(own for own in (row["day_type"], row["day_type"] == "weekday", None) if own in usual)
        if row["rows"] < THIN_SHARE * usual[group]:
            yield row["date"]
