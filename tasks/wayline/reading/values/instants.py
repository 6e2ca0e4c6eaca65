"""Instants from epochs, ISO 8601, written forms and typed timestamps."""

import re
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline.errors import SettingsError
from wayline.reading.values.arrays import distinct, mask, matches, only, plain, try_cast
from wayline.reading.values.day_order import DayOrder
from wayline.reading.values.local_time import abbreviations, offsets_around
from wayline.reading.values.numbers import parse_numbers
from wayline.reading.values.text import as_text
from wayline.reading.values.written import DAY, SECOND, split_dates, split_times

_UTC = pa.timestamp("us", "UTC")
_NAIVE = pa.timestamp("us")
_EARLIEST, _EARLIEST_EPOCH, _LATEST = (int(np.datetime64(y, "us").astype(np.int64)) for y in ("1971", "1980", "2100"))
_SPREADSHEETS_1970 = 25_569
_SHORTEST_ISO = len("2026-02-16T10:30")
_OFFSET = r"\s*(?:Z|[-+]\d\d:?\d\d)(\s|$)"


@dataclass(frozen=True)
class Instants:
    """UTC times, how many fell in a repeated or a skipped local hour, and whether any was not local."""

    times: pa.TimestampArray
    repeated_hour: int
    skipped_hour: int
    absolute: bool
    later: np.ndarray | None = None
    """If any is in a repeated hour, the microseconds to add to each for its second pass."""
    local: bool = False
    """Whether any was local."""


@dataclass(frozen=True)
class _Readings:
    """Microseconds since 1970 where `valid`: on the local wall clock where `local`, in UTC elsewhere."""

    micros: np.ndarray
    valid: np.ndarray
    local: np.ndarray

    def take(self, indices: pa.Array) -> "_Readings":
        rows = indices.fill_null(len(self.micros)).to_numpy()
        return _Readings(
            np.append(self.micros, 0)[rows], np.append(self.valid, False)[rows], np.append(self.local, False)[rows]
        )

    def otherwise(self, other: "_Readings") -> "_Readings":
        return _Readings(
            np.where(self.valid, self.micros, other.micros),
            self.valid | other.valid,
            np.where(self.valid, self.local, other.local),
        )


def parse_instants(
    array: pa.Array | pa.ChunkedArray,
    timezone: str,
    *,
    ignore_offset: bool = False,
    time_format: str | None = None,
    day_first: bool | DayOrder | None = None,
) -> Instants:
    """Read times; those without an offset are local to `timezone`.

    A local time in a repeated or skipped hour takes the offset in force before the change. Placeholders
    (0, years before 1971 or from 2100) and dates without a time are null. `ignore_offset` leaves epochs alone.
    """
    array, zone = plain(array), ZoneInfo(timezone)
    order = day_first if isinstance(day_first, DayOrder) else DayOrder(day_first)
    if pa.types.is_timestamp(array.type):
        readings = _from_timestamps(array, ignore_offset)
    elif time_format == "spreadsheet":
        readings = _from_day_numbers(parse_numbers(array))
    elif time_format not in (None, "%s"):
        values, indices = distinct(as_text(array))
        readings = _from_format(values, str(time_format), ignore_offset).take(indices)
    elif (quick := _from_uniform(array, ignore_offset)) is not None:
        readings = quick
    else:
        values, indices = distinct(as_text(array))
        epochs = _from_epoch_text(values)
        written = _from_written(only(values, ~epochs.valid), zone, ignore_offset, order)
        readings = epochs.otherwise(written).take(indices)

    valid = readings.valid & _plausible(readings.micros)
    local = readings.local & valid
    if not local.any():
        return Instants(pa.array(readings.micros, _UTC, mask=None if valid.all() else ~valid), 0, 0, bool(valid.any()))
    before, after = offsets_around(readings.micros[local], zone)
    micros = readings.micros.copy()
    micros[local] -= before
    later = None
    if (before > after).any():
        later = np.zeros(len(micros), np.int64)
        later[local] = (before - after).clip(0)
    return Instants(
        times=pa.array(micros, _UTC, mask=~valid),
        repeated_hour=int((before > after).sum()),
        skipped_hour=int((before < after).sum()),
        absolute=bool((valid & ~local).any()),
        later=later,
        local=True,
    )


def _plausible(micros: np.ndarray) -> np.ndarray:
    return (micros >= _EARLIEST) & (micros < _LATEST)


def _from_timestamps(array: pa.Array, ignore_offset: bool) -> _Readings:
    if ignore_offset and array.type.tz:
        array = pc.local_timestamp(array)
    ticks = array.cast(pa.int64()).fill_null(0).to_numpy()
    if array.type.unit == "ns":
        micros = ticks // 1000
    else:
        scale = {"s": SECOND, "ms": 1000, "us": 1}[array.type.unit]
        micros = ticks.clip(0, _LATEST // scale) * scale
    return _Readings(micros, mask(array.is_valid()), np.full(len(array), array.type.tz is None))


def _from_uniform(array: pa.Array, ignore_offset: bool) -> _Readings | None:
    """The fast path: a column of epochs only, or of strict ISO 8601 only."""
    if pa.types.is_float32(array.type):
        # Its steps are two minutes wide at the size of an epoch.
        return _from_epochs(pa.nulls(len(array), pa.int64()))
    numbers = array if pa.types.is_float64(array.type) else None
    if pa.types.is_integer(array.type):
        numbers = try_cast(array, pa.int64())
    if pa.types.is_string(array.type) and (numbers := try_cast(array, pa.int64())) is None:
        if (pc.min(pc.binary_length(array)).as_py() or 0) < _SHORTEST_ISO:
            return None
        stamps = try_cast(array, _NAIVE)
        if stamps is None and not ignore_offset:
            stamps = try_cast(array, _UTC)
        return None if stamps is None else _from_timestamps(stamps, ignore_offset)
    if numbers is None:
        return None
    readings = _from_epochs(numbers)
    others = numbers.filter(pa.array(~readings.valid))
    # 20260216103000 is a number too, and is left to the written forms.
    return None if matches(as_text(others), r"\d{12}|\d{14}").true_count else readings


def _from_epochs(numbers: pa.Array) -> _Readings:
    """From 1980 to 2100 the ranges of s, ms, us and ns do not overlap, so each value shows its own unit."""
    floating = pa.types.is_floating(numbers.type)
    values = (numbers if floating else numbers.cast(pa.int64())).fill_null(0).to_numpy()
    micros, valid = np.zeros(len(values), np.int64), np.zeros(len(values), bool)
    for nanos in (10**9, 10**6, 10**3, 1):
        fits = (values >= _EARLIEST_EPOCH * 1000 // nanos) & (values < _LATEST * 1000 // nanos)
        chosen = values[fits]
        whole = chosen.astype(np.int64)
        fraction = np.rint((chosen - whole) * nanos / 1000).astype(np.int64) if floating else 0
        micros[fits] = whole * nanos // 1000 + fraction
        valid |= fits
        if valid.all():
            break
    return _Readings(micros, valid, np.zeros(len(values), bool))


def _from_day_numbers(days: pa.Array) -> _Readings:
    """Never assumed, since 46069.5 could as well be seconds into a day."""
    millis = np.rint((days.fill_null(0).to_numpy().clip(0, 100_000) - _SPREADSHEETS_1970) * (DAY // 1000))
    return _Readings(millis.astype(np.int64) * 1000, mask(days.is_valid()), np.ones(len(days), bool))


def _from_epoch_text(text: pa.Array) -> _Readings:
    whole = only(text, matches(text, r"[1-8]?\d{1,18}")).cast(pa.int64())
    text = pc.replace_substring(text, ",", ".")
    # A spreadsheet rounds a whole column to 1.77126E+09. Among full values, 1.7e9 is merely a round one.
    exponent = r"(?:[eE]\+?\d\d?)?"
    full = matches(text, rf"(?:\d\.\d{{8,}}|\d{{9,}}(?:\.\d*)?){exponent}")
    usable = matches(text, rf"\d+(?:\.\d*)?{exponent}") if full.true_count else full
    return _from_epochs(whole).otherwise(_from_epochs(only(text, usable).cast(pa.float64())))


def _from_written(text: pa.Array, zone: ZoneInfo, ignore_offset: bool, order: DayOrder) -> _Readings:
    dates = split_dates(text, order)
    times = split_times(dates.rest)
    wall = dates.days * DAY + times.micros
    valid = dates.valid & times.valid & _plausible(wall)
    if ignore_offset:
        return _Readings(wall, valid, np.ones(len(text), bool))

    # CST is in Chicago, Havana and Shanghai, so an abbreviation counts only if the dataset's zone was using it.
    offset = times.offset.copy()
    named = mask(times.abbreviation.is_valid()) & valid
    if named.any():
        known = abbreviations(wall[named], zone)
        position = pc.index_in(times.abbreviation.filter(named), pa.array(list(known))).fill_null(len(known))
        offset[named] = np.array([*known.values(), DAY])[position.to_numpy()]
        before, after = offsets_around(wall[named], zone)
        valid[named] = (offset[named] == before) | (offset[named] == after)
    return _Readings(wall - offset, valid, ~(times.has_offset | named))


def _from_format(text: pa.Array, time_format: str, ignore_offset: bool) -> _Readings:
    # Arrow's strptime has no %f and differs between platforms. pandas is slow to import and needed only here.
    import pandas as pd

    pattern = time_format
    if ignore_offset and "%z" in pattern:
        pattern, text = re.sub(r"\s*%z", "", pattern), pc.replace_substring_regex(text, _OFFSET, r"\1")
    # pandas would read "now" and "today" off the machine's clock.
    text = only(text, pc.match_substring_regex(text, r"\d"))
    try:
        if "%" not in pattern:
            raise ValueError("it has no % codes")
        parsed = pd.to_datetime(text.to_numpy(zero_copy_only=False), format=pattern, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise SettingsError(
            f"source.time_format {time_format!r} cannot be used: {error}. An example is '%d/%m/%Y %H:%M:%S'."
        ) from None
    absolute = not ignore_offset and any(mark in pattern for mark in ("%z", "Z", "UTC", "GMT"))
    return replace(_from_timestamps(pa.array(parsed), False), local=np.full(len(text), not absolute))
