"""The step `match_trips`. Its first half takes each vehicle where `clean` has left it, so it needs no shuffle."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from wayline.datasets.settings import Check
from wayline.keyed.passes import pieces_of, reduce_in_place
from wayline.keyed.shuffle import Piece
from wayline.lake.files import Lake
from wayline.runs.run import Note, Run
from wayline.transit.ingest.open_days import open_days
from wayline.transit.matching.assignment import match_drives
from wayline.transit.matching.clocks import NO_LIMITS, USUAL_LIMITS, Limits
from wayline.transit.matching.pings import READ, drive_tables
from wayline.transit.reference.loading import reference_of
from wayline.transit.reference.service_date import ServiceDate
from wayline.transit.settings import Settings
from wayline.transit.visits.service import cancelled_runs

CLOCKS = Note("clocks", TypeAdapter(dict[date, float | None]))
"""How many seconds late the whole fleet seems."""


@dataclass(frozen=True)
class DriveKernel:
    """Takes whole vehicles."""

    lake: Lake
    dates: Mapping[date, ServiceDate]
    use_trip_ids: bool
    as_of_s: Mapping[date, int]
    max_missing_s: float

    def read(self, piece: Piece) -> Iterator[pa.Table]:
        rows = self.lake.read(piece.path, list(READ))
        yield rows.append_column("adjacent", pa.repeat(piece.path.startswith("adjacent_pings/"), len(rows)))

    def __call__(self, day: date, pings: pa.Table) -> dict[str, pa.Table]:
        own = self.dates[day]
        return drive_tables(pings, own.network, own.day, self.use_trip_ids, self.as_of_s.get(day), self.max_missing_s)


def match_trips(run: Run[Settings]) -> str:
    reference, settings, clocks, sources = reference_of(run), run.dataset, {}, Counter[str]()
    dates = {day: reference.on(day) for day in run.days()}
    kernel = DriveKernel(
        run.lake, dates, settings.matching.use_trip_ids, open_days(run), settings.cleaning.max_missing_s
    )
    reduce_in_place(run, kernel.read, pieces_of(run, ["clean_pings", "adjacent_pings"], list(dates)), kernel)
    for day, own in dates.items():
        if drives := run.table("drives", day):
            cancelled = cancelled_runs(run.read("cancelled_trips", day), own)
            found = match_drives(
                drives, run.table("drive_fits", day), own.network, own.day, cancelled, _limits(settings)
            )
            run.write("matches", day, found.trips)
            run.write("runs_not_run", day, pa.table({"run": found.not_run}))
            clocks[day], ids = found.clocks.fleet_s, found.trips["trip_id_performed"].to_pylist()
            sources.update(dict(zip(ids, found.trips["trip_source"].to_pylist(), strict=True)).values())
    run.save(CLOCKS, clocks)
    return f"{sources['feed']:,} trips as the feed names them, {sources['inferred']:,} inferred"


def _limits(settings: Settings) -> Limits:
    """A dataset that widens the check fleet_clock, or turns it off, says that its delays are real."""
    own = settings.quality.checks.get("fleet_clock") or Check()
    usual = NO_LIMITS if own.severity == "off" else USUAL_LIMITS
    given = zip((own.min_value, own.max_value), usual, strict=True)
    return Limits(*(limit if value is None or np.isinf(limit) else value for value, limit in given))
