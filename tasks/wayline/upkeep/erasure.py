"""Erases one person from a dataset: the kind takes out the rows, and this module all that is left of them.

That is the files of earlier runs, names of files, quoted examples, reports, logs and the database's dead rows.
"""

import hashlib
import re
import shutil
from dataclasses import dataclass
from datetime import date

import pyarrow as pa
from psycopg import sql
from psycopg.types.json import Json

from wayline import addresses
from wayline.database.connection import Connection, lock
from wayline.database.own_tables import own_tables
from wayline.datasets.settings import Dataset
from wayline.errors import SettingsError
from wayline.home import home_dir
from wayline.kinds import kind_named
from wayline.lake import Lake
from wayline.pipeline.retention import KEEPING_FILES
from wayline.reports.files import report_folder
from wayline.upkeep.mending import as_published, mended, require_idle

ERASED = "(erased)"
QUOTING = {"run_days": "message", "run_tasks": "message", "reports": "message", "quality_results": "detail"}
"""The columns of messages, which may quote a row or name a file."""
LOGS = ("logs", "airflow/logs", "openlineage")
SHORTEST_IN_LOGS = 4
"""In a log, a shorter id cannot be told from other words and numbers."""


@dataclass(frozen=True)
class Erasure:
    database: Connection
    dataset: Dataset
    name: str
    """The id as it is stored."""

    @classmethod
    def of(cls, database: Connection, dataset: Dataset, given: str) -> "Erasure":
        if not (people := kind_named(dataset.kind).people):
            raise SettingsError(f"{dataset.file} is of kind {dataset.kind}, and only trajectories are of people")
        if not given.strip():
            raise SettingsError("give the person's id, as the input files have it")
        lake = Lake(addresses.lake_uri(), dataset.name)
        return cls(database, dataset, people.stored_id(as_published(database, dataset), lake, given))

    @property
    def lake(self) -> Lake:
        return Lake(addresses.lake_uri(), self.dataset.name)

    @property
    def pattern(self) -> str:
        """The id as a word of its own, for Python and PostgreSQL alike."""
        return rf"(?<![A-Za-z0-9]){re.escape(self.name)}(?![A-Za-z0-9])"

    def rows(self) -> dict[str, int]:
        count = sql.SQL("SELECT count(*) FROM {} WHERE (dataset, object_id) = (%s, %s)")
        tables = [own.name for own in kind_named(self.dataset.kind).contracts.values() if "object_id" in own.columns]
        found = {
            table: self.database.execute(
                count.format(sql.Identifier(table)), [self.dataset.name, self.name]
            ).fetchall()[0][0]
            for table in tables
            if table in own_tables(self.database, self.dataset.name)
        }
        return {table: rows for table, rows in found.items() if rows}

    def perform(self) -> list[date]:
        """Returns the dates that were published again."""
        people = kind_named(self.dataset.kind).people
        assert people
        require_idle(self.database, self.dataset.name)
        days = mended(self.database, self.dataset, "erase", lambda run: people.erase(run, self.name))
        with self.database.transaction():
            lock(self.database, KEEPING_FILES)
            self._scrub_tables()
            self._scrub_lake()
        self._scrub_home()
        self._vacuum()
        return days

    def _scrub_tables(self) -> None:
        values, execute = (
            {"dataset": self.dataset.name, "pattern": self.pattern, "erased": ERASED},
            self.database.execute,
        )
        ours = "run_id IN (SELECT run_id FROM runs WHERE dataset = %(dataset)s)"
        for table, column in QUOTING.items():
            execute(f"UPDATE {table} SET {column} = %(erased)s WHERE {ours} AND {column} ~ %(pattern)s", values)
        for column in ("examples", "inputs"):
            execute(f"UPDATE reports SET {column} = '[]' WHERE {ours} AND {column}::text ~ %(pattern)s", values)
        execute(f"UPDATE day_inputs SET notes = NULL WHERE {ours} AND notes::text ~ %(pattern)s", values)
        for table, column in (("day_inputs", "source_file"), ("day_inputs", "path"), ("rejects", "source_file")):
            renamed = f"'erased-' || left(md5({column}), 12)"
            execute(
                f"UPDATE {table} SET {column} = {renamed} WHERE dataset = %(dataset)s AND {column} ~ %(pattern)s",
                values,
            )
        for run_id, settings in execute(
            "SELECT run_id, settings FROM runs WHERE dataset = %(dataset)s", values
        ).fetchall():
            if re.search(self.pattern, str(settings["source"]["path"])):
                settings["source"]["path"] = ERASED
                execute("UPDATE runs SET settings = %s WHERE run_id = %s", [Json(settings), run_id])

    def _scrub_lake(self) -> None:
        """Only the files of published tables stay, without the names of files that hold the id."""
        lake, query = self.lake, "SELECT DISTINCT table_name, date::text, run_id FROM day_tables WHERE dataset = %s"
        published = {"/".join(row) for row in self.database.execute(query, [lake.dataset])}
        self.database.execute(
            "UPDATE run_days d SET pruned = true WHERE dataset = %s AND NOT EXISTS"
            " (SELECT FROM day_tables t WHERE (t.dataset, t.date, t.run_id) = (d.dataset, d.date, d.run_id))",
            [lake.dataset],
        )
        for folder in ("_raw", "_runs"):
            lake.remove_folder(folder)
        for info in lake.listing("", recursive=True):
            folder, _, name = (path := info.path.removeprefix(lake.locate(""))).rpartition("/")
            if not info.is_file or path.startswith("_"):
                continue
            table, day, run_id = folder.split("/")
            parts = lake.parts(table, date.fromisoformat(day), run_id) if folder in published else []
            if path in parts:
                self._scrub_file(path)
            elif f"{folder}/{name[1:]}" not in parts:  # It is not the mark of a part either.
                lake.remove(path)

    def _scrub_file(self, path: str) -> None:
        for name in {"source_file", "path", "notes"} & set(self.lake.schema(path).names):
            texts = self.lake.read(path, [name])[name].to_pylist()
            if found := {text for text in set(texts) if text and re.search(self.pattern, text)}:
                new = {
                    text: None if name == "notes" else f"erased-{hashlib.md5(text.encode()).hexdigest()[:12]}"
                    for text in found
                }
                rows, column = self.lake.read(path), pa.array([new.get(text, text) for text in texts], pa.string())
                self.lake.write(path, rows.set_column(rows.column_names.index(name), name, column))

    def _scrub_home(self) -> None:
        for folder in (
            report_folder(self.dataset.name),
            home_dir() / "data_docs" / self.dataset.name,
            home_dir() / "hashes",
        ):
            shutil.rmtree(folder, ignore_errors=True)
        logs = (path for folder in LOGS for path in (home_dir() / folder).rglob("*") if path.is_file())
        for log in logs if len(self.name) >= SHORTEST_IN_LOGS else ():
            with log.open("r+b") as file:  # In place, since a service may have it open.
                for found in re.finditer(self.pattern.encode(), file.read()):
                    file.seek(found.start())
                    file.write(b"*" * len(found[0]))

    def _vacuum(self) -> None:
        """A deleted row stays in its table's file until that is written anew."""
        tables = {*QUOTING, "runs", *(own.name for own in kind_named(self.dataset.kind).contracts.values())}
        leaves = """
            SELECT c.oid::regclass::text FROM pg_class c LEFT JOIN pg_inherits i ON inhrelid = c.oid
            LEFT JOIN pg_class branch ON branch.oid = inhparent
            WHERE c.relkind = 'r' AND coalesce(pg_partition_root(c.oid), c.oid) = ANY(%s::regclass[])
              AND (branch.oid IS NULL
                   OR pg_get_expr(branch.relpartbound, branch.oid) = format('FOR VALUES IN (%%L)', %s::text))"""
        names = sorted(tables & set(own_tables(self.database, self.dataset.name)))
        for (table,) in self.database.execute(leaves, [names, self.dataset.name]).fetchall():
            self.database.execute(f"VACUUM (FULL, ANALYZE) {table}")


def overwrite_remains(database: Connection) -> None:
    """Of a server that is wayline's own: the planner's statistics and the write-ahead log hold old values too."""
    # Those of a table that is empty now, or that has partitions, would not be replaced by ANALYZE.
    database.execute(
        "DELETE FROM pg_statistic s USING pg_attribute a WHERE (starelid, staattnum) = (attrelid, attnum)"
        " AND attname IN ('object_id', 'witnesses', 'source_file', 'path', 'message',"
        " 'detail', 'examples', 'inputs', 'notes')"
    )
    database.execute("VACUUM FULL pg_statistic")

    def next_segment() -> None:
        """A switch fills the rest of the segment with zeros."""
        database.execute("SELECT pg_logical_emit_message(false, 'wayline', '')")
        database.execute("SELECT pg_switch_wal()")

    next_segment()
    database.execute("CHECKPOINT")
    for _ in database.execute("SELECT FROM pg_ls_waldir()").fetchall():  # Used segments are kept for use again.
        next_segment()
    next_segment()
    database.execute("CHECKPOINT")
