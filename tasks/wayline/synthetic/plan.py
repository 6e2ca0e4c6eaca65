"""How much synthetic data to generate, and how to record it."""

from dataclasses import KW_ONLY, dataclass
from datetime import date, timedelta
from typing import Literal


@dataclass(frozen=True)
class Plan:
    first_date: date
    days: int = 1
    _: KW_ONLY
    faults: bool = True
    file_format: Literal["csv.gz", "csv", "parquet"] = "csv.gz"

    @property
    def dates(self) -> list[date]:
        return [self.first_date + timedelta(days=day) for day in range(self.days)]


@dataclass(frozen=True)
class TransitPlan(Plan):
    """Bus service on `days` consecutive service dates.

    `trips_per_route` counts a day's trips in both directions together. `noise_m` is the standard deviation of the
    position error on each axis. `duplicate_share` is the share of raw rows that repeat another.
    """

    routes: int = 4
    trips_per_route: int = 12
    interval_s: int = 5
    noise_m: float = 3.0
    duplicate_share: float = 0.1
