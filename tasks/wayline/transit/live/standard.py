"""Positions that have been read once, in columns that read back the same whatever a dataset's source says."""

from collections.abc import Sequence

import pyarrow as pa

from wayline import keys
from wayline.reading.fields import Field
from wayline.transit.ingest.layout import FIELDS

PREFIX = "wayline_"


def standard_columns(fields: Sequence[Field]) -> dict[str, str]:
    """What `source.columns` must be to read them."""
    return {field.name: PREFIX + field.name for field in fields}


def in_standard_columns(rows: pa.Table, fields: Sequence[Field] = FIELDS) -> pa.Table:
    columns = {field.name: rows[field.name] for field in fields}
    rank, seconds = keys.ranks(rows["start_time"])
    clocks = [f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}" for s in seconds.to_pylist()]
    columns["start_time"] = keys.labels(rank, clocks)
    return pa.table({PREFIX + name: column for name, column in columns.items()})


def is_standard(body: bytes) -> bool:
    """Whether the body is CSV in these columns."""
    return body.startswith(f'"{PREFIX}'.encode())
