"""The step `read_trip_updates`, and what later steps read from its tables."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from wayline.keyed.passes import reduce_files
from wayline.pipeline.raw_rows import RawRows
from wayline.runs.run import Run
from wayline.transit.reference.loading import reference_of
from wayline.transit.reference.service_date import ServiceDate
from wayline.transit.settings import Predictions, Settings
from wayline.transit.trip_updates.ingest import UPDATES
from wayline.transit.trip_updates.meaning import update_tables
from wayline.wording import counted


@dataclass(frozen=True)
class UpdateKernel:
    """Takes whole trips."""

    dates: Mapping[date, ServiceDate]
    sampling: Predictions
    use_trip_ids: bool

    def __call__(self, day: date, rows: pa.Table) -> dict[str, pa.Table]:
        own = self.dates[day]
        return update_tables(rows.combine_chunks(), own.network, own.day, self.sampling, self.use_trip_ids)


def read_trip_updates(run: Run[Settings]) -> str:
    reference, parts, source = (
        reference_of(run),
        run.load(UPDATES),
        RawRows(run.lake, ["trip_id"], {}),
    )
    rows = {day: sum(part["rows"] for part in parts[day]) for day in run.days() if day in parts}
    kernel = UpdateKernel(
        {day: reference.on(day) for day in rows}, run.dataset.sampling, run.dataset.matching.use_trip_ids
    )
    reduce_files(run, source, source.pieces(parts, list(rows)), rows, kernel)
    for day, read in rows.items():
        counts = update_counts(run, day)
        run.count_rows(day, "trip_updates", read, counts.pop("kept", 0), dict(sorted(counts.items())))
    nouns = {"predictions": "prediction", "cancelled_trips": "cancelled trip", "skipped_calls": "skipped stop"}
    return ", ".join(counted(run.count(table, rows), noun) for table, noun in nouns.items())


def update_counts(run: Run[Settings], day: date) -> Counter[str]:
    return sum((Counter({row["outcome"]: row["rows"]}) for row in run.read("update_counts", day)), Counter())


def skipped_calls(run: Run[Settings], day: date) -> list[tuple[int, int]]:
    return [(row["run"], row["place"]) for row in run.read("skipped_calls", day)]
