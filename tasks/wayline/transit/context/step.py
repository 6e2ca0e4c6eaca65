"""The step `contextualize`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.keyed.passes import pieces_of, reduce_files
from wayline.keyed.shuffle import Piece
from wayline.lake.files import Lake, number_of
from wayline.runs.run import Run
from wayline.transit.cleaning.step import coverage_of, frozen_fix_share, interval_s
from wayline.transit.context import pings as context
from wayline.transit.context.traces import follow_trips
from wayline.transit.matching.assignment import MATCHES, rows_of
from wayline.transit.reference.loading import reference_of
from wayline.transit.reference.service_date import Reporting, ServiceDate
from wayline.transit.settings import Context, Settings, Visits
from wayline.transit.trip_updates.step import skipped_calls
from wayline.transit.visits.service import cancelled_runs, too_thin_to_tell
from wayline.transit.visits.stop_radius import stand_distances
from wayline.transit.visits.symptoms import moves_off_trip, symptoms_by_route
from wayline.transit.visits.tables import visit_tables

READ = [*context.CARRIED, "feed_route_id", "direction_id"]
NOT_COPIED = ("feed_trip_id", "feed_route_id", "extra")


@dataclass(frozen=True)
class ContextKernel:
    """Takes whole routes, since stop times draw on a route's other trips. Without `visits` it times no stops."""

    lake: Lake
    dates: Mapping[date, ServiceDate]
    matches: Mapping[date, Sequence[str]]
    drives: Mapping[tuple[date, int], str]
    """The files of `ping_drives`, by date and number. Each has a row for each row of that file of `clean_pings`."""
    reporting: Mapping[date, Reporting]
    settings: Context
    max_missing_s: float
    visits: Visits | None

    def read(self, piece: Piece) -> Iterator[pa.Table]:
        if piece.path.startswith("ping_copies/"):
            for rows in self.lake.row_groups(piece.path, piece.share):
                blank = dict.fromkeys(NOT_COPIED, pa.nulls(len(rows), pa.string()))
                yield keys.with_columns(rows, **blank, is_copy=pa.repeat(True, len(rows)))
            return
        drives = self.lake.row_groups(self.drives[min(piece.days), number_of(piece.path)], piece.share)
        for rows, found in zip(self.lake.row_groups(piece.path, piece.share, READ), drives, strict=True):
            columns = {name: found[name] for name in found.column_names}
            yield keys.with_columns(rows, **columns, is_copy=pa.repeat(False, len(rows)))

    def key(self, day: date, rows: pa.Table) -> keys.Column:
        """A copy of a ping goes where its own drive goes, so a vehicle's other pings may go anywhere."""
        drive = rows_of(matches := self._matches(day), rows)
        return pc.coalesce(matches["route_id"].take(pa.array(drive, mask=drive < 0)), rows["vehicle_id"])

    def __call__(self, day: date, rows: pa.Table) -> dict[str, pa.Table]:
        network, own, reporting = self.dates[day].network, self.dates[day].day, self.reporting[day]
        followed = follow_trips(rows, self._matches(day), network, own, self.settings)
        pings = context.contextualize(followed, network, self.settings, reporting.interval_s, self.max_missing_s)
        tables = {"pings": pings}
        tables["off_trip"] = moves_off_trip(followed, self.settings.move_m)
        if self.visits is not None:
            tables |= visit_tables(followed, pings, network, own, reporting, self.visits.max_gap_s)
            tables["symptoms"] = symptoms_by_route(followed, tables, network, own, reporting.interval_s or 0.0)
            tables["stand_distances"] = stand_distances(followed.trips, pings, network)
        return tables

    def _matches(self, day: date) -> pa.Table:
        return self.lake.read_all(self.matches[day]) or MATCHES.empty_table()


def contextualize(run: Run[Settings], with_visits: bool = True) -> str:
    reference, settings, days = reference_of(run), run.dataset, run.days()
    dates, reporting = {day: reference.on(day) for day in days}, {}
    for day, own in dates.items():
        not_run = cancelled_runs(run.read("cancelled_trips", day), own) + [
            row["run"] for row in run.read("runs_not_run", day)
        ]
        named = np.array([row["trip"] for row in run.read("named_trips", day)], np.int64)
        freezes, usual_s = bool(frozen_fix_share(run, day)), interval_s(run, day)
        unclear = too_thin_to_tell(own.network, named, usual_s)
        reporting[day] = Reporting(usual_s, freezes, not_run, coverage_of(run, day), unclear, skipped_calls(run, day))
    kernel = ContextKernel(
        run.lake,
        dates,
        {day: run.parts("matches", [day]) for day in days},
        {(day, number_of(part)): part for day in days for part in run.parts("ping_drives", [day])},
        reporting,
        settings.context,
        settings.cleaning.max_missing_s,
        settings.stop_visits if with_visits else None,
    )
    pieces = pieces_of(run, ["clean_pings", "ping_copies"], days)
    reduce_files(run, kernel, pieces, {day: run.count("clean_pings", [day]) for day in days}, kernel)
    return f"{run.count('pings', days):,} pings, {run.count('found_stays', days):,} stops timed"
