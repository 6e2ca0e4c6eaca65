"""How much synthetic bus service to generate, and how to record it."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal, get_args

from wayline.errors import SettingsError
from wayline.synthetic.city import require_between

FileFormat = Literal["csv.gz", "csv", "parquet"]


def require_days_and_format(days: int, file_format: str) -> None:
    require_between("days", days, 1, 3660)
    if file_format not in get_args(FileFormat):
        raise SettingsError(f"file_format is {file_format!r}; give one of {', '.join(get_args(FileFormat))}.")


@dataclass(frozen=True)
class TransitPlan:
    """Bus service on `days` consecutive service dates.

    `trips_per_route` counts a day's trips in both directions together. `noise_m` is the standard deviation of the
    position error on each axis. `duplicate_share` is the share of raw rows that repeat another.
    """

    first_date: date
    days: int = 1
    routes: int = 4
    trips_per_route: int = 12
    interval_s: int = 5
    noise_m: float = 3.0
    duplicate_share: float = 0.1
    faults: bool = True
    file_format: FileFormat = "csv.gz"

    def __post_init__(self) -> None:
        require_between("routes", self.routes, 1, 9999)
        require_between("trips_per_route", self.trips_per_route, 1, 9999)
        require_between("interval_s", self.interval_s, 1, 60)
        require_between("noise_m", self.noise_m, 0, 100)
        require_between("duplicate_share", self.duplicate_share, 0, 0.95)
        require_days_and_format(self.days, self.file_format)

    @property
    def dates(self) -> list[date]:
        return [self.first_date + timedelta(days=day) for day in range(self.days)]
