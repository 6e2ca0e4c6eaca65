"""Reads made-up files the way the pipeline does."""

from collections import Counter

import pyarrow as pa

from wayline.reading.fields import ReadOptions
from wayline.reading.source import read_file
from wayline.transit.ingest.layout import FIELDS

HEADER = "vehicle_id,timestamp,lat,lon\n"
CLEAN = HEADER + "Zoë,2026-02-16 10:00:00,38.9001,-77.03\n007,2026-02-16 10:00:30,38.95,-77.125\n"


def chunks(path, content=None, fields=FIELDS, **settings):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return list(read_file(path, fields, ReadOptions(**{"timezone": "America/New_York", **settings}), name=path.name))


def table(*arguments, **settings):
    return pa.Table.from_batches([chunk.batch for chunk in chunks(*arguments, **settings)])


def counts(found):
    return sum((Counter(chunk.notes.counts) for chunk in found), Counter())


def positions(rows):
    return [
        (row["vehicle_id"], row["time"] and f"{row['time']:%Y-%m-%d %H:%M:%S}", row["lat"], row["lon"])
        for row in rows.to_pylist()
    ]


EXPECTED = [("Zoë", "2026-02-16 15:00:00", 38.9001, -77.03), ("007", "2026-02-16 15:00:30", 38.95, -77.125)]
