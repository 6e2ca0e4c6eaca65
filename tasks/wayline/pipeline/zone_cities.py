"""The cities that time zones are named for. They are the only map that every dataset has."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from wayline.geodesy import Floats, distance_m

_CITY = re.compile(r"^\w\w\t([-+]\d\d)(\d\d)\d*([-+]\d{3})(\d\d)\d*\t(\S+)", re.MULTILINE)


@dataclass(frozen=True)
class Cities:
    zones: list[str]
    lon: Floats
    lat: Floats

    def km_from(self, lon: float, lat: float) -> Floats:
        return distance_m(lon, lat, self.lon, self.lat) / 1000

    def nearest_km(self, lon: float, lat: float) -> float:
        """Infinite if there are no cities, or the position is off the globe."""
        return float(self.km_from(lon, lat).min(initial=np.inf)) if abs(lon) <= 180 and abs(lat) <= 90 else np.inf


@cache
def all_cities() -> Cities:
    found = _CITY.findall(files("tzdata").joinpath("zoneinfo/zone.tab").read_text())
    lon, lat = (np.array([_degrees(*city[at : at + 2]) for city in found]) for at in (2, 0))
    return Cities([city[4] for city in found], lon, lat)


@cache
def cities_of(zone: str) -> Cities:
    """One as a rule, and none for a zone such as UTC. An old name such as US/Eastern is known by its rules."""
    every, folder = all_cities(), files("tzdata").joinpath("zoneinfo")
    own = [at for at, name in enumerate(every.zones) if name == zone]
    if not own and folder.joinpath(zone).is_file():
        rules = folder.joinpath(zone).read_bytes()
        own = [at for at, name in enumerate(every.zones) if folder.joinpath(name).read_bytes() == rules]
    return Cities([every.zones[at] for at in own], every.lon[own], every.lat[own])


def _degrees(whole: str, minutes: str) -> float:
    return int(whole) + int(whole[0] + minutes) / 60
