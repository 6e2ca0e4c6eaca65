"""Plays recorded positions to a collector."""

import io
import time
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from wayline import keys
from wayline.errors import InputError
from wayline.live.feeds import Playback
from wayline.live.sender import Sender
from wayline.pipeline.raw import read_options
from wayline.reading.source import SourceOrder, read_file
from wayline.transit.ingest.layout import FIELDS
from wayline.transit.live.standard import PREFIX, in_standard_columns
from wayline.transit.settings import Settings

FEED = "positions"
LONGEST_SILENCE_S = 3600
TICK_S = 0.5
"""At a set pace, rows that fall due within this time share a request."""


def replay(dataset: Settings, sender: Sender, playback: Playback) -> str:
    tables = _recorded(dataset, playback)
    if playback.shuffle or playback.speed:  # Only these need the whole recording in memory.
        whole = list(tables)
        tables = iter([pa.concat_tables(whole).combine_chunks()] if whole else [])
    sent, started = 0, None
    for rows in tables:
        order, due_s = _timetable(rows, playback, sent)
        started = started or time.monotonic()
        first = 0
        while first < len(order):
            end = min(first + playback.batch, int(np.searchsorted(due_s, due_s[first] + TICK_S)))
            body = as_csv(rows.take(order[first:end]), dataset.source.keep_columns)
            time.sleep(max(started + due_s[end - 1] - time.monotonic(), 0))
            sender.send(FEED, body)
            first = end
        sent += len(order)
    if not sent:
        raise InputError(f"the recording has no rows{' on those dates' if playback.period else ''}")
    return sender.summary()


def as_csv(rows: pa.Table, keep_columns: list[str]) -> bytes:
    """`rows` are as `read_file` gives them. Their numbers keep a row without values from being a blank line."""
    table = in_standard_columns(rows).append_column(f"{PREFIX}row", rows["source_row"])
    for i, name in enumerate(keep_columns):
        table = table.append_column(name, rows[f"keep_{i}"])
    pyarrow.csv.write_csv(table, text := io.BytesIO())
    return text.getvalue()


def _recorded(dataset: Settings, playback: Playback) -> Iterator[pa.Table]:
    source = dataset.source.model_copy(update={"path": playback.path or dataset.source.path})
    files, options = dataset.inputs.source_files(source), read_options(dataset)
    order = SourceOrder(files, FIELDS, options)
    for name, file in files:
        for chunk in read_file(file, FIELDS, options, name=name, among=order):
            rows = pa.table(chunk.batch)
            if playback.period:
                day, (first, last) = keys.local_dates(rows["time"], dataset.zone), playback.period
                rows = rows.filter(pc.and_(pc.greater_equal(day, first), pc.less_equal(day, last)))
            if len(rows):
                yield rows


def _timetable(rows: pa.Table, playback: Playback, sent: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows in the order of sending, and the second at which each is due."""
    order = np.tile(np.arange(len(rows)), playback.repeat)
    if playback.shuffle:
        order = np.random.default_rng(playback.seed).permutation(order)
    if playback.speed:
        seconds = keys.integers(rows["time"], np.iinfo(np.int64).min // 2) / keys.MICROSECONDS
        order = order[np.argsort(seconds[order], kind="stable")]
        # Waiting out a longer silence, or the years up to a stray timestamp, would look like a hang.
        steps_s = np.diff(seconds[order], prepend=seconds[order[0]])
        return order, np.cumsum(np.where(steps_s > LONGEST_SILENCE_S, 0, steps_s)) / playback.speed
    return order, (sent + np.arange(len(order))) / (playback.rate or np.inf)
