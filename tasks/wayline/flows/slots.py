"""Time slots on the local wall clock, and the labels that categories give to instants."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.errors import SettingsError
from wayline.flows.categories import Category
from wayline.flows.settings import LABEL_SEPARATOR, CategorySettings, TimeSlots
from wayline.geodesy import Ints

_HOUR_S, _DAY_S = 3600, 86_400
_MONDAY_S = 4 * _DAY_S  # 1970-01-05
_ERA_S = 512 * _DAY_S
_ERAS = (-50, 164)  # About 1900 to 2200. Beyond them the clocks are taken not to change.
_NEVER = 2**60


@dataclass(frozen=True)
class TimeDivision:
    """Slots of `window_s` on the wall clock, counted from a Monday at midnight plus `offset_s`; None is undivided.

    A day has 23 or 25 hours when the clocks change. With windows of an hour or less, a repeated hour has its own slots.
    """

    timezone: str
    window_s: int | None
    offset_s: int = 0
    categories: tuple[Category, ...] = ()

    def __post_init__(self) -> None:
        check_zone(self.timezone)
        if self.window_s is not None and self.window_s <= 0:
            raise SettingsError(f"window_s is {self.window_s}. Use a number above 0, or None to leave time undivided.")
        object.__setattr__(self, "categories", tuple(self.categories))

    @classmethod
    def of(cls, timezone: str, slots: TimeSlots, categories: Mapping[str, CategorySettings]) -> Self:
        built = tuple(Category.from_settings(name, settings) for name, settings in categories.items())
        return cls(timezone, slots.window_s, slots.offset_s, built)

    def slot_starts(self, time: keys.Column) -> pa.Array:
        """The instant at which each one's slot begins; null when time is undivided."""
        if self.window_s is None or time.null_count == len(time):
            return pa.nulls(len(time), keys.INSTANT)
        second = _microseconds(time) // keys.MICROSECONDS
        clock = _Clock.between(self.timezone, int(second.min()) - self.window_s - 2 * _DAY_S, int(second.max()))
        origin = (_MONDAY_S + self.offset_s) % self.window_s
        find = clock.last_boundary if self.window_s <= _HOUR_S else clock.first_boundary
        missing = keys.flags(time.is_null()) if time.null_count else None
        return keys.instants(find(second, self.window_s, origin) * keys.MICROSECONDS, missing)

    def labels(self, time: keys.Column) -> pa.Array:
        """The labels of all categories, joined by '/'; null when there are no categories."""
        if not self.categories or time.null_count == len(time):
            return pa.nulls(len(time), pa.string())
        instant = _microseconds(time)
        second = instant // keys.MICROSECONDS
        clock = _Clock.between(self.timezone, int(second.min()), int(second.max()))
        local = pa.array(instant + clock.offsets[clock.period(second)] * keys.MICROSECONDS, pa.timestamp("us"))
        joined = pc.binary_join_element_wise(*(category.labels(local) for category in self.categories), LABEL_SEPARATOR)
        return pc.if_else(keys.flags(time.is_valid()), joined, None) if time.null_count else joined


def check_zone(timezone: str) -> None:
    try:
        ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        raise SettingsError(f"timezone {timezone!r} is unknown. Use a name like America/New_York.") from None


def _microseconds(time: keys.Column) -> Ints:
    """Nulls take the earliest value, so that they do not widen the range of dates."""
    instant = time.cast(keys.INSTANT, safe=False).cast(pa.int64())
    return keys.integers(instant, pc.min(instant).as_py())


@dataclass(frozen=True)
class _Clock:
    """Periods of constant UTC offset, in seconds. Arrow's own conversion would depend on the machine's zone files."""

    starts: Ints
    offsets: Ints

    @classmethod
    def between(cls, timezone: str, first: int, last: int) -> Self:
        low, high = np.clip([first // _ERA_S, last // _ERA_S], *_ERAS).tolist()
        changes = [(-_NEVER, _offset(timezone, low * _ERA_S))]
        changes += [change for era in range(low, high + 1) for change in _changes(timezone, era)]
        before = [offset for start, offset in changes if start <= first]
        return cls(*np.array([(-_NEVER, before[-1]), *(change for change in changes if first < change[0] <= last)]).T)

    def period(self, second: Ints) -> Ints:
        return np.searchsorted(self.starts, second, side="right") - 1

    def last_boundary(self, second: Ints, window: int, origin: int) -> Ints:
        """When the clock last showed the start of a slot."""
        period = self.period(second)
        start = second - (second + self.offsets[period] - origin) % window
        early = start < self.starts[period]
        if early.any():
            start[early] = self.last_boundary(self.starts[period[early]] - 1, window, origin)
        return start

    def first_boundary(self, second: Ints, window: int, origin: int) -> Ints:
        """When the clock first reached the latest slot that it has reached. Setting it back reopens no slot."""
        if len(self.offsets) == 1:
            return second - (second + (self.offsets[0] - origin)) % window
        period = self.period(second)
        reached = np.r_[-_NEVER, self.starts[1:] - 1 + self.offsets[:-1]]
        wall = np.maximum(second + self.offsets[period], reached[period])
        boundary = wall - (wall - origin) % window
        first = np.searchsorted(reached, boundary, side="left") - 1
        return np.maximum(boundary - self.offsets[first], self.starts[first])


def _offset(timezone: str, second: int) -> int:
    return int((datetime.fromtimestamp(second, ZoneInfo(timezone)).utcoffset() or timedelta()).total_seconds())


@cache
def _changes(timezone: str, era: int) -> tuple[tuple[int, int], ...]:
    """Each change of the clocks in an era: its instant and the new offset."""
    changes = []
    for day in range(era * _ERA_S, (era + 1) * _ERA_S, _DAY_S):
        before, after, offset = day, day + _DAY_S, _offset(timezone, day)
        if _offset(timezone, after) != offset:
            while after - before > 1:
                middle = (before + after) // 2
                before, after = (middle, after) if _offset(timezone, middle) == offset else (before, middle)
            changes.append((after, _offset(timezone, after)))
    return tuple(changes)
