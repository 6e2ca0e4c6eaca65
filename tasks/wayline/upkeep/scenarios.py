"""Removes one scenario, or all those of a sweep, from the database, the lake and the reports."""

from dataclasses import dataclass
from datetime import date

from psycopg import sql

from wayline.database.connection import Connection, lock, lock_days
from wayline.database.scenarios import count_scenarios
from wayline.datasets.files import suggestion
from wayline.datasets.settings import Dataset
from wayline.errors import SettingsError
from wayline.kinds import kind_named
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.pipeline.retention import KEEPING_FILES
from wayline.reports import calendar, record
from wayline.reports.files import report_file, report_folder, write_reports
from wayline.upkeep.mending import hold_back_runs


@dataclass(frozen=True)
class ScenarioRemoval:
    database: Connection
    dataset: Dataset
    names: dict[date, list[str]]

    @classmethod
    def of(
        cls, database: Connection, dataset: Dataset, name: str, period: tuple[date, date] | None
    ) -> "ScenarioRemoval":
        query = (
            "SELECT date, scenario, sweep, sizes FROM scenario_results WHERE dataset = %s AND date BETWEEN %s AND %s"
        )
        stored = database.execute(
            f"{query} ORDER BY 1, 2", [dataset.name, *(period or (date.min, date.max))]
        ).fetchall()
        names: dict[date, list[str]] = {}
        for day, *own in stored:
            if name in own:
                names.setdefault(day, []).append(own[0])
        if not names:
            advice = suggestion(name, {row[1] for row in stored}) if stored else "It has none."
            raise SettingsError(
                f"{dataset.name} has no published scenario {name}{' on these dates' * bool(period)}. {advice}"
            )
        return cls(database, dataset, names)

    def perform(self) -> None:
        """The files go first, so that a second attempt still finds the scenario."""
        database, name = self.database, self.dataset.name
        tables = [own.name for own in kind_named(self.dataset.kind).tables if "scenario" in own.columns]
        hold_back_runs(database, self.dataset)
        with database.transaction():
            database.execute("SET LOCAL statement_timeout = 0")
            lock(database, KEEPING_FILES)
            lock_days(database, name, self.names)
            for day, scenarios in self.names.items():
                for table in tables:
                    self._remove_from_lake(table, day)
                    delete = sql.SQL("DELETE FROM {} WHERE dataset = %s AND date = %s AND scenario = ANY(%s)")
                    database.execute(delete.format(sql.Identifier(table)), [name, day, scenarios])
                count_scenarios(database, name, day, tables)
                # The date no longer counts as unchanged, and its headline figures are recorded anew.
                database.execute("UPDATE run_days SET inputs_hash = NULL WHERE dataset = %s AND date = %s", [name, day])
                database.execute(
                    "DELETE FROM reports WHERE (dataset, date, run_id) IN"
                    " (SELECT dataset, date, run_id FROM published_days WHERE dataset = %s AND date = %s)",
                    [name, day],
                )
        record.record_published(database, name)
        for path in report_folder(name).glob("*_*.html"):  # Those on a range.
            path.unlink()
        shown = [day for day in self.names if report_file(name, day).exists()]
        write_reports(database, name, shown, calendar.load(database, name))

    def _remove_from_lake(self, table: str, day: date) -> None:
        lake = Lake(addresses.lake_uri(), self.dataset.name)
        for run_id in lake.names(f"{table}/{day}"):
            for part in lake.parts(table, day, run_id):
                if lake.read(part, ["scenario"])["scenario"][0].as_py() in self.names[day]:
                    lake.remove(part)
