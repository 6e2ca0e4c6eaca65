"""What a Spark worker does with one partition. Kept light, since every worker imports it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext

from wayline.lake import Lake, day_folder

type DayKernel = Callable[[date, pa.Table], Mapping[str, pa.Table]]


@dataclass(frozen=True)
class PartitionJob:
    lake: Lake
    run_id: str
    task: str
    kernel: DayKernel

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """A repeated Spark task gets the same rows and replaces the same files."""
        context = TaskContext.get()
        name = f"{self.task}-{context.partitionId() if context else 0}.parquet"
        if not (held := list(batches)):
            return
        partition = pa.Table.from_batches(held)
        days = pc.unique(partition["date"])
        for day in days:
            rows = partition if len(days) == 1 else partition.filter(pc.equal(partition["date"], day))
            for table, result in self.kernel(day.as_py(), rows).items():
                if len(result):
                    self.lake.write(f"{day_folder(table, day.as_py(), self.run_id)}/{name}", result)
        yield pa.record_batch({"rows": [len(partition)]})
