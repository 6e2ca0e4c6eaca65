"""Removes a dataset, or some of its dates, from the database, the lake and the reports.

The rows go in one transaction, and the files after them. A removal that is cut short is completed by repeating it.
"""

import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from psycopg import sql

from wayline.database.catalog import describe
from wayline.database.connection import Connection, lock, lock_days
from wayline.database.days import drop_empty_partitions
from wayline.database.own_tables import LIVE_TIMES, OVER_DATES, date_column, named, own_tables, with_trial
from wayline.datasets.registry import unregister
from wayline.datasets.settings import Dataset
from wayline.errors import SettingsError
from wayline.kinds import kind_named
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.machine.home import home_dir
from wayline.pipeline.bundles import files_in
from wayline.pipeline.publish import drop_unused_layers
from wayline.pipeline.retention import KEEPING_FILES
from wayline.reports.files import report_folder
from wayline.runs import erasures
from wayline.runs.lake_migrations import migrate_lake
from wayline.runs.run import Run
from wayline.upkeep import remains
from wayline.upkeep.archive import GTFS_VERSIONS
from wayline.upkeep.mending import hold_back_runs, mended

ONLY_COPIES = re.compile(r"collected_|live_|wayline_internal\.dispatch_")
"""The tables of what a live feed sent, and of the answers that it got."""
# A collected ping is filed by its calendar date. Around midnight, it goes or stays with the service date that has it.
COLLECTED = """
    {own} AND date BETWEEN {first}::date - 1 AND {last}::date + 1 AND (date {within}) <> ((vehicle_id, time) IN (
        SELECT vehicle_id, time FROM pings
        WHERE {own} AND service_date IN ({first}::date - 1, {first}, {last}, {last}::date + 1)
          AND (service_date {within}) <> ((time AT TIME ZONE {zone})::date {within})))"""


@dataclass(frozen=True)
class Removal:
    database: Connection
    dataset: Dataset
    period: tuple[date, date] | None
    """None for the whole dataset, with the record of its runs."""
    collected: bool = False
    gtfs_versions: bool = False
    """These two exist nowhere else, so they go only on request."""

    @property
    def lake(self) -> Lake:
        return Lake(addresses.lake_uri(), self.dataset.name)

    def days(self) -> list[date]:
        """The published ones."""
        query = "SELECT date FROM published_days WHERE dataset = %s ORDER BY 1"
        return [day for (day,) in self.database.execute(query, [self.dataset.name]) if self._covers(str(day))]

    def rows(self) -> dict[str, int]:
        return self._count(self._conditions())

    def rows_that_stay(self) -> dict[str, int]:
        """Those that were collected, unless they are to go."""
        going, found = (
            self._count(own for own in removal._conditions() if ONLY_COPIES.match(own[0]))
            for removal in (self, replace(self, collected=True))
        )
        return {table: rows - going.get(table, 0) for table, rows in found.items() if rows > going.get(table, 0)}

    def gtfs_versions_that_stay(self) -> int:
        found = [] if self.period or self.gtfs_versions else self.lake.listing(GTFS_VERSIONS, recursive=True)
        return sum(info.is_file and not info.base_name.endswith(".json") for info in found)

    def require_copies(self) -> None:
        """Once a date's collected pings have expired, its published rows are all that there is of it."""
        query = """SELECT DISTINCT date FROM collected_counts WHERE dataset = %s AND expired AND date = ANY(%s)
                   ORDER BY 1"""
        days = [str(day) for (day,) in self.database.execute(query, [self.dataset.name, self.days()])]
        if days and not self.collected:
            which = days[0] if len(days) == 1 else f"{len(days):,} dates, {days[0]} to {days[-1]},"
            raise SettingsError(
                f"the collected pings of {which} have expired, so the published rows are the only copy. "
                "Add --collected to remove them for good."
            )

    def lake_sizes(self) -> list[int]:
        """Of each file."""
        paths = [*(folder for _, folder in self._day_folders()), *self._parsed_copies()] if self.period else self._all()
        found = self.lake.filesystem.get_file_info([*map(self.lake.locate, paths)])
        folders = (path for path, info in zip(paths, found, strict=True) if not info.is_file)
        inside = (info for folder in folders for info in self.lake.listing(folder, recursive=True))
        return [info.size for info in (*found, *inside) if info.is_file]

    def reports(self) -> list[Path]:
        """Those on a range that reaches into the period too."""
        found = []
        for path in sorted(report_folder(self.dataset.name).glob("*.html")):
            days = re.findall(r"\d{4}-\d\d-\d\d", path.stem)
            if not self.period or (days and min(days) <= str(self.period[1]) and str(self.period[0]) <= max(days)):
                found.append(path)
        return found

    def needs_mending(self) -> bool:
        """Whether dates that stay may hold what was found together with those that go."""
        others = "SELECT FROM published_days WHERE dataset = %s AND date <> ALL(%s) LIMIT 1"
        days = self.days()
        return bool(
            days
            and kind_named(self.dataset.kind).mend
            and self.database.execute(others, [self.dataset.name, days]).rowcount
        )

    def perform(self) -> list[date]:
        """Returns the dates that were mended."""
        database, name = self.database, self.dataset.name
        self.require_copies()
        hold_back_runs(database, self.dataset)
        migrate_lake(database, self.lake)
        if not self.period:
            remains.discard_downloads(database, self.dataset)
        query = "SELECT DISTINCT run_id, date::text FROM run_days WHERE dataset = %s"
        runs = {run_id for run_id, day in database.execute(query, [name]) if self._covers(day)}
        tables = [describe(database, table) for table in own_tables(database, name) if "." not in table]
        others = self._remove_rows()
        for run_id in runs if self.period else [""]:
            shutil.rmtree(home_dir() / "data_docs" / name / run_id, ignore_errors=True)
        for path in self.reports():
            path.unlink()
        self._remove_from_lake()
        shutil.rmtree(home_dir() / "collected" / name, ignore_errors=True)
        for table in tables:
            if table.is_partitioned:
                drop_empty_partitions(database, table, name, self.period or (date.min, date.max))
        if not self.period:
            unregister(name)
            self._remove_remains()
        return others

    def _remove_remains(self) -> None:
        name, kind = self.dataset.name, kind_named(self.dataset.kind)
        shutil.rmtree(report_folder(name), ignore_errors=True)
        remains.discard_logs(self.dataset.dag_id)
        if kind.of_people:
            collected = filter(ONLY_COPIES.match, own_tables(self.database, name)) if kind.live else ()
            remains.vacuum(self.database, name, [*kind.contracts, *OVER_DATES, *collected])

    def _count(self, conditions: Iterable[tuple[str, sql.Composable]]) -> dict[str, int]:
        count = sql.SQL("SELECT count(*) FROM {} WHERE {}")
        found = {
            table: self.database.execute(count.format(named(table), condition)).fetchall()[0][0]
            for table, condition in conditions
        }
        return {table: rows for table, rows in found.items() if rows}

    def _remove_rows(self) -> list[date]:
        """Returns the dates that were mended."""
        if (mend := kind_named(self.dataset.kind).mend) and self.needs_mending():
            days = self.days()
            return mended(self.database, self.dataset, "remove", lambda run: mend(run, days, self._erase))
        with self.database.transaction():
            self._erase(self.database)
        if self.period:
            drop_unused_layers(Run("", "remove", self.dataset, None, self.lake, self.database))
        return []

    def _erase(self, database: Connection) -> None:
        """Within the caller's transaction."""
        name = self.dataset.name
        database.execute("SET LOCAL statement_timeout = 0")
        lock(database, KEEPING_FILES)
        lock(database, "collect", name)
        lock_days(database, name, self.days())
        for table, condition in self._conditions():
            database.execute(sql.SQL("DELETE FROM {} WHERE {}").format(named(table), condition))
        database.execute("DELETE FROM wayline_internal.latest_predictions WHERE dataset = %s", [name])
        # Each machine that runs tasks has copies of the collected hours, which it then makes again.
        database.execute("UPDATE collected_hours SET changed_at = clock_timestamp() WHERE dataset = %s", [name])

    def _conditions(self) -> Iterator[tuple[str, sql.Composable]]:
        """Each table that loses rows, before those that it refers to."""
        names, (first, last) = with_trial(self.dataset.name), self.period or (0, 0)
        within = sql.SQL("BETWEEN {} AND {}").format(first, last)
        values = {"first": first, "last": last, "within": within, "zone": self.dataset.zone}
        for table in reversed(own_tables(self.database, self.dataset.name)):
            column = date_column(self.database, table)
            if not self.period:
                condition = "run_id IN (SELECT run_id FROM runs WHERE {own})" if table == "run_tasks" else "{own}"
            elif column:
                condition = COLLECTED if table == "collected_pings" else f"{{own}} AND {column} {{within}}"
            elif table in OVER_DATES:  # While other dates stay, mending brings these up to date.
                condition = "{own} AND NOT EXISTS (SELECT FROM published_days WHERE {own} AND date NOT {within})"
            elif table in LIVE_TIMES:
                condition = f"{{own}} AND ({LIVE_TIMES[table]} AT TIME ZONE {{zone}})::date {{within}}"
            else:
                continue
            # A trial's rows are replayed from files.
            whose = names[1:] if ONLY_COPIES.match(table) and not self.collected else names
            yield table, sql.SQL(condition).format(own=sql.SQL("dataset = ANY({})").format(whose), **values)

    def _covers(self, day: str) -> bool:
        return not self.period or str(self.period[0]) <= day <= str(self.period[1])

    def _all(self) -> list[str]:
        """What goes from the lake with the whole dataset."""
        staying = {erasures.RECORD, *([] if self.gtfs_versions else [GTFS_VERSIONS])}
        folder, paths = erasures.RECORD.partition("/")[0], {info.base_name for info in self.lake.listing("")}
        if self.lake.exists(erasures.RECORD):
            paths = paths - {folder} | {f"{folder}/{info.base_name}" for info in self.lake.listing(folder)}
        return sorted(paths - staying)

    def _day_folders(self) -> list[tuple[str, str]]:
        tables = [name for name in self.lake.names("") if not name.startswith("_")]
        return [(day, f"{table}/{day}") for table in tables for day in self.lake.names(table) if self._covers(day)]

    def _parsed_copies(self) -> list[str]:
        """Those that hold rows of the period, with their manifests, and any of which that is not known."""
        paths, harmless = [f"_raw/{name}" for name in self.lake.names("_raw")], set()
        for path in (path for path in paths if path.endswith(".json")):
            manifest = self.lake.read_json(path)
            members = (member for file in files_in(manifest) for member in file["members"])
            if not any(self._covers(day) for member in members for day in member["days"]):
                harmless |= {path, manifest["raw"]}
        return [path for path in paths if path not in harmless]

    def _remove_from_lake(self) -> None:
        """A run that has started since the rows went keeps its files."""
        lake, query = self.lake, "SELECT run_id, state FROM runs WHERE dataset = %s"
        if not self.period and not self.database.execute(query, [lake.dataset]).rowcount:
            erasures.Erased.of(lake).save(lake)
            for path in self._all():
                is_file = lake.filesystem.get_file_info(lake.locate(path)).is_file
                (lake.remove if is_file else lake.remove_folder)(path)
            if not lake.names(""):
                lake.remove_folder("")
            return
        for day, folder in self._day_folders():
            found, query = lake.names(folder), "SELECT run_id FROM run_days WHERE dataset = %s AND date = %s"
            newer = {run_id for (run_id,) in self.database.execute(query, [lake.dataset, day])}
            for path in [f"{folder}/{run_id}" for run_id in found if run_id not in newer] if newer else [folder]:
                lake.remove_folder(path)
        for path in self._parsed_copies():
            lake.remove(path)
        found = lake.names("_runs")
        query = """SELECT run_id FROM runs
                   WHERE dataset = %s AND (state = 'running' OR run_id IN (SELECT run_id FROM run_days))"""
        for run_id in set(found) - {run_id for (run_id,) in self.database.execute(query, [lake.dataset])}:
            lake.remove_folder(f"_runs/{run_id}")
