"""What Spark's workers run on each date's share of a transit feed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Flags
from wayline.lake import Lake
from wayline.pipeline.parcels import Piece
from wayline.pipeline.rejects import reject_tables
from wayline.transit.context import contextualize
from wayline.transit.matching.assignment import rows_of
from wayline.transit.matching.nights import Night, goes_with_later
from wayline.transit.network import open_network
from wayline.transit.service_date import Day, Reporting
from wayline.transit.settings import Cleaning, Context, Visits
from wayline.transit.symptoms import moves_off_trip, visit_symptoms
from wayline.transit.traces import follow_trips
from wayline.transit.trips import clean_pings, screen_pings
from wayline.transit.visits.stop_radius import stand_distances
from wayline.transit.visits.tables import visit_tables


@dataclass(frozen=True)
class CleanKernel:
    """Takes whole vehicles."""

    TABLES = (
        *("clean_pings", "lent_pings", "drives", "drive_fits", "named_trips", "cancelled_trips"),
        *("ping_gaps", "ping_minutes", "freezes", "redated"),
    )

    lake: Lake
    networks: Mapping[date, str]
    days: Mapping[date, Day]
    nights: Mapping[date, Night]
    """By the earlier of the two dates."""
    files: Mapping[int, str]
    settings: Cleaning
    use_trip_ids: bool
    intervals_s: Mapping[date, float | None]
    as_of_s: Mapping[date, int]

    def __call__(self, day: date, rows: pa.Table) -> dict[str, pa.Table]:
        was_borrowed = keys.flags(rows["borrowed"])
        borrowed = self._redated(day, rows)
        rows = rows.set_column(rows.column_names.index("borrowed"), "borrowed", pa.array(borrowed))
        network, timing = (
            open_network(self.lake, self.networks[day]),
            (self.intervals_s.get(day), self.as_of_s.get(day)),
        )
        own = clean_pings(rows, network, self.days[day], self.settings, *timing, self.use_trip_ids)
        moved = np.flatnonzero(borrowed != was_borrowed)
        redated = pa.table(
            {"source_file_id": rows["source_file_id"].take(moved), "rows": np.where(borrowed[moved], -1, 1)}
        )
        tables = (
            own.pings,
            own.lent,
            own.drives,
            own.fits,
            own.named,
            own.cancelled,
            own.gaps,
            own.minutes,
            own.freezes,
            redated,
        )
        rejects = reject_tables(rows.rename_columns({"vehicle_id": "object_id"}), own.reason, self.files)
        return dict(zip(self.TABLES, tables, strict=True)) | rejects

    def _redated(self, day: date, rows: pa.Table) -> Flags:
        """Which rows are not this date's, once those without a trip id have been matched across its two nights."""
        borrowed, shift = keys.flags(rows["borrowed"]).copy(), keys.integers(rows["days_after"])
        if self.use_trip_ids and not rows["trip_id"].null_count:
            return borrowed
        seconds = keys.integers(rows["time"]) // keys.MICROSECONDS
        for earlier in (-1, 0):
            if night := self.nights.get(day + timedelta(earlier)):
                within = (seconds >= night.first_s) & (seconds <= night.last_s) & np.isin(shift, (earlier, earlier + 1))
                shared = np.flatnonzero(within & ~keys.flags(rows["stray"]))
                both = (
                    rows.take(shared).drop_columns("borrowed").append_column("borrowed", pa.repeat(False, len(shared)))
                )
                sides = [
                    (open_network(self.lake, name), own) for name, own in zip(night.networks, night.days, strict=True)
                ]
                kept = screen_pings(both, sides[0][0], self.settings).kept
                is_later = goes_with_later(both.take(kept), shift[shared[kept]] > earlier, sides, self.use_trip_ids)
                borrowed[shared[kept]] = is_later == (earlier == 0)
        return borrowed


@dataclass(frozen=True)
class PingsByRoute:
    """Clean pings and, marked `lent`, their copies for other drives."""

    lake: Lake
    matches: Mapping[date, list[str]]

    def read(self, piece: Piece) -> Iterator[pa.Table]:
        for rows in self.lake.row_groups(piece.path, piece.share):
            yield rows.append_column("lent", pa.repeat(piece.path.startswith("lent_pings/"), len(rows)))

    def key(self, day: date, rows: pa.Table) -> keys.Column:
        """A copy of a ping goes where its own drive goes, so a vehicle's other pings may go anywhere."""
        matches = pa.concat_tables(map(self.lake.read, self.matches[day]))
        drive = rows_of(matches, rows)
        return pc.coalesce(matches["route_id"].take(pa.array(drive, mask=drive < 0)), rows["vehicle_id"])


@dataclass(frozen=True)
class ContextKernel:
    """Takes whole routes, since stop times draw on a route's other trips. Without `visits` it gives `pings` alone."""

    TABLES = (
        *("pings", "stop_visits", "trips_performed", "driven_runs", "found_stays", "links", "stand_distances"),
        *("off_trip", "symptoms"),
    )

    lake: Lake
    networks: Mapping[date, str]
    days: Mapping[date, Day]
    matches: Mapping[date, list[str]]
    """The files that `match_trips` wrote."""
    reporting: Mapping[date, Reporting]
    settings: Context
    max_missing_s: float
    visits: Visits | None = field(default_factory=Visits)

    def __call__(self, day: date, rows: pa.Table) -> dict[str, pa.Table]:
        network, reporting = open_network(self.lake, self.networks[day]), self.reporting[day]
        followed = follow_trips(rows, self.lake.read_all(self.matches[day]), network, self.days[day], self.settings)
        pings = contextualize(followed, network, self.settings, reporting.interval_s, self.max_missing_s)
        tables = {"pings": pings, "off_trip": moves_off_trip(followed, self.settings.move_m)}
        if self.visits is not None:
            tables |= visit_tables(followed, pings, network, self.days[day], reporting, self.visits.max_gap_s)
            tables["symptoms"] = visit_symptoms(followed, tables["stop_visits"], network, self.days[day])
            tables["stand_distances"] = stand_distances(followed.trips, pings, network)
        return tables


@dataclass(frozen=True)
class PingCounter:
    """Counts the pings as they are in the lake, for the last gate. Takes whole vehicles."""

    TABLE = "ping_counts"

    lake: Lake

    def read(self, piece: Piece) -> Iterator[pa.Table]:
        columns = ["date", "vehicle_id", "time", "near_route", "trip_index", "incomplete"]
        return self.lake.row_groups(piece.path, piece.share, columns)

    def key(self, day: date, rows: pa.Table) -> keys.Column:
        return rows["vehicle_id"]

    def __call__(self, day: date, rows: pa.Table) -> dict[str, pa.Table]:
        vehicle, time = keys.ranks(rows["vehicle_id"])[0], keys.integers(rows["time"])
        order, is_first = keys.order_by(vehicle, time), keys.integers(rows["trip_index"]) == 1
        counts = {
            "pings": len(rows),
            "repeated_pings": len(rows) + 1 - len(keys.bounds(vehicle[order], time[order])),
            "scheduled_pings": len(rows) - rows["near_route"].null_count,
            "near_route_pings": keys.flags(rows["near_route"]).sum(),
            "trips": is_first.sum(),
            "incomplete_trips": (is_first & keys.flags(rows["incomplete"])).sum(),
        }
        return {self.TABLE: pa.Table.from_pylist([counts])}
