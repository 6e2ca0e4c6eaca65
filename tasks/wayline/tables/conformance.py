"""Holds Arrow rows to their table's contract."""

from collections.abc import Iterator

import pyarrow as pa

from wayline.errors import ContractError
from wayline.tables.contract import ColumnType, Table

ARROW_TYPES: dict[ColumnType, pa.DataType] = {
    "text": pa.string(),
    "text[]": pa.list_(pa.string()),
    "boolean": pa.bool_(),
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "double precision": pa.float64(),
    "date": pa.date32(),
    "timestamptz": pa.timestamp("us", "UTC"),
    "jsonb": pa.string(),
    "geometry": pa.binary(),  # WKB
}


def require_conforming(table: Table, rows: pa.Table | pa.RecordBatch) -> None:
    if faults := list(_faults(table, rows)):
        raise ContractError(f"the rows for the table {table.name} break its contract: {'; '.join(faults)}")


def _faults(table: Table, rows: pa.Table | pa.RecordBatch) -> Iterator[str]:
    written = table.written
    for name in rows.column_names:
        if name not in written and name not in ("date", *table.working):
            yield f"it has no column {name}"
    for name, column in written.items():
        if name not in rows.column_names:
            yield f"the column {name} is missing"
        elif not _fits(rows[name].type, ARROW_TYPES[column.type]):
            yield f"the column {name} is {rows[name].type}, and should be {column.type}"
        elif column.required and rows[name].null_count:
            yield f"the column {name} has {rows[name].null_count:,} nulls, and may have none"


def _fits(given: pa.DataType, wanted: pa.DataType) -> bool:
    """Numbers may differ in width, and whole ones may fill a column of fractions."""
    if pa.types.is_dictionary(given):
        return _fits(given.value_type, wanted)
    if pa.types.is_integer(given):
        return pa.types.is_integer(wanted) or pa.types.is_floating(wanted)
    if pa.types.is_floating(given):
        return pa.types.is_floating(wanted)
    if pa.types.is_timestamp(given):
        return pa.types.is_timestamp(wanted) and given.tz is not None
    return given in (wanted, pa.null()) or (given, wanted) == (pa.large_string(), pa.string())
