"""Guesses the time zone of a place from the cities that name the zones."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from wayline.pipeline.zone_cities import all_cities

# Zones are named for few cities, and beyond this the nearest is often across a border.
_REACH_KM = 600
_ABOUT_AS_NEAR = 1.4
_SHOWN = 4


def zones_near(lon: float, lat: float, when: datetime) -> tuple[list[str], bool]:
    """The zones of the nearest cities, and whether the first will do: it is near, and its rivals keep its time."""
    cities = sorted(zip(all_cities().km_from(lon, lat).tolist(), all_cities().zones, strict=True))
    nearest_km = cities[0][0]
    clocks = {_offsets(zone, when) for km, zone in cities if km <= nearest_km * _ABOUT_AS_NEAR}
    return [zone for _, zone in cities[:_SHOWN]], nearest_km <= _REACH_KM and len(clocks) == 1


def _offsets(zone: str, when: datetime) -> tuple[timedelta | None, ...]:
    moments = (when.astimezone(UTC) + timedelta(days) for days in (0, 182))
    return tuple(moment.astimezone(ZoneInfo(zone)).utcoffset() for moment in moments)
