"""Cleaning at the edge: the daily rules that need no other ping, and the daily choice among copies."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.cleaning import Reason, row_faults, survivors
from wayline.geodesy import Flags, Ints
from wayline.live.reading import read_body
from wayline.pipeline.raw import read_options, with_extra
from wayline.reading.fields import ReadOptions
from wayline.transit.cleaning.pings import PREFERENCE
from wayline.transit.ingest.layout import FIELDS, with_gtfs_trip_ids
from wayline.transit.live.standard import is_standard, standard_columns
from wayline.transit.settings import Settings

# Times beyond these come from a broken clock, and would each open a date of their own.
EARLIEST = date(2000, 1, 1)
AHEAD = timedelta(hours=1)
LONGEST_ID_BYTES = 1000
"""The store's index holds no longer key."""


@dataclass(frozen=True)
class Arrival:
    rows: pa.Table
    """The fields, `extra`, `source_row`, and the local `date` on which each row is counted."""
    reason: Ints
    notes: dict[str, object]


def first_kept_date(dataset: Settings, now: datetime) -> date:
    keep_days = dataset.source.keep_days
    return local_date(dataset, now) - timedelta(keep_days) if keep_days else EARLIEST


def local_date(dataset: Settings, instant: datetime) -> date:
    return instant.astimezone(ZoneInfo(dataset.zone)).date()


def screen_body(dataset: Settings, body: bytes, now: datetime) -> Arrival:
    kept, options = dataset.source.keep_columns, read_options(dataset)
    if is_standard(body):
        options = ReadOptions("UTC", columns=standard_columns(FIELDS), keep_columns=kept)
    read = read_body(body, FIELDS, options)
    rows = with_extra(read.rows, kept)
    first = datetime.combine(first_kept_date(dataset, now), datetime.min.time(), ZoneInfo(dataset.zone))
    early, late = pc.less(rows["time"], first.astimezone(UTC)), pc.greater(rows["time"], now + AHEAD)
    stray = pc.or_(early, late)
    counted_at = pc.if_else(stray.fill_null(True), pa.scalar(now, keys.INSTANT), rows["time"])
    oversized = pc.greater(pc.binary_length(rows["vehicle_id"]), LONGEST_ID_BYTES)
    rows = rows.append_column("date", keys.local_dates(counted_at, dataset.zone)).append_column("stray", stray)
    reason = row_faults(rows, "vehicle_id", Reason.MISSING_VEHICLE)
    return Arrival(rows, np.where(keys.flags(oversized), Reason.MALFORMED_ROW, reason), read.notes)


def choose_copies(dataset: Settings, held: pa.Table, arrived: pa.Table) -> tuple[Flags, Flags]:
    """Which of the stored rows stay, and which of the new ones join them. Of equal copies, the first stays."""
    rows = pa.concat_tables([held, arrived.select(held.column_names).cast(held.schema)])
    rows = with_gtfs_trip_ids(rows, dataset.source.trip_id_pattern)
    key = keys.ranks(rows["vehicle_id"])[0], keys.integers(rows["time"])
    chosen = np.zeros(len(rows), bool)
    chosen[survivors(rows, np.arange(len(rows)), key, PREFERENCE)] = True
    return chosen[: len(held)], chosen[len(held) :]
