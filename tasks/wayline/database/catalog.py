"""What the database says about a table or view."""

from dataclasses import dataclass

from psycopg import sql

from wayline.database.connection import Connection

DATE_COLUMNS = ("service_date", "date")


@dataclass(frozen=True)
class Table:
    name: str
    types: dict[str, str]
    """Every column's type, in the table's order. json counts as jsonb."""
    generated: frozenset[str]
    key: tuple[str, ...]
    is_partitioned: bool

    @property
    def date_column(self) -> str | None:
        return next((column for column in DATE_COLUMNS if column in self.types), None)


def describe(connection: Connection, name: str) -> Table:
    rows = connection.execute(
        """
        SELECT a.attname, t.typname, a.attgenerated <> '', c.relkind = 'p', array_position(k.conkey, a.attnum)
        FROM pg_class c
        JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
        JOIN pg_type t ON t.oid = a.atttypid
        LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
        WHERE c.oid = %s::regclass
        ORDER BY a.attnum
        """,
        [sql.Identifier(*(name.split(".", 1) if name.startswith("wayline_internal.") else [name])).as_string()],
    ).fetchall()
    return Table(
        name=name,
        types={row[0]: "jsonb" if row[1] == "json" else row[1] for row in rows},
        generated=frozenset(row[0] for row in rows if row[2]),
        key=tuple(row[0] for row in sorted((row for row in rows if row[4]), key=lambda row: row[4])),
        is_partitioned=rows[0][3],
    )


def dataset_tables(connection: Connection) -> list[str]:
    """The tables and views whose rows belong to a dataset."""
    rows = connection.execute(
        """
        SELECT c.relname
        FROM pg_class c
        JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = 'dataset'
        WHERE c.relkind IN ('r', 'p', 'v')
          AND c.relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'wayline_migrations'::regclass)
        ORDER BY 1
        """
    )
    return [name for (name,) in rows]


def follows_session_dates(connection: Connection, name: str) -> bool:
    """Whether it is a view that takes only the dates from the session's wayline.first_date to its wayline.last_date."""
    query = """
        SELECT FROM pg_rewrite r JOIN pg_depend d ON (d.classid, d.objid) = ('pg_rewrite'::regclass, r.oid)
        WHERE r.ev_class = quote_ident(%s)::regclass
          AND (d.refclassid, d.refobjid) = ('pg_proc'::regclass, 'wayline_internal.first_date'::regproc)
    """
    return bool(connection.execute(query, [name]).rowcount)


def base_tables(connection: Connection, name: str) -> list[str]:
    """The relation itself, and all that it reads if it is a view."""
    rows = connection.execute(
        """
        WITH RECURSIVE used (oid) AS (
            SELECT quote_ident(%s)::regclass::oid
            UNION
            SELECT d.refobjid FROM used
            JOIN pg_rewrite r ON r.ev_class = used.oid
            JOIN pg_depend d ON (d.classid, d.objid) = ('pg_rewrite'::regclass, r.oid)
            WHERE d.refclassid = 'pg_class'::regclass
        )
        SELECT relname FROM pg_class JOIN used USING (oid)
        """,
        [name],
    )
    return [table for (table,) in rows]
