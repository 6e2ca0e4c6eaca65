"""Replaces one dataset's rows for one date, without blocking readers.

A large table has a partition for each dataset and date. A new date is loaded into a bare table, indexed and then
attached. A date that is there already is deleted and copied in again: slower, but every reader keeps its snapshot,
which dropping a partition would not allow.

A query locks each partition that it reads, with its indexes, and a server has room for only so many locks. Once the
database has as many partitions as that room allows, new dates share one for each month.
"""

import hashlib
from calendar import monthrange
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import groupby

import psycopg
import pyarrow as pa
from psycopg import sql

from wayline.database.catalog import Table
from wayline.database.connection import Connection, lock
from wayline.database.loading import copy_in

SCHEMA = "wayline_internal"
LOCKS_FOR_A_PARTITION = 16
"""Making one takes up to 8. As many again are left for the months that follow, and for other sessions."""


def make_room(connection: Connection, tables: Sequence[Table], dataset: str, days: Sequence[date]) -> None:
    """Call this outside a transaction, before a `DayWriter` gets these dates."""
    tables = [table for table in tables if table.is_partitioned]
    for table in tables:
        prepare_partition(connection, table, dataset)
    [(room,)] = connection.execute(
        """SELECT current_setting('max_locks_per_transaction')::bigint * current_setting('max_connections')::int / %s
                  - (SELECT count(*) FROM pg_class WHERE relispartition AND relkind = 'r')""",
        [LOCKS_FOR_A_PARTITION],
    )
    if len(tables) * len(days) > room:
        for _, of_month in groupby(sorted(days), key=lambda day: day.replace(day=1)):
            _share_month(connection, tables, dataset, list(of_month))


def _share_month(connection: Connection, tables: Sequence[Table], dataset: str, days: Sequence[date]) -> None:
    """Give each of one month's dates that has no partition an empty one, which reaches as far as it can both ways."""
    month = [days[0].replace(day=number + 1) for number in range(monthrange(days[0].year, days[0].month)[1])]
    for table in tables:
        branch = _branch_name(connection, table, dataset)
        if set(days) <= _partitions(connection, branch, days[0]).keys():
            continue
        with connection.transaction():
            lock(connection, "ranges", dataset)  # No writer may have a partition that is not attached yet.
            taken = _partitions(connection, branch, days[0])
            for is_taken, (*stretch,) in groupby(month, key=taken.__contains__):
                if not is_taken and set(stretch) & set(days):
                    name = f"{_day_name(branch, stretch[0])}_{stretch[-1]:%d}"
                    _create(connection, table, name)
                    _attach(connection, branch, name, stretch[0], stretch[-1])


def prepare_partition(connection: Connection, table: Table, dataset: str) -> None:
    """Give the dataset its own branch of a partitioned table, if it has none."""
    with connection.transaction():
        lock(connection, "partition", table.name, dataset)
        name = _branch_name(connection, table, dataset)
        query = "SELECT FROM pg_class WHERE relnamespace = %s::regnamespace AND relname = %s"
        if connection.execute(query, [SCHEMA, name]).rowcount:
            return
        branch, parent = sql.Identifier(SCHEMA, name), sql.Identifier(table.name)
        create = sql.SQL("CREATE TABLE {} (LIKE {} INCLUDING GENERATED INCLUDING CONSTRAINTS) PARTITION BY RANGE ({})")
        connection.execute(create.format(branch, parent, sql.Identifier(str(table.date_column))))
        attach = sql.SQL("ALTER TABLE {} ATTACH PARTITION {} FOR VALUES IN ({})")
        connection.execute(attach.format(parent, branch, dataset))


def day_partition(connection: Connection, table: Table, dataset: str, day: date) -> sql.Identifier:
    """The date's partition of a table that grows row by row. It is made if there is none."""
    branch = _branch_name(connection, table, dataset)
    if not (name := _partitions(connection, branch, day).get(day)):
        prepare_partition(connection, table, dataset)
        with connection.transaction():
            lock(connection, "partition", table.name, dataset)
            if not (name := _partitions(connection, branch, day).get(day)):
                name = _day_name(branch, day)
                writer = DayWriter(connection, dataset, "")
                writer.replace(table, day, [])
                writer.attach()
    return sql.Identifier(SCHEMA, name)


def drop_day_partition(connection: Connection, table: Table, dataset: str, day: date) -> None:
    """Of a date that shares its partition, only the rows go."""
    name = _day_name(_branch_name(connection, table, dataset), day)
    connection.execute(sql.SQL("DROP TABLE IF EXISTS {}").format(sql.Identifier(SCHEMA, name)))
    _delete(connection, table, sql.Identifier(table.name), dataset, day)


def drop_empty_partitions(connection: Connection, table: Table, dataset: str, period: tuple[date, date]) -> None:
    """Those within the period, each in a transaction of its own. While a reader holds the table, they are left."""
    query = "SELECT relname FROM pg_class WHERE relnamespace = %s::regnamespace AND relkind = 'r' AND relname ^@ %s"
    names = connection.execute(query, [SCHEMA, f"{(branch := _branch_name(connection, table, dataset))}_"]).fetchall()
    with suppress(psycopg.errors.LockNotAvailable):
        for (name,) in names:
            first, last = _bounds(branch, name)
            if period[0] <= first and last <= period[1]:
                with connection.transaction():
                    connection.execute("SET LOCAL lock_timeout = '2s'")
                    lock(connection, "ranges", dataset)
                    both = sql.Identifier(SCHEMA, branch), sql.Identifier(SCHEMA, name)
                    connection.execute(sql.SQL("LOCK TABLE ONLY {}, {}").format(*both))
                    if not connection.execute(sql.SQL("SELECT FROM {} LIMIT 1").format(both[1])).rowcount:
                        connection.execute(sql.SQL("DROP TABLE {}").format(both[1]))


@dataclass
class DayWriter:
    """Use inside one transaction, and call `attach` last."""

    connection: Connection
    dataset: str
    run_id: str
    _new_partitions: list[tuple[str, str, date]] = field(default_factory=list)

    def __post_init__(self) -> None:
        lock(self.connection, "ranges", self.dataset, shared=True)

    def replace(
        self, table: Table, day: date, batches: Iterable[pa.RecordBatch], only: sql.Composable | None = None
    ) -> int:
        """With the condition `only`, the date's other rows stay."""
        constants = {"dataset": self.dataset, str(table.date_column): day, "run_id": self.run_id}
        if not table.is_partitioned:
            _delete(self.connection, table, sql.Identifier(table.name), self.dataset, day, only)
            return copy_in(self.connection, table, batches, constants)
        branch = _branch_name(self.connection, table, self.dataset)
        existing = _partitions(self.connection, branch, day).get(day)
        target = sql.Identifier(SCHEMA, name := existing or _day_name(branch, day))
        if existing:
            _delete(self.connection, table, target, self.dataset, day, only)
        else:
            _create(self.connection, table, name)
            self._new_partitions.append((branch, name, day))
        rows = copy_in(self.connection, table, batches, constants, target)
        if not existing:
            self._index(table, target)
        if rows:
            self._analyze(table, target)
        return rows

    def attach(self) -> None:
        """Attaching excludes other writers until the commit, so it comes last, and in one order for all."""
        for branch, partition, day in sorted(self._new_partitions):
            _attach(self.connection, branch, partition, day, day)

    def _index(self, table: Table, partition: sql.Identifier) -> None:
        """Build the parent's indexes now; attaching would otherwise build them under its lock."""
        if table.key:
            key = sql.SQL(", ").join(map(sql.Identifier, table.key))
            self.connection.execute(sql.SQL("ALTER TABLE {} ADD PRIMARY KEY ({})").format(partition, key))
        definitions = self.connection.execute(
            "SELECT pg_get_indexdef(indexrelid) FROM pg_index"
            " WHERE indrelid = quote_ident(%s)::regclass AND NOT indisunique",
            [table.name],
        ).fetchall()
        for (definition,) in definitions:
            method = sql.SQL(definition.partition(" USING ")[2])
            self.connection.execute(sql.SQL("CREATE INDEX ON {} USING {}").format(partition, method))

    def _analyze(self, table: Table, partition: sql.Identifier) -> None:
        """Until autovacuum comes by, the planner would think that a filter on dataset and date leaves few rows."""
        self.connection.execute("SET LOCAL default_statistics_target = 1")
        statement = sql.SQL("ANALYZE (SKIP_LOCKED) {} (dataset, {})")
        self.connection.execute(statement.format(partition, sql.Identifier(str(table.date_column))))


def _create(connection: Connection, table: Table, name: str) -> None:
    create = sql.SQL("CREATE TABLE {} (LIKE {} INCLUDING GENERATED INCLUDING CONSTRAINTS)")
    connection.execute(create.format(sql.Identifier(SCHEMA, name), sql.Identifier(table.name)))


def _attach(connection: Connection, branch: str, name: str, first: date, last: date) -> None:
    attach = sql.SQL("ALTER TABLE {} ATTACH PARTITION {} FOR VALUES FROM ({}) TO ({})")
    names = sql.Identifier(SCHEMA, branch), sql.Identifier(SCHEMA, name)
    connection.execute(attach.format(*names, first, last + timedelta(1)))


def _delete(
    connection: Connection,
    table: Table,
    target: sql.Identifier,
    dataset: str,
    day: date,
    only: sql.Composable | None = None,
) -> None:
    delete = sql.SQL("DELETE FROM {} WHERE dataset = %s AND {} = %s AND {}")
    connection.execute(
        delete.format(target, sql.Identifier(str(table.date_column)), only or sql.SQL("true")), [dataset, day]
    )


def _partitions(connection: Connection, branch: str, month: date) -> dict[date, str]:
    """The partition of each date of a month that has one."""
    query = """SELECT relname FROM pg_class
               WHERE relnamespace = %s::regnamespace AND relkind = 'r' AND relname BETWEEN %s AND %s"""
    names = connection.execute(query, [SCHEMA, f"{branch}_{month:%Y%m}00", f"{branch}_{month:%Y%m}99"])
    bounds = {name: _bounds(branch, name) for (name,) in names}
    return {
        first.replace(day=number): name
        for name, (first, last) in bounds.items()
        for number in range(first.day, last.day + 1)
    }


def _bounds(branch: str, name: str) -> tuple[date, date]:
    """A partition is named after its first date and, if it is shared, the day of the month of its last."""
    start, _, end = name.removeprefix(f"{branch}_").partition("_")
    first = date.fromisoformat(start)
    return first, first.replace(day=int(end or first.day))


def _branch_name(connection: Connection, table: Table, dataset: str) -> str:
    """A dataset's name never becomes part of an identifier."""
    [(schema,)] = connection.execute("SELECT current_schema()")
    return f"{table.name}_{hashlib.sha256(f'{schema}/{dataset}'.encode()).hexdigest()[:12]}"


def _day_name(branch: str, day: date) -> str:
    return f"{branch}_{day:%Y%m%d}"
