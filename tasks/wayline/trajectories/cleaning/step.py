"""The step `clean`."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from wayline.cleaning import with_row_ids
from wayline.pipeline import clean as cleaning
from wayline.pipeline.rejects import reject_tables
from wayline.runs.run import Run
from wayline.trajectories.cleaning.rules import clean_points, clean_spans
from wayline.trajectories.cleaning.tracking import object_days
from wayline.trajectories.ingest.layout import FIELDS, PLACES
from wayline.trajectories.settings import Cleaning, Settings
from wayline.trajectories.steps import CLEANED


@dataclass(frozen=True)
class CleanKernel:
    view: str
    settings: Cleaning
    zone: str
    files: Mapping[int, str]

    def __call__(self, day: date, rows: pa.Table) -> dict[str, pa.Table]:
        columns = ["date", *(field.name for field in FIELDS[self.view])]
        if self.view == "points":
            screened = clean_points(rows, self.settings.max_speed_mps, self.settings.max_accuracy_m)
            points = rows.select([*columns, "source_file_id", "source_row", "extra"]).take(screened.kept)
            tables = {"points": points, "object_days": object_days(points, day, self.zone)} if len(points) else {}
            return tables | reject_tables(rows, screened.reason, self.files)
        if self.view == "moves":
            rows = with_row_ids(rows, "object_id")
        start, end = (field.name for field in FIELDS[self.view][1:3])
        spans = rows.append_column("time", rows[start]).append_column("until", rows[end])
        screened = clean_spans(spans, PLACES[self.view])
        shown = spans.rename_columns({"origin_lon": "lon", "origin_lat": "lat"}) if self.view == "moves" else spans
        kept = rows.select(columns).take(screened.kept)
        kept = kept.rename_columns({start: "time"}) if self.view == "stays" else kept
        return {CLEANED[self.view]: kept} | reject_tables(shown, screened.reason, self.files)


def clean(run: Run[Settings]) -> str:
    settings, table = run.dataset, CLEANED[run.dataset.source.view]
    kernel = CleanKernel(settings.source.view, settings.cleaning, settings.zone, cleaning.file_names(run))
    cleaning.run_rules(run, ["object_id"], kernel)
    return cleaning.account(run, table)
