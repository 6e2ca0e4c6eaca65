"""A run's keyed passes. Each calls a kernel on groups of whole keys, and stores the tables that it returns.

Memory is bounded by the size of a partition, which is chosen from row counts that are known beforehand.
A partition holds whole dates, or a share of one date's keys, so a year is one job and each date has few files.
The workers write the kernel's tables to the lake themselves: sending them back through the JVM would cost more
than computing them.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import partial, reduce
from itertools import chain, groupby
from typing import Any, Protocol

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sf

from wayline import keys
from wayline.errors import ContractError
from wayline.keyed import shuffle, spark
from wayline.keyed.partitions import DRAFTS, DayKernel, Outputs, PartitionJob, commit, each_day, partition_count
from wayline.keyed.shuffle import Piece, Read, Shares
from wayline.keyed.workers import LAKE_ADVICE
from wayline.lake.files import number_of
from wayline.runs.run import Run, Written
from wayline.runtime.pyspark_internals import spark_schema

MOST_REREADING = 2
"""Workers that each read all the files they need may together read this many times the rows. Then a shuffle pays."""

type Places = Mapping[date, tuple[int, int]]
"""Each date's first partition, and the number that it spreads over."""


class Source(Protocol):
    def read(self, piece: Piece) -> Any:
        """Tables of the piece's rows for its dates, with the column `date`."""

    def key(self, day: date, rows: pa.Table) -> keys.Column:
        """Rows with the same key go to one partition. It is asked for only if the date has several."""


def reduce_by_key(run: Run[Any], frame: DataFrame, key: str, rows: Mapping[date, int], kernel: DayKernel) -> None:
    """`frame` has a column `date`, and `rows` gives about how many rows it has on each."""
    places, count = plan_partitions(rows, _partition_rows(rows))
    first, width = (by_date({day: place[i] for day, place in places.items()}) for i in (0, 1))
    partition = (first + sf.pmod(sf.xxhash64(key), width)).cast("int")
    _perform(run, _job(run, kernel), frame.repartitionById(count, partition))


def reduce_files(
    run: Run[Any],
    source: Source,
    pieces: Sequence[Piece],
    rows: Mapping[date, int],
    kernel: DayKernel,
    partition_rows: int | None = None,
) -> None:
    """Like `reduce_by_key`, and quicker, for rows that come straight from the lake's files."""
    if not pieces:
        return
    places, count = plan_partitions(rows, size := partition_rows or _partition_rows(rows))
    if direct := _without_shuffle(pieces, places, count):
        _reduce_pieces(run, source.read, direct, kernel)
    else:
        packets = shuffle.packets(spark.session(), pieces, size, source.read, partial(_divide, source, places))
        job = replace(_job(run, kernel), rows_of=shuffle.unpacked)
        _perform(run, job, packets.repartitionById(count, "partition"))


def reduce_in_place(run: Run[Any], read: Read, pieces: Sequence[Piece], kernel: DayKernel) -> None:
    """Over the files of an earlier pass, whose keys are together already. Its partitions keep their numbers."""
    numbers = [number_of(piece.path) for piece in pieces]
    partitions: list[list[Piece]] = [[] for _ in range(max(numbers, default=-1) + 1)]
    for number, piece in zip(numbers, pieces, strict=True):
        partitions[number].append(piece)
    _reduce_pieces(run, read, partitions, kernel)


def reduce_across_days(
    run: Run[Any],
    read: Read,
    tables: Sequence[Sequence[Piece]],
    kernel: Callable[[pa.Table], Outputs],
    label: str,
    most_rows: int,
) -> None:
    """Like `reduce_files`, but an object's rows of all dates and `tables` come together.

    `label` keeps several calls' files apart.
    """
    sizes = [sum(piece.rows for piece in pieces) for pieces in tables]
    count, session = partition_count(sum(sizes), spark.cores, most_rows), spark.session()
    job = PartitionJob(run.lake, run.id, f"{run.task}-{label}", kernel, run.writable, shuffle.unpacked)
    if count == 1:
        job = replace(job, rows_of=partial(shuffle.read_pieces, read, [list(chain(*tables))]))
        _perform(run, job, shuffle.numbers(session, 1))
    else:
        packets = (
            shuffle.packets(session, pieces, math.ceil(size / count), read, partial(_by_object, count))
            for pieces, size in zip(tables, sizes, strict=True)
            if size
        )
        _perform(run, job, reduce(DataFrame.union, packets).repartitionById(count, "partition"))


def _by_object(count: int, rows: pa.Table) -> Shares:
    return shuffle.shares(rows, rows["object_id"], count)


def stream_days(run: Run[Any], rows: Mapping[date, int], kernel: Callable[[date], Outputs]) -> None:
    """For work that needs all of a date in order. The kernel reads the lake itself, and yields its results in parts."""
    if rows:
        places, count = plan_partitions(rows, _partition_rows(rows))
        days = [[day for day in sorted(rows) if places[day][0] == number] for number in range(count)]
        job = PartitionJob(run.lake, run.id, f"{run.task}-days", partial(_each_of, days, kernel), run.writable)
        _perform(run, job, shuffle.numbers(spark.session(), count))


def _each_of(days: Sequence[Sequence[date]], kernel: Callable[[date], Outputs], numbers: pa.Table) -> Outputs:
    return (output for number in numbers["id"].to_pylist() for day in days[number] for output in kernel(day))


def pieces_of(run: Run[Any], tables: Sequence[str], days: Sequence[date]) -> list[Piece]:
    """The files of some of the run's tables."""
    parts = ((day, part) for day in days for table in tables for part in run.parts(table, [day]))
    return [Piece(part, run.lake.count(part), frozenset([day])) for day, part in parts]


def by_date(values: Mapping[date, int], column: str = "date") -> Column:
    """Each row's value, looked up by its date in a literal array; null for other dates."""
    first = min(values)
    table: list[int | None] = [None] * ((max(values) - first).days + 1)
    for day, value in values.items():
        table[(day - first).days] = value
    array = ", ".join("NULL" if value is None else f"{value:d}L" for value in table)
    return sf.expr(f"get(array({array}), datediff({column}, DATE '{first.isoformat()}'))")


def _partition_rows(rows: Mapping[date, int]) -> int:
    total = max(sum(rows.values()), 1)
    return math.ceil(total / partition_count(total, spark.cores))


def plan_partitions(rows: Mapping[date, int], partition_rows: int) -> tuple[Places, int]:
    """Small dates share a partition. Also returns the number of partitions."""
    places, count, room = {}, 0, 0
    for day, size in sorted(rows.items()):
        if count and size <= room:
            places[day], room = (count - 1, 1), room - size
        else:
            width = max(1, math.ceil(size / partition_rows))
            places[day], count, room = (count, width), count + width, max(0, partition_rows - size)
    return places, count


def _without_shuffle(pieces: Sequence[Piece], places: Places, count: int) -> list[list[Piece]] | None:
    """What each partition reads, unless a date is split or too many partitions need the same files."""
    if any(width > 1 for _, width in places.values()):
        return None
    partitions: list[list[Piece]] = [[] for _ in range(count)]
    for piece in pieces:
        for number, days in groupby(sorted(piece.days), key=lambda day: places[day][0]):
            partitions[number].append(replace(piece, days=frozenset(days)))
    read = sum(piece.rows for own in partitions for piece in own)
    return partitions if read <= MOST_REREADING * sum(piece.rows for piece in pieces) else None


def _divide(source: Source, places: Places, rows: pa.Table) -> Shares:
    for day, own in shuffle.by_day(rows):
        first, width = places[day]
        yield from shuffle.shares(own, source.key(day, own), width, first) if width > 1 else [(first, own)]


def _job(run: Run[Any], kernel: DayKernel) -> PartitionJob:
    return PartitionJob(run.lake, run.id, run.task, partial(each_day, kernel), run.writable)


def _reduce_pieces(run: Run[Any], read: Read, partitions: Sequence[Sequence[Piece]], kernel: DayKernel) -> None:
    job = replace(_job(run, kernel), rows_of=partial(shuffle.read_pieces, read, partitions))
    _perform(run, job, shuffle.numbers(spark.session(), len(partitions)))


def _perform(run: Run[Any], job: PartitionJob, frame: DataFrame) -> None:
    written = frame.mapInArrow(job, spark_schema(DRAFTS)).collect()
    if faults := sorted({row.fault for row in written if row.fault}):
        raise ContractError("\n".join(faults))
    commit(job.lake, [row.draft for row in written], f"a Spark worker wrote to a {job.lake} of its own. {LAKE_ADVICE}")
    run.record([Written(row.table, row.day, row.part, row.rows) for row in written])
