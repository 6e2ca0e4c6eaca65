"""The data dictionary: every table and view as Markdown, from its contract or else from its comments."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import groupby
from typing import NamedTuple

from wayline.database.connection import Connection
from wayline.tables.contract import Table

SHARED_FROM = 5
"""A column that has the same type and meaning in this many tables is explained once."""
OPENING = """\
# Data dictionary

`wayline dictionary` writes this page from the tables' contracts and the comments that psql and QGIS show.
Filter by `dataset` and by the date: a partitioned table then reads one partition. Instants are `timestamptz`."""
COLUMNS = """
    SELECT relname, relkind, obj_description(c.oid, 'pg_class'), array_position(k.conkey, attnum), attname,
           replace(format_type(atttypid, atttypmod), 'timestamp with time zone', 'timestamptz'),
           col_description(c.oid, attnum)
    FROM pg_class c
    JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
    LEFT JOIN pg_constraint k ON conrelid = c.oid AND contype = 'p'
    WHERE relkind IN ('r', 'p', 'v') AND obj_description(c.oid, 'pg_class') IS NOT NULL
      AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'wayline_migrations'::regclass)
      AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_class'::regclass, c.oid, 'e'))
    ORDER BY relname, attnum
"""
KINDS = {"r": "Table", "p": "Partitioned table", "v": "View"}


class _Column(NamedTuple):
    name: str
    type: str
    meaning: str | None


def dictionary(connection: Connection, contracts: Mapping[str, Table]) -> str:
    relations: dict[tuple[str, str, str], dict[_Column, int | None]] = defaultdict(dict)
    for name, kind, meaning, place_in_key, column, column_type, comment in connection.execute(COLUMNS):
        if table := contracts.get(name):
            meaning = table.description
            if own := table.columns.get(column):
                comment = own.description + " Never null." * own.required
        relations[name, kind, meaning][_Column(column, column_type, comment)] = place_in_key
    uses = Counter(column for columns in relations.values() for column in columns)
    shared = [column for column, count in uses.most_common() if count >= SHARED_FROM]
    parts = [OPENING, ", ".join(f"[{name}](#{name})" for name, *_ in relations), "## Shared columns", _table(shared)]
    for (name, kind, meaning), columns in relations.items():
        facts = f"{KINDS[kind]}. {_text(meaning)}"
        if key := sorted((place, column.name) for column, place in columns.items() if place):
            facts += f" Key: {', '.join(name for _, name in key)}."
        if common := [column.name for column in columns if column in shared]:
            facts += f" Shared columns: {', '.join(common)}."
        parts += [f"## {name}", facts, _table([column for column in columns if column not in shared])]
    return "\n\n".join(filter(None, parts)) + "\n"


def _table(columns: list[_Column]) -> str:
    """Neighbours with the same type and meaning share a row."""
    rows = [
        f"| {', '.join(column.name for column in alike)} | {kind} | {_text(meaning or '')} |"
        for (kind, meaning), alike in groupby(columns, lambda column: column[1:])
    ]
    return "\n".join(["| column | type | meaning |", "|---|---|---|", *rows]) if rows else ""


def _text(comment: str) -> str:
    return re.sub(r"([\\|<*])", r"\\\1", " ".join(comment.split()))
