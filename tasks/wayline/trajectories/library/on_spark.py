"""Rows on Spark, classic or Connect. Only a DataFrame or a session from the caller has this module imported.

Kernels wait until a DataFrame is needed, and then run one after another in the same Python worker. So the way from
points to flows is one shuffle by object, one pass through Python, and a sum over the partitions' flows.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import pyarrow as pa
import pyarrow.dataset as ds
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sf
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from wayline.errors import SettingsError
from wayline.flows.tessellations import Tessellation
from wayline.lake import Lake
from wayline.pipeline import workers
from wayline.pipeline.partitions import PARTITION_ROWS, SMALLEST_PARTITION_ROWS, spare_imports
from wayline.trajectories.library import files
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
        return frame.mapInArrow(partial(_run, self.kernels), from_arrow_schema(self.schema))

    def write_parquet(self, folder: Lake) -> None:
        drafts = self._drafts(folder) or [folder.draft("part-0.parquet", self.schema.empty_table())]
        try:
            for draft in drafts:
                folder.commit(draft)
        except FileNotFoundError:
            raise SettingsError(
                f"the workers wrote to a {folder.dataset} of their own. Give a shared folder."
            ) from None

    def _drafts(self, folder: Lake) -> list[str]:
        schema = self.schema

        def draft(rows: pa.Table) -> pa.Table:
            number = context.partitionId() if (context := TaskContext.get()) else 0
            return pa.table({"draft": [folder.draft(f"part-{number}.parquet", rows.cast(schema))]})

        frame = self.arrange(self.frame, self.partitions()) if self.kernels else self.frame
        return [row.draft for row in frame.mapInArrow(partial(_run, (*self.kernels, draft)), "draft string").collect()]

    def _after(self, frame: DataFrame) -> "OnSpark":
        return OnSpark(frame, self.schema, self.partitions)


def from_frame(frame: DataFrame, names: dict[str, str], partitions: int | None) -> OnSpark:
    """`names` maps the columns to take to those of the frame."""
    chosen = frame.select(*(sf.col(f"`{theirs.replace('`', '``')}`").alias(ours) for ours, theirs in names.items()))
    schema = pa.schema(field.with_nullable(True) for field in to_arrow_schema(chosen.schema))
    return OnSpark(
        chosen, schema, cache(lambda: partitions or _count_for(chosen.count(), workers.cores(frame.sparkSession)))
    )


def from_files(spark: SparkSession, source: ds.Dataset, names: dict[str, str], partitions: int | None) -> OnSpark:
    """`names` maps the columns to take to those of the files."""
    source = files.with_coded(source, names["object_id"])
    rows, cores = source.count_rows(), workers.cores(spark)
    count = partitions or _count_for(rows, cores)
    pieces = files.pieces_of(source, _count_for(rows, cores))
    numbers = spark.range(len(pieces), numPartitions=max(len(pieces), 1))
    parcels = numbers.mapInArrow(files.Packer(pieces, source.schema, names, count), files.PARCELS)
    schema = pa.schema({ours: source.schema.field(theirs).type for ours, theirs in names.items()})
    schema = schema.set(schema.get_field_index("object_id"), pa.field("object_id", pa.string()))
    return OnSpark(
        parcels, schema, lambda: count, (files.unpacked,), lambda frame, n: frame.repartitionById(n, "partition")
    )


def _count_for(rows: int, cores: int) -> int:
    """Enough partitions to bound each worker's memory, in whole rounds of the cluster's cores."""
    return max(min(math.ceil(rows / PARTITION_ROWS / cores) * cores, math.ceil(rows / SMALLEST_PARTITION_ROWS)), 1)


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
