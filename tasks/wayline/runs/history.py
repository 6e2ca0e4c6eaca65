"""A dataset's published dates, and where each one's tables are in the lake."""

from datetime import date
from typing import Any

import pyarrow as pa

from wayline.datasets.settings import fingerprint
from wayline.errors import ContractError, InputError
from wayline.runs.run import Run


class History:
    def __init__(self, run: Run[Any]) -> None:
        self._run = run
        query = "SELECT date, run_id FROM published_days WHERE dataset = %s ORDER BY date"
        self._runs = run.database.execute(query, [run.dataset.name]).fetchall()
        self.days: list[date] = [day for day, _ in self._runs]

    def fingerprint(self) -> str:
        """Changes whenever a date is published."""
        return fingerprint(self._runs)

    def is_latest(self, run_id: str) -> bool:
        """Whether that run was the last to publish."""
        query = "SELECT run_id FROM published_days WHERE dataset = %s ORDER BY published_at DESC LIMIT 1"
        return self._run.database.execute(query, [self._run.dataset.name]).fetchall() == [(run_id,)]

    def parts(self, table: str, day: date) -> list[str]:
        run = self._run
        if run.step and table not in run.step.joins:
            raise ContractError(f"the step {run.task} joins up with the table {table}, but does not declare that")
        [(run_id, rows)] = run.database.execute(
            "SELECT min(run_id), sum(rows) FROM day_tables WHERE (dataset, date, table_name) = (%s, %s, %s)",
            [run.dataset.name, day, table],
        )
        parts = run.lake.parts(table, day, run_id) if run_id else []
        if sum(map(run.lake.count, parts)) != (rows or 0):
            raise InputError(
                f"the lake no longer has {table} of {day}, which this run joins up with. "
                "Include that date, and force the run."
            )
        return parts

    def read(self, table: str, day: date) -> pa.Table | None:
        return self._run.lake.read_all(self.parts(table, day))
