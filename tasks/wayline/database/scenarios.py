"""Tables in which a date holds several scenarios, each from the run that simulated it."""

from collections.abc import Sequence
from datetime import date

from psycopg import sql

from wayline.database.connection import Connection

_COUNT = """
    INSERT INTO day_tables (dataset, date, run_id, table_name, task, rows, lake_only)
    SELECT dataset, date, run_id, %(table)s, 'simulate (' || scenario || ')', count(*), false FROM {}
    WHERE dataset = %(dataset)s AND date = %(date)s AND run_id <> %(run)s GROUP BY dataset, date, run_id, scenario"""


def count_scenarios(database: Connection, dataset: str, day: date, tables: Sequence[str], but_for: str = "") -> None:
    """Bring their lineage up to date, but for the rows of a run that has recorded its own."""
    for table in tables:
        values = {"dataset": dataset, "date": day, "table": table, "run": but_for}
        database.execute(
            "DELETE FROM day_tables"
            " WHERE (dataset, date, table_name) = (%(dataset)s, %(date)s, %(table)s) AND run_id <> %(run)s",
            values,
        )
        database.execute(sql.SQL(_COUNT).format(sql.Identifier(table)), values)
