"""Notices a file whose coordinates are swapped or have lost a sign."""

from dataclasses import dataclass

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

    def misplaced(self, file: str, lon: float, lat: float) -> str | None:
        """What is wrong, if a file centred on (lon, lat) is far away and one common slip would explain it."""
        if self._is_near(lon, lat):
            return None
        slips = {
            "latitude and longitude are swapped. Name them the other way round in source.columns": (lat, lon),
            "the longitudes have the wrong sign. Correct the file": (-lon, lat),
            "the latitudes have the wrong sign. Correct the file": (lon, -lat),
            "both coordinates have the wrong sign. Correct the file": (-lon, -lat),
            "latitude and longitude are swapped and a sign is lost. Correct the file": (-lat, lon),
        }
        for slip, place in slips.items():
            if self._is_near(*place):
                middle = f"{(self.south + self.north) / 2:.3f}, {(self.west + self.east) / 2:.3f}"
                return (
                    f"{file}: its positions are around latitude {lat:.3f}, longitude {lon:.3f}, "
                    f"but the {self.what} are around {middle}: {slip}."
                )
        return None

    def _is_near(self, lon: float, lat: float) -> bool:
        nearest = min(max(lon, self.west), self.east), min(max(lat, self.south), self.north)
        return abs(lat) <= 90 and bool(distance_m(lon, lat, *nearest) <= NEAR_M)
