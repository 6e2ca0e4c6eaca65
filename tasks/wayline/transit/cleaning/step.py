"""The step `clean`, and what later steps read from its tables."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.geodesy import Ints
from wayline.pipeline import clean as cleaning
from wayline.pipeline.inputs import RAW
from wayline.pipeline.rejects import reject_tables
from wayline.runs.run import Run
from wayline.transit.cleaning.pings import clean_pings, screen_pings
from wayline.transit.cleaning.reporting import frozen_share
from wayline.transit.ingest.open_days import open_days
from wayline.transit.ingest.service_dates import Night, nights_around, of_other_date
from wayline.transit.reference.coverage import Coverage
from wayline.transit.reference.loading import reference_of
from wayline.transit.reference.network import Network
from wayline.transit.reference.service_date import ServiceDate
from wayline.transit.settings import Cleaning, Settings


@dataclass(frozen=True)
class CleanKernel:
    """Takes whole vehicles."""

    dates: Mapping[date, ServiceDate]
    nights: Mapping[date, Night]
    files: Mapping[int, str]
    settings: Cleaning
    use_trip_ids: bool
    intervals_s: Mapping[date, float | None]
    as_of_s: Mapping[date, int]

    def __call__(self, day: date, rows: pa.Table) -> dict[str, pa.Table]:
        is_other, own = of_other_date(day, rows, self.nights, self._kept, self.use_trip_ids), self.dates[day]
        moved = np.flatnonzero(is_other != keys.flags(rows["of_other_date"]))
        moves = {"source_file_id": rows["source_file_id"].take(moved), "rows": np.where(is_other[moved], -1, 1)}
        rows, timing = keys.with_columns(rows, of_other_date=is_other), (self.intervals_s[day], self.as_of_s.get(day))
        cleaned = clean_pings(rows, own.network, own.day, self.settings, *timing, self.use_trip_ids)
        rejects = reject_tables(rows.rename_columns({"vehicle_id": "object_id"}), cleaned.reason, self.files)
        return cleaned.tables | rejects | {"moved_rows": pa.table(moves)}

    def _kept(self, rows: pa.Table, network: Network) -> Ints:
        return screen_pings(rows, network, self.settings).kept


def clean(run: Run[Settings]) -> str:
    reference, settings, days = reference_of(run), run.dataset.cleaning, run.days()
    kernel = CleanKernel(
        {day: reference.on(day) for day in days},
        nights_around(reference.schedule, days, run.load(RAW), reference.on),
        cleaning.file_names(run),
        settings,
        run.dataset.matching.use_trip_ids,
        dict.fromkeys(days, settings.interval_s),
        open_days(run),
    )
    cleaning.run_rules(run, ["vehicle_id"], kernel)
    if settings.incomplete_trips == "drop" and not settings.interval_s:  # Only now is the interval known.
        kernel = replace(kernel, intervals_s={day: interval_s(run, day) for day in days})
        run.clear(run.writable, days)
        cleaning.run_rules(run, ["vehicle_id"], kernel)
    return cleaning.account(run, "clean_pings")


def interval_s(run: Run[Settings], day: date) -> float | None:
    """The usual time between a vehicle's pings."""
    if run.dataset.cleaning.interval_s or not (gaps := run.table("ping_gaps", day)):
        return run.dataset.cleaning.interval_s
    return max(float(np.quantile(gaps["gap_s"], 0.5, weights=gaps["count"], method="inverted_cdf")), 0.1)


def frozen_fix_share(run: Run[Settings], day: date) -> float | None:
    return frozen_share(**run.totals("freezes", day))


def coverage_of(run: Run[Settings], day: date) -> Coverage | None:
    """By the timetable's clock, if the fleet's is off. Matching must have run."""
    if (minutes := run.table("ping_minutes", day)) is None:
        return None
    matches = run.table("matches", day)
    offsets_s = np.nan_to_num(keys.floats(matches["clock_s"])) if matches else np.zeros(1)
    return Coverage.of(minutes, interval_s(run, day) or 0.0, float(np.median(offsets_s)))
