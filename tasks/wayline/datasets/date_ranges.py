"""A range of dates, as a user gives it."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from wayline.errors import SettingsError

LONGEST_RANGE_DAYS = 3660


def period_of(options: Mapping[str, Any], prefix: str = "") -> tuple[date, date] | None:
    """The period given by `date`, or by `from` and `to`. None if there is none. `prefix` is for messages."""
    day, first, last = (
        as_date(options[name], prefix + name) if options.get(name) else None for name in ("date", "from", "to")
    )
    if day and (first or last):
        raise SettingsError(f"give {prefix}date, or {prefix}from and {prefix}to, but not both")
    if day:
        return day, day
    if not first and not last:
        return None
    if not first or not last:
        raise SettingsError(f"give {prefix}from and {prefix}to together")
    if first > last:
        raise SettingsError(f"{prefix}from {first} is after {prefix}to {last}")
    if (last - first).days > LONGEST_RANGE_DAYS:
        raise SettingsError(f"{first} to {last} is more than ten years. Take a shorter range.")
    return first, last


def as_date(value: Any, name: str) -> date:
    try:
        day = date.fromisoformat(str(value))
    except ValueError:
        day = None
    if day is None or not 1900 < day.year < 2200:
        raise SettingsError(f"{name} is {value!r}. Write a date such as 2026-02-16.")
    return day
