"""The transit steps between the reference data and the gates: ingest, clean, contextualize and measure."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from wayline.gtfs.service_day import assign_service_dates, day_origin
from wayline.pipeline import clean as cleaning
from wayline.pipeline import ingest as ingesting
from wayline.pipeline import spark
from wayline.pipeline.keyed import reduce_by_key
from wayline.pipeline.layers import use_layers
from wayline.pipeline.raw import Layout
from wayline.pipeline.run import Run
from wayline.transit.kernels import CleanKernel, ContextKernel
from wayline.transit.layout import FIELDS, with_gtfs_trip_ids
from wayline.transit.live import steps as live
from wayline.transit.network import open_network
from wayline.transit.open_days import awaits_service, mark_open, note_present, open_days
from wayline.transit.reference import area_of, reference_of
from wayline.transit.service import scheduled_trips
from wayline.transit.settings import Settings
from wayline.transit.visits.stop_radius import suggest_radius
from wayline.transit.visits.tables import Day


def ingest(run: Run[Settings]) -> str:
    reference, pattern = reference_of(run), run.dataset.source.trip_id_pattern
    schedule = reference.schedule
    note_present(run)

    def prepare(rows: pa.Table) -> pa.Table:
        rows = with_gtfs_trip_ids(rows.combine_chunks(), pattern)
        columns = (rows[name].combine_chunks() for name in ("trip_id", "start_date", "time"))
        return rows.append_column("date", assign_service_dates(schedule, run.dataset.zone, *columns))

    def versions_near(days: Sequence[date]) -> list[str | None]:
        near = sorted({day + timedelta(shift) for day in days for shift in range(-3, 3)})
        return [feed.sha256 if feed else None for feed in map(schedule.feed_on, near)]

    def has_service(day: date) -> bool:
        has_trips = not schedule.feeds or len(schedule.require_feed(day).trips_on(day)) > 0
        return has_trips and not awaits_service(run, schedule, day)

    layout = Layout(FIELDS, prepare=prepare, prepared_with=versions_near)
    if run.dataset.source.live:
        summary = live.ingest(run, layout, schedule, has_service)
    else:
        summary = ingesting.ingest(run, layout, area_of(schedule.feeds[-1]) if schedule.feeds else None, has_service)
    mark_open(run, schedule)
    for day in run.days():
        version = reference.on(day)
        run.write("day_inputs", day, version["inputs"], part=1)
        use_layers(run, day, version["layers"])
    return summary


def clean(run: Run[Settings]) -> str:
    settings, days = run.dataset.cleaning, run.days()
    stated = dict.fromkeys(days, settings.interval_s)
    kernel = CleanKernel(run.lake, _networks(run), cleaning.file_names(run), settings, stated, open_days(run))
    cleaning.run_rules(run, ["vehicle_id"], kernel, kernel.TABLES)
    intervals = {day: settings.interval_s or _median_gap_s(run, day) for day in days}
    if settings.incomplete_trips == "drop" and not settings.interval_s:  # Only now is the interval known.
        cleaning.run_rules(run, ["vehicle_id"], replace(kernel, intervals_s=intervals), kernel.TABLES)
    run.save("intervals", {str(day): interval for day, interval in intervals.items()})
    return cleaning.account(run, "clean_pings")


def contextualize(run: Run[Settings], with_visits: bool = True) -> str:
    """Give the pings their context and, in the same pass, time the stops."""
    settings, days = run.dataset, run.days()
    intervals = {date.fromisoformat(day): interval for day, interval in run.load("intervals").items()}
    kernel = ContextKernel(run.lake, _networks(run), settings.context, intervals, settings.cleaning.max_missing_s)
    if with_visits:
        kernel = replace(kernel, days=_service_days(run, intervals), visits=settings.stop_visits)
    rows = {day: run.count("clean_pings", [day]) for day in days}
    if (frame := spark.read_table(run, "clean_pings", days)) is not None:
        reduce_by_key(run, frame, ["route_id"], rows, kernel, kernel.TABLES)
    return f"{run.count('pings', days):,} pings, {run.count('found_stays', days):,} stops timed"


def measure_service(run: Run[Settings]) -> str:
    """What needs all of a date's routes: the trips that were not seen, and the stop radius."""
    networks, statuses, radii = _networks(run), Counter[str](), list[int]()
    as_of_s = open_days(run)
    for day, own in _service_days(run, {}).items():
        if (performed := run.table("trips_performed", day)) is None:
            continue
        network = open_network(run.lake, networks[day])
        trips = scheduled_trips(network, own.services, performed, own.origin_s, own.zone, as_of_s.get(day))
        run.write("scheduled_trips", day, trips)
        statuses.update(trips["status"].to_pylist())
        counts = run.read("stand_distances", day)
        radius = suggest_radius(np.bincount([row["metres"] for row in counts], [row["stands"] for row in counts]))
        run.write("stop_radius", day, [radius])
        radii += filter(None, [radius["suggested_radius_m"]])
    summary = f"{statuses['observed']:,} scheduled trips observed, {statuses['not_observed']:,} not"
    return summary + (f"; a stop radius of {np.median(radii):.0f} m suits this network" if radii else "")


def _service_days(run: Run[Settings], intervals_s: Mapping[date, float | None]) -> dict[date, Day]:
    schedule, zone, days = reference_of(run).schedule, run.dataset.zone, {}
    for day in run.days():
        feed = schedule.feed_on(day)
        origin_s, services = (day_origin(day, feed.timezone), feed.services_on(day)) if feed else (0, frozenset())
        days[day] = Day(origin_s, zone, services, intervals_s.get(day) or 0.0)
    return days


def _networks(run: Run[Settings]) -> dict[date, str]:
    reference = reference_of(run)
    return {day: reference.on(day)["network"] for day in run.days()}


def _median_gap_s(run: Run[Settings], day: date) -> float | None:
    gaps = run.read("ping_gaps", day)
    if not gaps:
        return None
    values, weights = ([row[name] for row in gaps] for name in ("gap_s", "count"))
    return max(float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf")), 0.1)
