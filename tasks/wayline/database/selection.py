"""The query that reads one dataset's rows of a table or view, in a fixed order."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date

from psycopg import sql

from wayline.database.catalog import Table, dataset_tables, describe, follows_session_dates
from wayline.database.connection import Connection
from wayline.datasets import divisions
from wayline.datasets.files import suggestion
from wayline.datasets.settings import Dataset
from wayline.errors import InputError, SettingsError

_OF_RUNS = "run_id IN (SELECT run_id FROM run_days WHERE dataset = {dataset} AND date {within})"
OF_DATES = {
    "runs": _OF_RUNS,
    "run_tasks": _OF_RUNS,
    "collected_hours": "hour::date {within}",
    "live_requests": "request_time::date {within}",
    "live_assignments": "assigned_time::date {within}",
    "live_batches": "batch_time::date {within}",
    "tiles": """tile_id IN (SELECT tile_id FROM day_tiles WHERE dataset = {dataset} AND date {within} UNION ALL
                            SELECT tile_id FROM tile_polygons JOIN day_versions USING (dataset, version)
                            WHERE dataset = {dataset} AND layer = 'tile_polygons' AND date {within})""",
}
"""For some tables without a date, the condition for the rows that belong to some dates."""

WEEKEND = ["saturday", "sunday"]
OF_ROUTES = """(%(routes)s::text[] IS NULL
    OR route_id = ANY(%(routes)s) AND to_char(service_date, 'YYYY-MM-DD/') || route_id <> ALL(%(namesakes)s::text[]))"""
"""SQL for the chosen routes, from `Scope.route_ids` and `Scope.namesakes`."""


@dataclass(frozen=True)
class Scope:
    """The part of a dataset that the user asks for. Whatever is empty does not narrow it."""

    dataset: str
    period: tuple[date, date] | None = None
    day_types: Sequence[str] = ()
    routes: Sequence[str] = ()
    """Ids or names."""
    following: Dataset | None = None
    """A dataset file whose time zone, periods and day types hold in a `snapshot`, though no run has seen them."""
    found_routes: tuple[Sequence[str], Sequence[str]] | None = None
    """The `route_ids` and `namesakes`, where a report has followed the routes through their changes of id."""

    @property
    def bounds(self) -> tuple[date, date]:
        return self.period or (date.min, date.max)

    def dates(self, connection: Connection) -> dict[date, str]:
        """The published dates, in order, with their day types."""
        query = "SELECT date, day_type FROM day_types WHERE dataset = %s ORDER BY date"
        known: dict[date, str] = dict(connection.execute(query, [self.dataset]).fetchall())
        meanings = {"weekend": WEEKEND} | {own: [own] for own in (*divisions.USUAL_DAY_TYPES, *known.values())}
        wanted = _known(self.day_types, "day type", meanings)
        first, last = self.bounds
        return {day: own for day, own in known.items() if first <= day <= last and own in (wanted or [own])}

    def route_ids(self, connection: Connection) -> list[str]:
        if self.found_routes:
            return list(self.found_routes[0])
        query = """SELECT route_id, route_name FROM route_shapes WHERE dataset = %(dataset)s
                   UNION SELECT route_id, NULL FROM trips_performed WHERE dataset = %(dataset)s
                     AND route_id IS NOT NULL"""
        routes = connection.execute(query, {"dataset": self.dataset}).fetchall() if self.routes else []
        ids: dict[str, list[str]] = {}
        for route_id, name in routes:
            ids.setdefault(name or route_id, []).append(route_id)
        ids |= {route_id: [route_id] for route_id, _ in routes}
        as_in_reports = {f"Route {name}": own for name, own in ids.items()}
        return _known(self.routes, "route", ids, as_in_reports)

    def namesakes(self, connection: Connection) -> list[str]:
        """As date/id, where a version has given the id of a route that was chosen by name to another route."""
        if self.found_routes:
            return list(self.found_routes[1])
        query = """
            WITH named AS (
                SELECT DISTINCT version, route_id, route_name FROM route_shapes
                WHERE dataset = %(dataset)s AND route_id = ANY(%(ids)s))
            SELECT DISTINCT to_char(date, 'YYYY-MM-DD/') || other.route_id
            FROM named meant JOIN named other USING (version)
            JOIN day_versions v ON (v.dataset, v.layer, v.version) = (%(dataset)s, 'route_shapes', meant.version)
            WHERE lower(meant.route_name) = ANY(%(words)s)
              AND NOT ARRAY[lower(other.route_name), lower(other.route_id)] && %(words)s::text[]"""
        values = {"dataset": self.dataset, "ids": self.route_ids(connection), "words": self.route_words}
        return [own for (own,) in connection.execute(query, values)] if self.routes else []

    @property
    def route_words(self) -> list[str]:
        words = [word.strip().lower() for text in self.routes for word in (text, *text.split(","))]
        return words + [word.removeprefix("route ") for word in words]


@dataclass(frozen=True)
class Selection:
    table: str
    columns: dict[str, tuple[sql.Composable, str]]
    """For each column of the export, its expression and its PostgreSQL type."""
    rows: sql.Composable
    """FROM and WHERE."""
    order: sql.Composable
    dataset: str = ""

    def query(self, expressions: Mapping[str, sql.Composable]) -> sql.Composed:
        return sql.SQL("SELECT {} {} ORDER BY {}").format(
            sql.SQL(", ").join(expressions.values()), self.rows, self.order
        )

    def summary(self, *aggregates: sql.Composable) -> sql.Composed:
        return sql.SQL("SELECT {} {}").format(sql.SQL(", ").join(aggregates), self.rows)

    def narrowed(self, names: Sequence[str]) -> "Selection":
        chosen = _known(names, f"column of {self.table} called", {name: [name] for name in self.columns})
        return replace(self, columns={name: self.columns[name] for name in chosen or self.columns})

    def only(self, connection: Connection, column: str, asked: Sequence[str]) -> "Selection":
        """The rows that have one of these values. One that no row has is an error."""
        if column not in self.columns:
            raise SettingsError(f"{self.table} has no {column}, so --{column} does not apply to it")
        value = sql.SQL("({})::text").format(self.columns[column][0])
        [(found,)] = connection.execute(self.summary(sql.SQL("array_agg(DISTINCT {})").format(value)))
        known = {own: [own] for own in found or () if own is not None}
        wanted = _known(asked, f"row of {self.table} with the {column}", known) if known else []
        return replace(self, rows=self.rows + sql.SQL(" AND {} = ANY({})").format(value, wanted))


@contextmanager
def snapshot(connection: Connection, scope: Scope) -> Iterator[None]:
    """A transaction that sees one state of the tables, and in which views that span dates take only the scope's."""
    with connection.transaction():
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL jit = off")
        query = "SELECT set_config('wayline.first_date', %s, true), set_config('wayline.last_date', %s, true)"
        connection.execute(query, [str(day) for day in scope.bounds])
        if file := scope.following:
            query = "SELECT set_config('timezone', %s, true), set_config('wayline.divisions', %s, true)"
            connection.execute(
                query, [file.zone, file.model_dump_json(include={*divisions.SETTINGS, "matrix", "speeds"})]
            )
        yield


def require_published(connection: Connection, dataset: str, name: str, period: tuple[date, date] | None) -> None:
    if name not in (names := dataset_tables(connection)):
        raise SettingsError(f"there is no table {name!r}. {suggestion(name, names)}")
    # Tables with a row for every attempt say something about dates that were never published.
    known = "run_days" if name in {"runs", "run_days", "quality_results"} else "published_days"
    query = f"SELECT FROM {known} WHERE dataset = %s AND date BETWEEN %s AND %s LIMIT 1"
    if not connection.execute(query, [dataset, *(period or (date.min, date.max))]).rowcount:
        raise InputError(nothing_published(connection, Scope(dataset, period)))


def select(connection: Connection, name: str, scope: Scope, keep_columns: Sequence[str] = ()) -> Selection:
    require_published(connection, scope.dataset, name, scope.period)
    table = describe(connection, name)
    conditions = [sql.SQL("dataset = {}").format(scope.dataset), *_in_period(connection, table, scope)]
    if scope.day_types:
        conditions.append(_of_day_types(connection, table, scope))
    if scope.routes:
        conditions += _of_routes(connection, table, scope)
    columns: dict[str, tuple[sql.Composable, str]] = {
        column: (sql.Identifier(column), kind) for column, kind in table.types.items()
    }
    if columns.pop("extra", None):
        for own in keep_columns:
            columns[f"source_{own}" if own in columns else own] = sql.SQL("extra::jsonb ->> {}").format(own), "text"
    rows = sql.SQL("FROM {} WHERE {}").format(sql.Identifier(name), sql.SQL(" AND ").join(conditions))
    return Selection(name, columns, rows, sql.SQL(", ").join(_order(table)), scope.dataset)


def nothing_published(connection: Connection, scope: Scope) -> str:
    [(first, last)] = connection.execute(
        "SELECT min(date), max(date) FROM published_days WHERE dataset = %s", [scope.dataset]
    )
    if first is None:
        return f"nothing is published for {scope.dataset}. Run `wayline run` on its dataset file first."
    asked = " to ".join(map(str, dict.fromkeys(scope.period or (first, last))))
    asked = f"a {' or '.join(scope.day_types)} in {asked}" if scope.day_types else asked
    return f"nothing is published for {scope.dataset} on {asked}. Its dates run from {first} to {last}."


def _in_period(connection: Connection, table: Table, scope: Scope) -> list[sql.Composable]:
    """The conditions for the scope's dates. A table that cannot be narrowed to them is refused."""
    first, last = scope.bounds
    within = sql.SQL("BETWEEN {} AND {}").format(first, last)
    if _is_undivided(connection, table, scope):
        _require_all_dates(connection, scope, f"time is undivided in {table.name}")
        return []
    if "last_date" in table.types and table.date_column:  # Time slots that touch the period.
        return [sql.SQL("date <= {} AND last_date >= {}").format(last, first)]
    if table.date_column:
        return [sql.SQL("{} {}").format(sql.Identifier(table.date_column), within)]
    if "version" in table.types:
        used = "version IN (SELECT version FROM day_versions WHERE layer = {} AND dataset = {} AND date {})"
        return [sql.SQL(used).format(table.name, scope.dataset, within)]
    if scope.period and table.name in OF_DATES:
        return [sql.SQL(OF_DATES[table.name]).format(dataset=scope.dataset, within=within)]
    if not follows_session_dates(connection, table.name):
        _require_all_dates(connection, scope, f"{table.name} is about all published dates at once")
    return []


def _of_day_types(connection: Connection, table: Table, scope: Scope) -> sql.Composable:
    if not (dates := scope.dates(connection)):
        raise InputError(nothing_published(connection, scope))
    if _is_undivided(connection, table, scope):
        raise SettingsError(f"time is undivided in {table.name}, so --day-type does not apply to it")
    if (column := table.date_column or "day_type") not in table.types:
        raise SettingsError(f"{table.name} has no dates, so --day-type does not apply to it")
    values = list(dates if table.date_column else set(dates.values()))
    return sql.SQL("{} = ANY({})").format(sql.Identifier(column), values)


def _of_routes(connection: Connection, table: Table, scope: Scope) -> list[sql.Composable]:
    """The conditions for the routes' ids, and against their `Scope.namesakes`."""
    if "route_id" not in table.types:
        raise SettingsError(f"{table.name} has no route_id, so --route does not apply to it")
    by_id, namesakes = sql.SQL("route_id = ANY({})").format(scope.route_ids(connection)), scope.namesakes(connection)
    if not namesakes or not (table.date_column or "route_name" in table.types):
        return [by_id]
    # Rows that span dates have the name of the last.
    if table.date_column:
        day: sql.Composable = sql.Identifier("service_date")
    elif scope.found_routes:
        last = "(SELECT max(date) FROM published_days WHERE dataset = {} AND date <= {})"
        day = sql.SQL(last).format(scope.dataset, scope.bounds[1])
    else:
        return [by_id, sql.SQL("ARRAY[lower(route_name), lower(route_id)] && {}::text[]").format(scope.route_words)]
    return [by_id, sql.SQL("to_char({}, 'YYYY-MM-DD/') || route_id <> ALL({})").format(day, namesakes)]


def _is_undivided(connection: Connection, table: Table, scope: Scope) -> bool:
    """Whether it has time slots, and one of them is all of time."""
    if "last_date" not in table.types or not table.date_column:
        return False
    query = sql.SQL("SELECT FROM {} WHERE dataset = %s AND date IS NULL LIMIT 1").format(sql.Identifier(table.name))
    return bool(connection.execute(query, [scope.dataset]).rowcount)


def _require_all_dates(connection: Connection, scope: Scope, why: str) -> None:
    query = "SELECT FROM published_days WHERE dataset = %s AND date NOT BETWEEN %s AND %s LIMIT 1"
    if connection.execute(query, [scope.dataset, *scope.bounds]).rowcount:
        raise SettingsError(f"{why}, so --date, --from and --to do not apply to it. Leave them out.")


def _order(table: Table) -> list[sql.Composable]:
    plain = [column for column, kind in table.types.items() if kind not in {"geometry", "jsonb"} and column != "run_id"]
    return [sql.Identifier(table.name, column) for column in table.key or plain]


def _known(
    asked: Sequence[str], what: str, meanings: Mapping[str, list[str]], aliases: Mapping[str, list[str]] = {}
) -> list[str]:
    """What the user's words stand for. Letter case does not matter, and commas part several."""
    folded, found = {word.casefold(): meaning for word, meaning in {**aliases, **meanings}.items()}, []
    for text in asked:
        for word in [text] if text.casefold() in folded else filter(None, map(str.strip, text.split(","))):
            if not (meaning := meanings.get(word) or folded.get(word.casefold())):
                raise SettingsError(
                    f"there is no {what} {word!r}. {suggestion(word, meanings) * bool(meanings)}".strip()
                )
            found += meaning
    return list(dict.fromkeys(found))
