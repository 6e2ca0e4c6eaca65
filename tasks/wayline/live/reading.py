"""Reads a body as the same bytes in a file would be read."""

import re
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import pyarrow as pa

from wayline.errors import InputError
from wayline.live.bodies import Refusal
from wayline.reading.containers import members
from wayline.reading.fields import Field, ReadOptions, batch_schema
from wayline.reading.formats import parquet
from wayline.reading.source import read_file

NAME = "the body"
MOST_ROWS = 500_000


@dataclass(frozen=True)
class Body:
    rows: pa.Table
    """In the form of `batch_schema`."""
    notes: dict[str, Any]


def read_body(
    body: bytes,
    fields: Sequence[Field],
    options: ReadOptions,
    check_columns: Callable[[str, Mapping[str, str]], None] | None = None,
) -> Body:
    """An empty array, like an empty snapshot, is a feed with nothing to report."""
    batches, dropped, counts, rows = [], set[str](), Counter[str](), 0
    if not re.fullmatch(rb"\s*\[\s*\]\s*", body):
        _check_plain(body)
        for chunk in read_file(body, fields, options, name=NAME, arrival_s=time.time()):
            if (rows := rows + len(chunk.batch)) > MOST_ROWS:
                raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"{NAME} has over {MOST_ROWS:,} rows. Split it.")
            if check_columns:
                check_columns(NAME, chunk.notes.columns)
            batches.append(chunk.batch)
            dropped.update(chunk.notes.ignored_columns)
            counts.update(chunk.notes.counts)
    table = pa.Table.from_batches(batches, batch_schema(fields, options.keep_columns)).combine_chunks()
    storable = sorted(name.replace("\0", "").encode(errors="replace").decode() for name in dropped)
    return Body(table, {"dropped_columns": storable, "counts": counts})


def _check_plain(body: bytes) -> None:
    """Archives, Parquet and a second compression would unpack past the limit on a body's size."""
    if not body.strip():
        raise InputError(f"{NAME} is empty")
    with closing(members(body, NAME)) as inside:  # type: ignore[type-var]
        member = next(inside)
        if member.name or not member.head or not body.startswith(member.head) or parquet.recognises(body):
            raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "send JSON, CSV or GTFS-Realtime, plain or in gzip")
