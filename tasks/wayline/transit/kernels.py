"""What Spark's workers run on each date's share of a transit feed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

import pyarrow as pa

from wayline.lake import Lake
from wayline.pipeline.rejects import reject_tables
from wayline.transit.context import contextualize, trace
from wayline.transit.network import open_network
from wayline.transit.settings import Cleaning, Context, Visits
from wayline.transit.trips import clean_pings
from wayline.transit.visits.stop_radius import stand_distances
from wayline.transit.visits.tables import Day, visit_tables


@dataclass(frozen=True)
class CleanKernel:
    TABLES = ("clean_pings", "clean_trips", "ping_gaps")

    lake: Lake
    networks: Mapping[date, str]
    files: Mapping[int, str]
    settings: Cleaning
    intervals_s: Mapping[date, float | None]
    as_of_s: Mapping[date, int]

    def __call__(self, day: date, rows: pa.Table) -> dict[str, pa.Table]:
        network = open_network(self.lake, self.networks[day])
        cleaned = clean_pings(rows, network, self.settings, self.intervals_s.get(day), self.as_of_s.get(day))
        rejects = reject_tables(rows.rename_columns({"vehicle_id": "object_id"}), cleaned.reason, self.files)
        return dict(zip(self.TABLES, (cleaned.pings, cleaned.trips, cleaned.gaps), strict=True)) | rejects


@dataclass(frozen=True)
class ContextKernel:
    """Takes whole routes, since stop times draw on a route's other trips. Without `days` it gives `pings` alone."""

    TABLES = ("pings", "stop_visits", "trips_performed", "found_stays", "links", "stand_distances")

    lake: Lake
    networks: Mapping[date, str]
    settings: Context
    intervals_s: Mapping[date, float | None]
    max_missing_s: float
    days: Mapping[date, Day] | None = None
    visits: Visits = field(default_factory=Visits)

    def __call__(self, day: date, rows: pa.Table) -> dict[str, pa.Table]:
        network = open_network(self.lake, self.networks[day])
        traces = trace(rows, network, self.settings)
        pings = contextualize(traces, network, self.settings, self.intervals_s[day], self.max_missing_s)
        tables = {"pings": pings.drop_columns("call")}
        if self.days is not None:
            tables |= visit_tables(traces, pings, network, self.days[day], self.visits)
            tables["stand_distances"] = stand_distances(traces, pings, network)
        return tables
