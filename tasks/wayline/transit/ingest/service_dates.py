"""Which service date a ping belongs to.

`by_schedule` gives each row a date as its file is parsed. That is final, but for a ping without a trip id in a night
where one date's last trips overlap the next one's first. There `of_other_date` asks which date's trips the vehicle's
way fits better. That needs all of a vehicle's pings, so it is called when cleaning has brought them together.
Both dates look at exactly the same pings in exactly the same way, so they agree, in whichever order they are run.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints
from wayline.gtfs.schedule import Schedule
from wayline.gtfs.service_day import assign_service_dates, service_span
from wayline.transit.matching.options import cheapest, cost_of_no_trip, list_options
from wayline.transit.matching.vehicles import cut_days
from wayline.transit.reference.network import Network, look_up
from wayline.transit.reference.service_date import Day, ServiceDate

ONE_DAY = timedelta(1)
MARGIN_S = 5400
"""The pings of this long before the next date's first departure, and after this date's last arrival, are looked at."""
AROUND_S = 600
"""A neighbouring date's pings within this time of a vehicle's own can show where a trip ended or began."""


@dataclass(frozen=True)
class Night:
    """From one date to the next. Instants are epoch seconds."""

    first_s: int
    last_s: int
    dates: Sequence[ServiceDate]


def by_schedule(schedule: Schedule, zone: str, rows: pa.Table, use_trip_ids: bool) -> pa.Table:
    trip_id = rows["trip_id"].combine_chunks() if use_trip_ids else pa.nulls(len(rows), pa.string())
    columns = (rows[name].combine_chunks() for name in ("start_date", "time"))
    return rows.append_column("date", assign_service_dates(schedule, zone, trip_id, *columns))


def dated_with(schedule: Schedule, use_trip_ids: bool, days: Sequence[date]) -> list[str | bool | None]:
    """What decides the service dates of the rows of these days."""
    near = sorted({day + timedelta(shift) for day in days for shift in range(-3, 3)})
    return [use_trip_ids, *(feed.sha256 if feed else None for feed in map(schedule.feed_on, near))]


def span_looked_at(schedule: Schedule, day: date, first: int, last: int) -> tuple[int, int]:
    """From the first and last microsecond of a date's own rows, those within which its neighbours' rows matter."""
    nights = [end * keys.MICROSECONDS for own in (day - ONE_DAY, day) for end in _night(schedule, own) or ()]
    return min([first - AROUND_S * keys.MICROSECONDS, *nights]), max([last + AROUND_S * keys.MICROSECONDS, *nights])


def nights_around(
    schedule: Schedule, days: Sequence[date], with_rows: Collection[date], on: Callable[[date], ServiceDate]
) -> dict[date, Night]:
    """By the earlier of the two dates."""
    nights = {}
    for day in {*days, *(own - ONE_DAY for own in days)}:
        if day in with_rows and day + ONE_DAY in with_rows and (span := _night(schedule, day)):
            nights[day] = Night(*span, [on(day), on(day + ONE_DAY)])
    return nights


def of_other_date(
    day: date, rows: pa.Table, nights: Mapping[date, Night], kept: Callable[[pa.Table, Network], Ints], use_ids: bool
) -> Flags:
    """Which of the rows that a date looks at are not its own. `kept` gives the sound ones, by vehicle and time."""
    is_other, shift = keys.flags(rows["of_other_date"]).copy(), keys.integers(rows["days_after"])
    if use_ids and not rows["trip_id"].null_count:
        return is_other
    seconds = keys.integers(rows["time"]) // keys.MICROSECONDS
    for earlier in (-1, 0):
        if night := nights.get(day + timedelta(earlier)):
            within = (seconds >= night.first_s) & (seconds <= night.last_s) & np.isin(shift, (earlier, earlier + 1))
            shared = np.flatnonzero(within & ~keys.flags(rows["stray"]))
            both = keys.with_columns(rows.take(shared), of_other_date=np.zeros(len(shared), bool))
            sound = kept(both, night.dates[0].network)
            pings, shared = both.take(sound), shared[sound]
            first, second = (_misfit(pings, own.network, own.day, use_ids) for own in night.dates)
            is_free = keys.flags(pings["trip_id"].is_null()) | (not use_ids)
            is_later = np.where(is_free & (first != second), second < first, shift[shared] > earlier)
            is_other[shared] = is_later == (earlier == 0)
    return is_other


def _night(schedule: Schedule, day: date) -> tuple[int, int] | None:
    """The epoch seconds between which a ping may be on a trip of this date or of the next, if there are any."""
    today, tomorrow = (service_span(schedule, own) for own in (day, day + ONE_DAY))
    if today and tomorrow and tomorrow[0] - today[1] < MARGIN_S:
        return max(tomorrow[0] - MARGIN_S, today[1] - 10 * 3600), min(today[1] + MARGIN_S, tomorrow[0] + 10 * 3600)
    return None


def _misfit(pings: pa.Table, network: Network, day: Day, use_trip_ids: bool) -> Floats:
    """For each ping, the cost of the date's best run for its drive."""
    found = cut_days(pings, network, day, use_trip_ids)
    options = list_options(found.drives, found.fits, network, day)
    cost = look_up(options.cost, cheapest(options, len(found.drives)), np.inf)
    return look_up(
        np.where(cost < cost_of_no_trip(found.drives, found.fits, network), cost, np.inf), found.drive, np.inf
    )
