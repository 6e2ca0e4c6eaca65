"""How Spark's workers get the rows of a keyed pass from the lake's files. It does not import Spark itself.

The JVM takes longer to turn columns into rows and back than most kernels take to compute. So the workers read the files
themselves, and where rows must change hands, Spark shuffles parcels: many rows in one value, in Arrow's own format.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Ints

PARCEL_ROWS = 1 << 16
"""Bounds what the JVM holds at once."""


@dataclass(frozen=True)
class Piece:
    """A file in the lake, or a share of it."""

    path: str
    rows: int
    """About how many are read from it."""
    days: frozenset[date]
    """The dates that it gives rows to."""
    share: tuple[int, int] = (0, 1)
    """Which one, of how many."""


class Source(Protocol):
    def read(self, piece: Piece) -> Iterable[pa.Table]:
        """The piece's rows for its dates, with the column `date`."""

    def key(self, day: date, rows: pa.Table) -> keys.Column:
        """Rows with the same key go to one partition. It is asked for only if the date has several."""


@dataclass(frozen=True)
class Reader:
    """Turns the numbers of partitions into their rows, where no rows need to change hands."""

    source: Source
    partitions: Sequence[Sequence[Piece]]

    def __call__(self, numbers: Iterable[pa.RecordBatch]) -> list[pa.Table]:
        pieces = (piece for number in _values(numbers) for piece in self.partitions[number])
        return [rows for piece in pieces for rows in self.source.read(piece)]


@dataclass(frozen=True)
class Packer:
    """Turns the numbers of loads into parcels."""

    COLUMNS = "partition int, rows binary"

    source: Source
    loads: Sequence[Sequence[Piece]]
    places: Mapping[date, tuple[int, int]]
    """Each date's first partition, and the number that it spreads over."""

    def __call__(self, numbers: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for number in _values(numbers):
            tables = [rows for piece in self.loads[number] for rows in self.source.read(piece)]
            for day, rows in by_day(joined(tables)) if any(tables) else ():
                for partition, share in self._shares(day, rows):
                    for at in range(0, len(share), PARCEL_ROWS):
                        parcel = packed(share[at : at + PARCEL_ROWS])
                        yield pa.record_batch({"partition": pa.array([partition], pa.int32()), "rows": parcel})

    def _shares(self, day: date, rows: pa.Table) -> Iterator[tuple[int, pa.Table]]:
        first, width = self.places[day]
        if width == 1:
            yield first, rows
            return
        rank, values = keys.ranks(self.source.key(day, rows))
        place = np.append(buckets(values, width), 0)[rank]
        rows, edges = rows.combine_chunks().take(keys.order_by(place)), np.r_[0, np.bincount(place).cumsum()]
        yield from ((first + number, rows[start:end]) for number, (start, end) in enumerate(pairwise(edges)))


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables(filter(len, tables), promote_options="permissive")


def by_day(rows: pa.Table) -> Iterator[tuple[date, pa.Table]]:
    if len(days := pc.unique(rows["date"])) == 1:
        yield days[0].as_py(), rows
        return
    day = keys.integers(rows["date"])
    order, rows = keys.order_by(day), rows.combine_chunks()  # Or else each `take` would combine them again.
    for first, end in pairwise(keys.bounds(day[order])):
        own = order[first:end]
        is_whole = own[-1] - own[0] == end - first - 1
        yield rows["date"][own[0]].as_py(), rows.slice(own[0], end - first) if is_whole else rows.take(own)


def buckets(values: pa.Array, count: int) -> Ints:
    """A number below `count` for each value, the same in every process."""
    return (pd.util.hash_array(values.to_numpy(zero_copy_only=False), categorize=False) % count).astype(np.int64)


def packed(rows: pa.Table) -> pa.Array:
    """One binary value. Measuring first saves copying it as it grows."""

    def write(sink: pa.NativeFile) -> int:
        with pa.ipc.new_stream(sink, rows.schema) as writer:
            writer.write_table(rows)
        return int(sink.tell())

    content = pa.allocate_buffer(write(pa.MockOutputStream()))
    edges = pa.array([0, write(pa.FixedSizeBufferWriter(content))], pa.int32())
    return pa.Array.from_buffers(pa.binary(), 1, [None, edges.buffers()[1], content])


def unpacked(parcels: Iterable[pa.RecordBatch]) -> list[pa.Table]:
    return [pa.ipc.open_stream(parcel.as_buffer()).read_all() for batch in parcels for parcel in batch["rows"]]


def _values(numbers: Iterable[pa.RecordBatch]) -> list[int]:
    return [number for batch in numbers for number in batch["id"].to_pylist()]
