"""What Spark's workers run on each date's share of a transit feed."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from wayline.lake import Lake
from wayline.pipeline.rejects import reject_tables
from wayline.transit.context import contextualize, trace
from wayline.transit.network import open_network
from wayline.transit.settings import Cleaning, Context
from wayline.transit.trips import clean_pings


@dataclass(frozen=True)
class CleanKernel:
    TABLES = ("clean_pings", "clean_trips", "ping_gaps")

    lake: Lake
    networks: Mapping[date, str]
    files: Mapping[int, str]
    settings: Cleaning
    intervals_s: Mapping[date, float | None]

    def __call__(self, day: date, rows: pa.Table) -> dict[str, pa.Table]:
        network = open_network(self.lake, self.networks[day])
        cleaned = clean_pings(rows, network, self.settings, self.intervals_s.get(day))
        rejects = reject_tables(rows.rename_columns({"vehicle_id": "object_id"}), cleaned.reason, self.files)
        return dict(zip(self.TABLES, (cleaned.pings, cleaned.trips, cleaned.gaps), strict=True)) | rejects


@dataclass(frozen=True)
class ContextKernel:
    TABLES = ("pings",)

    lake: Lake
    networks: Mapping[date, str]
    settings: Context
    intervals_s: Mapping[date, float | None]
    max_missing_s: float

    def __call__(self, day: date, rows: pa.Table) -> dict[str, pa.Table]:
        network = open_network(self.lake, self.networks[day])
        traces = trace(rows, network, self.settings)
        return {"pings": contextualize(traces, network, self.settings, self.intervals_s[day], self.max_missing_s)}
