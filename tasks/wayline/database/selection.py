"""The query that reads one dataset's rows of a table or view, in a fixed order."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

from psycopg import sql

from wayline.database.catalog import Table, dataset_tables, describe
from wayline.database.connection import Connection
from wayline.datasets.files import suggestion
from wayline.datasets.settings import Dataset
from wayline.errors import InputError, SettingsError


@dataclass(frozen=True)
class Selection:
    columns: dict[str, tuple[sql.Composable, str]]
    """For each column of the export, its expression and its PostgreSQL type."""
    rest: sql.Composable
    """From FROM to ORDER BY."""

    def query(self, expressions: Mapping[str, sql.Composable]) -> sql.Composed:
        return sql.SQL("SELECT {} {}").format(sql.SQL(", ").join(expressions.values()), self.rest)


def require_published(connection: Connection, dataset: str, name: str, period: tuple[date, date] | None) -> None:
    if name not in (names := dataset_tables(connection)):
        raise SettingsError(f"there is no table {name!r}. {suggestion(name, names)}")
    # Tables with a row for every attempt say something about dates that were never published.
    known = "run_days" if name in {"runs", "run_days", "quality_results"} else "published_days"
    query = f"SELECT FROM {known} WHERE dataset = %s AND date BETWEEN %s AND %s LIMIT 1"
    if not connection.execute(query, [dataset, *(period or (date.min, date.max))]).rowcount:
        raise InputError(_nothing_published(connection, dataset, period))


def select(connection: Connection, dataset: Dataset, name: str, period: tuple[date, date] | None) -> Selection:
    require_published(connection, dataset.name, name, period)
    table = describe(connection, name)
    within = sql.SQL("BETWEEN {} AND {}").format(*(period or (date.min, date.max)))
    scope = sql.SQL("dataset = {} AND date {}").format(dataset.name, within)
    conditions = [sql.SQL("dataset = {}").format(dataset.name)]
    if "last_date" in table.types and table.date_column:  # Time slots that touch the period, and undivided time.
        first, last = period or (date.min, date.max)
        conditions.append(sql.SQL("(date IS NULL OR date <= {} AND last_date >= {})").format(last, first))
    elif table.date_column:
        conditions.append(sql.SQL("{} {}").format(sql.Identifier(table.date_column), within))
    elif "version" in table.types:
        used = sql.SQL("version IN (SELECT version FROM day_versions WHERE layer = {} AND {})")
        conditions.append(used.format(name, scope))
    rest = sql.SQL("FROM {} WHERE {} ORDER BY {}").format(
        sql.Identifier(name), sql.SQL(" AND ").join(conditions), sql.SQL(", ").join(_order(table))
    )
    columns: dict[str, tuple[sql.Composable, str]] = {
        column: (sql.Identifier(column), kind) for column, kind in table.types.items()
    }
    if columns.pop("extra", None):
        for own in dataset.source.keep_columns:
            columns[f"source_{own}" if own in columns else own] = sql.SQL("extra::jsonb ->> {}").format(own), "text"
    return Selection(columns, rest)


def _order(table: Table) -> list[sql.Composable]:
    plain = [column for column, kind in table.types.items() if kind not in {"geometry", "jsonb"} and column != "run_id"]
    return [sql.Identifier(table.name, column) for column in table.key or plain]


def _nothing_published(connection: Connection, dataset: str, period: tuple[date, date] | None) -> str:
    [(first, last)] = connection.execute(
        "SELECT min(date), max(date) FROM published_days WHERE dataset = %s", [dataset]
    )
    if first is None or period is None:
        return f"nothing is published for {dataset}. Run `wayline run` on its dataset file first."
    asked = str(period[0]) if period[0] == period[1] else f"{period[0]} to {period[1]}"
    return f"nothing is published for {dataset} on {asked}. Its dates run from {first} to {last}."
