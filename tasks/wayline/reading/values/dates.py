"""Calendar dates, and GTFS clock times that may run past midnight."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline.reading.values.arrays import digits, group, mask, on_distinct, plain
from wayline.reading.values.day_order import DayOrder
from wayline.reading.values.text import as_text, parse_ids
from wayline.reading.values.written import on_24_hours, split_dates, split_times, standardise

_CLOCK = r"^(?P<hour>\d{1,3}):(?P<minute>[0-5]?\d)(?::(?P<second>[0-5]?\d)(?:[.,]\d+)?)?(?: ?(?P<half>[AP])\.?M\.?)?$"
_FIRST_DAY = np.datetime64("1900-01-01").astype(np.int64)


def parse_dates(array: pa.Array | pa.ChunkedArray, day_first: bool | DayOrder | None = None) -> pa.Date32Array:
    """Dates: 20260216, 20260216.0, 2026-02-16 and written forms.

    A time after the date must be midnight: any other could stand for a different date in the dataset's zone.
    """
    array = plain(array)
    if pa.types.is_date(array.type):
        return array.cast(pa.date32(), safe=False)
    order = day_first if isinstance(day_first, DayOrder) else DayOrder(day_first)

    def read(text: pa.Array) -> pa.Array:
        dates = split_dates(text, order)
        valid = dates.valid & (dates.days >= _FIRST_DAY)
        if dates.rest.null_count < len(text):
            times = split_times(dates.rest)
            valid &= mask(dates.rest.is_null()) | (times.valid & (times.micros == 0))
        return pa.array(dates.days.astype(np.int32), pa.date32(), mask=~valid)

    return on_distinct(parse_ids(array), read)


def parse_clocks(array: pa.Array | pa.ChunkedArray) -> pa.Int32Array:
    """Seconds into the service day: 9:59:00, 25:30:00, 09:59, 9:59 PM. A bare number has no sure unit and is null."""
    array = plain(array)
    if pa.types.is_duration(array.type):
        seconds = array.cast(pa.duration("s"), safe=False).cast(pa.int64()).fill_null(-1).to_numpy()
        return pa.array(seconds.astype(np.int32), mask=(seconds < 0) | (seconds >= 1000 * 3600))
    return on_distinct(as_text(array), _read_clocks)


def _read_clocks(text: pa.Array) -> pa.Array:
    found = pc.extract_regex(standardise(text), _CLOCK)
    hour, fits = on_24_hours(digits(group(found, "hour")), group(found, "half"))
    seconds = hour * 3600 + digits(group(found, "minute")) * 60 + digits(group(found, "second"))
    return pa.array(seconds.astype(np.int32), mask=~(mask(found.is_valid()) & fits))
