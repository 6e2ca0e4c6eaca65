"""Requests, and the plans that taxis follow to serve them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wayline.geodesy import Floats
from wayline.machine.compiled import compiled
from wayline.roads.router import Route

type Place = tuple[float, float]
"""Longitude and latitude."""


@dataclass(frozen=True, slots=True)
class Request:
    id: str
    time_s: float
    pickup: Place
    dropoff: Place
    passengers: int
    direct_s: float
    """The time of the ride without detours, at the hour of the request."""


@dataclass(frozen=True, slots=True)
class Leg:
    """A drive without a stop. It has no route if the taxi is there already."""

    origin: Place
    destination: Place
    start_s: float
    end_s: float
    route: Route | None

    def until(self, time_s: float) -> Self:
        """The part that is driven by an instant between the start and the end."""
        if self.route is None:
            return self
        share = (time_s - self.start_s) / (self.end_s - self.start_s)
        part = Route(*_beginning(self.route.points, self.route.elapsed_s, self.route.travelled_m, share))
        lon, lat = part.points[-1].tolist()
        return type(self)(self.origin, (lon, lat), self.start_s, time_s, part)


@dataclass(frozen=True, slots=True)
class Stop:
    request: Request | None
    """None where an idle taxi moves toward demand."""
    is_pickup: bool
    leg: Leg
    """The drive to the stop."""
    latest_s: float
    """What the rider was promised."""
    leave_s: float

    @property
    def boarding(self) -> int:
        """The change in the passengers on board."""
        if self.request is None:
            return 0
        return self.request.passengers if self.is_pickup else -self.request.passengers

    @property
    def purpose(self) -> str:
        return "rebalance" if self.request is None else "pickup" if self.is_pickup else "dropoff"


@dataclass(frozen=True, slots=True)
class Plan:
    origin: Place
    """Where the taxi stands, or where its present leg began."""
    ready_s: float
    """When it can leave, or left, the origin."""
    on_board: int = 0
    stops: tuple[Stop, ...] = ()
    cut: Leg | None = None
    """The drive that the taxi breaks off for this plan, up to the origin."""

    @property
    def promised(self) -> tuple[Stop, ...]:
        """The pickups and drop-offs to come. An idle taxi has none, even if it is moving."""
        return self.stops if self.stops and self.stops[0].request else ()


@compiled
def _beginning(points: Floats, elapsed_s: Floats, travelled_m: Floats, of_time: float) -> tuple[Floats, Floats, Floats]:
    reached_s, ahead = elapsed_s[-1] * of_time, 1
    while ahead < len(points) - 1 and elapsed_s[ahead] <= reached_s:
        ahead += 1
    span_s = elapsed_s[ahead] - elapsed_s[ahead - 1]
    share = (reached_s - elapsed_s[ahead - 1]) / span_s if span_s else 1.0
    points, elapsed_s, travelled_m = (
        points[: ahead + 1].copy(),
        elapsed_s[: ahead + 1].copy(),
        travelled_m[: ahead + 1].copy(),
    )
    elapsed_s[-1] = elapsed_s[-2] + share * span_s
    travelled_m[-1] = travelled_m[-2] + share * (travelled_m[-1] - travelled_m[-2])
    for axis in range(2):  # At OSRM's own precision.
        points[-1, axis] = np.rint((points[-2, axis] + share * (points[-1, axis] - points[-2, axis])) * 1e6) / 1e6
    return points, elapsed_s, travelled_m
