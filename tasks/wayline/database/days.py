"""Replaces one dataset's rows for one date, without blocking readers.

A large table has a partition for each dataset and date. A new date is loaded into a bare table, indexed and then
attached. A date that is there already is deleted and copied in again: slower, but every reader keeps its snapshot,
which dropping a partition would not allow.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, timedelta

import pyarrow as pa
from psycopg import sql

from wayline.database.catalog import Table
from wayline.database.connection import Connection, lock
from wayline.database.loading import copy_in

SCHEMA = "wayline_internal"


def prepare_partition(connection: Connection, table: Table, dataset: str) -> None:
    """Give the dataset its own branch of a partitioned table, if it has none."""
    with connection.transaction():
        lock(connection, "partition", table.name, dataset)
        name = _branch_name(connection, table, dataset)
        if _exists(connection, name):
            return
        branch, parent = sql.Identifier(SCHEMA, name), sql.Identifier(table.name)
        create = sql.SQL("CREATE TABLE {} (LIKE {} INCLUDING GENERATED INCLUDING CONSTRAINTS) PARTITION BY RANGE ({})")
        connection.execute(create.format(branch, parent, sql.Identifier(str(table.date_column))))
        attach = sql.SQL("ALTER TABLE {} ATTACH PARTITION {} FOR VALUES IN ({})")
        connection.execute(attach.format(parent, branch, dataset))


def day_partition(connection: Connection, table: Table, dataset: str, day: date) -> sql.Identifier:
    """The date's partition of a table that grows row by row. It is made if there is none."""
    name = _day_name(_branch_name(connection, table, dataset), day)
    if not _exists(connection, name):
        prepare_partition(connection, table, dataset)
        with connection.transaction():
            lock(connection, "partition", table.name, dataset)
            if not _exists(connection, name):
                writer = DayWriter(connection, dataset, "")
                writer.replace(table, day, [])
                writer.attach()
    return sql.Identifier(SCHEMA, name)


def drop_day_partition(connection: Connection, table: Table, dataset: str, day: date) -> None:
    name = _day_name(_branch_name(connection, table, dataset), day)
    connection.execute(sql.SQL("DROP TABLE IF EXISTS {}").format(sql.Identifier(SCHEMA, name)))


@dataclass
class DayWriter:
    """Use inside one transaction, and call `attach` last."""

    connection: Connection
    dataset: str
    run_id: str
    _new_partitions: list[tuple[str, str, date]] = field(default_factory=list)

    def replace(self, table: Table, day: date, batches: Iterable[pa.RecordBatch]) -> int:
        date_column = str(table.date_column)
        constants = {"dataset": self.dataset, date_column: day, "run_id": self.run_id}
        target = sql.Identifier(table.name)
        if table.is_partitioned:
            branch = _branch_name(self.connection, table, self.dataset)
            partition = _day_name(branch, day)
            target = sql.Identifier(SCHEMA, partition)
            if not _exists(self.connection, partition):
                create = sql.SQL("CREATE TABLE {} (LIKE {} INCLUDING GENERATED INCLUDING CONSTRAINTS)")
                self.connection.execute(create.format(target, sql.Identifier(table.name)))
                rows = copy_in(self.connection, table, batches, constants, target)
                self._index(table, target)
                if rows:
                    self._analyze(table, target)
                self._new_partitions.append((branch, partition, day))
                return rows
        delete = sql.SQL("DELETE FROM {} WHERE dataset = %s AND {} = %s").format(target, sql.Identifier(date_column))
        self.connection.execute(delete, [self.dataset, day])
        return copy_in(self.connection, table, batches, constants, target)

    def attach(self) -> None:
        """Attaching excludes other writers until the commit, so it comes last, and in one order for all."""
        statement = sql.SQL("ALTER TABLE {} ATTACH PARTITION {} FOR VALUES FROM ({}) TO ({})")
        for *names, day in sorted(self._new_partitions):
            branch, partition = (sql.Identifier(SCHEMA, name) for name in names)
            self.connection.execute(statement.format(branch, partition, day, day + timedelta(1)))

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
        statement = sql.SQL("ANALYZE {} (dataset, {})")
        self.connection.execute(statement.format(partition, sql.Identifier(str(table.date_column))))


def _branch_name(connection: Connection, table: Table, dataset: str) -> str:
    """A dataset's name never becomes part of an identifier."""
    [(schema,)] = connection.execute("SELECT current_schema()")
    return f"{table.name}_{hashlib.sha256(f'{schema}/{dataset}'.encode()).hexdigest()[:12]}"


def _day_name(branch: str, day: date) -> str:
    return f"{branch}_{day:%Y%m%d}"


def _exists(connection: Connection, name: str) -> bool:
    query = "SELECT FROM pg_class WHERE relnamespace = %s::regnamespace AND relname = %s"
    return connection.execute(query, [SCHEMA, name]).fetchone() is not None
