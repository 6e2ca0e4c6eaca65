"""How many partitions a pass has, and how their files reach the lake. Kept light, since every worker imports it."""

import gc
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any

import pyarrow as pa
from pyspark import TaskContext

from wayline.errors import ContractError, SettingsError
from wayline.keyed.shuffle import by_day, joined
from wayline.lake.files import Lake, day_folder
from wayline.tables.conformance import require_conforming
from wayline.tables.contract import Table, writable

PARTITION_ROWS = 1_000_000
SMALLEST_PARTITION_ROWS = 100_000
COMMITS_AT_ONCE = 16  # In an object store each is a request.
DRAFTS = pa.schema(
    {"draft": "string", "table": "string", "day": "date32", "part": "string", "rows": "int64", "fault": "string"}
)

type Outputs = Iterable[tuple[str, date, pa.Table]]
"""Table name, date and rows. A table may come in several parts, and each is written before the next is made."""
type DayKernel = Callable[[date, pa.Table], Mapping[str, pa.Table]]


def partition_count(rows: int, cores: Callable[[], int], most_rows: int = PARTITION_ROWS) -> int:
    """Enough to bound each worker's memory, in whole rounds of the cluster's cores. Asking for those takes a job."""
    if rows <= SMALLEST_PARTITION_ROWS:
        return 1
    return min(math.ceil(rows / most_rows / (count := cores())) * count, math.ceil(rows / SMALLEST_PARTITION_ROWS))


def partition_number() -> int:
    return context.partitionId() if (context := TaskContext.get()) else 0


@dataclass(frozen=True)
class PartitionJob:
    lake: Lake
    run_id: str
    prefix: str
    kernel: Callable[[pa.Table], Outputs]
    contracts: Mapping[str, Table]
    """Of the tables that the kernel may return."""
    rows_of: Callable[[pa.Table], pa.Table] = lambda rows: rows
    """Where Spark hands over something else than the rows themselves."""

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Yields the paths of drafts, for the caller to `commit`, or else the `fault` in what the kernel gave.

        The job of a task that was killed goes on for a while, and so adds nothing to the files of its retry.
        """
        if not ((given := joined(list(map(pa.table, batches)))) and (given := self.rows_of(given))):
            return
        drafts, files = list[dict[str, Any]](), Counter[tuple[str, date]]()
        try:
            for table, day, rows in self.kernel(given):
                contract = writable(self.contracts, table)
                if len(rows):
                    require_conforming(contract, rows)
                    further = f"-{files[table, day]}" * bool(files[table, day])
                    part, files[table, day] = f"{self.prefix}{further}-{partition_number()}", files[table, day] + 1
                    draft = self.lake.draft(f"{day_folder(table, day, self.run_id)}/{part}.parquet", rows)
                    drafts.append({"draft": draft, "table": table, "day": day, "part": part, "rows": len(rows)})
        except ContractError as error:  # Spark would bury it in a traceback.
            drafts = [{"fault": str(error)}]
        spare_imports()
        yield pa.RecordBatch.from_pylist(drafts, DRAFTS)


def commit(lake: Lake, drafts: Sequence[str], if_absent: str) -> None:
    """`if_absent` is the message for drafts that the workers have written where this machine does not find them."""
    with ThreadPoolExecutor(COMMITS_AT_ONCE) as pool:
        try:
            list(pool.map(lake.commit, drafts))
        except FileNotFoundError:
            raise SettingsError(if_absent) from None


def spare_imports() -> None:
    """Spark collects garbage after every task. Searching all that has been imported would take a tenth of a second."""
    if TaskContext.get():
        _freeze(len(sys.modules))


@cache
def _freeze(modules: int) -> None:
    gc.collect()
    gc.freeze()


def each_day(kernel: DayKernel, partition: pa.Table) -> Outputs:
    for day, rows in by_day(partition):
        for table, result in kernel(day, rows).items():
            yield table, day, result
