"""Arrow batches into PostgreSQL, by binary COPY."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from pgpq import ArrowToPostgresBinaryEncoder
from psycopg import sql

from wayline.database.catalog import Table
from wayline.database.connection import Connection

ARROW_TYPES = {
    "_text": pa.list_(pa.string()),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "float4": pa.float32(),
    "float8": pa.float64(),
    "geometry": pa.binary(),  # WKB
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "jsonb": pa.string(),
    "text": pa.string(),
    "timestamptz": pa.timestamp("us", "UTC"),
}
JSONB_VERSION = "\x01"


def copy_in(
    connection: Connection,
    table: Table,
    batches: Iterable[pa.RecordBatch],
    constants: Mapping[str, object],
    into: sql.Identifier | None = None,
) -> int:
    """Fill every column of `table` from `constants` or, by name, from the batches. Returns the number of rows."""
    types = {column: kind for column, kind in table.types.items() if column not in table.generated}
    schema = pa.schema({column: ARROW_TYPES[kind] for column, kind in types.items()})
    encoder = ArrowToPostgresBinaryEncoder(schema)
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT binary)").format(
        into or sql.Identifier(table.name), sql.SQL(", ").join(map(sql.Identifier, types))
    )
    rows = 0
    with connection.cursor().copy(statement) as copy:
        copy.write(encoder.write_header())
        for batch in batches:
            columns = [
                pa.repeat(pa.scalar(constants[name], ARROW_TYPES[kind]), len(batch))
                if name in constants
                else _converted(batch[name], kind)
                for name, kind in types.items()
            ]
            copy.write(encoder.write_batch(pa.record_batch(columns, schema=schema)))
            rows += len(batch)
        copy.write(encoder.finish())
    return rows


def _converted(column: pa.Array, kind: str) -> pa.Array:
    column = column.cast(ARROW_TYPES[kind])
    if kind == "jsonb":
        return pc.binary_join_element_wise(JSONB_VERSION, column, "")
    if kind == "text" and _has_nul(column):
        return pc.replace_substring(column, "\0", "\N{REPLACEMENT CHARACTER}")  # PostgreSQL's text has no NUL.
    return column


def _has_nul(column: pa.Array) -> bool:
    """A slice shares the bytes of its whole array, so only its own are searched."""
    _, offsets, text = column.buffers()
    if not text or not len(column):
        return False
    first, last = np.frombuffer(offsets, np.int32)[[column.offset, column.offset + len(column)]]
    return not np.frombuffer(text, np.uint8)[first:last].all()


def copy_out(connection: Connection, query: sql.Composable, schema: pa.Schema) -> pa.Table:
    """The rows of a query that has these columns, several times as fast as a cursor gives them."""
    with connection.cursor().copy(sql.SQL("COPY ({}) TO STDOUT (FORMAT csv, HEADER)").format(query)) as copy:
        text = b"".join(copy)
    values = {"null_values": [""], "strings_can_be_null": True, "true_values": ["t"], "false_values": ["f"]}
    return pyarrow.csv.read_csv(
        pa.BufferReader(text),
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(column_types=schema, **values),
    )


def packed(rows: pa.Table) -> bytes:
    """As one value of a bytea column."""
    pq.write_table(rows, content := pa.BufferOutputStream(), compression="zstd")
    return bytes(content.getvalue())


def unpacked(content: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(content)).read()
