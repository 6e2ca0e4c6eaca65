"""The least that loading positions can take: Spark reads them, shuffles them by vehicle and copies them in."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from benchmarks.harness import Bench, Timing
from wayline.database.catalog import describe
from wayline.database.connection import connect
from wayline.database.loading import copy_in
from wayline.keyed import spark
from wayline.machine import addresses

RAW = (
    "vehicle_id {text}, route_id {text}, trip_id {text}, timestamp bigint,"
    " latitude {number}, longitude {number}, speed {number}, occupancy {text}"
)


def bare_job(bench: Bench, files: list[Path], what: str = "read, shuffle and COPY") -> tuple[Timing, int]:
    """Its time, and the rows that it copied."""
    timing = bench.time(what, lambda: _copy(files), 0)
    with connect() as database:
        [(copied,)] = database.execute("SELECT count(*) FROM bare")
        database.execute("DROP TABLE bare")
    return timing, copied


def _copy(files: list[Path]) -> None:
    """Into a table without indexes, by the same binary COPY as wayline's, from every core."""
    with connect() as database:
        database.execute(
            f"CREATE TABLE bare ({RAW.format(text='text', number='float8')}) WITH (autovacuum_enabled = off)"
        )
    rows = spark.session().read.csv(list(map(str, files)), RAW.format(text="string", number="double"), header=True)
    url = addresses.database_url()

    def load(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        with connect(url) as database:
            yield pa.record_batch({"rows": [copy_in(database, describe(database, "bare"), batches, {})]})

    rows.repartition(64, "vehicle_id").mapInArrow(load, "rows long").collect()
