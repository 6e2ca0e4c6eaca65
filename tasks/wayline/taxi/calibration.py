"""From OSRM's free-flow times to real ones: a factor for each local hour, fitted to the trips' own durations."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self, overload
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline.geodesy import Floats, Ints

HOURS = 24


@dataclass(frozen=True)
class TravelFactors:
    """Real time is OSRM's time multiplied by the factor of the local hour in which a leg starts."""

    timezone: str
    by_hour: tuple[float, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "by_hour", tuple(map(float, self.by_hour)))
        if len(self.by_hour) != HOURS or not all(0 < factor < np.inf for factor in self.by_hour):
            raise ValueError(f"by_hour needs {HOURS} positive factors, not {self.by_hour}")

    @classmethod
    def constant(cls, timezone: str, factor: float) -> Self:
        return cls(timezone, (factor,) * HOURS)

    @overload
    def at(self, time: float) -> float: ...
    @overload
    def at(self, time: Floats | Ints) -> Floats: ...
    def at(self, time: float | Floats | Ints) -> float | Floats:
        """The factor at each time, in seconds since 1970."""
        if isinstance(time, np.ndarray):
            return np.array(self.by_hour)[_local_hours(time, self.timezone)]
        return self.by_hour[datetime.fromtimestamp(int(time // 1), ZoneInfo(self.timezone)).hour]


def _local_hours(time: Floats | Ints, timezone: str) -> Ints:
    seconds = pa.array(np.floor(time).astype(np.int64).ravel(), pa.timestamp("s", timezone))
    return pc.hour(seconds).to_numpy().reshape(time.shape)
