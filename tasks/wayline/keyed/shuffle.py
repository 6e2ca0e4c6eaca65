"""How Spark's workers get the rows of a keyed pass from Parquet files.

The JVM takes longer to turn columns into rows and back than most kernels take to compute. So the workers read the files
themselves, and where rows must change hands, Spark shuffles packets: many rows in one value, in Arrow's own format.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession

from wayline import keys

PACKET_ROWS = 1 << 16
"""Bounds what the JVM holds at once."""


@dataclass(frozen=True)
class Piece:
    """A file, or a share of it."""

    path: str
    rows: int
    """About how many are read from it."""
    days: frozenset[date] = frozenset()
    """The dates that it gives rows to."""
    share: tuple[int, int] = (0, 1)
    """Which one, of how many."""


type Read = Callable[[Piece], Iterable[pa.Table]]
type Shares = Iterable[tuple[int, pa.Table]]
"""Rows, by the number of their partition."""


def numbers(spark: SparkSession, count: int) -> DataFrame:
    """A partition for each number, which is its only row."""
    return spark.range(count, numPartitions=max(count, 1))


def read_pieces(read: Read, pieces: Sequence[Sequence[Piece]], numbers: pa.Table) -> pa.Table:
    """The rows of the pieces that have these numbers."""
    return joined([rows for number in numbers["id"].to_pylist() for piece in pieces[number] for rows in read(piece)])


def packets(
    spark: SparkSession, pieces: Sequence[Piece], size: int, read: Read, divide: Callable[[pa.Table], Shares]
) -> DataFrame:
    """To be repartitioned by `partition`, and then `unpacked`. A task reads about `size` rows."""
    loads = _loads(pieces, size)
    pack = partial(_pack, partial(read_pieces, read, loads), divide)
    return numbers(spark, len(loads)).mapInArrow(pack, "partition int, load long, rows binary")


def unpacked(packets: pa.Table) -> pa.Table:
    """In the order of the files, which is often that of time and then saves sorting."""
    contents = [packet.as_buffer() for packet in packets["rows"]]
    order = np.argsort(keys.integers(packets["load"]), kind="stable")
    return joined([pa.ipc.open_stream(contents[i]).read_all() for i in order])


def shares(rows: pa.Table, key: keys.Column, count: int, first: int = 0) -> Shares:
    """Divide the rows among `count` partitions, alike in every process. In each, the rows of one key are together."""
    coded = pa.chunked_array([key] if isinstance(key, pa.Array) else key).dictionary_encode().combine_chunks()
    hashes = pd.util.hash_array(coded.dictionary.to_numpy(zero_copy_only=False), categorize=False)
    partition, code = np.append(hashes % count, 0).astype(np.int64), keys.integers(coded.indices, len(hashes))
    rows = rows.combine_chunks().take(keys.order_by(np.argsort(keys.order_by(partition))[code]))
    edges = np.r_[0, np.bincount(partition[code]).cumsum()]
    return ((first + number, rows[start:end]) for number, (start, end) in enumerate(pairwise(edges)))


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables(filter(len, tables), promote_options="permissive") if any(tables) else pa.table({})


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


def _loads(pieces: Sequence[Piece], size: int) -> list[list[Piece]]:
    """Tasks of about `size` rows each: shares of a large file, or several small files."""
    loads: list[list[Piece]] = []
    room = 0
    for piece in pieces:
        if (count := math.ceil(piece.rows / size)) > 1:
            loads += [[replace(piece, share=(number, count))] for number in range(count)]
            room = 0
        elif loads and piece.rows <= room:
            loads[-1].append(piece)
            room -= piece.rows
        else:
            loads.append([piece])
            room = size - piece.rows
    return loads


def _pack(
    read: Callable[[pa.Table], pa.Table], divide: Callable[[pa.Table], Shares], loads: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for load in map(pa.table, loads):
        for partition, share in divide(rows) if len(rows := read(load)) else ():
            labels = {"partition": pa.array([partition], pa.int32()), "load": [load["id"][0].as_py()]}
            for at in range(0, len(share), PACKET_ROWS):
                yield pa.record_batch(labels | {"rows": _packed(share[at : at + PACKET_ROWS])})


def _packed(rows: pa.Table) -> pa.Array:
    """One binary value. Measuring first saves copying it as it grows."""

    def write(sink: pa.NativeFile) -> int:
        with pa.ipc.new_stream(sink, rows.schema) as writer:
            writer.write_table(rows)
        return int(sink.tell())

    content = pa.allocate_buffer(write(pa.MockOutputStream()))
    edges = pa.array([0, write(pa.FixedSizeBufferWriter(content))], pa.int32())
    return pa.Array.from_buffers(pa.binary(), 1, [None, edges.buffers()[1], content])
