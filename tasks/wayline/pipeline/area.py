"""Notices a file whose coordinates are swapped or have lost a sign."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from wayline.cleaning import impossible
from wayline.geodesy import Floats, Ints, distance_m
from wayline.pipeline.zone_cities import all_cities, cities_of

NEAR_M = 100_000
CENTRE_ROWS = 10_000
AWAY_KM, IN_CITY_KM = 600, 100
ZONE_KM = 2000
"""Few places are farther from the city that their time zone is named for."""
SWAPPED = "latitude and longitude are swapped. Name them the other way round in source.columns"


@dataclass(frozen=True)
class Area:
    """The box around a reference layer, such as the stops."""

    what: str
    west: float
    south: float
    east: float
    north: float

    @classmethod
    def around(cls, what: str, lon: ArrayLike, lat: ArrayLike) -> Self:
        """The box around places, leaving out the odd one that is misplaced."""
        (west, east), (south, north) = (
            np.quantile(np.asarray(axis), [0.02, 0.98], method="nearest") for axis in (lon, lat)
        )
        return cls(what, west, south, east, north)

    @property
    def centre(self) -> tuple[float, float]:
        return (self.west + self.east) / 2, (self.south + self.north) / 2

    def misplaced(self, file: str, lon: float, lat: float) -> str | None:
        """What is wrong, if a file centred on (lon, lat) is far away and one common slip would explain it."""
        if self.is_near(lon, lat):
            return None
        for slip, place in _slips(lon, lat).items():
            if self.is_near(*place):
                middle = "{1:.3f}, {0:.3f}".format(*self.centre)
                return (
                    f"{file}: its positions are around latitude {lat:.3f}, longitude {lon:.3f}, "
                    f"but the {self.what} are around {middle}: {slip}."
                )
        return None

    def is_near(self, lon: float, lat: float) -> bool:
        nearest = min(max(lon, self.west), self.east), min(max(lat, self.south), self.north)
        return abs(lat) <= 90 and (nearest == (lon, lat) or bool(distance_m(lon, lat, *nearest) <= NEAR_M))


def centres(lon: Floats, lat: Floats, owner: Ints) -> dict[int, list[float]]:
    """Where each of many files is, as its first rows claim: a swap of the two columns must still show."""
    import pandas as pd

    rows = np.flatnonzero(~np.isnan(lon) & ~np.isnan(lat))
    rows = rows[np.arange(len(rows)) - np.searchsorted(owner[rows], owner[rows]) < CENTRE_ROWS]
    rows = rows[np.isfinite(lon[rows] + lat[rows]) & ~impossible(lon[rows] / 2, lat[rows] / 2)]
    medians = pd.DataFrame({"lon": lon[rows], "lat": lat[rows]}).groupby(owner[rows]).median()
    return dict(zip(medians.index.tolist(), medians.to_numpy().tolist(), strict=True))


def misplaced_in_zone(file: str, lon: float, lat: float, zone: str) -> str | None:
    """Like `Area.misplaced`, with nothing to go by but the dataset's time zone. People travel, so it may err."""
    if (slip := _slip_in_zone(lon, lat, zone)) is None:
        return None
    where = f"far from the time zone {zone}" if cities_of(zone).zones else "far from any large city"
    return (
        f"{file}: its positions are around latitude {lat:.0f}, longitude {lon:.0f}, "
        f"{where if abs(lat) <= 90 else 'off the globe'}. It seems that {slip}. "
        "If the positions are right, say so with source.crs: EPSG:4326."
    )


def _slip_in_zone(lon: float, lat: float, zone: str) -> str | None:
    if abs(lat) > 90:
        return SWAPPED if abs(lon) <= 90 and abs(lat) <= 180 else None
    own = cities_of(zone)
    if own.zones and (away_km := own.nearest_km(lon, lat)) <= AWAY_KM:
        return None
    to_any_km = all_cities().nearest_km(lon, lat)
    if not own.zones:
        return SWAPPED if to_any_km > AWAY_KM and all_cities().nearest_km(lat, lon) <= IN_CITY_KM else None
    for slip, place in _slips(lon, lat).items():
        # A file from another large city is likelier a traveller's, and a lost sign is rare.
        reach_km = ZONE_KM if slip == SWAPPED and to_any_km > IN_CITY_KM else IN_CITY_KM
        if own.nearest_km(*place) <= min(reach_km, away_km / 2):
            return slip
    return None


def _slips(lon: float, lat: float) -> dict[str, tuple[float, float]]:
    """Each common slip, and where the position is without it."""
    return {
        SWAPPED: (lat, lon),
        "the longitudes have the wrong sign. Correct the file": (-lon, lat),
        "the latitudes have the wrong sign. Correct the file": (lon, -lat),
        "both coordinates have the wrong sign. Correct the file": (-lon, -lat),
        "latitude and longitude are swapped and a sign is lost. Correct the file": (-lat, lon),
    }
