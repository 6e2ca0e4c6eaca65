"""What the kernels need to know about one service date."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class Day:
    origin_s: int
    """The instant from which the date's GTFS times count."""
    zone: str
    services: Collection[str]


@dataclass(frozen=True)
class Reporting:
    """How the feed reported on that date."""

    interval_s: float | None
    """The usual time between a vehicle's pings."""
    freezes: bool = False
    """Whether it repeats old fixes under new times."""
    cancelled: Collection[int] = ()
    """The rows of `Network.runs` that it calls cancelled."""
