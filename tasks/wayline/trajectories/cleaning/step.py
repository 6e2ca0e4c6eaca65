"""The step `clean`."""

from collections.abc import Mapping
from datetime import date
from functools import partial

import pyarrow as pa

from wayline import keys
from wayline.cleaning import with_row_ids
from wayline.pipeline import clean as cleaning
from wayline.pipeline.rejects import reject_tables
from wayline.runs.run import Run
from wayline.trajectories.cleaning.invented import known_values
from wayline.trajectories.cleaning.rules import clean_points, clean_spans
from wayline.trajectories.cleaning.tracking import object_days
from wayline.trajectories.ingest.layout import DEVICE, FIELDS, PLACES
from wayline.trajectories.settings import Cleaning, Settings
from wayline.trajectories.steps import CLEANED


def _tables(
    view: str, settings: Cleaning, zone: str, files: Mapping[int, str], day: date, rows: pa.Table
) -> dict[str, pa.Table]:
    columns = ["date", *(field.name for field in FIELDS[view] if field not in DEVICE)]
    if view == "points":
        rows = keys.with_columns(rows, invented=known_values(rows["invented"]))
        screened = clean_points(rows, settings.max_speed_mps, settings.max_accuracy_m)
        points = rows.select([*columns, "source_file_id", "source_row", "extra"]).take(screened.kept)
        tables = {"points": points, "object_days": object_days(points, day, zone)} if len(points) else {}
        return tables | reject_tables(rows, screened.reason, files)
    if view == "moves":
        rows = with_row_ids(rows, "object_id")
    start, end = (field.name for field in FIELDS[view][1:3])
    spans = rows.append_column("time", rows[start]).append_column("until", rows[end])
    screened = clean_spans(spans, PLACES[view])
    shown = spans.rename_columns({"origin_lon": "lon", "origin_lat": "lat"}) if view == "moves" else spans
    kept = rows.select(columns).take(screened.kept)
    kept = kept.rename_columns({start: "time"}) if view == "stays" else kept
    return {CLEANED[view]: kept} | reject_tables(shown, screened.reason, files)


def clean(run: Run[Settings]) -> str:
    settings, table = run.dataset, CLEANED[run.dataset.source.view]
    kernel = partial(_tables, settings.source.view, settings.cleaning, settings.zone, cleaning.file_names(run))
    cleaning.run_rules(run, ["object_id"], kernel)
    return cleaning.account(run, table)
