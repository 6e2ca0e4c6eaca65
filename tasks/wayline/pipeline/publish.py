"""Publish: each date's tables, reference layers and lineage go into PostGIS in one transaction."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import pyarrow as pa
from psycopg import sql

from wayline import keys
from wayline.database.catalog import Table, describe
from wayline.database.connection import lock, lock_days, spare_connection, try_lock
from wayline.database.creating import create_if_absent
from wayline.database.days import DayWriter, make_room
from wayline.database.loading import copy_in
from wayline.errors import InputError
from wayline.kinds import kind_named
from wayline.lake.files import BATCH_ROWS, Lake
from wayline.machine.threads import MAX_THREADS, side_by_side
from wayline.pipeline.layers import FOLDER, layer_path
from wayline.pipeline.losses import compare_results, require_no_newer
from wayline.pipeline.mixing import conversion_of, require_unmixed
from wayline.runs.run import Run
from wayline.tables.conformance import require_conforming
from wayline.wording import counted

SORTED_ROWS = range(keys.MANY_ROWS, 1_000_000)

type Counts = Mapping[str, Mapping[str, int]]
"""Rows by table and task."""


@dataclass(frozen=True)
class Contents:
    """What a date consists of."""

    tables: Sequence[str]
    lake_only: Sequence[str] = ()
    """Recorded in `day_tables`, so that later runs find them. Any that is also in `tables` is emptied there."""
    only: Mapping[str, sql.Composable] = field(default_factory=dict)
    """For a table that is replaced in part, the condition on the rows that go."""

    def without(self, names: Sequence[str]) -> "Contents":
        tables, lake_only = ([name for name in part if name not in names] for part in (self.tables, self.lake_only))
        return Contents(tables, lake_only, self.only)


def publish(run: Run[Any]) -> str:
    """Publish dates that do not depend on each other, several at a time."""
    for day in [] if conversion_of(run) else run.days():
        compare_results(run, day)
    return publish_each(run, lambda own, day, contents: replace_days(own, {day: contents}))


def publish_each(run: Run[Any], replace_day: Callable[[Run[Any], date, Contents], Counter[str]]) -> str:
    """`replace_day` is called within the date's transaction."""
    contents = prepare(run)
    days = run.days()
    waiting = deque(days)

    def publish_some(is_first: bool) -> Counter[str]:
        """A connection serves many dates, since each must load PostGIS and the catalogue."""
        rows: Counter[str] = Counter()
        with nullcontext(run.database) if is_first else spare_connection() or nullcontext() as database:
            while database:
                try:
                    day = waiting.popleft()
                except IndexError:
                    break
                with database.transaction():
                    if len(days) > 1:  # The dates keep the cores busy.
                        database.execute("SET LOCAL max_parallel_maintenance_workers = 0")
                    rows += replace_day(replace(run, database=database), day, contents)
        return rows

    if conversion_of(run):
        with run.database.transaction():
            rows = publish_some(True)
    else:
        threads = min(pa.cpu_count(), MAX_THREADS, len(days))
        rows = sum(side_by_side(publish_some, [i == 0 for i in range(threads)]), Counter())
    drop_unused_layers(run)
    return summary(run, len(days), rows)


def prepare(run: Run[Any], lake_only: Sequence[str] = ()) -> Contents:
    """What each of the kind's dates consists of. Makes room for the dataset in those tables."""
    require_unmixed(run)
    for contract in run.contracts.values():
        if contract.stored != "lake":
            create_if_absent(run.database, contract)
    tables = [name for name, contract in run.contracts.items() if contract.stored == "daily"]
    described = [describe(run.database, name) for name in tables]
    make_room(run.database, described, run.dataset.name, run.days(neighbours=True))
    joined = [name for name in kind_named(run.dataset.kind).joined if run.contracts[name].stored == "lake"]
    return Contents(tables, [*lake_only, *joined, "duplicates"])


def replace_days(run: Run[Any], days: Mapping[date, Contents]) -> Counter[str]:
    """Replace all of `days` in one transaction. Returns the rows written to each table."""
    database, dataset = run.database, run.dataset.name
    described = {name: _described(run, name) for name in {name for day in days.values() for name in day.tables}}
    rows, conversion = Counter[str](), conversion_of(run)
    with database.transaction():
        lock(database, "layers", dataset, shared=not conversion)
        writer = DayWriter(database, dataset, run.id)
        lock_days(database, dataset, days)
        for day, contents in sorted(days.items()):
            if "day_inputs" in contents.tables:
                require_no_newer(run, day)
            for layer in sorted(run.read("day_versions", day), key=lambda row: row["layer"]):
                _add_layer(run, layer["layer"], layer["version"])
            written, copied = run.written(day), {}
            for name in contents.tables:
                parts = [] if name in contents.lake_only else run.parts(name, [day])
                batches = _conforming(run, name, _batches(run.lake, parts, described[name]))
                copied[name] = writer.replace(described[name], day, batches, contents.only.get(name))
            _require_whole(run, day, written, {name: n for name, n in copied.items() if name not in contents.lake_only})
            _record(run, day, contents, written)
            rows.update(copied)
        for day in conversion.vacated if conversion else ():
            _vacate(run, writer, day)
        writer.attach()
        lock(database, "settings", dataset)  # Of two runs with other settings, the second then sees the first's dates.
        require_unmixed(run)
    return rows


def _vacate(run: Run[Any], writer: DayWriter, day: date) -> None:
    key = [run.dataset.name, day]
    if run.database.execute("DELETE FROM published_days WHERE dataset = %s AND date = %s", key).rowcount:
        run.database.execute("DELETE FROM day_tables WHERE dataset = %s AND date = %s", key)
        for name in (name for name, contract in run.contracts.items() if contract.stored == "daily"):
            writer.replace(describe(run.database, name), day, [])
        run.add_days([day])
        run.end_day(day, "no_service", "its rows belong to other dates under the new settings")


def _batches(lake: Lake, parts: Sequence[str], table: Table) -> Iterable[pa.RecordBatch]:
    """In the order of the primary key, which saves a fifth of the time, unless they are few or too many to sort."""
    key = [name for name in table.key if name not in {"dataset", table.date_column}]
    if not key or sum(map(lake.count, parts)) not in SORTED_ROWS or (rows := lake.read_all(parts)) is None:
        return lake.batches(parts)
    batches: list[pa.RecordBatch] = rows.sort_by([(name, "ascending") for name in key]).to_batches(BATCH_ROWS)
    return batches


def _described(run: Run[Any], name: str) -> Table:
    """The table in the database, without the columns that stay empty."""
    table, columns = describe(run.database, name), run.contracts[name].columns
    return replace(
        table, types={own: kind for own, kind in table.types.items() if not (own in columns and columns[own].empty)}
    )


def _conforming(run: Run[Any], name: str, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        require_conforming(run.contracts[name], batch)
        yield batch


def summary(run: Run[Any], days: int, rows: Mapping[str, int]) -> str:
    tables = [name for name, table in run.contracts.items() if table.is_headline]
    listed = ", ".join(f"{rows[table]:,} {table}" for table in tables if rows[table])
    return f"{counted(days, 'date')}: {listed or 'no rows'}"


def _require_whole(run: Run[Any], day: date, written: Counts, copied: Mapping[str, int]) -> None:
    """The tables between steps count too, since one that was short has left the published ones short."""
    for name in sorted({*written, *copied}):
        found = copied[name] if name in copied else run.count(name, [day])
        if found != (wanted := sum(written.get(name, {}).values())):
            raise InputError(
                f"{name} of {day} has {found:,} rows, but the run wrote {wanted:,}. Its files in the lake have been "
                "lost or changed, so it is not published. Start a new run."
            )


def _record(run: Run[Any], day: date, contents: Contents, written: Counts) -> None:
    names, key = sorted({*contents.tables, *contents.lake_only}), [run.dataset.name, day]
    counts = [(name, task, rows) for name in names for task, rows in written.get(name, {}).items()]
    with run.database.cursor() as cursor:
        cursor.execute(
            "DELETE FROM day_tables WHERE dataset = %s AND date = %s AND table_name = ANY(%s)", [*key, names]
        )
        cursor.executemany(
            "INSERT INTO day_tables (dataset, date, run_id, table_name, task, rows, lake_only)"
            " VALUES (%s, %s, %s, %s, %s, %s, %s)",
            [[*key, run.id, name, task, rows, name in contents.lake_only] for name, task, rows in counts],
        )
        cursor.execute("DELETE FROM published_days WHERE dataset = %s AND date = %s", key)
        cursor.execute("INSERT INTO published_days (dataset, date, run_id) VALUES (%s, %s, %s)", [*key, run.id])
    run.end_day(day, "published")


def _add_layer(run: Run[Any], layer: str, version: str) -> None:
    key: Mapping[str, str] = {"dataset": run.dataset.name, "version": version}
    query = sql.SQL("SELECT FROM {} WHERE dataset = %(dataset)s AND version = %(version)s LIMIT 1")
    present = query.format(sql.Identifier(layer))
    if run.database.execute(present, key).rowcount:
        return
    lock(run.database, "layer", run.dataset.name)
    if not run.database.execute(present, key).rowcount:
        batches = _conforming(run, layer, run.lake.batches([layer_path(layer, version)]))
        copy_in(run.database, describe(run.database, layer), batches, {**key, "run_id": run.id})


def drop_unused_layers(run: Run[Any]) -> None:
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
