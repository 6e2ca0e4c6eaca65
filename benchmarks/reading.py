"""What tolerance costs a clean file: ingest as it is, beside the same with a reader that is told every type."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from benchmarks.harness import Bench
from wayline.datasets.settings import Dataset
from wayline.lake.files import Lake
from wayline.pipeline import raw
from wayline.reading.conversion import Notes
from wayline.reading.fields import batch_schema
from wayline.reading.formats.lines import BLOCK_BYTES
from wayline.reading.formats.parquet import BATCH_ROWS
from wayline.reading.together import Part, Place, Reader, Rows
from wayline.transit.ingest.layout import FIELDS

NEEDS_SERVICES = False
ROWS = 5_000_000
VEHICLES = 1000
SCHEMA = batch_schema(FIELDS)

type Read = Callable[..., Iterator[object]]


def measure(bench: Bench, rows: int = ROWS) -> None:
    table = _positions(rows)
    csv.write_csv(table, bench.folder / "positions.csv", csv.WriteOptions(quoting_style="none"))
    pq.write_table(table, bench.folder / "positions.parquet")
    bench.note("rows", f"{rows:,}")
    lake = Lake(str(bench.folder), "lake")
    for form in ("CSV", "Parquet"):
        path = bench.folder / f"positions.{form.lower()}"
        ours = bench.time(f"ingest {form}", partial(_ingest, lake, "ours", path, Reader.read), repeats=4)
        strict = bench.time(f"{form} with a strict reader", partial(_ingest, lake, "strict", path, _strict), repeats=4)
        same = lake.read("raw-ours").drop_columns("source_row") == lake.read("raw-strict").drop_columns("source_row")
        bench.note(f"{form} rows", "equal" if same else "different", "equal", same)
        bench.at_most(f"{form} beside the strict reader", ours.warm_s, strict.warm_s, 1.1)


def _positions(rows: int) -> pa.Table:
    """A synthetic feed in which every vehicle reports every 15 s."""
    random, (step, vehicle) = np.random.default_rng(1), np.divmod(np.arange(rows), VEHICLES)

    def ids(prefix: str, numbers: np.ndarray) -> pa.Array:
        return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")

    return pa.table(
        {
            "vehicle_id": ids("bus", vehicle),
            "time": pa.array(1_771_218_000 + 15 * step + vehicle % 15, pa.timestamp("s", "UTC")),
            "lat": random.uniform(38.8, 39.0, rows).round(6),
            "lon": random.uniform(-77.1, -76.9, rows).round(6),
            "trip_id": ids("trip", step // 240 * VEHICLES + vehicle),
            "route_id": ids("route", vehicle % 100),
            "direction_id": step // 240 % 2,
        }
    )


def _ingest(lake: Lake, name: str, path: Path, read: Read) -> None:
    dataset = Dataset(name="bench", kind="transit", timezone="America/New_York", source={"path": path.name})
    with patch.object(Reader, "read", read):
        raw.parse_file(lake, f"raw-{name}", raw.InputFile(path.name, path, ""), dataset, raw.Layout(FIELDS))


def _strict(_: Reader, files: list[tuple[str, Path]], *__: Any) -> Iterator[Rows]:
    """Arrow's own readers. They detect nothing, and fail on the first value that is not as they were told."""
    [(_name, path)] = files
    if path.suffix == ".csv":
        types = csv.ConvertOptions(column_types=SCHEMA)
        batches = csv.open_csv(path, csv.ReadOptions(block_size=BLOCK_BYTES), convert_options=types)
    else:
        batches = pq.ParquetFile(path).iter_batches(BATCH_ROWS)
    done = 0
    for batch in batches:
        size = len(batch)
        given = dict(zip(batch.column_names, batch.columns, strict=True))
        given |= {"source_row": pa.arange(done + 1, done + 1 + size), "malformed": pa.repeat(False, size)}
        columns = [given[f.name].cast(f.type) if f.name in given else pa.nulls(size, f.type) for f in SCHEMA]
        part = Part(Place(0, 0, ""), size, Notes({}, (), {}, True, False, {}))
        yield Rows(pa.record_batch(columns, schema=SCHEMA), [part])
        done += size
