"""Renders pages that need nothing from the network, and on which users' text stays text."""

import base64
import hashlib
import re
import textwrap
from collections.abc import Mapping
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from wayline.database.connection import Connection
from wayline.kinds import kind_named
from wayline.reports import calendar
from wayline.reports.checks import passed_on
from wayline.reports.day import OWN, SHARE, Picture, Row, fetch, fewest_objects, published_day, quantity
from wayline.reports.record import PUBLISHED

CALENDAR_DAYS = 183
"""A report's calendar reaches this far to each side of its date."""
STAGES = {
    "collect": ("Received by the collector", "Stored"),
    "clean": ("Read from the source", "Kept by cleaning"),
    "route": ("Trips to route", "Routed"),
    "moves": ("Possible moves", "Moves between tiles"),
}
NO_FAULT = {"same_tile": "Stayed within one tile"}
"""Rows that a stage does not pass on, though nothing is wrong with them."""
NOTICED = {
    "repeated_hour": "Local times in the hour that the clocks repeat",
    "skipped_hour": "Local times in the hour that the clocks skip",
    "unreadable": "Unreadable values of",
    "fallback": "Values taken from a second column for",
}
# An error can quote an address with the user's credentials in it.
PASSWORDS = re.compile(r"(?<=://)[^/\s]+(?=@)|(?<=password=)\S+", re.IGNORECASE)
QUERIES = re.compile(r"(://[^\s?]+\?)\S+")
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
    in_ui: bool = False,
    heading: Mapping[str, Any] | None = None,
) -> str:
    """The report of a date in `entries`: the latest, or that of `run_id` if it made one."""
    key = {"dataset": dataset, "date": day}
    with database.transaction():
        database.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL jit = off")
        reports = fetch(database, REPORT, key)
        report = next((row for row in reports if row["run_id"] == run_id), reports[0])
        kind, fewest = kind_named(report["kind"]), fewest_objects(database, dataset)
        figures = calendar.figures_of(report["figures"], fewest)
        too_few = calendar.are_too_few(figures, fewest)
        checks = passed_on(fetch(database, CHECKS, report), kind, too_few)
        standing = fetch(database, f"{PUBLISHED} WHERE {OWN}", key)
        tables = fetch(database, TABLES, key)
        pictures = published_day(database, dataset, day).pictures() if standing else []
    warnings = sum(check["success"] is False and check["severity"] == "warning" for check in checks)
    entry = calendar.Entry(day, report["state"], figures, warnings, report["message"])
    return render(
        "report.html",
        report=report,
        entry=calendar.compared(entry, entries),
        latest=None if report is reports[0] else entries[day],
        standing=next(iter(standing), None),
        checks=checks,
        stages=_stages([row for row in report["row_counts"] if not (too_few and row["stage"] == "moves")]),
        tables=[] if too_few else tables,
        of_people=kind.of_people,
        fewest=fewest,
        too_few=too_few,
        entries={other: entry for other, entry in entries.items() if abs((other - day).days) <= CALENDAR_DAYS},
        links=links,
        in_ui=in_ui,
        pictures=pictures,
        **(heading or {}),
    )


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render({"attempts": []} | _embedded(values.get("pictures", [])) | values)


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


def _embedded(pictures: list[Picture]) -> Row:
    if not any(picture.chart for picture in pictures):
        return {"scripts": []}
    from bokeh.embed import json_item

    from wayline.reports import charts

    items = [json_item(picture.chart, f"chart-{i}") for i, picture in enumerate(pictures) if picture.chart]
    return {"charts": items, "scripts": [Markup(script) for script in charts.scripts()]}


def _in_words(expected: str) -> str:
    """What a check asks for, from the form in which `quality_results` has it."""
    if limits := re.fullmatch(r"(?:at least (\S+) and )?at most (\S+)", expected):
        least, most = limits.groups()
        if most == "0" and least in {None, "0"}:
            return "none"
        return expected if least is None else f"exactly {most}" if least == most else f"from {least} to {most}"
    if call := re.fullmatch(r"expect_(\w+)\((.*)\)", expected, re.DOTALL):
        return f"{call[1].replace('_', ' ')}: {call[2]}"
    return expected


def _without_secrets(value: Any) -> Any:
    if type(value) is not str:  # Markup is the templates' own.
        return value
    return QUERIES.sub(r"\1***", PASSWORDS.sub("***", value))


def _script_hash(script: str) -> Markup:
    return Markup(f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'")


def _local(instant: str | None, zone: str) -> str:
    try:
        return f"{datetime.fromisoformat(instant).astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M:%S}" if instant else ""
    except OverflowError:  # A reject can be dated to the year 1.
        return str(instant)


_TEMPLATES = Environment(
    loader=PackageLoader("wayline.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_without_secrets,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # Bokeh needs its keys unsorted.
_TEMPLATES.globals |= {
    "months": calendar.months,
    "latest_of": calendar.latest,
    "TITLES": calendar.TITLES,
    "NOTICED": NOTICED,
}
_TEMPLATES.filters |= {
    "number": quantity,
    "observed": lambda value: quantity(value) if abs(value) >= 1e5 else f"{value:,.6g}",
    "share": lambda value: quantity(value, SHARE),
    "brief": lambda message: textwrap.shorten(message or "", 240, placeholder=" …"),
    "local": _local,
    "in_words": _in_words,
    "script_hash": _script_hash,
}
