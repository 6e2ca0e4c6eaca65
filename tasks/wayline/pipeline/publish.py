"""Publish: each date's tables, reference layers and lineage go into PostGIS in one transaction."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from typing import Any

import pyarrow as pa
from psycopg import sql

from wayline.database.catalog import Table, describe
from wayline.database.connection import connect, lock, try_lock
from wayline.database.days import DayWriter, prepare_partition
from wayline.database.loading import copy_in
from wayline.lake import task_of
from wayline.pipeline.ingest import counted
from wayline.pipeline.layers import FOLDER, layer_path
from wayline.pipeline.run import Run

EVERY_KIND = ("row_counts", "rejects", "day_inputs", "day_versions")
MAX_THREADS = 4


def publish(run: Run[Any], tables: Sequence[str]) -> str:
    described = [describe(run.database, name) for name in (*tables, *EVERY_KIND)]
    for table in described:
        if table.is_partitioned:
            prepare_partition(run.database, table, run.dataset.name)

    def publish_day(day: date) -> Counter[str]:
        with connect() as database, database.transaction():
            return _replace_day(replace(run, database=database), day, described)

    days = run.days()
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
        rows: Counter[str] = sum(pool.map(publish_day, days), Counter())
    _drop_unused_layers(run)
    listed = ", ".join(f"{rows[table]:,} {table}" for table in tables if rows[table])
    return f"{counted(len(days), 'date')}: {listed or 'no rows'}"


def _replace_day(run: Run[Any], day: date, tables: Sequence[Table]) -> Counter[str]:
    database, dataset = run.database, run.dataset.name
    lock(database, "day", dataset, str(day))
    lock(database, "layers", dataset, shared=True)
    for layer in sorted(run.read("day_versions", day), key=lambda row: row["layer"]):
        _add_layer(run, layer["layer"], layer["version"])
    writer = DayWriter(database, dataset, day, run.id)
    written: Counter[tuple[str, str]] = Counter()
    totals: Counter[str] = Counter()
    for table in tables:
        parts = run.parts(table.name, [day])
        totals[table.name] = writer.replace(table, run.lake.batches(parts))
        for part in parts:
            written[table.name, task_of(part)] += run.lake.count(part)
    lineage = [{"table_name": table, "task": task, "rows": rows} for (table, task), rows in written.items()]
    writer.replace(describe(database, "day_tables"), pa.Table.from_pylist(lineage).to_batches())
    database.execute("DELETE FROM published_days WHERE dataset = %s AND date = %s", [dataset, day])
    database.execute("INSERT INTO published_days (dataset, date, run_id) VALUES (%s, %s, %s)", [dataset, day, run.id])
    run.end_day(day, "published")
    writer.attach()
    return totals


def _add_layer(run: Run[Any], layer: str, version: str) -> None:
    key: Mapping[str, str] = {"dataset": run.dataset.name, "version": version}
    query = sql.SQL("SELECT FROM {} WHERE dataset = %(dataset)s AND version = %(version)s LIMIT 1")
    present = query.format(sql.Identifier(layer))
    if run.database.execute(present, key).rowcount:
        return
    lock(run.database, "layer", run.dataset.name)
    if not run.database.execute(present, key).rowcount:
        batches = run.lake.batches([layer_path(layer, version)])
        copy_in(run.database, describe(run.database, layer), batches, {**key, "run_id": run.id})


def _drop_unused_layers(run: Run[Any]) -> None:
    """Remove the versions that no date joins to any more. If another run is publishing, it will."""
    statement = sql.SQL(
        "DELETE FROM {} WHERE dataset = %(dataset)s AND version NOT IN"
        " (SELECT version FROM day_versions WHERE dataset = %(dataset)s AND layer = %(layer)s)"
    )
    with run.database.transaction():
        if try_lock(run.database, "layers", run.dataset.name):
            for layer in run.lake.names(FOLDER):
                run.database.execute(
                    statement.format(sql.Identifier(layer)), {"dataset": run.dataset.name, "layer": layer}
                )
