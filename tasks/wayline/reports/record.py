"""Keeps each date's verdict and evidence in the table `reports`, from which pages are rendered at any later time."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, replace
from datetime import date
from itertools import groupby
from typing import Any

import pyarrow.compute as pc

from wayline.cleaning import HARMLESS, UNROUTABLE
from wayline.database.connection import Connection, lock_days
from wayline.kinds import kind_named
from wayline.reports import causes
from wayline.reports.day import OWN, SHARE, Figure, Row, fetch, published_day, scenario_of_run
from wayline.runs.run import QUIET, Run

EXAMPLES = 5
INPUTS = 20
EXAMPLE_COLUMNS = ("reason", "source_file", "source_row", "object_id", "time", "lon", "lat")
INPUT_COLUMNS = ("source_file", "rows", "sha256")
SOURCE_ROLES = ("source", "neighbour")
"""The files that hold the objects' rows, and are often named after them."""

# A neighbour's run publishes a date again but leaves its inputs, so they name the run that checked it.
PUBLISHED = """
    SELECT p.*, coalesce(
        (SELECT run_id FROM day_inputs i WHERE (i.dataset, i.date) = (p.dataset, p.date) LIMIT 1), p.run_id) AS own_run
    FROM published_days p"""
UNRECORDED = f"""
    SELECT * FROM ({PUBLISHED}) AS p WHERE dataset = %(dataset)s AND date = coalesce(%(date)s, date) AND NOT EXISTS (
        SELECT FROM reports r WHERE (r.run_id, r.date, r.published_at) = (p.own_run, p.date, p.published_at))"""
# A date that is still running when the run is reported was left behind by a task that failed.
UNPUBLISHED = """
    SELECT d.dataset, d.date, d.run_id, replace(d.state, 'running', 'failed') AS state, NULL AS published_at,
           coalesce(d.message, t.faults, 'a task did not run; see the run in Airflow') AS message,
           coalesce(t.ended, now()) AS decided_at
    FROM run_days d, LATERAL (
        SELECT max(coalesce(finished_at, started_at)) AS ended,
               string_agg(task || ': ' || coalesce(message, 'stopped before it ended'), E'\\n' ORDER BY started_at)
                   FILTER (WHERE state <> 'success') AS faults
        FROM run_tasks t WHERE t.run_id = d.run_id AND t.task = coalesce(d.task, t.task) AND t.task <> %(task)s) AS t
    WHERE d.run_id = %(run)s AND NOT neighbour AND NOT pruned AND d.state NOT IN ('published', 'unchanged')"""
STORE = """
    INSERT INTO reports (dataset, date, run_id, state, message, decided_at, published_at, figures, row_counts, examples,
                         inputs)
    VALUES (%(dataset)s, %(date)s, %(run_id)s, %(state)s, %(message)s, %(decided_at)s, %(published_at)s, %(figures)s,
            %(row_counts)s, %(examples)s, %(inputs)s)
    ON CONFLICT (run_id, date, state) DO UPDATE SET
        decided_at = CASE WHEN %(neighbour)s THEN reports.decided_at ELSE excluded.decided_at END,
        (published_at, figures, row_counts, examples, inputs) =
        (excluded.published_at, excluded.figures, excluded.row_counts, excluded.examples, excluded.inputs)"""


def record_published(database: Connection, dataset: str) -> None:
    """Record every published date that has changed since its report, whichever run changed it."""
    for stale in fetch(database, UNRECORDED, {"dataset": dataset, "date": None}):
        with database.transaction():
            # Held until the commit, so that the date is not replaced halfway and two runs do not both record it.
            lock_days(database, dataset, [stale["date"]])
            for row in fetch(database, UNRECORDED, stale):
                _record_published(database, row)


def record_unpublished(run: Run[Any]) -> None:
    """Record the dates that were stopped, whose rows are in the lake alone."""
    with run.database.transaction():
        run.database.execute(  # An earlier attempt's record gives way, unless it is all that is left.
            "DELETE FROM reports r USING run_days d WHERE (r.run_id, r.date) = (d.run_id, d.date)"
            " AND r.run_id = %s AND r.state <> 'published' AND NOT d.pruned",
            [run.id],
        )
        of_people = kind_named(run.dataset.kind).of_people
        stopped, failed = causes.of_days(run.database, run.id), causes.of_tasks(run.database, run.id)
        for verdict in fetch(run.database, UNPUBLISHED, {"run": run.id, "task": run.task}):
            day = verdict["date"]
            if of_people and verdict["message"] != QUIET:
                cause = [stopped[day]] if day in stopped else failed
                verdict["message"] = " ".join([*cause, causes.where_to_read(run.id)])
            inputs = sorted(run.read("day_inputs", day), key=lambda row: (row["role"], row["source_file"]))
            evidence = run.read("row_counts", day), _examples_in_lake(run, day), inputs
            _store(run.database, verdict | {"neighbour": False}, [], *evidence, of_people)


def confirm_unchanged(run: Run[Any]) -> list[date]:
    """A skipped date keeps its published report. Returns those on which that overrules a later, failed attempt."""
    query = f"""
        UPDATE reports r SET decided_at = clock_timestamp()
        FROM run_days d JOIN ({PUBLISHED}) AS p USING (dataset, date) JOIN quality_calendar c USING (dataset, date)
        WHERE d.run_id = %(run)s AND d.state = 'unchanged' AND c.state <> 'published' AND c.dataset = %(dataset)s
          AND c.run_id < d.run_id AND (r.run_id, r.date, r.state) = (p.own_run, p.date, 'published')
        RETURNING r.date"""
    return [day for (day,) in run.database.execute(query, {"run": run.id, "dataset": run.dataset.name})]


def _record_published(database: Connection, row: Row) -> None:
    day = published_day(database, row["dataset"], row["date"])
    if own := scenario_of_run(day, row["own_run"]):
        day = replace(day, scenario=own["scenario"])
    counts = day.rows(f"SELECT stage, outcome, reason, rows FROM row_counts WHERE {OWN}")
    examples = day.rows(
        "SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY reason ORDER BY source_file, source_row) AS n"
        f" FROM rejects WHERE {OWN}) AS numbered WHERE n <= {EXAMPLES} ORDER BY n"
    )
    inputs = day.rows(f"SELECT role, {', '.join(INPUT_COLUMNS)}, notes::text FROM day_inputs WHERE {OWN} ORDER BY 1, 2")
    verdict = {"run_id": row["own_run"], "state": "published", "message": None, "decided_at": row["published_at"]}
    _store(
        database,
        row | verdict | {"neighbour": row["run_id"] != row["own_run"]},
        day.figures(),
        counts,
        examples,
        inputs,
        day.kind.of_people,
    )


def _examples_in_lake(run: Run[Any], day: date) -> list[Row]:
    """One batch at a time, since a blocked date may consist of rejects."""
    found: dict[str, list[Row]] = {}
    for batch in run.lake.batches(run.parts("rejects", [day])):
        reasons = batch["reason"].cast("string")
        for reason in pc.unique(reasons).to_pylist():
            own = found.setdefault(reason, [])
            own += batch.filter(pc.equal(reasons, reason)).slice(0, EXAMPLES - len(own)).to_pylist()
    return [row for own in found.values() for row in own]


def _store(
    database: Connection,
    verdict: Row,
    figures: list[Figure],
    counts: list[Row],
    examples: list[Row],
    inputs: list[Row],
    of_people: bool,
) -> None:
    roles = groupby(inputs, key=lambda row: row["role"])
    evidence = {
        "figures": [
            asdict(figure) for figure in [*_row_figures(counts), *figures] if figure.value is not None or figure.cause
        ],
        "row_counts": counts,
        "examples": [] if of_people else _plain(examples, EXAMPLE_COLUMNS),
        "inputs": [_of_role(role, list(files), of_people and role in SOURCE_ROLES) for role, files in roles],
    }
    database.execute(STORE, verdict | {name: json.dumps(value, default=str) for name, value in evidence.items()})


def _of_role(role: str, files: list[Row], is_private: bool) -> Row:
    """The first files, and what reading noticed in all of them. A file without a header has a row for its columns."""
    named = 0 if is_private else INPUTS
    notes = [json.loads(file["notes"] or "{}") for file in files]
    unused = {name for note in notes for name in note.get("dropped_columns", ()) if name}
    return {
        "role": role,
        "files": _plain(files[:named], INPUT_COLUMNS),
        "more": len(files[named:]),
        "noticed": sum((Counter(note.get("counts")) for note in notes), Counter()),
        "unused": [] if is_private else sorted(unused),
    }


def _row_figures(counts: list[Row]) -> list[Figure]:
    rows = Counter({row["reason"] or row["outcome"]: row["rows"] for row in counts if row["stage"] == "clean"})
    if not (distinct := rows["read"] - sum(rows[reason] for reason in HARMLESS)):
        return []
    kept = rows["kept"] - sum(row["rows"] for row in counts if row["stage"] == "route" and row["reason"] in UNROUTABLE)
    rejected = Figure("Rejected, duplicates aside", 1 - kept / distinct, SHARE)
    return [Figure("Rows read", rows["read"]), Figure("Rows kept", kept), rejected]


def _plain(rows: Iterable[Row], columns: Iterable[str]) -> list[Row]:
    """Rejects hold what jsonb cannot: infinities, NaN and NUL."""

    def plain(value: Any) -> Any:
        if isinstance(value, float) and not math.isfinite(value):
            return None
        return value.replace("\0", "") if isinstance(value, str) else value

    return [{column: plain(row.get(column)) for column in columns} for row in rows]
