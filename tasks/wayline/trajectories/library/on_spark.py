"""Rows on Spark, classic or Connect. Only a DataFrame or a session from the caller has this module imported.

Kernels wait until a DataFrame is needed, and then run one after another in the same Python worker. So the way from
points to flows is one shuffle by object, one pass through Python, and a sum over the partitions' flows.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sf

from wayline import keys
from wayline.flows.tessellations import Tessellation
from wayline.keyed import shuffle, workers
from wayline.keyed.partitions import commit, partition_count, partition_number, spare_imports
from wayline.lake.files import Lake
from wayline.reading.values import as_text
from wayline.runtime.pyspark_internals import arrow_schema, spark_schema
from wayline.trajectories.library.rows import InMemory, Kernel, Placement, Rows, with_tiles

_BATCH_ROWS = 65_536


@dataclass(frozen=True, eq=False)
class OnSpark:
    """`frame`, still to be passed through `kernels`, which give `schema`."""

    frame: DataFrame
    schema: pa.Schema
    partitions: Callable[[], int]
    kernels: tuple[Kernel, ...] = ()
    arrange: Callable[[DataFrame, int], DataFrame] = lambda frame, count: frame.repartition(count, "object_id")
    """Brings each object's rows into one of that many partitions."""

    def by_object(self, kernel: Kernel) -> "OnSpark":
        """Trying the kernel on no rows gives its schema, and raises here what would be raised in every worker."""
        return replace(self, schema=kernel(self.schema.empty_table()).schema, kernels=(*self.kernels, kernel))

    def in_blocks(self, kernel: Kernel) -> Rows:
        return self.by_object(lambda table: InMemory(table).in_blocks(kernel).to_arrow(()))

    def together(self, kernel: Kernel) -> Rows:
        return replace(self._after(self.to_spark(None)), arrange=lambda frame, _: frame.repartition(1)).by_object(
            kernel
        )

    def summed(self, key: Sequence[str]) -> Rows:
        sums = (sf.sum(name).alias(name) for name in self.schema.names if name not in key)
        return self._after(self.to_spark(None).groupBy(*key).agg(*sums).select(self.schema.names))

    def at_least(self, column: str, minimum: int) -> Rows:
        return self._after(self.to_spark(None).where(sf.col(column) >= minimum))

    def joined(self, tessellation: Tessellation, places: Sequence[Placement], restore_order: Kernel) -> Rows:
        if type(tessellation).on_spark is Tessellation.on_spark:
            return self.by_object(partial(with_tiles, tessellation=tessellation, places=places))
        frame, schema = self.to_spark(None), self.schema
        for lon, lat, into in places:
            frame, schema = tessellation.on_spark(frame, lon, lat, into), schema.append(pa.field(into, pa.string()))
        return OnSpark(frame.select(schema.names), schema, self.partitions).by_object(restore_order)

    def count(self) -> int:
        return self.to_spark(None).count()

    def to_arrow(self, order: Sequence[str]) -> pa.Table:
        table = self.to_spark(None).toArrow().cast(self.schema)
        return table.sort_by([(name, "ascending") for name in order]) if order else table

    def to_spark(self, spark: SparkSession | None) -> DataFrame:
        if not self.kernels:
            return self.frame
        frame = self.arrange(self.frame, self.partitions())
        return frame.mapInArrow(partial(_run, self.kernels), spark_schema(self.schema))

    def write_parquet(self, folder: Lake) -> None:
        drafts = self._drafts(folder) or [folder.draft("part-0.parquet", self.schema.empty_table())]
        commit(folder, drafts, f"the workers wrote to a {folder.dataset} of their own. Give a shared folder.")

    def _drafts(self, folder: Lake) -> list[str]:
        schema = self.schema

        def draft(rows: pa.Table) -> pa.Table:
            return pa.table({"draft": [folder.draft(f"part-{partition_number()}.parquet", rows.cast(schema))]})

        frame = self.arrange(self.frame, self.partitions()) if self.kernels else self.frame
        return [row.draft for row in frame.mapInArrow(partial(_run, (*self.kernels, draft)), "draft string").collect()]

    def _after(self, frame: DataFrame) -> "OnSpark":
        return OnSpark(frame, self.schema, self.partitions)


def from_frame(frame: DataFrame, names: dict[str, str], partitions: int | None) -> OnSpark:
    """`names` maps the columns to take to those of the frame."""
    chosen = frame.select(*(sf.col(f"`{theirs.replace('`', '``')}`").alias(ours) for ours, theirs in names.items()))
    schema = pa.schema(field.with_nullable(True) for field in arrow_schema(chosen.schema))
    cores = partial(workers.cores, frame.sparkSession)
    return OnSpark(chosen, schema, cache(lambda: partitions or partition_count(chosen.count(), cores)))


def from_files(spark: SparkSession, source: ds.Dataset, names: dict[str, str], partitions: int | None) -> OnSpark:
    """`names` maps the columns to take to those of the files."""
    pieces = [shuffle.Piece(fragment.path, fragment.count_rows()) for fragment in source.get_fragments()]
    rows = max(sum(piece.rows for piece in pieces), 1)
    usual = partition_count(rows, partial(workers.cores, spark))
    count, read = partitions or usual, partial(_read, source.filesystem, source.schema, names)
    packets = shuffle.packets(spark, pieces, math.ceil(rows / usual), read, partial(_divide, count))
    schema = pa.schema({ours: source.schema.field(theirs).type for ours, theirs in names.items()})
    schema = schema.set(schema.get_field_index("object_id"), pa.field("object_id", pa.string()))
    return OnSpark(
        packets, schema, lambda: count, (shuffle.unpacked,), lambda frame, n: frame.repartitionById(n, "partition")
    )


def _read(filesystem: Any, schema: pa.Schema, names: dict[str, str], piece: shuffle.Piece) -> Iterator[pa.Table]:
    """Ids of text are read as Parquet stores them: each distinct value once, and a code for each row."""
    coded, (number, count) = ds.ParquetFileFormat(dictionary_columns=[names["object_id"]]), piece.share
    groups = (file := coded.make_fragment(piece.path, filesystem)).split_by_row_group()
    schema = schema.set(schema.get_field_index(names["object_id"]), file.physical_schema.field(names["object_id"]))
    for group in groups[number * len(groups) // count : (number + 1) * len(groups) // count]:
        rows = group.to_table(schema, {ours: ds.field(theirs) for ours, theirs in names.items()})
        ids = rows["object_id"].dictionary_encode().combine_chunks()
        yield keys.with_columns(rows, object_id=pa.DictionaryArray.from_arrays(ids.indices, as_text(ids.dictionary)))


def _divide(count: int, rows: pa.Table) -> shuffle.Shares:
    return ((number, keys.decoded(own)) for number, own in shuffle.shares(rows, rows["object_id"], count))


def _run(kernels: Sequence[Kernel], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    if not (held := list(batches)):
        return
    table = pa.Table.from_batches(held)
    held.clear()
    table = table.cast(pa.schema(pa.field(field.name, _usual(field.type)) for field in table.schema))
    for kernel in kernels:
        table = kernel(table)
    spare_imports()
    yield from table.to_batches(_BATCH_ROWS)


def _usual(kind: pa.DataType) -> pa.DataType:
    """Spark's settings decide the zone that instants are marked with, and the width of text."""
    if pa.types.is_timestamp(kind) and kind.tz:
        return pa.timestamp("us", "UTC")
    return pa.string() if pa.types.is_large_string(kind) else kind
