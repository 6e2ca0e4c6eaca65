"""Notices a file whose coordinates are swapped or have lost a sign."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from wayline.geodesy import distance_m

NEAR_M = 100_000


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
        slips = {
            "latitude and longitude are swapped. Name them the other way round in source.columns": (lat, lon),
            "the longitudes have the wrong sign. Correct the file": (-lon, lat),
            "the latitudes have the wrong sign. Correct the file": (lon, -lat),
            "both coordinates have the wrong sign. Correct the file": (-lon, -lat),
            "latitude and longitude are swapped and a sign is lost. Correct the file": (-lat, lon),
        }
        for slip, place in slips.items():
            if self.is_near(*place):
                middle = "{1:.3f}, {0:.3f}".format(*self.centre)
                return (
                    f"{file}: its positions are around latitude {lat:.3f}, longitude {lon:.3f}, "
                    f"but the {self.what} are around {middle}: {slip}."
                )
        return None

    def is_near(self, lon: float, lat: float) -> bool:
        nearest = min(max(lon, self.west), self.east), min(max(lat, self.south), self.north)
        return abs(lat) <= 90 and bool(distance_m(lon, lat, *nearest) <= NEAR_M)
