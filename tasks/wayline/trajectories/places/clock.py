"""Time by the local clock, as whole seconds since its 1970, in which every day is equally long."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.flows.spark_jobs import DAY_S, NIGHT_ENDS_S, NIGHT_STARTS_S
from wayline.geodesy import Ints

HOUR_S = 3600
MOST_DAYS = 366
"""A given stay may claim to end in the year 9999. Only this many days of a span are listed."""


def clock_s(time: keys.Column, zone: str) -> Ints:
    """Null gives 0."""
    return keys.integers(pc.local_timestamp(time.cast(pa.timestamp("us", zone))), 0) // keys.MICROSECONDS


def daytime_s(start: Ints, end: Ints) -> Ints:
    """The part of each span that is not at night."""

    def until(time: Ints) -> Ints:
        days, second = np.divmod(time, DAY_S)
        return days * (NIGHT_STARTS_S - NIGHT_ENDS_S) + np.clip(second, NIGHT_ENDS_S, NIGHT_STARTS_S)

    return np.maximum(until(end) - until(start), 0)


def by_day(start: Ints, end: Ints, day_starts_s: int = 0) -> tuple[Ints, Ints, Ints, Ints]:
    """Cuts spans where days start. For each piece: the row of its span, its day, its start and its end."""
    first, last = (start - day_starts_s) // DAY_S, (end - 1 - day_starts_s) // DAY_S
    count = np.where(end > start, np.minimum(last - first + 1, MOST_DAYS), 0)
    day, row = keys.ranges(first, first + count)
    opens = day * DAY_S + day_starts_s
    return row, day, np.maximum(start[row], opens), np.minimum(end[row], opens + DAY_S)


def dates(day: Ints) -> pa.Array:
    return pa.array(day.astype(np.int32), pa.date32())
