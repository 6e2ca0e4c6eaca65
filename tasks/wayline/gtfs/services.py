"""Which services run on which dates: calendar.txt, calendar_dates.txt and feed_info.txt.

A row of a calendar decides whole days of service, so a broken one is never set aside.
"""

from datetime import date

import numpy as np
import pandas as pd

from wayline.errors import InputError
from wayline.gtfs.text_tables import TextTables

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def read_calendar(text: TextTables) -> pd.DataFrame:
    """Return service_id, start_date, end_date and a flag for each weekday."""
    columns = ("service_id", "start_date", "end_date", *_WEEKDAYS)
    table = text.read("calendar.txt", columns, required=False, strict=True)
    return pd.DataFrame(
        {
            "service_id": table.ids("service_id"),
            "start_date": table.dates("start_date").astype("datetime64[ms]"),
            "end_date": table.dates("end_date").astype("datetime64[ms]"),
            **{weekday: table.integers(weekday, 0, 1, default=0) == 1 for weekday in _WEEKDAYS},
        }
    )


def read_calendar_dates(text: TextTables) -> pd.DataFrame:
    """Return service_id, date and added, which is false where the service is removed."""
    table = text.read("calendar_dates.txt", ("service_id", "date", "exception_type"), required=False, strict=True)
    return pd.DataFrame(
        {
            "service_id": table.ids("service_id"),
            "date": table.dates("date").astype("datetime64[ms]"),
            "added": table.integers("exception_type", 1, 2) == 1,
        }
    )


def dates_covered(text: TextTables, calendar: pd.DataFrame, calendar_dates: pd.DataFrame) -> tuple[date, date]:
    """Return the first and last date that feed_info.txt vouches for, or else those of the calendars."""
    files = text.files
    added = calendar_dates["date"][calendar_dates["added"]]
    if calendar.empty and added.empty:
        raise InputError(f"{files.path} has no service dates. It needs rows in calendar.txt or calendar_dates.txt.")
    first = np.concatenate([calendar["start_date"], added]).min().astype("datetime64[D]")
    last = np.concatenate([calendar["end_date"], added]).max().astype("datetime64[D]")
    if first > last:
        raise InputError(f"{files.label('calendar.txt')} ends on {last}, before it starts on {first}. Correct it.")

    info = text.read("feed_info.txt", (), ("feed_start_date", "feed_end_date"), required=False)
    starts, ends = info.dates("feed_start_date", required=False), info.dates("feed_end_date", required=False)
    info.refuse(starts > last, "feed_start_date", f"is after the last service date, {last}")
    info.refuse(ends < first, "feed_end_date", f"is before the first service date, {first}")
    info.refuse(ends < starts, "feed_end_date", "is before feed_start_date")
    if (sound := info.is_sound).any():
        # A merged feed has a row for each publisher. A blank date is NaT.
        start, end = starts[sound].min(), ends[sound].max()
        first, last = first if np.isnat(start) else start, last if np.isnat(end) else end
    return first.item(), last.item()


def running_services(calendar: pd.DataFrame, calendar_dates: pd.DataFrame, day: date) -> frozenset[str]:
    """Return the services of the weekly calendar on a day, with that day's exceptions applied."""
    midnight = np.datetime64(day, "ms")
    weekly = calendar[_WEEKDAYS[day.weekday()]] & (calendar["start_date"] <= midnight)
    regular = frozenset(calendar["service_id"][weekly & (midnight <= calendar["end_date"])])
    exceptions = calendar_dates[calendar_dates["date"] == midnight]
    services, added = exceptions["service_id"], exceptions["added"]
    return regular.difference(services[~added]).union(services[added])
