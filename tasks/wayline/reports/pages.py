"""The report on one date."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date

from wayline.database.connection import Connection
from wayline.database.selection import Scope, snapshot
from wayline.kinds import kind_named
from wayline.reports import calendar
from wayline.reports.checks import check_rows, passed_on, sentence
from wayline.reports.choices import choices, name_of
from wayline.reports.day import OWN, Day, Figure, Row, fetch, fewest_objects, published_day, scenario_of_run
from wayline.reports.downloads import Rows
from wayline.reports.record import PUBLISHED
from wayline.reports.view import View

CALENDAR_DAYS = 183
"""A report's calendar reaches this far to each side of its date."""
STAGES = {
    "collect": ("Received by the collector", "Stored"),
    "clean": ("Read from the source", "Kept by cleaning"),
    "trip_updates": ("Read from the agency's trip updates", "Used"),
    "route": ("Trips to route", "Routed"),
    "roads": ("Fixes of road travel", "Matched to the roads"),
    "moves": ("Possible moves", "Moves between tiles"),
}
NO_FAULT = {
    "same_tile": "Stayed within one tile",
    "between_samples": "Came between two samples",
    "beyond_horizon": "Lay beyond the horizon",
    "no_data": "Gave no time",
}
"""Rows that a stage does not pass on, though nothing is wrong with them."""
REPORT = """
    SELECT r.*, kind, timezone, dag_id, airflow_run_id, settings_hash, code_version
    FROM reports r JOIN runs USING (run_id) WHERE r.dataset = %(dataset)s AND date = %(date)s
    ORDER BY decided_at DESC"""
CHECKS = """
    SELECT * FROM quality_results WHERE run_id = %(run_id)s AND date = %(date)s
    ORDER BY success, NOT success AND severity = 'warning', gate, check_name"""
TABLES = f"""
    SELECT table_name, sum(rows)::bigint AS rows FROM day_tables
    WHERE {OWN} AND NOT lake_only
      AND table_name NOT IN ('row_counts', 'day_inputs', 'day_versions')
    GROUP BY 1 ORDER BY 2 DESC, 1"""


def report_page(
    database: Connection,
    dataset: str,
    day: date,
    entries: calendar.Entries,
    links: Mapping[date, str],
    run_id: str | None = None,
    scenario: str | None = None,
) -> str:
    """As a file."""
    with day_view(database, dataset, day, entries, run_id, scenario) as view:
        return view.page(links=links)


@contextmanager
def day_view(
    database: Connection,
    dataset: str,
    day: date,
    entries: calendar.Entries,
    run_id: str | None = None,
    scenario: str | None = None,
) -> Iterator[View]:
    """The report of a date in `entries`: the latest, or that of `run_id` if it made one.

    Its scenario is the one asked for, or else the run's own.
    """
    key = {"dataset": dataset, "date": day}
    with snapshot(database, Scope(dataset)):
        reports = fetch(database, REPORT, key)
        report = next((row for row in reports if row["run_id"] == run_id), reports[0])
        kind, fewest = kind_named(report["kind"]), fewest_objects(database, dataset)
        figures = calendar.figures_of(report["figures"], fewest)
        too_few = calendar.are_too_few(figures, fewest)
        checks = passed_on(fetch(database, CHECKS, report), kind, too_few)
        standing = next(iter(fetch(database, f"{PUBLISHED} WHERE {OWN}", key)), None)
        is_own = bool(standing and report["state"] == "published" and standing["own_run"] == report["run_id"])
        shown, own = None, None
        if standing:
            shown, own = _with_scenario(published_day(database, dataset, day), scenario, run_id or report["run_id"])
        if shown and own:
            # A date keeps the scenarios of many runs, so a later run may have left this one's as it was.
            is_own = report["state"] == "published" and (is_own or bool(scenario) or own["was"])
            figures = _with_results(figures, shown) if is_own else figures
        warnings = sum(check["success"] is False and check["severity"] == "warning" for check in checks)
        counts = [row for row in report["row_counts"] if not (too_few and row["stage"] in {"moves", "roads"})]
        values = {
            "report": report,
            "entry": calendar.compared(
                calendar.Entry(day, report["state"], figures, warnings, report["message"]), entries
            ),
            "latest": None if report is reports[0] else entries[day],
            "standing": standing,
            "own_tables": is_own,
            "checks": checks,
            "told": {check["check_name"]: sentence(check, kind) for check in checks if check["success"] is False},
            "stages": _stages(counts),
            "tables": [] if too_few else fetch(database, TABLES, key),
            "kind": kind,
            "fewest": fewest,
            "too_few": too_few,
            "entries": {other: entry for other, entry in entries.items() if abs((other - day).days) <= CALENDAR_DAYS},
            "scenario": shown and shown.scenario,
            "is_replaced": bool(own and run_id and not own["was"] and report is not reports[0]),
            "choices": lambda *nouns: choices(shown, *nouns) if shown else {},
        }
        name = " ".join(filter(None, [dataset, shown.scenario if shown else None, str(day)]))
        pictures = shown.pictures() if shown else ()
        yield View(
            database, "report.html", name, report["timezone"], pictures, values, _downloads(report, counts, checks)
        )


def _with_scenario(shown: Day, asked: str | None, run_id: str) -> tuple[Day, Row | None]:
    """The date with the scenario that was asked for, or else the run's; and what `scenario_of_run` says of that."""
    if asked:
        name_of(shown, "scenario", asked)
    own = scenario_of_run(replace(shown, scenario=asked), run_id)
    return replace(shown, scenario=own["scenario"]) if own else shown, own


def _with_results(stored: dict[str, Figure], shown: Day) -> dict[str, Figure]:
    """The stored figures of the input, and the results of the scenario that is shown."""
    results = {figure.name: figure for figure in shown.figures() if figure.value is not None or figure.cause}
    return {name: figure for name, figure in stored.items() if figure.is_of_rows} | results


def _downloads(report: Row, counts: list[Row], checks: list[Row]) -> dict[str, Rows]:
    return {
        "rows": [{name: row[name] for name in ("stage", "outcome", "reason", "rows")} for row in counts],
        "rejects": report["examples"],
        "checks": check_rows(checks),
    }


def _stages(counts: list[Row]) -> list[Row]:
    stages: dict[str, Row] = {}
    for row in sorted(counts, key=lambda row: ([*STAGES, row["stage"]].index(row["stage"]), -row["rows"])):
        labels = STAGES.get(row["stage"], (f"Read by {row['stage']}", f"Kept by {row['stage']}"))
        stage = stages.setdefault(row["stage"], {"labels": labels, "rejected": {}, "merged": {}})
        if row["reason"] in NO_FAULT:
            stage["merged"][NO_FAULT[row["reason"]]] = row["rows"]
        elif row["outcome"] == "rejected":
            stage["rejected"][row["reason"]] = row["rows"]
        else:
            stage[row["outcome"]] = row["rows"]
    return [stage for stage in stages.values() if stage["read"]]
