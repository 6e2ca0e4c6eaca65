"""Reduce by key, in bulk: Spark brings each key's rows together, and a kernel walks many whole keys at once.

Memory is bounded by the size of a partition, which is chosen here from row counts that are known beforehand.
A partition holds whole dates, or a share of one date's keys, so a year is one job and each date has few files.
The workers write the kernel's tables to the lake themselves: sending them back through the JVM would cost more
than computing them.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sf

from wayline.errors import ContractError, SettingsError
from wayline.pipeline import spark
from wayline.pipeline.partitions import (
    PARTITION_ROWS,
    SMALLEST_PARTITION_ROWS,
    DayKernel,
    Outputs,
    PartitionJob,
    each_day,
)
from wayline.pipeline.workers import LAKE_ADVICE
from wayline.runs.run import Run

COMMITS_AT_ONCE = 16  # In an object store each is a request.


def reduce_by_key(
    run: Run[Any],
    frame: DataFrame,
    key: Sequence[str],
    rows: Mapping[date, int],
    kernel: DayKernel,
    tables: Sequence[str],
    partition_rows: int | None = None,
) -> None:
    """Call `kernel(day, rows)` on groups of whole keys, and store the `tables` that it returns under that date.

    `frame` has a column `date`, and `rows` gives about how many rows it has on each.
    """
    run.clear(tables, rows)
    if not rows:
        return
    places = plan_partitions(rows, partition_rows or _partition_rows(sum(rows.values())))
    count = max(first + width for first, width in places.values())
    first, width = (by_date({day: place[i] for day, place in places.items()}) for i in (0, 1))
    partition = (first + sf.pmod(sf.xxhash64(*key), width)).cast("int")
    job = PartitionJob(run.lake, run.id, run.task, partial(each_day, kernel), run.contracts)
    _perform(job, frame.repartitionById(count, partition))


def reduce_across_days(
    run: Run[Any], frame: DataFrame, key: str, rows: int, kernel: Callable[[pa.Table], Outputs], label: str
) -> None:
    """Like `reduce_by_key`, but a key's rows of all dates come together. `label` keeps several calls' files apart."""
    job = PartitionJob(run.lake, run.id, f"{run.task}-{label}", kernel, run.contracts)
    count = max(1, math.ceil(rows / _partition_rows(rows)))
    _perform(job, frame.repartition(count, key))


def _perform(job: PartitionJob, frame: DataFrame) -> None:
    written = frame.mapInArrow(job, "draft string, fault string").collect()
    if faults := sorted({row.fault for row in written if row.fault}):
        raise ContractError("\n".join(faults))
    with ThreadPoolExecutor(COMMITS_AT_ONCE) as pool:
        try:
            list(pool.map(job.lake.commit, [row.draft for row in written]))
        except FileNotFoundError:
            raise SettingsError(f"a Spark worker wrote to a {job.lake} of its own. {LAKE_ADVICE}") from None


def _partition_rows(total: int) -> int:
    even = math.ceil(total / spark.cores()) if total > SMALLEST_PARTITION_ROWS else 0
    return min(max(even, SMALLEST_PARTITION_ROWS), PARTITION_ROWS)


def plan_partitions(rows: Mapping[date, int], partition_rows: int) -> dict[date, tuple[int, int]]:
    """For each date, its first partition and the number that it spreads over. Small dates share one."""
    places, count, room = {}, 0, 0
    for day, size in sorted(rows.items()):
        if count and size <= room:
            places[day], room = (count - 1, 1), room - size
        else:
            width = max(1, math.ceil(size / partition_rows))
            places[day], count, room = (count, width), count + width, max(0, partition_rows - size)
    return places


def by_date(values: Mapping[date, int], column: str = "date") -> Column:
    """Each row's value, looked up by its date in a literal array; null for other dates."""
    first = min(values)
    table: list[int | None] = [None] * ((max(values) - first).days + 1)
    for day, value in values.items():
        table[(day - first).days] = value
    array = ", ".join("NULL" if value is None else f"{value:d}L" for value in table)
    return sf.expr(f"get(array({array}), datediff({column}, DATE '{first.isoformat()}'))")
