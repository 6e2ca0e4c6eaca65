"""The step `ingest`."""

from contextlib import nullcontext
from datetime import date
from functools import cache, partial

import pyarrow as pa

from wayline.pipeline import ingest as ingesting
from wayline.pipeline.layers import use_layers
from wayline.pipeline.raw import Layout
from wayline.runs.run import Run
from wayline.transit.ingest import service_dates
from wayline.transit.ingest.layout import FIELDS, repeated_trips, with_usable_ids
from wayline.transit.ingest.open_days import awaits_service, mark_open, note_present
from wayline.transit.live import ingest as live
from wayline.transit.prediction import history
from wayline.transit.reference.loading import area_of, reference_of
from wayline.transit.settings import Settings
from wayline.transit.trip_updates import ingest as trip_updates


def ingest(run: Run[Settings]) -> str:
    reference, pattern = reference_of(run), run.dataset.source.trip_id_pattern
    schedule, zone, use_trip_ids = reference.schedule, run.dataset.zone, run.dataset.matching.use_trip_ids
    note_present(run)

    repeated = cache(partial(repeated_trips, schedule))

    def prepare(rows: pa.Table) -> pa.Table:
        return service_dates.by_schedule(schedule, zone, with_usable_ids(rows, pattern, repeated()), use_trip_ids)

    def has_service(day: date) -> bool:
        has_trips = not schedule.feeds or schedule.require_feed(day).has_trips_on(day)
        return has_trips and not awaits_service(run, schedule, day)

    versions_near = partial(service_dates.dated_with, schedule, use_trip_ids)
    looks_at = partial(service_dates.span_looked_at, schedule)
    layout = Layout(FIELDS, prepare=prepare, prepared_with=versions_near, looks_at=looks_at)
    with trip_updates.parsed(run, schedule) if run.dataset.trip_updates else nullcontext() as updates:
        beside = updates.versions() if updates else {}
        if run.dataset.source.live:
            summary = live.ingest(run, layout, schedule, has_service, beside)
        else:
            area, expects_rows = (area_of(schedule.feeds), has_service) if schedule.feeds else (None, None)
            summary = ingesting.ingest(run, layout, area, expects_rows, beside=beside)
        mark_open(run, schedule)
        for day in run.days():
            run.write("day_inputs", day, reference.inputs(day), part=1)
            use_layers(run, day, reference.layers(day))
        summary += updates.ingest() if updates else ""
    if run.dataset.predictions:
        history.note_inputs(run)
    return summary
