"""Writes a selection as CSV, TIDES, GeoJSON, GeoParquet or GeoPackage, streaming. Call these within a transaction."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
from psycopg import sql

from wayline.database.connection import Connection
from wayline.database.loading import ARROW_TYPES
from wayline.database.selection import Selection

TIDES_TABLES = ("stop_visits", "trips_performed", "vehicle_locations")
_OWN_TRIP = """(SELECT {} FROM trips_performed t WHERE (t.dataset, t.service_date, t.trip_id_performed)
    = (stop_visits.dataset, stop_visits.service_date, stop_visits.trip_id_performed))"""
# A reader of TIDES takes the scheduled times from the actual ones, so they go where the delay is withheld.
_IS_ON_CLOCK = f"delay_s IS NOT NULL OR {_OWN_TRIP.format('clock_offset_s')} IS NULL"
AS_TIDES = {
    "stop_visits": {
        "trip_stop_sequence": "rank() OVER (PARTITION BY service_date, trip_id_performed ORDER BY trip_stop_sequence)",
        "distance": f"CASE WHEN {_OWN_TRIP.format('shape_id')} NOT LIKE 'stops-%' THEN distance END",
    }
    | {
        name: f"CASE WHEN {_IS_ON_CLOCK} THEN {name} END"
        for name in ("schedule_arrival_time", "schedule_departure_time")
    },
    "trips_performed": {
        name: f"CASE WHEN clock_offset_s IS NULL THEN {name} END"
        for name in ("schedule_trip_start", "schedule_trip_end")
    },
}
"""The columns that mean less in the standard than in the tables. Its distance is no straight line between stops."""
BATCH_ROWS = 50_000
_SIGN = r"[-=+@\uff1d\uff0b\uff0d\uff20]"
# The places at which a spreadsheet may find a formula: the start of a text that is no plain number, and after what
# parts cells or rows where it does not split at commas.
FORMULA = rf'^(?!-?[0-9]+(?:\.[0-9]+)?$)(?=[\t\r\n]|[ "]*{_SIGN})|[;\t\r\n](?=[ "]*{_SIGN})'


def write_csv(connection: Connection, selection: Selection, stream: BinaryIO) -> None:
    """Geometry is WKT, and left out where lon and lat say the same. A ' goes before whatever may be a formula."""
    expressions = {}
    for name, (value, kind) in _with_written_times(connection, selection).columns.items():
        if kind in {"text", "_text", "jsonb"}:
            value = _inert(value)
        template = {"bool": "({})::text", "geometry": "ST_AsText({}, 7)"}
        if kind != "geometry" or "lon" not in selection.columns:
            expressions[name] = sql.SQL(template.get(kind, "{}")).format(value)
    header = sql.SQL("SELECT {}").format(sql.SQL(", ").join(_inert(sql.Literal(name)) for name in expressions))
    for query in (header, selection.query(expressions)):
        with connection.cursor().copy(sql.SQL("COPY ({}) TO STDOUT (FORMAT csv)").format(query)) as copy:
            stream.writelines(copy)


def write_tides(connection: Connection, selection: Selection, stream: BinaryIO) -> None:
    """CSV with exactly the standard's columns, and times in UTC. It numbers the stops visited, and has no others."""
    names = [name for name in selection.columns if name not in {"dataset", "run_id"}]
    columns = {name: selection.columns[name] for name in names[: names.index("schedule_relationship") + 1]}
    for name, expression in AS_TIDES.get(selection.table, {}).items():
        columns[name] = sql.SQL(expression), columns[name][1]
    rows = selection.rows
    if selection.table == "stop_visits":
        rows += sql.SQL(" AND schedule_relationship IS DISTINCT FROM 'Skipped'")
    connection.execute("SET LOCAL timezone = 'UTC'")
    selection = replace(selection, columns=columns, rows=rows)
    write_csv(connection, _with_written_times(connection, selection, '"Z"'), stream)


def write_geojson(connection: Connection, selection: Selection, stream: BinaryIO) -> None:
    expressions = {
        name: sql.SQL("ST_AsGeoJSON({}, 7)::json" if kind == "geometry" else "to_json({})").format(value)
        for name, (value, kind) in _with_written_times(connection, selection).columns.items()
    }
    stream.write(b'{"type": "FeatureCollection", "features": [')
    separator = "\n"
    for rows in batches(connection, selection.query(expressions)):
        for row in rows:
            properties = dict(zip(expressions, row, strict=True))
            feature = {"type": "Feature", "geometry": properties.pop("geom", None), "properties": properties}
            stream.write((separator + json.dumps(feature, ensure_ascii=False)).encode())
            separator = ",\n"
    stream.write(b"\n]}\n")


def write_parquet(connection: Connection, selection: Selection, stream: BinaryIO) -> None:
    rows = _as_arrow(connection, selection)
    schema = rows.schema
    if "geom" in selection.columns:
        columns = {"geom": {"encoding": "WKB", "geometry_types": []}}
        schema = schema.with_metadata(
            {"geo": json.dumps({"version": "1.1.0", "primary_column": "geom", "columns": columns})}
        )
    with pq.ParquetWriter(stream, schema, compression="zstd") as writer:
        for batch in rows:
            writer.write_batch(batch)


def write_geopackage(connection: Connection, selection: Selection, stream: BinaryIO) -> None:
    """One layer, named after the table. Without a geometry it is a plain table."""
    import pyogrio

    shape = {}
    if "geom" in selection.columns:
        kinds = sql.SQL("array_agg(DISTINCT substr(ST_GeometryType(geom), 4)) FILTER (WHERE geom IS NOT NULL)")
        [(found,)] = connection.execute(selection.summary(kinds))
        kind = found[0] if found and len(found) == 1 else "Unknown"
        shape = {"geometry_name": "geom", "geometry_type": kind, "crs": "EPSG:4326"}
    row_id = "fid"
    while row_id in map(str.lower, selection.columns):
        row_id += "_"
    with tempfile.TemporaryDirectory() as folder:
        rows, file = _as_arrow(connection, with_lists_as_text(selection)), Path(folder) / "export.gpkg"
        pyogrio.write_arrow(rows, file, layer=selection.table, layer_options={"FID": row_id}, **shape)
        with file.open("rb") as written:
            shutil.copyfileobj(written, stream)


def with_lists_as_text(selection: Selection) -> Selection:
    columns = {
        name: (sql.SQL("to_json({})::text").format(value), "text") if kind.startswith("_") else (value, kind)
        for name, (value, kind) in selection.columns.items()
    }
    return replace(selection, columns=columns)


def batches(connection: Connection, query: sql.Composed) -> Iterator[list[tuple[Any, ...]]]:
    with connection.cursor("export") as cursor:
        cursor.execute(query)
        while rows := cursor.fetchmany(BATCH_ROWS):
            yield rows


def _inert(value: sql.Composable) -> sql.Composed:
    # The plain test spares most values the slow pattern.
    text = "CASE WHEN ({0})::text ~ {1} THEN regexp_replace(({0})::text, {2}, {3}, 'g') ELSE ({0})::text END"
    return sql.SQL(text).format(value, rf'^[\t\r\n]|(?:^|[;\t\r\n])[ "]*{_SIGN}', FORMULA, "\\&'")


def _as_arrow(connection: Connection, selection: Selection) -> pa.RecordBatchReader:
    template = {"geometry": "ST_AsBinary({})", "jsonb": "({})::text", "numeric": "({})::float8"}
    expressions = {
        name: sql.SQL(template.get(kind, "{}")).format(value) for name, (value, kind) in selection.columns.items()
    }
    types = ARROW_TYPES | {"_int4": pa.list_(pa.int32())}
    schema = pa.schema({name: types.get(kind, pa.float64()) for name, (_, kind) in selection.columns.items()})
    found = batches(connection, selection.query(expressions))
    return pa.RecordBatchReader.from_batches(
        schema, (pa.record_batch(list(zip(*rows, strict=True)), schema=schema) for rows in found)
    )


def _with_written_times(connection: Connection, selection: Selection, offset: str = "TZH:TZM") -> Selection:
    """ISO 8601, with microseconds throughout a column if any of its times has them."""
    columns = dict(selection.columns)
    if times := {name: value for name, (value, kind) in columns.items() if kind == "timestamptz"}:
        has_fraction = sql.SQL("bool_or(date_part('microseconds', {})::int % 1000000 <> 0)")
        [fractions] = connection.execute(selection.summary(*map(has_fraction.format, times.values())))
        for (name, value), fraction in zip(times.items(), fractions, strict=True):
            form = f'YYYY-MM-DD"T"HH24:MI:SS{".US" if fraction else ""}{offset}'
            columns[name] = sql.SQL("to_char({}, {})").format(value, form), "written time"
    return replace(selection, columns=columns)
