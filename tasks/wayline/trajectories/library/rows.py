"""Where rows live. The library states each operation once, as a kernel on Arrow tables, and `Rows` runs it."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from wayline.errors import SettingsError
from wayline.flows.tessellations import Tessellation
from wayline.lake.files import Lake
from wayline.machine.threads import side_by_side

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

BLOCK_ROWS = 1 << 17

type Kernel = Callable[[pa.Table], pa.Table]
type Placement = tuple[str, str, str]
"""The columns of a longitude and a latitude, and the column for their tile."""


class Rows(Protocol):
    @property
    def schema(self) -> pa.Schema: ...

    def by_object(self, kernel: Kernel) -> "Rows":
        """Apply a kernel to tables of whole objects, which arrive as the previous kernel left them."""

    def in_blocks(self, kernel: Kernel) -> "Rows":
        """`by_object`, for a kernel that may run in threads and keeps each object's results apart and in order."""

    def together(self, kernel: Kernel) -> "Rows":
        """Apply a kernel to all rows at once. Only for totals, which are few."""

    def summed(self, key: Sequence[str]) -> "Rows":
        """Add up the other columns for each key."""

    def at_least(self, column: str, minimum: int) -> "Rows": ...

    def joined(self, tessellation: Tessellation, places: Sequence[Placement], restore_order: Kernel) -> "Rows":
        """Add tiles in the way that the tessellation prefers here."""

    def count(self) -> int: ...

    def to_arrow(self, order: Sequence[str]) -> pa.Table: ...

    def to_spark(self, spark: "SparkSession | None") -> "DataFrame": ...

    def write_parquet(self, folder: Lake) -> None: ...


@dataclass(frozen=True, eq=False)
class InMemory:
    table: pa.Table

    @property
    def schema(self) -> pa.Schema:
        return self.table.schema

    def by_object(self, kernel: Kernel) -> Rows:
        return InMemory(kernel(self.table))

    together = by_object

    def in_blocks(self, kernel: Kernel) -> Rows:
        return InMemory(pa.concat_tables(side_by_side(kernel, blocks(self.table))))

    def summed(self, key: Sequence[str]) -> Rows:
        """A kernel that saw all objects at once has left one row for each key."""
        return self

    def at_least(self, column: str, minimum: int) -> Rows:
        return InMemory(self.table.filter(pc.field(column) >= minimum))

    def joined(self, tessellation: Tessellation, places: Sequence[Placement], restore_order: Kernel) -> Rows:
        return InMemory(with_tiles(self.table, tessellation, places))

    def count(self) -> int:
        return len(self.table)

    def to_arrow(self, order: Sequence[str]) -> pa.Table:
        """Kernels leave their rows in order."""
        return self.table

    def to_spark(self, spark: "SparkSession | None") -> "DataFrame":
        if spark is None:
            raise SettingsError("these rows are in memory. Pass the Spark session to send them to: to_spark(spark).")
        return spark.createDataFrame(self.table)

    def write_parquet(self, folder: Lake) -> None:
        folder.write("part-0.parquet", self.table)


def blocks(table: pa.Table) -> list[pa.Table]:
    """Rows in order of object, cut between objects. A block's arrays stay in the processor's cache."""
    ids, edges = table["object_id"], [0]
    while (start := edges[-1] + BLOCK_ROWS) < len(table):
        edges.append(bisect_right(ids, ids[start].as_py(), start, key=lambda value: value.as_py()))
    return [table[first:end] for first, end in pairwise([*edges, len(table)]) if first < end] or [table]


def with_tiles(table: pa.Table, tessellation: Tessellation, places: Sequence[Placement]) -> pa.Table:
    for lon, lat, into in places:
        table = table.append_column(into, tessellation.column(table[lon], table[lat]))
    return table
