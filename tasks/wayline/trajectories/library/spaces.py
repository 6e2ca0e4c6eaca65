"""The two spatial representations, and the ways in which a point can be written."""

from dataclasses import dataclass
from typing import final

import pyproj

from wayline.errors import SettingsError
from wayline.geodesy import Floats
from wayline.reading.projection import to_degrees


@final
class Point:
    """Positions are longitude and latitude."""


@final
class Tile:
    """Positions are tile ids."""


@dataclass(frozen=True)
class PointType:
    """Longitude and latitude. To add a point type, name its numeric `columns` and override `to_lon_lat`."""

    @property
    def columns(self) -> tuple[str, ...]:
        return ("lon", "lat")

    def to_lon_lat(self, *values: Floats) -> tuple[Floats, Floats]:
        """Given one array for each column, with NaN for a missing value."""
        return values[0], values[1]


@dataclass(frozen=True)
class Projected(PointType):
    """x (east) and y (north) in any CRS that PROJ knows."""

    crs: str

    def __post_init__(self) -> None:
        self._transformer()

    @property
    def columns(self) -> tuple[str, ...]:
        return ("x", "y")

    def to_lon_lat(self, *values: Floats) -> tuple[Floats, Floats]:
        return self._transformer().transform(values[0], values[1])

    def _transformer(self) -> pyproj.Transformer:
        try:
            return to_degrees(self.crs)
        except ValueError:
            raise SettingsError(f"the CRS {self.crs!r} is unknown. Use a code such as EPSG:28992.") from None
