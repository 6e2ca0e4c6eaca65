"""The rows behind a table, a chart or a map, as a selection that the writers of `export` take."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import numpy as np
from psycopg import ClientCursor, sql

from wayline.database.connection import Connection
from wayline.database.selection import Selection
from wayline.reports.links import plain

# A column takes the first that any of its values has.
TYPES = {str: "text", bytes: "bytea", bool: "bool", float: "float8", int: "int8", datetime: "timestamptz", date: "date"}


@dataclass(frozen=True)
class Query:
    """It is run only for a download, so it has no limit on its rows."""

    text: str
    parameters: dict[str, Any]


type Rows = Query | Sequence[dict[str, Any]]
"""A map's have the column `geom`: a geometry in a query, and WKB in a list."""


def selection_of(database: Connection, name: str, rows: Rows, with_geometry: bool) -> Selection:
    query = rows if isinstance(rows, Query) else _as_query(rows)
    source = sql.SQL(f"FROM ({ClientCursor(database).mogrify(query.text, query.parameters)}) AS found")
    described = database.execute(sql.SQL("SELECT * {} LIMIT 0").format(source)).description or []
    codes = [column.type_code for column in described]
    types = dict[int, str](
        database.execute("SELECT oid, typname FROM pg_type WHERE oid = ANY(%s::oid[])", [codes]).fetchall()
    )
    names = [column.name for column in described] if isinstance(rows, Query) else _columns(rows)
    columns: dict[str, tuple[sql.Composable, str]] = {
        own: (sql.Identifier(column.name), types[column.type_code])
        for own, column in zip(names, described, strict=True)
        if with_geometry or own != "geom"
    }
    return Selection(name, columns, source, sql.SQL("NULL::int"))  # The query has its own order.


def _columns(rows: Sequence[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _as_query(rows: Sequence[dict[str, Any]]) -> Query:
    """Its columns are numbered, since their names may be users' text."""
    parameters, arrays, selected = {}, [], []
    for number, name in enumerate(_columns(rows)):
        values, column = [_value(row.get(name)) for row in rows], name if name == "geom" else f"c{number}"
        kind = next((own for own in TYPES if any(type(value) is own for value in values)), float)
        parameters[column] = [value if value is None or kind not in {str, float} else kind(value) for value in values]
        arrays.append(f"%({column})s::{TYPES[kind]}[]")
        selected.append(f"ST_GeomFromWKB({column}, 4326) AS {column}" if kind is bytes else column)
    return Query(
        f"SELECT {', '.join(selected)} FROM unnest({', '.join(arrays)}) AS t ({', '.join(parameters)})", parameters
    )


def _value(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else float(value) if isinstance(value, Decimal) else value
    if isinstance(value, float):
        return float(f"{value:.12g}") if math.isfinite(value) else None
    return plain(value) if isinstance(value, str) else value
