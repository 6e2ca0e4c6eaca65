"""What dispatch needs of a routing engine. Places are (n, 2) arrays of longitude and latitude."""

from dataclasses import dataclass
from typing import Protocol

from wayline.geodesy import Floats


@dataclass(frozen=True, slots=True)
class Route:
    """The fastest way between two places, in OSRM's own free-flow time."""

    points: Floats
    """(n, 2), from the origin's place on the road to the destination's."""
    elapsed_s: Floats
    """Time from the origin to each point."""
    travelled_m: Floats

    @property
    def duration_s(self) -> float:
        return float(self.elapsed_s[-1])

    @property
    def distance_m(self) -> float:
        return float(self.travelled_m[-1])


class Router(Protocol):
    """No route is NaN or None: never 0, and never a straight line."""

    def snap(self, places: Floats) -> tuple[Floats, Floats]:
        """The nearest place on a road, and the metres to it."""

    def table(self, origins: Floats, destinations: Floats) -> Floats:
        """Seconds from each origin to each destination, for any size."""

    def pairs(self, origins: Floats, destinations: Floats) -> tuple[Floats, Floats]:
        """Seconds and metres from `origins[i]` to `destinations[i]`."""

    def route(self, origin: Floats, destination: Floats) -> Route | None: ...

    def routes(self, ends: Floats) -> list[Route | None]:
        """For rows of an origin and a destination. A router that gains nothing from that may leave it out."""
