"""The local dates that a DAG run is for, however it was triggered."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from wayline.datasets.date_ranges import period_of
from wayline.errors import SettingsError

AUTOMATIC = ("scheduled", "backfill")
# The trigger form fills in the present as the logical date, which says nothing of the dates wanted.
PRESENT = timedelta(hours=1)
_DATE = r"\d{4}-?(?:0[1-9]|1[0-2])-?(?:0[1-9]|[12]\d|3[01])"
RANGE = rf"({_DATE})\s*(?:[Tt][Oo]|:|/|\.\.|[-\u2013,\s])\s*({_DATE})"


def period_of_run(dag_run: Any, params: Mapping[str, Any], zone: str) -> tuple[date, date] | None:
    """None stands for every date in the input."""
    automatic = dag_run.run_type in AUTOMATIC
    if not automatic and (period := _period_of_form(params)):
        return period
    start, end, logical = dag_run.data_interval_start, dag_run.data_interval_end, dag_run.logical_date
    if start and end and start < end:
        first = date_meant(start, zone)
        return first, max(first, date_meant(end, zone) - timedelta(1 if _is_some_midnight(end) else 0))
    if logical is None:
        return None
    if automatic:
        return (logical.astimezone(ZoneInfo(zone)).date(),) * 2
    if abs(logical - dag_run.run_after) < PRESENT and _own_midnight(logical, zone) is None:
        return None
    return (_own_midnight(logical, zone) or logical.astimezone(ZoneInfo(zone)).date(),) * 2


def _period_of_form(params: Mapping[str, Any]) -> tuple[date, date] | None:
    """The form has `date` and `range`. A run's `conf` may also have `from` and `to`."""
    if not (text := str(params.get("range") or "").strip()):
        return period_of(params)
    if not (ends := re.fullmatch(RANGE, text)):
        raise SettingsError(f"the range is {text!r}. Write it as 2026-02-16 to 2026-02-20.")
    if any(params.get(name) for name in ("date", "from", "to")):
        raise SettingsError("give one date or a range, but not both")
    return period_of({"from": ends[1], "to": ends[2]})


def date_meant(instant: datetime, zone: str) -> date:
    """The date that somebody picked, of which Airflow keeps only an instant.

    A picker gives the start or the last minute of a day, in a zone that may be neither the dataset's nor UTC.
    """
    following = instant.replace(second=0, microsecond=0) + timedelta(minutes=1)
    if instant.minute % 15 == 14 and _is_some_midnight(following):
        return date_meant(following, zone) - timedelta(1)
    if day := _own_midnight(instant, zone):
        return day
    if _is_some_midnight(instant):
        # 12:00 UTC is midnight on both sides of the date line. Far more people live on the side that is ahead.
        is_behind = (instant.astimezone(ZoneInfo(zone)).utcoffset() or timedelta()) <= timedelta(hours=-9)
        return (instant.astimezone(UTC) + timedelta(hours=12 if is_behind else 14, seconds=-1)).date()
    return instant.astimezone(ZoneInfo(zone)).date()


def day_start(day: date, zone: str) -> datetime:
    return datetime.combine(day, time(), ZoneInfo(zone)).astimezone(UTC)


def _own_midnight(instant: datetime, zone: str) -> date | None:
    """The date that starts at this instant: by its own offset, in the dataset's zone or in UTC."""
    if instant.time() == time():
        return instant.date()
    for name in (zone, "UTC"):
        if day_start(day := instant.astimezone(ZoneInfo(name)).date(), name) == instant:
            return day
    return None


def _is_some_midnight(instant: datetime) -> bool:
    return instant.timestamp() % 900 == 0
