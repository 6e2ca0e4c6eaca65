"""The service date of a ping: the date whose timetable its trip belongs to, which after midnight is often yesterday."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wayline.gtfs.feed import Feed
from wayline.gtfs.schedule import Schedule

_DAY_S = 86_400
_EPOCH = date(1970, 1, 1)
# Days are counted from the epoch. This one stands for null, and no feed covers it.
_NO_DAY = np.iinfo(np.int32).min
# A trip id that is further than this from its trip's times is left over from it, and says nothing about the date.
_PLAUSIBLE_S = 4 * 3600
# Between two dates' trips, a vehicle is still on its way in for so long, or already on its way out.
_PULLING_IN_S, _PULLING_OUT_S = 3600, 1800
# With no timetable to check it against, a stated date counts within these days of the ping's calendar date.
_STATED_DAYS_BEFORE, _STATED_DAYS_AFTER = 2, 1


def day_origin(day: date, timezone: str) -> int:
    """Return the epoch second from which GTFS times count: local noon minus 12 h, not midnight when clocks change."""
    return int(datetime(day.year, day.month, day.day, 12, tzinfo=ZoneInfo(timezone)).timestamp()) - _DAY_S // 2


def service_span(schedule: Schedule, day: date) -> tuple[int, int] | None:
    """Return the epoch seconds of a date's first departure and last arrival, if it has trips."""
    feed = schedule.feed_on(day)
    if feed and (span := feed.span_on(day)):
        return day_origin(day, feed.timezone) + span[0], day_origin(day, feed.timezone) + span[1]
    return None


def assign_service_dates(
    schedule: Schedule, timezone: str, trip_id: pa.Array, start_date: pa.Array, time: pa.Array
) -> pa.Array:
    """Return each ping's service date, null where its time is. No row affects another.

    Dates are the agency's. `timezone` counts only without a GTFS.
    A date fits a ping when the trip's scheduled span, in the GTFS version of that date, is within
    4 h of it. The first of these that exists is taken:

    1. the stated `start_date`, if it fits;
    2. the nearest fit on which the trip's service runs;
    3. the nearest fit;
    4. unless the GTFS has the trip, the stated date, if it is from two days before to one day after the ping;
    5. the day before the ping's calendar date, while that day's trips still run. Not for a trip that the GTFS lacks;
    6. the ping's local calendar date.
    """
    timezone = schedule.feeds[0].timezone if schedule.feeds else timezone
    missing = time.is_null().to_numpy(zero_copy_only=False)
    seconds = time.cast(pa.timestamp("us", "UTC")).cast(pa.int64()).fill_null(0).to_numpy() // 1_000_000
    wall_clock = pd.DatetimeIndex(seconds.astype("datetime64[s]"), tz="UTC").tz_convert(timezone).tz_localize(None)
    local, stated = wall_clock.asi8 // _DAY_S, _day_numbers(start_date)
    trips = _TripLookup.of(schedule, trip_id)

    stated_gap, _ = _gaps(trips, stated, seconds)
    near = (local - _STATED_DAYS_BEFORE <= stated) & (stated <= local + _STATED_DAYS_AFTER)
    chosen = np.where((stated_gap <= _PLAUSIBLE_S) | near, stated, local)
    by_clock = trip_id.is_null().to_numpy(zero_copy_only=False) & ~near

    rows = np.flatnonzero((stated_gap > _PLAUSIBLE_S) & ~missing)
    trips, local, seconds = trips.take(rows), local[rows], seconds[rows]
    best = np.full(len(rows), np.inf)
    for shift in _shifts(schedule):
        gap, runs = _gaps(trips, local + shift, seconds)
        cost = np.where(runs, gap, gap + _DAY_S)
        better = (gap <= _PLAUSIBLE_S) & (cost < best)
        best[better] = cost[better]
        chosen[rows[better]] = local[better] + shift
        by_clock[rows[np.isfinite(gap)]] = True
        unsettled = np.flatnonzero(best > 0)
        trips, rows, best = trips.take(unsettled), rows[unsettled], best[unsettled]
        local, seconds = local[unsettled], seconds[unsettled]
    left = by_clock[rows] & np.isinf(best)
    chosen[rows[left]] = local[left] - _is_last_night(schedule, local[left], seconds[left])
    return pa.array(chosen.astype(np.int32), pa.date32(), mask=missing)


def _is_last_night(schedule: Schedule, day_numbers: NDArray[np.int64], seconds: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Whether each instant is before the previous date's last trips are in, and before this date's first set out."""
    codes, distinct = pd.factorize(day_numbers)
    until_s = np.full(len(distinct), -np.inf)
    for code, day in _dates(distinct).items():
        if day > date.min and (before := service_span(schedule, day - timedelta(1))):
            own = service_span(schedule, day)
            until_s[code] = min(before[1] + _PULLING_IN_S, own[0] - _PULLING_OUT_S if own else np.inf)
    return seconds < until_s[codes]


def _dates(day_numbers: NDArray[np.int64]) -> dict[int, date]:
    """The date at each position whose number can be one."""
    possible = (day_numbers >= (date.min - _EPOCH).days) & (day_numbers <= (date.max - _EPOCH).days)
    return {int(at): _EPOCH + timedelta(days=int(day_numbers[at])) for at in np.flatnonzero(possible)}


@dataclass(frozen=True, eq=False)
class _TripLookup:
    """A batch's trip ids, as codes into the distinct `ids`, which are matched once with each feed that is needed."""

    schedule: Schedule
    ids: pa.Array
    codes: NDArray[np.int32]
    matches: dict[Feed, NDArray[np.intp]]

    @classmethod
    def of(cls, schedule: Schedule, trip_id: pa.Array) -> "_TripLookup":
        text = trip_id.cast(pa.string())
        ids = pc.unique(text)
        return cls(schedule, ids, pc.index_in(text, ids, skip_nulls=False).to_numpy(), {})

    def take(self, rows: NDArray[np.intp]) -> "_TripLookup":
        return _TripLookup(self.schedule, self.ids, self.codes[rows], self.matches)

    def in_feed(self, feed: Feed) -> NDArray[np.intp]:
        """Each row's place in `feed.trips`, or -1."""
        if feed not in self.matches:
            known = pa.array(feed.trips["given_id"], pa.string())
            self.matches[feed] = pc.index_in(self.ids, known).fill_null(-1).to_numpy()
        return self.matches[feed][self.codes]


def _gaps(
    trips: _TripLookup, day_numbers: NDArray[np.int64], seconds: NDArray[np.int64]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return each ping's seconds outside its trip's span on a day (infinite if unknown), and whether the trip runs."""
    day_codes, distinct = pd.factorize(day_numbers)
    days_by_feed: dict[Feed, dict[int, date]] = {}
    for code, day in _dates(distinct).items():
        if feed := trips.schedule.feed_on(day):
            days_by_feed.setdefault(feed, {})[code] = day

    gap, runs = np.full(len(seconds), np.inf), np.zeros(len(seconds), bool)
    for feed, days in days_by_feed.items():
        day_of_code = np.full(len(distinct), -1)
        day_of_code[list(days)] = np.arange(len(days))
        row_day, row_trip = day_of_code[day_codes], trips.in_feed(feed)
        rows = np.flatnonzero((row_day >= 0) & (row_trip >= 0))
        row_day, row_trip = row_day[rows], row_trip[rows]

        origins = np.array([day_origin(day, feed.timezone) for day in days.values()])
        clock = seconds[rows] - origins[row_day]
        start, end = feed.trips["start_s"].to_numpy()[row_trip], feed.trips["end_s"].to_numpy()[row_trip]
        gap[rows] = np.maximum(start - clock, clock - end).clip(min=0)

        service, service_ids = pd.factorize(feed.trips["service_id"])
        running = np.array([service_ids.isin(feed.services_on(day)) for day in days.values()])
        runs[rows] = running[row_day, service[row_trip]]
    return gap, runs


def _day_numbers(dates: pa.Array) -> NDArray[np.int64]:
    return dates.cast(pa.date32()).cast(pa.int32()).fill_null(_NO_DAY).to_numpy().astype(np.int64)


def _shifts(schedule: Schedule) -> list[int]:
    """Return the days around a ping's calendar date that can fit it. In a tie, the earlier in this list wins."""
    latest_s = max((int(feed.trips["end_s"].max()) for feed in schedule.feeds), default=0)
    days_back = int((latest_s + _PLAUSIBLE_S) // _DAY_S) + 1
    return [0, 1, *range(-1, -days_back - 1, -1)]
