"""Writes a selection as CSV, TIDES, GeoJSON or GeoParquet, streaming."""

import json
from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
from psycopg import sql

from wayline.database.connection import Connection
from wayline.database.loading import ARROW_TYPES
from wayline.database.selection import Selection

TIDES_TABLES = ("stop_visits", "trips_performed", "vehicle_locations")
BATCH_ROWS = 50_000
# Spreadsheets run a cell that starts like this as a formula. A plain number is harmless.
FORMULA = r"^(?!-?[0-9]+(\.[0-9]+)?$)[-=+@\t\r]"


def write_csv(connection: Connection, selection: Selection, stream: BinaryIO, exact: bool = False) -> None:
    """Geometry is WKT, and left out where lon and lat say the same. Unless `exact`, formulas get a leading '."""
    expressions = {}
    for name, (value, kind) in selection.columns.items():
        if kind == "text" and not exact:
            value = sql.SQL("CASE WHEN {0} ~ {1} THEN '''' || ({0}) ELSE {0} END").format(value, FORMULA)
        template = {"timestamptz": "to_json({}) #>> '{{}}'", "bool": "({})::text", "geometry": "ST_AsText({}, 7)"}
        if kind != "geometry" or "lon" not in selection.columns:
            expressions[name] = sql.SQL(template.get(kind, "{}")).format(value)
    names = [f"'{name}" if name[:1] in "=+-@\t\r" and not exact else name for name in expressions]
    header = sql.SQL("SELECT {}").format(sql.SQL(", ").join(names))
    for query in (header, selection.query(expressions)):
        with connection.cursor().copy(sql.SQL("COPY ({}) TO STDOUT (FORMAT csv)").format(query)) as copy:
            stream.writelines(copy)


def write_tides(connection: Connection, selection: Selection, stream: BinaryIO) -> None:
    """CSV with exactly the standard's columns, its text unchanged, and times in UTC."""
    names = [name for name in selection.columns if name not in {"dataset", "run_id"}]
    columns = {name: selection.columns[name] for name in names[: names.index("schedule_relationship") + 1]}
    for name, (value, kind) in columns.items():
        if kind == "timestamptz":
            columns[name] = sql.SQL("(to_json({} AT TIME ZONE 'UTC') #>> '{{}}') || 'Z'").format(value), "text"
    write_csv(connection, Selection(columns, selection.rest), stream, exact=True)


def write_geojson(connection: Connection, selection: Selection, stream: BinaryIO) -> None:
    expressions = {
        name: sql.SQL("ST_AsGeoJSON({}, 7)::json" if kind == "geometry" else "to_json({})").format(value)
        for name, (value, kind) in selection.columns.items()
    }
    stream.write(b'{"type": "FeatureCollection", "features": [')
    separator = "\n"
    for rows in _batches(connection, selection.query(expressions)):
        for row in rows:
            properties = dict(zip(expressions, row, strict=True))
            feature = {"type": "Feature", "geometry": properties.pop("geom", None), "properties": properties}
            stream.write((separator + json.dumps(feature, ensure_ascii=False)).encode())
            separator = ",\n"
    stream.write(b"\n]}\n")


def write_parquet(connection: Connection, selection: Selection, stream: BinaryIO) -> None:
    template = {"geometry": "ST_AsBinary({})", "jsonb": "({})::text", "numeric": "({})::float8"}
    expressions = {
        name: sql.SQL(template.get(kind, "{}")).format(value) for name, (value, kind) in selection.columns.items()
    }
    schema = pa.schema({name: ARROW_TYPES.get(kind, pa.float64()) for name, (_, kind) in selection.columns.items()})
    if "geom" in selection.columns:
        columns = {"geom": {"encoding": "WKB", "geometry_types": []}}
        schema = schema.with_metadata(
            {"geo": json.dumps({"version": "1.1.0", "primary_column": "geom", "columns": columns})}
        )
    with pq.ParquetWriter(stream, schema, compression="zstd") as writer:
        for rows in _batches(connection, selection.query(expressions)):
            writer.write_table(pa.table(list(zip(*rows, strict=True)), schema=schema))


def _batches(connection: Connection, query: sql.Composed) -> Iterator[list[tuple[Any, ...]]]:
    with connection.transaction(), connection.cursor("export") as cursor:
        cursor.execute(query)
        while rows := cursor.fetchmany(BATCH_ROWS):
            yield rows
