"""UTC offsets of wall-clock times, in microseconds.

These come from `zoneinfo`, asked once a day of data. Arrow's own conversion depends on the machine's
zone files and has no daylight saving after 2037.
"""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from wayline.reading.values.written import DAY, SECOND

_MINUTE = 60 * SECOND
_MICROSECOND = timedelta(microseconds=1)


def offsets_around(wall: np.ndarray, zone: ZoneInfo) -> tuple[np.ndarray, np.ndarray]:
    """Each time's offset before and after a change of the clocks.

    The two are equal for ordinary times. The first is larger in a repeated hour and smaller in a skipped one.
    """
    if not len(wall):
        return wall, wall
    first_day = wall.min() // DAY
    day = wall // DAY - first_day
    at_start, at_end = np.zeros((2, day.max() + 1), np.int64)
    for present in np.flatnonzero(np.bincount(day)):
        midnight = (first_day + present) * DAY
        at_start[present], at_end[present] = _offset(midnight, zone, 0), _offset(midnight + DAY - 1, zone, 1)
    before = at_start[day]
    if (at_start == at_end).all():
        return before, before

    after = before.copy()
    changing = (at_start != at_end)[day]
    minutes, spread = np.unique(wall[changing] // _MINUTE, return_inverse=True)
    for fold, offsets in enumerate((before, after)):
        offsets[changing] = np.array([_offset(minute * _MINUTE, zone, fold) for minute in minutes])[spread]
    return before, after


def abbreviations(wall: np.ndarray, zone: ZoneInfo) -> dict[str, int]:
    """The zone's own abbreviations, such as EST and EDT, in the years of these times."""
    years = np.unique(wall.astype("datetime64[us]").astype("datetime64[Y]").astype(np.int64)) + 1970
    moments = [datetime(int(year), month, 1, tzinfo=zone) for year in years for month in (1, 7)]
    return {(moment.tzname() or "").upper(): _micros(moment) for moment in moments}


def _offset(wall: int, zone: ZoneInfo, fold: int) -> int:
    return _micros((datetime(1970, 1, 1) + int(wall) * _MICROSECOND).replace(tzinfo=zone, fold=fold))


def _micros(moment: datetime) -> int:
    return (moment.utcoffset() or timedelta()) // _MICROSECOND
