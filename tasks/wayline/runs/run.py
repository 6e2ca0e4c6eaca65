"""One task's view of a run: its settings, its dates, and its tables in the lake."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter

from wayline.database.connection import Connection
from wayline.datasets.settings import Dataset
from wayline.errors import ContractError
from wayline.kinds import Step
from wayline.lake.files import Lake, day_folder, task_of
from wayline.tables.conformance import require_conforming
from wayline.tables.contract import Table, writable

QUIET = "nothing was recorded on this date, though the dates around it have rows"
"""The message of a date that has the state no_service, and no timetable to say so."""


@dataclass(frozen=True)
class Note[T]:
    """A small value that one step leaves for later steps of its run."""

    name: str
    type: TypeAdapter[T]


class Written(NamedTuple):
    """A file that a step has put in the lake."""

    table: str
    day: date
    part: str
    """Its name without the ending, which starts with the task's."""
    rows: int


@dataclass(frozen=True)
class Run[D: Dataset]:
    id: str
    task: str
    dataset: D
    period: tuple[date, date] | None
    """The dates asked for; None for every date in the input."""
    lake: Lake
    database: Connection
    contracts: Mapping[str, Table] = field(default_factory=dict)
    step: Step | None = None
    """Without one, as for a report or a removal, any table that has a contract is open."""

    def as_step(self, step: Step) -> Self:
        return replace(self, task=step.name, step=step)

    @property
    def writable(self) -> Mapping[str, Table]:
        return {name: self.contracts[name] for name in self.step.writes} if self.step else self.contracts

    def may_read(self, table: str) -> bool:
        step = self.step
        return table in self.contracts and (not step or step.publishes or table in step.reads or table in step.writes)

    @property
    def is_forced(self) -> bool:
        return bool(self.database.execute("SELECT FROM runs WHERE run_id = %s AND forced", [self.id]).rowcount)

    def days(self, neighbours: bool = False) -> list[date]:
        """The dates that are still on their way to being published; on request also those only brought up to date."""
        query = "SELECT date FROM run_days WHERE run_id = %s AND state = 'running' AND (%s OR NOT neighbour) ORDER BY 1"
        return [day for (day,) in self.database.execute(query, [self.id, neighbours])]

    def add_days(self, days: Iterable[date], sources_hashes: Iterable[str] = ()) -> None:
        self.database.execute(
            "INSERT INTO run_days (dataset, run_id, date, sources_hash)"
            " SELECT %s, %s, * FROM unnest(%s::date[], %s::text[])"
            " ON CONFLICT (run_id, date, neighbour) DO UPDATE SET sources_hash = excluded.sources_hash",
            [self.dataset.name, self.id, list(days), list(sources_hashes)],
        )

    def set_neighbours(self, days: Iterable[date]) -> None:
        """Published dates that this run changes. One that was asked for and has failed is both."""
        self.database.execute("DELETE FROM run_days WHERE run_id = %s AND neighbour", [self.id])
        self.database.execute(
            "INSERT INTO run_days (dataset, run_id, date, neighbour) SELECT %s, %s, unnest(%s::date[]), true",
            [self.dataset.name, self.id, list(days)],
        )

    def end_day(self, day: date, state: str, message: str | None = None) -> None:
        """Take a date out of the run, while the others go on."""
        self.database.execute(
            "UPDATE run_days SET state = %s, task = %s, message = %s WHERE run_id = %s AND date = %s"
            " AND state = 'running'",
            [state, self.task, message and message.replace("\0", ""), self.id, day],
        )

    def parts(self, table: str, days: Iterable[date]) -> list[str]:
        if not self.may_read(table):
            raise ContractError(f"the step {self.task} reads the table {table}, but does not declare that")
        return [part for day in days for part in self.lake.parts(table, day, self.id)]

    def write(self, table: str, day: date, rows: pa.Table | Sequence[Mapping[str, Any]], part: int | str = 0) -> None:
        """Store a small table, as this task's part of it."""
        data = pa.Table.from_pylist(rows) if isinstance(rows, Sequence) else rows
        contract = writable(self.writable, table)
        if len(data):
            require_conforming(contract, data)
            self.lake.write(f"{day_folder(table, day, self.id)}/{self.task}-{part}.parquet", data)
            self.record([Written(table, day, f"{self.task}-{part}", len(data))])

    def record(self, files: Sequence[Written]) -> None:
        """Publishing holds the lake and the tables to these counts."""
        tables, days, parts, rows = map(list, zip(*files, strict=True)) if files else ([], [], [], [])
        self.database.execute(
            "INSERT INTO wayline_internal.run_parts (dataset, run_id, table_name, date, part, task, rows)"
            " SELECT %s, %s, * FROM unnest(%s::text[], %s::date[], %s::text[], %s::text[], %s::bigint[])"
            " ON CONFLICT (run_id, date, table_name, part, dataset) DO UPDATE SET rows = excluded.rows",
            [self.lake.dataset, self.id, tables, days, parts, list(map(task_of, parts)), rows],
        )

    def written(self, day: date) -> dict[str, dict[str, int]]:
        """The rows that were recorded for a date, by table and then by task."""
        query = """SELECT table_name, task, sum(rows)::bigint FROM wayline_internal.run_parts
                   WHERE (dataset, run_id, date) = (%s, %s, %s) GROUP BY 1, 2"""
        found: dict[str, dict[str, int]] = {}
        for table, task, rows in self.database.execute(query, [self.lake.dataset, self.id, day]):
            found.setdefault(table, {})[task] = rows
        return found

    def read(self, table: str, day: date) -> list[dict[str, Any]]:
        """The rows of a small table."""
        return [row for batch in self.lake.batches(self.parts(table, [day])) for row in batch.to_pylist()]

    def table(self, table: str, day: date) -> pa.Table | None:
        """A date's rows of a table that fits in memory, or None if it has none."""
        return self.lake.read_all(self.parts(table, [day]))

    def count(self, table: str, days: Iterable[date]) -> int:
        return sum(map(self.lake.count, self.parts(table, days)))

    def totals(self, table: str, day: date, *columns: str) -> dict[str, int]:
        """The sums of some columns, or else of all."""
        names = list(columns or self.contracts[table].columns)
        parts = [self.lake.read(part, names) for part in self.parts(table, [day])]
        return {name: sum(pc.sum(part[name]).as_py() for part in parts) for name in names}

    def clear(self, tables: Iterable[str], days: Iterable[date], of_all_tasks: bool = False) -> None:
        """Remove what this task has written."""
        tables, days = list(tables), list(days)
        for table in tables:
            for part in self.parts(table, days):
                if of_all_tasks or task_of(part) == self.task:
                    self.lake.remove(part)
        self.database.execute(
            "DELETE FROM wayline_internal.run_parts WHERE (dataset, run_id) = (%s, %s) AND date = ANY(%s)"
            " AND table_name = ANY(%s) AND (%s OR task = %s)",
            [self.lake.dataset, self.id, days, tables, of_all_tasks, self.task],
        )

    def save[T](self, note: Note[T], value: T) -> None:
        self.lake.write_json(self._path(note), note.type.dump_python(value, mode="json", warnings="error"))

    def load[T](self, note: Note[T]) -> T:
        return note.type.validate_python(self.lake.read_json(self._path(note)))

    def has(self, note: Note[Any]) -> bool:
        return self.lake.exists(self._path(note))

    def _path(self, note: Note[Any]) -> str:
        return f"_runs/{self.id}/{note.name}.json"

    def count_rows(
        self, day: date, stage: str, read: int, kept: int, rejected: Mapping[str, int], part: int | str = 0
    ) -> None:
        outcomes = [("read", None, read), ("kept", None, kept), *(("rejected", *item) for item in rejected.items())]
        columns = ("outcome", "reason", "rows")
        self.write(
            "row_counts", day, [{"stage": stage, **dict(zip(columns, row, strict=True))} for row in outcomes], part
        )
