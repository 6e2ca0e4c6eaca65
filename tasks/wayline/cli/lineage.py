"""`lineage`: where a published date of a table came from."""

from datetime import date
from typing import Annotated

import typer

from wayline.cli import options
from wayline.cli.published import open_database
from wayline.cli.terminal import one_line, say
from wayline.database.catalog import base_tables
from wayline.database.connection import Connection
from wayline.database.selection import require_published
from wayline.datasets.files import load_dataset
from wayline.datasets.settings import Dataset
from wayline.errors import SettingsError
from wayline.kinds import kind_named


def lineage(
    file: options.DatasetFile,
    table: options.TableName,
    day: Annotated[str, typer.Option("--date", metavar="DATE", help="The local date.", show_default=False)],
) -> None:
    """Show the run, tasks, settings, code and input files behind one date of a table or view."""
    period, dataset = options.period(day, None, None), load_dataset(file)
    if period is None:
        raise SettingsError("give --date, as in --date 2026-02-16")
    with open_database() as database, database.transaction():
        database.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        require_published(database, dataset.name, table, period)
        lines = _lines(database, dataset.name, table, period[0])
        if kind_named(dataset.kind).joined:
            lines += _joined_dates(database, dataset, period[0])
    say(*map(one_line, lines))


def _lines(database: Connection, dataset: str, table: str, day: date) -> list[str]:
    key, lines = [dataset, day], [f"{table} of {dataset} on {day}"]
    parts = database.execute(
        "SELECT run_id, table_name, rows, task FROM day_tables"
        " WHERE dataset = %s AND date = %s AND table_name = ANY(%s) AND NOT lake_only ORDER BY 1, 2, 4",
        [*key, base_tables(database, table)],
    ).fetchall()
    latest = database.execute("SELECT run_id FROM published_days WHERE dataset = %s AND date = %s", key).fetchall()
    for run_id in sorted({part[0] for part in parts or latest}):
        [(dag, airflow_run, file, settings, code)] = database.execute(
            "SELECT dag_id, airflow_run_id, dataset_file, settings_hash, code_version FROM runs WHERE run_id = %s",
            [run_id],
        )
        tasks = database.execute("SELECT task FROM run_tasks WHERE run_id = %s ORDER BY started_at", [run_id])
        lines += [f"  run       {run_id}: {dag}, {airflow_run}"]
        lines += [f"  rows      {rows:,} in {name}, by {task}" for own, name, rows, task in parts if own == run_id]
        lines += [f"  tasks     {', '.join(task for (task,) in tasks)}"]
        lines += [f"  settings  {file}, sha256 {settings}", f"  code      {code}"]
    query = "SELECT role, source_file, rows, sha256 FROM day_inputs WHERE dataset = %s AND date = %s ORDER BY 1, 2"
    for role, name, rows, sha256 in database.execute(query, key):
        lines.append(f"  {role:<9} {name}{'' if rows is None else f', {rows:,} rows'}, sha256 {sha256}")
    return lines


def _joined_dates(database: Connection, dataset: Dataset, day: date) -> list[str]:
    """Where dates join up: the inputs of the date before, and on to the one after the end of the last stay or move."""
    rows = database.execute(
        """
        WITH known AS (SELECT date FROM published_days WHERE dataset = %(dataset)s), reach AS (
            SELECT greatest(%(day)s, (greatest(
                (SELECT max(end_time) FROM stays WHERE (dataset, date) = (%(dataset)s, %(day)s)),
                (SELECT max(arrival_time) FROM moves WHERE (dataset, date) = (%(dataset)s, %(day)s))
            ) AT TIME ZONE %(zone)s)::date) AS last)
        SELECT date, source_file, sha256 FROM day_inputs, reach
        WHERE dataset = %(dataset)s AND role = 'source' AND date <> %(day)s
          AND date >= coalesce((SELECT max(date) FROM known WHERE date < %(day)s), %(day)s)
          AND date <= coalesce((SELECT min(date) FROM known WHERE date > last), last)
        ORDER BY 1, 2""",
        {"dataset": dataset.name, "day": day, "zone": dataset.zone},
    )
    return [f"  neighbour {name} on {other}, sha256 {sha256}" for other, name, sha256 in rows]
