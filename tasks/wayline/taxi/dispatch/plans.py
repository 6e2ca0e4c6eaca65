"""Requests, and the plans that taxis follow to serve them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wayline.geodesy import Floats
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
        points, elapsed, travelled = self.route.points, self.route.elapsed_s, self.route.travelled_m
        reached = elapsed[-1] * (time_s - self.start_s) / (self.end_s - self.start_s)
        ahead = min(int(elapsed.searchsorted(reached, "right")), len(elapsed) - 1)
        span = elapsed[ahead] - elapsed[ahead - 1]
        share = (reached - elapsed[ahead - 1]) / span if span else 1.0

        def shortened(values: Floats) -> Floats:
            kept = values[: ahead + 1].copy()
            kept[-1] = kept[-2] + share * (kept[-1] - kept[-2])
            return kept

        part = Route(shortened(points), shortened(elapsed), shortened(travelled))
        part.points[-1] = np.round(part.points[-1], 6)  # OSRM's own precision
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
