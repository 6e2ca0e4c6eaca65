"""How measures divide time: periods of the day, day types and holidays."""

import re
from contextlib import suppress
from datetime import date
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from wayline.datasets.values import one_or_more

USUAL_PERIODS = {
    "early": ["03:00-06:00"],
    "am_peak": ["06:00-09:00"],
    "midday": ["09:00-15:00"],
    "pm_peak": ["15:00-19:00"],
    "evening": ["19:00-22:00"],
    "night": ["22:00-03:00"],
}
USUAL_DAY_TYPES = ("weekday", "saturday", "sunday", "holiday")
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
SETTINGS = {"periods", "day_types", "holidays"}
DAY_MINUTES = 1440
_CLOCK = r"(\d{1,2})(?:[:.h]([0-5]\d))?"


def _span(text: Any) -> str:
    """A timetable's 25:00 is 01:00."""
    found = re.fullmatch(rf"{_CLOCK} *(?:[-\u2013]|to) *{_CLOCK}", str(text).strip())
    if not found or max(int(found[1]), int(found[3])) > 47:
        raise ValueError(f"{text!r} is not a span of the day. Write one such as 06:30-09:00")
    return "-".join(f"{int(found[at]) % 24:02}:{found[at + 1] or '00'}" for at in (1, 3))


def _apart(periods: dict[str, list[str]]) -> dict[str, list[str]]:
    owners: dict[int, str] = {}
    for name, spans in periods.items():
        for span in spans:
            opens, closes = (60 * int(clock[:2]) + int(clock[3:]) for clock in span.split("-"))
            for minute in range(opens, closes + DAY_MINUTES * (closes <= opens)):
                if (other := owners.setdefault(minute % DAY_MINUTES, name)) != name:
                    raise ValueError(f"{other} and {name} overlap at {minute // 60 % 24:02}:{minute % 60:02}")
    return periods


def _date(value: Any) -> str | None:
    with suppress(ValueError):
        return str(date.fromisoformat(str(value).strip()))
    return None


def _day(value: Any) -> str:
    word = str(value).strip().lower()
    if len(word) >= 3 and any(weekday.startswith(word) for weekday in WEEKDAYS):
        return word[:3]
    if day := _date(value):
        return day
    raise ValueError(f"{value!r} is neither a day of the week, such as fri, nor a date, such as 2026-12-24")


def _once_each(day_types: dict[str, list[str]]) -> dict[str, list[str]]:
    owners: dict[str, str] = {}
    for name, days in day_types.items():
        for day in days:
            if (other := owners.setdefault(day, name)) != name:
                raise ValueError(f"{day} is in both {other} and {name}")
    return day_types


def day_type(day: date, day_types: dict[str, list[str]], holidays: dict[str, str]) -> str:
    """What the view day_types will say of a date once it is published."""
    named = {own: name for name, days in day_types.items() for own in days}
    weekday = WEEKDAYS[day.weekday()]
    usual = named.get(weekday[:3], weekday if weekday in USUAL_DAY_TYPES else "weekday")
    return named.get(str(day), "holiday" if str(day) in holidays else usual)


def _named_dates(value: Any) -> dict[str, str]:
    """From dates with their names, names with their dates, or dates alone."""
    named = {}
    for key, given in value.items() if isinstance(value, dict) else [("Holiday", value or [])]:
        name, days = (given or "Holiday", [key]) if _date(key) else (key, one_or_more(given))
        for day in days:
            if not (known := _date(day)):
                raise ValueError(f"{key}: {day} has no date. Write holidays such as {{2026-12-25: Christmas Day}}")
            named[known] = str(name)
    return named


_Spans = Annotated[list[Annotated[str, BeforeValidator(_span)]], BeforeValidator(one_or_more)]
_Days = Annotated[list[Annotated[str, BeforeValidator(_day)]], BeforeValidator(one_or_more)]
Periods = Annotated[dict[str, _Spans], AfterValidator(_apart)]
DayTypes = Annotated[dict[str, _Days], AfterValidator(_once_each)]
Holidays = Annotated[dict[str, str], BeforeValidator(_named_dates)]
