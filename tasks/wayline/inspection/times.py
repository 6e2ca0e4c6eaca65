"""How a source writes its times, their zone, and the dates that they cover."""

from dataclasses import replace
from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.inspection.columns import Shape
from wayline.inspection.draft import Basis, Draft
from wayline.inspection.sample import Files, Sample, as_table
from wayline.inspection.time_zones import zones_near
from wayline.pipeline.stray_dates import real_beyond, real_dates
from wayline.reading import values
from wayline.reading.conversion import Chunk
from wayline.reading.fields import TIME_FORMAT_HINT, ReadOptions
from wayline.reading.paths import period_in_name
from wayline.reading.values.day_order import DayOrderError

_QUIET_HOURS = range(1, 6)
_ENOUGH_FOR_A_DAYS_RHYTHM = 1000


def settle_format(sample: Sample, shape: Shape, options: ReadOptions, draft: Draft) -> tuple[list[Chunk], bool]:
    """The sample's rows, and whether their times can be trusted without a word from the user."""
    raw = sample.pieces[0][1]
    written = values.as_text(raw.columns[raw.matching.bindings[shape.time].column]).drop_null()
    example = written[0].as_py()[:60] if len(written) else ""
    try:
        chunks = sample.chunks(options)
    except DayOrderError as error:
        draft.ask("source.day_first", f"true for day, month, year, or false for month, day, year. In {error.problem}")
        return sample.chunks(replace(options, day_first=True)), False
    times = as_table(chunks)[shape.time]
    if 2 * times.null_count > len(times):
        draft.ask("source.time_format", f"how to read times such as {example!r}: {TIME_FORMAT_HINT}")
        return chunks, False
    absolute = chunks[0].notes.absolute_times
    draft.note("times", f"such as {example}, {'in UTC or at an offset from it' if absolute else 'on the local clock'}")
    for day_first, proof in sample.orders().items():
        draft.set("source.day_first", day_first, f"As in {proof}.")
    return chunks, True


def guess_zone(centre: tuple[float, float] | None, when: datetime | None, draft: Draft) -> str | None:
    if centre is None:
        draft.ask("timezone", "the time zone of the place, such as America/New_York")
        return None
    zones, sure = zones_near(*centre, when or datetime.now(UTC))
    if not sure:
        draft.ask("timezone", f"the time zone of the place. Those of the nearest cities are {', '.join(zones)}")
        return None
    draft.guess("timezone", zones[0], "its city is the nearest to the data")
    return zones[0]


def check_offsets(sample: Sample, shape: Shape, options: ReadOptions, rows: pa.Table, draft: Draft) -> pa.Table:
    """Notice local times that an export has marked as UTC: traffic is then quietest at the wrong hour."""
    believed = _quietest_hour(rows[shape.time], options.timezone)
    if believed is None or believed in _QUIET_HOURS:
        return rows
    local = as_table(sample.chunks(replace(options, ignore_offset=True)))
    if (hour := _quietest_hour(local[shape.time], options.timezone)) not in _QUIET_HOURS:
        return rows
    why = f"traffic is quietest at {hour:02}:00 if the times are local, but at {believed:02}:00 if their offset is true"
    draft.guess("source.ignore_offset", True, why)
    return local


def _quietest_hour(times: pa.ChunkedArray, zone: str) -> int | None:
    hours = pc.hour(times.drop_null().cast(pa.timestamp("us", zone))).to_numpy()
    counts = np.bincount(hours, minlength=24)
    if len(hours) < _ENOUGH_FOR_A_DAYS_RHYTHM or np.count_nonzero(counts) < 20 or 3 * counts.min() > counts.max():
        return None
    return int(np.argmin(np.roll(counts, 1) + counts + np.roll(counts, -1)))


def note_dates(times: pa.ChunkedArray, zone: str | None, files: Files, draft: Draft) -> list[date]:
    """The dates that are not stray ones."""
    counted = pc.value_counts(keys.local_dates(times.drop_null(), zone or "UTC")).to_pylist()
    rows = {entry["values"]: entry["counts"] for entry in counted}
    named = {}
    if len(files) == 1 and (period := period_in_name(files[0][1].name)) and period[0] < period[1]:
        named = {day: count for day, count in rows.items() if period[0] <= day <= period[1]}
    if 2 * sum(named.values()) >= sum(rows.values()):
        others = {day: count for day, count in rows.items() if day not in named}
        days = sorted({*named, *real_beyond(named, others, rows, ())})
    else:
        days = sorted(real_dates(rows))
    span = str(days[0]) if len(days) == 1 else f"{len(days):,} from {days[0]} to {days[-1]}"
    draft.note("dates", span if zone else f"about {span}")
    if times.null_count:
        draft.note("times", f"{times.null_count:,} rows have none that can be read", Basis.WARNING)
    return days


def note_interval(ids: pa.ChunkedArray, times: pa.ChunkedArray, draft: Draft) -> None:
    rank, names = keys.ranks(ids)
    time = keys.integers(times, 0)
    order = keys.order_by(rank, time)
    gaps = np.diff(time[order])[(np.diff(rank[order]) == 0) & (time[order][:-1] > 0)] / keys.MICROSECONDS
    every = f", typically reporting every {_duration(np.median(gaps[gaps > 0]))}" if (gaps > 0).any() else ""
    draft.note("ids", f"{len(names):,}{every}")


def _duration(seconds: float) -> str:
    return f"{seconds:,.4g} s" if seconds < 7200 else f"{seconds / 3600:,.0f} hours"
