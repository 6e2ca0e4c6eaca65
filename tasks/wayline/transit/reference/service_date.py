"""What the kernels need to know about one service date."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from wayline.geodesy import Flags, Ints
from wayline.lake.files import Lake
from wayline.transit.reference.coverage import Coverage
from wayline.transit.reference.network import Network, open_network


@dataclass(frozen=True)
class Day:
    origin_s: int
    """The instant from which the date's GTFS times count."""
    zone: str
    services: Collection[str]


@dataclass(frozen=True)
class ServiceDate:
    """Small enough to be sent to Spark's workers, which each open the network once."""

    day: Day
    lake: Lake
    folder: str

    @property
    def network(self) -> Network:
        return open_network(self.lake, self.folder)


@dataclass(frozen=True)
class Reporting:
    """How the feed reported on that date."""

    interval_s: float | None
    """The usual time between a vehicle's pings."""
    freezes: bool = False
    """Whether it repeats old fixes under new times."""
    not_run: Collection[int] = ()
    """The rows of `Network.runs` that it calls cancelled, or shows not to have run."""
    coverage: Coverage | None = None
    unclear: Collection[int] = ()
    """The runs that it names, with too few pings to show whether they were driven."""
    skipped: Sequence[tuple[int, int]] = ()
    """The runs, and numbers of their stops, that the agency's trip updates call skipped."""


def among_calls(run: Ints, index: Ints, calls: Sequence[tuple[int, int]]) -> Flags:
    return np.isin((run << 32) + index, [(own << 32) + place for own, place in calls])
