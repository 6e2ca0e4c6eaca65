"""Erases people from a dataset: the kind takes out the rows, and this module all that is left of them.

That is the files of earlier runs, names of files, quoted examples, reports, logs and the database's dead rows.
"""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Self

from psycopg import sql
from psycopg.types.json import Json

from wayline.database.connection import Connection, lock
from wayline.database.own_tables import OVER_DATES, own_tables
from wayline.datasets.files import parse_stored
from wayline.datasets.settings import Dataset
from wayline.errors import SettingsError
from wayline.kinds import People, kind_named
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.machine.home import home_dir
from wayline.pipeline.retention import KEEPING_FILES
from wayline.reports.files import report_folder
from wayline.runs.erasures import Erased, hide_file_names, source_marks
from wayline.runs.lake_migrations import migrate_lake
from wayline.upkeep import remains
from wayline.upkeep.mending import as_published, hold_back_runs, mended

ERASED = "(erased)"
# Those from before this migration may have a track's stem as its id.
HAS_OLD_DATES = """
    SELECT FROM day_tables JOIN runs USING (dataset, run_id) WHERE dataset = %s
      AND started_at < (SELECT applied_at FROM wayline_migrations WHERE name = '019_upkeep.sql') LIMIT 1"""


@dataclass(frozen=True)
class Erasure:
    database: Connection
    dataset: Dataset
    ids: list[str]
    """As they are read, and as they are stored."""

    @classmethod
    def of(cls, database: Connection, dataset: Dataset, given: str) -> Self:
        if not (people := kind_named(dataset.kind).people):
            raise SettingsError(f"{dataset.file} is of kind {dataset.kind}, and only trajectories are of people")
        if not given.strip():
            raise SettingsError("give the person's id, as the input files have it")
        lake = Lake(addresses.lake_uri(), dataset.name)
        return cls(database, dataset, people.spellings(as_published(database, dataset), lake, given))

    @classmethod
    def again(cls, database: Connection, name: str) -> Self | None:
        """Of all who are on record as erased, and whom the dataset holds nonetheless. It needs no dataset file."""
        query = "SELECT settings, dataset_file FROM runs WHERE dataset = %s ORDER BY started_at DESC LIMIT 1"
        if not (last := database.execute(query, [name]).fetchone()):
            return None
        if not kind_named((dataset := parse_stored(last[0], Path(last[1]))).kind).people:
            return None
        nobody, ids = cls(database, dataset, []), set[str]()
        for table in nobody._tables():
            distinct = sql.SQL("SELECT DISTINCT object_id FROM {} WHERE dataset = %s").format(sql.Identifier(table))
            ids.update(own for (own,) in database.execute(distinct, [name]))
        for copy in (f"_raw/{file}" for file in nobody.lake.names("_raw") if file.endswith(".parquet")):
            for rows in nobody.lake.row_groups(copy, columns=["object_id"]):
                ids.update(rows["object_id"].unique().to_pylist())
        return cls(database, dataset, sorted(filter(Erased.of(nobody.lake).holds, filter(None, ids))))

    @property
    def lake(self) -> Lake:
        return Lake(addresses.lake_uri(), self.dataset.name)

    @property
    def people(self) -> People:
        people = kind_named(self.dataset.kind).people
        assert people
        return people

    def rows(self) -> dict[str, int]:
        count = sql.SQL("SELECT count(*) FROM {} WHERE dataset = %s AND object_id = ANY(%s)")
        values = [self.dataset.name, self.ids]
        found = {
            table: self.database.execute(count.format(sql.Identifier(table)), values).fetchall()[0][0]
            for table in self._tables()
        }
        return {table: rows for table, rows in found.items() if rows}

    def perform(self) -> list[date]:
        """Returns the dates that were published again."""
        hold_back_runs(self.database, self.dataset)
        migrate_lake(self.database, self.lake)
        with self.database.transaction():
            lock(self.database, "ingest", self.dataset.name)
            has_stems = bool(self.database.execute(HAS_OLD_DATES, [self.dataset.name]).rowcount)
            Erased.of(self.lake).adding(self.ids, has_stems).adding(source_marks(self.dataset)).save(self.lake)
        return self.take_out()

    def take_out(self) -> list[date]:
        """For people who are on record. What finds their traces goes last, so that a second attempt has it too."""
        database, name, days = self.database, self.dataset.name, []
        remains.discard_downloads(database, self.dataset)
        files = self.people.own_files(database, self.lake, self.ids) if self.ids else set()
        self._blot_out([*self.ids, *files, *(file.rpartition("/")[2] for file in files)])
        if not database.execute("SELECT FROM published_days WHERE dataset = %s LIMIT 1", [name]).rowcount:
            self.lake.remove_folder("_raw")
        elif self.ids:
            days = mended(database, self.dataset, "erase", lambda run: self.people.erase(run, self.ids))
        with database.transaction():
            lock(database, KEEPING_FILES)
            self._keep_only_published_files()
            self._hide_file_names(Erased.of(self.lake))
        for folder in (report_folder(name), home_dir() / "data_docs" / name):
            shutil.rmtree(folder, ignore_errors=True)
        remains.vacuum(database, name, [*kind_named(self.dataset.kind).contracts, *OVER_DATES])
        return days

    def _tables(self) -> list[str]:
        present = own_tables(self.database, self.dataset.name)
        contracts = kind_named(self.dataset.kind).contracts.values()
        return [own.name for own in contracts if "object_id" in own.columns and own.name in present]

    def _blot_out(self, words: Sequence[str]) -> None:
        """In messages, notes, stored settings and logs."""
        if not words:
            return
        execute, pattern = self.database.execute, remains.as_words(words)
        values = {"dataset": self.dataset.name, "pattern": pattern, "erased": ERASED}
        ours = "run_id IN (SELECT run_id FROM runs WHERE dataset = %(dataset)s)"
        for table, column in remains.QUOTING.items():
            execute(f"UPDATE {table} SET {column} = %(erased)s WHERE {ours} AND {column} ~ %(pattern)s", values)
        for column in ("examples", "inputs"):
            execute(f"UPDATE reports SET {column} = '[]' WHERE {ours} AND {column}::text ~ %(pattern)s", values)
        execute(f"UPDATE day_inputs SET notes = NULL WHERE {ours} AND notes::text ~ %(pattern)s", values)
        runs = execute("SELECT run_id, settings FROM runs WHERE dataset = %(dataset)s", values).fetchall()
        for run_id, settings in runs:
            if re.search(pattern, str(settings["source"]["path"])):
                settings["source"]["path"] = ERASED
                execute("UPDATE runs SET settings = %s WHERE run_id = %s", [Json(settings), run_id])
        remains.blot_out_in_logs(words)

    def _keep_only_published_files(self) -> None:
        lake, query = self.lake, "SELECT DISTINCT table_name, date::text, run_id FROM day_tables WHERE dataset = %s"
        published = {"/".join(row) for row in self.database.execute(query, [lake.dataset])}
        self.database.execute(
            "UPDATE run_days d SET pruned = true WHERE dataset = %s AND NOT EXISTS"
            " (SELECT FROM day_tables t WHERE (t.dataset, t.date, t.run_id) = (d.dataset, d.date, d.run_id))",
            [lake.dataset],
        )
        lake.remove_folder("_runs")
        for info in lake.listing("", recursive=True):
            folder, _, name = (path := info.path.removeprefix(lake.locate(""))).rpartition("/")
            if not info.is_file or path.startswith("_") or not folder:
                continue
            table, day, run_id = folder.split("/")
            parts = lake.parts(table, date.fromisoformat(day), run_id) if folder in published else []
            if path not in parts and f"{folder}/{name[1:]}" not in parts:  # It is not the mark of a part either.
                lake.remove(path)

    def _hide_file_names(self, erased: Erased) -> None:
        """Of the files that they shared with others."""
        hide_file_names(self.lake, erased)
        for table, column in (("day_inputs", "source_file"), ("day_inputs", "path"), ("rejects", "source_file")):
            query, dataset = f"SELECT DISTINCT {column} FROM {table} WHERE dataset = %s", self.dataset.name
            for (name,) in self.database.execute(query, [dataset]).fetchall():
                if (alias := erased.alias(name)) != name:
                    rename = f"UPDATE {table} SET {column} = %s WHERE dataset = %s AND {column} = %s"
                    self.database.execute(rename, [alias, dataset, name])
