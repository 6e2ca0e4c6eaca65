"""Parquet. Structs are flattened to dotted names."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wayline.errors import InputError
from wayline.reading.columns import match_columns
from wayline.reading.containers import Member, reporting_damage
from wayline.reading.fields import Field, ReadOptions
from wayline.reading.formats.raw import RawRows
from wayline.reading.values.arrays import mask, plain

BATCH_ROWS = 1 << 18


def recognises(head: bytes) -> bool:
    return head.startswith(b"PAR1")


def read(member: Member, fields: Sequence[Field], options: ReadOptions) -> Iterator[RawRows]:
    with member.seekable() as file, reporting_damage(member.label):
        parquet = pq.ParquetFile(file, coerce_int96_timestamp_unit="us", buffer_size=1 << 20, pre_buffer=False)
        leaves = list(_leaves(parquet.schema_arrow))
        matching = match_columns([".".join(leaf) for leaf in leaves], fields, options, member.label)
        in_utc = _spark_instants(parquet)
        # Telling an empty row takes every column, so the rest are read only if there may be one.
        check_empty = _may_have_empty_rows(parquet.metadata)
        wanted = None if check_empty else list(dict.fromkeys(leaves[at][0] for at in matching.needed))

        read_rows = kept_rows = 0
        for batch in parquet.iter_batches(BATCH_ROWS, columns=wanted):
            source_row = np.arange(read_rows + 1, read_rows + 1 + len(batch))
            read_rows += len(batch)
            if check_empty:
                filled = np.any([mask(_column(batch, leaf).is_valid()) for leaf in leaves], axis=0)
                batch, source_row = batch.filter(filled), source_row[filled]
            columns = {at: plain(_column(batch, leaves[at])) for at in matching.needed}
            for at, column in columns.items():
                column.validate(full=True)
                if matching.names[at] in in_utc and pa.types.is_timestamp(column.type):
                    columns[at] = column.cast(pa.timestamp(column.type.unit, "UTC"))
            if len(batch):
                kept_rows += len(batch)
                yield RawRows(matching, columns, source_row, np.zeros(len(batch), bool))
    if not kept_rows:
        raise InputError(f"{member.label} has columns but no rows. Export it again, or leave it out of source.path.")


def _leaves(fields: pa.Schema | pa.StructType, parents: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _leaves(field.type, (*parents, field.name))
        else:
            yield (*parents, field.name)


def _column(batch: pa.RecordBatch, leaf: tuple[str, ...]) -> pa.Array:
    column = batch.column(batch.schema.names.index(leaf[0]))
    return pc.struct_field(column, list(leaf[1:])) if leaf[1:] else column


def _spark_instants(parquet: pq.ParquetFile) -> set[str]:
    """Spark writes instants as INT96, which has no way to say that it is in UTC."""
    if not any(key.startswith(b"org.apache.spark") for key in parquet.metadata.metadata or ()):
        return set()
    columns = map(parquet.schema.column, range(parquet.metadata.num_columns))
    return {column.path for column in columns if column.physical_type == "INT96"}


def _may_have_empty_rows(metadata: pq.FileMetaData) -> bool:
    def never_null(column: pq.ColumnChunkMetaData) -> bool:
        statistics = column.statistics
        return statistics is not None and statistics.has_null_count and statistics.null_count == 0

    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return not all(any(never_null(group.column(at)) for at in range(group.num_columns)) for group in groups)
