"""The tables that wayline made. Their schema may also hold those of its users, which it never touches."""

import re
from datetime import UTC, datetime, timedelta

from psycopg import sql

from wayline.database.catalog import describe
from wayline.database.connection import Connection
from wayline.kinds import kind_named
from wayline.machine.home import shipped

LIVE_TIMES = {"live_requests": "request_time", "live_plans": "end_time", "live_batches": "batch_time"}
"""What places a row of streaming dispatch in time. live_assignments go with their requests."""
OF_OBJECTS = tuple(
    f"wayline_internal.found_{name}"
    for name in ("objects", "places", "visits", "measures", "tours", "tracking", "trips", "motifs")
)
"""What is found from all of an object's stays."""
OVER_DATES = (*OF_OBJECTS, "wayline_internal.given_weights", "wayline_internal.given_populations")
"""The tables that publishing keeps up to date for all of a dataset's dates at once."""
RESTORES = "wayline_internal.restores"
"""It is about the database, and holds no dataset's rows."""


def own_tables(connection: Connection, dataset: str | None = None) -> list[str]:
    """Each comes after those that it refers to. An internal one has its schema in front.

    With a dataset, the tables of users' kinds other than its own are left out.
    """
    migrations = "".join(path.read_text() for path in sorted(shipped("sql").glob("[0-9]*.sql")))
    names = [name for name in re.findall(r"^CREATE TABLE ([\w.]+)", migrations, re.MULTILINE) if name != RESTORES]
    kinds = "SELECT DISTINCT kind FROM runs WHERE dataset = coalesce(%s, dataset) ORDER BY 1"
    for (kind,) in connection.execute(kinds, [dataset]).fetchall():
        names += [table.name for table in kind_named(kind).tables if table.stored != "lake"]
    exists = "SELECT WHERE to_regclass(%s) IS NOT NULL"
    return [name for name in dict.fromkeys(names) if connection.execute(exists, [named(name).as_string()]).rowcount]


def named(table: str) -> sql.Identifier:
    return sql.Identifier(*table.split("."))


def date_column(connection: Connection, table: str) -> str | None:
    if "." in table:
        return "date" if table == "wayline_internal.run_parts" else None
    return describe(connection, table).date_column


def with_trial(dataset: str) -> list[str]:
    """The names under which a dataset has rows."""
    return [dataset, f"{dataset}:trial"]


def expire_live(dataset: str, retention_days: float | None, connection: Connection) -> None:
    """Remove the rows of the live_* tables that are older than the dataset keeps them."""
    if retention_days is not None:
        for table, column in LIVE_TIMES.items():
            statement = f"DELETE FROM {table} WHERE dataset = ANY(%s) AND {column} < %s"
            connection.execute(statement, [with_trial(dataset), datetime.now(UTC) - timedelta(retention_days)])
