"""The queue as a replayable source of Structured Streaming. An offset is a message's number and a time."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql.datasource import DataSource, SimpleDataSourceStreamReader
from pyspark.sql.types import StructType

from wayline.database.connection import connect
from wayline.runtime.pyspark_internals import spark_schema
from wayline.taxi.streaming import messages
from wayline.taxi.streaming.merging import RECORDS, REQUESTS, TAXIS

type Offset = dict[str, Any]

# Spark pickles a reader, so the connection belongs to the process.
_database = cache(connect)


class QueueReader(SimpleDataSourceStreamReader):
    """Spark reads beside its driver, except after a restart: it then has a worker read the batch that was cut short.

    A worker may have no way to the database, so it gets those messages with the reader, as `backlog`.
    """

    def __init__(self, database_url: str, dataset: str, buckets: int, backlog: messages.Backlog) -> None:
        self._url, self._dataset, self._buckets, self._backlog = database_url, dataset, buckets, backlog

    def initialOffset(self) -> Offset:
        return {"number": 0, "time_s": 0.0}

    def read(self, start: Offset) -> tuple[Iterator[Any], Offset]:
        number, time_s = messages.next_end(_database(self._url), self._dataset, start["number"])
        end = {"number": number, "time_s": time_s}
        return self._batches(messages.between(_database(self._url), self._dataset, start["number"], number), end), end

    def readBetweenOffsets(self, start: Offset, end: Offset) -> Iterator[Any]:
        first, last = start["number"], end["number"]
        if end["time_s"] > self._backlog.time_s:  # Spark has lost a batch of this job's own.
            return self._batches(messages.between(_database(self._url), self._dataset, first, last), end)
        return self._batches(messages.joined(own for n, own in self._backlog.bodies.items() if first < n <= last), end)

    def _batches(self, records: pa.Table, end: Offset) -> Iterator[Any]:
        """With a tick for each bucket, so that one which gets no record still expires and gives its taxis."""
        bucket = pd.util.hash_array(records["id"].to_numpy(), categorize=False) % self._buckets
        records = records.append_column("bucket", pa.array(bucket, pa.int32()))
        keys = product((REQUESTS, TAXIS), range(self._buckets))
        ticks = [{"stream": stream, "time_s": end["time_s"], "bucket": bucket} for stream, bucket in keys]
        both = pa.concat_tables([records, pa.Table.from_pylist(ticks, records.schema)])
        return iter(both.combine_chunks().to_batches())

    def commit(self, end: Offset) -> None:
        messages.drop_through(_database(self._url), self._dataset, end["number"])


def queue_source(reader: QueueReader) -> type[DataSource]:
    """The class carries the reader. As an option, the database's password would show in Spark's plans."""

    class Queue(DataSource):
        def schema(self) -> StructType:
            return spark_schema(RECORDS.append(pa.field("bucket", pa.int32())))

        def simpleStreamReader(self, schema: StructType) -> QueueReader:
            return reader

    return Queue
