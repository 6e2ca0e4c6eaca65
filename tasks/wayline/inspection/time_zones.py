"""Guesses the time zone of a place from the cities that name the zones."""

import re
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from zoneinfo import ZoneInfo

import pyproj

# Zones are named for few cities, and beyond this the nearest is often across a border.
_REACH_KM = 600
_ABOUT_AS_NEAR = 1.4
_SHOWN = 4
_CITY = re.compile(r"^\w\w\t([-+]\d\d)(\d\d)\d*([-+]\d{3})(\d\d)\d*\t(\S+)", re.MULTILINE)


def zones_near(lon: float, lat: float, when: datetime) -> tuple[list[str], bool]:
    """The zones of the nearest cities, and whether the first will do: it is near, and its rivals keep its time."""
    globe = pyproj.Geod(ellps="WGS84")
    cities = sorted(
        (globe.inv(lon, lat, _degrees(east, east_minutes), _degrees(north, north_minutes))[2] / 1000, zone)
        for north, north_minutes, east, east_minutes, zone in _CITY.findall(
            files("tzdata").joinpath("zoneinfo/zone.tab").read_text()
        )
    )
    nearest_km = cities[0][0]
    clocks = {_offsets(zone, when) for km, zone in cities if km <= nearest_km * _ABOUT_AS_NEAR}
    return [zone for _, zone in cities[:_SHOWN]], nearest_km <= _REACH_KM and len(clocks) == 1


def _degrees(whole: str, minutes: str) -> float:
    return int(whole) + int(whole[0] + minutes) / 60


def _offsets(zone: str, when: datetime) -> tuple[timedelta | None, ...]:
    moments = (when.astimezone(UTC) + timedelta(days) for days in (0, 182))
    return tuple(moment.astimezone(ZoneInfo(zone)).utcoffset() for moment in moments)
