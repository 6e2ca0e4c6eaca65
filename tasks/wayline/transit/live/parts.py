"""Writes the collected pings out as source files: one for each service date and hour.

A file's bytes depend on its pings alone, so a late ping changes one hash, of its own service date.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow.compute as pc
import pyarrow.parquet as pq

from wayline.database.connection import Connection
from wayline.datasets.settings import fingerprint
from wayline.machine.home import code_version, home_dir
from wayline.pipeline.raw import Layout
from wayline.reading.fields import Field, Kind
from wayline.runtime.installs import locked
from wayline.transit.ingest.layout import FIELDS
from wayline.transit.live.standard import in_standard_columns
from wayline.transit.live.store import read_pings
from wayline.transit.settings import Settings

HOUR = timedelta(hours=1)
SLICES = 12
"""An hour is read in this many pieces, which bounds the memory of a large fleet's."""
KEPT_COLUMNS = Field("kept_columns", Kind.ID)
"""`extra`, as the collector made it."""
PART_FIELDS = (*FIELDS, KEPT_COLUMNS)


@dataclass(frozen=True)
class Part:
    name: str
    path: Path
    day: date
    rows: int


@contextmanager
def current_parts(dataset: Settings, database: Connection, layout: Layout) -> Iterator[list[Part]]:
    """Bring the files up to date, and keep other runs from changing them meanwhile. `layout` gives service dates."""
    folder = home_dir() / "collected" / dataset.name
    with locked(folder / "lock"):
        index: dict[str, dict[str, Any]] = {}
        with suppress(OSError, ValueError):
            index = json.loads((folder / "index.json").read_text())
        hours = database.execute("SELECT hour, changed_at FROM collected_hours WHERE dataset = %s", [dataset.name])
        dated_with, current = _dating(dataset, layout), {}
        # Each hour's stamp is read before its pings, so a ping that arrives in between is seen as a change next time.
        for hour, changed_at in hours.fetchall():
            stamp, entry = f"{changed_at} {dated_with(hour.date())}", index.get(str(hour))
            if not entry or entry["stamp"] != stamp or not all((folder / name).exists() for name in entry["rows"]):
                entry = {"stamp": stamp, "rows": _write_hour(dataset, database, layout, folder, hour)}
            current[str(hour)] = entry
        rows = {name: count for entry in current.values() for name, count in entry["rows"].items()}
        if current != index:
            for name in {name for entry in index.values() for name in entry["rows"]} - rows.keys():
                (folder / name).unlink(missing_ok=True)
                with suppress(OSError):
                    (folder / name).parent.rmdir()
            (folder / "index.draft").write_text(json.dumps(current))
            (folder / "index.draft").replace(folder / "index.json")
        # What is left of an expired date, its trips past midnight, must not replace what was published of it.
        query = "SELECT DISTINCT date FROM collected_counts WHERE dataset = %s AND expired"
        expired = {day for (day,) in database.execute(query, [dataset.name])}
        parts = (Part(name, folder / name, date.fromisoformat(name[:10]), rows[name]) for name in sorted(rows))
        yield [part for part in parts if part.day not in expired]


def _dating(dataset: Settings, layout: Layout) -> Callable[[date], str]:
    """A hash of all that decides the service dates of a day's pings."""
    rules = dataset.zone, dataset.source.trip_id_pattern, code_version()
    return cache(lambda day: fingerprint(layout.prepared_with([day]), *rules))


def _write_hour(dataset: Settings, database: Connection, layout: Layout, folder: Path, hour: datetime) -> Counter[str]:
    """Returns the rows of each file. A name counts hours from the start of its date in UTC."""
    counts: Counter[str] = Counter()
    writers: dict[str, pq.ParquetWriter] = {}
    with ExitStack() as files:
        for first in (hour + i * HOUR / SLICES for i in range(SLICES)):
            pings = read_pings(database, dataset.name, first, first + HOUR / SLICES)
            if not len(pings):
                continue
            days = layout.prepare(pings)["date"]
            pings = in_standard_columns(pings.rename_columns({"extra": KEPT_COLUMNS.name}), PART_FIELDS)
            for day in pc.unique(days).to_pylist():
                name = f"{day}/hour{(hour - datetime.combine(day, time(), UTC)) // HOUR:+03}.parquet"
                if name not in writers:
                    (folder / str(day)).mkdir(exist_ok=True)
                    writers[name] = files.enter_context(pq.ParquetWriter(folder / f"{name}.draft", pings.schema))
                own = pings.filter(pc.equal(days, day)).combine_chunks()
                writers[name].write_table(own)
                counts[name] += len(own)
    for name in counts:
        (folder / f"{name}.draft").replace(folder / name)
    return counts
