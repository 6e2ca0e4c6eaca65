"""The taxi steps: ingest, clean, route and simulate."""

from collections import Counter
from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa
import shapely

from wayline import keys
from wayline.errors import InputError, SettingsError
from wayline.flows.steps import TILES, tile_area
from wayline.pipeline import clean as cleaning
from wayline.pipeline import ingest as ingesting
from wayline.pipeline import spark
from wayline.pipeline.hashes import layer_hash
from wayline.pipeline.inputs import input_row
from wayline.pipeline.raw import Layout
from wayline.runs.run import Run
from wayline.taxi import nearest, nearest_spark, simulation
from wayline.taxi.calibration import TravelFactors, describe_factors, fit_factors
from wayline.taxi.layout import FIELDS, require_places, with_request_time
from wayline.taxi.reference import ROADS, road_area, router_of, zones_of
from wayline.taxi.routing import route_trips
from wayline.taxi.rules import CleanKernel, trip_rejects
from wayline.taxi.settings import Settings
from wayline.taxi.zones import ZonePoints, sample_on_roads

OUTCOME_TABLES = {"rides": "rides", "legs": "taxi_legs", "batches": "dispatch_batches", "summary": "scenario_results"}


def ingest(run: Run[Settings]) -> str:
    if run.dataset.source.live:
        raise SettingsError(f"{run.dataset.file} is live and has no trips to run. Use `wayline dispatch`.")
    zones, inputs = run.dataset.zones, run.load(ROADS)["inputs"]
    check = partial(require_places, bool(zones or run.load(TILES)))
    layout = Layout(FIELDS, "request_time", ("pickup_lon", "pickup_lat"), check, with_request_time)
    summary = ingesting.ingest(run, layout, road_area(run) or tile_area(run))
    if zones:
        inputs.append(input_row("zones", path := run.dataset.resolve(zones.path), layer_hash(path)))
    for day in run.days():
        run.write("day_inputs", day, inputs, part=1)
    return summary


def clean(run: Run[Settings]) -> str:
    zones = zones_of(run) or pa.schema({"tile_id": "string", "geom": "binary"}).empty_table()
    lon, lat = shapely.get_coordinates(shapely.point_on_surface(shapely.from_wkb(zones["geom"].to_numpy()))).T
    kernel = CleanKernel(pa.table({"zone": zones["tile_id"], "lon": lon, "lat": lat}), cleaning.file_names(run))
    cleaning.run_rules(run, ["source_row"], kernel, kernel.TABLES)
    return cleaning.account(run, "clean_trips")


def route(run: Run[Settings]) -> str:
    """Find each trip's direct route, and from those each date's travel time factors."""
    settings, days, totals = run.dataset, run.days(), Counter[str]()
    if not settings.scenarios:
        return "no scenarios"
    router, files = router_of(run), cleaning.file_names(run)
    zones: ZonePoints | None = None
    run.clear(["routed_trips", "rejects", "row_counts", "travel_time_factors"], days)
    for day in days:
        if (trips := run.table("clean_trips", day)) is None:
            continue
        if zones is None and min(trips["pickup_zone"].null_count, trips["dropoff_zone"].null_count) < len(trips):
            zones = sample_on_roads(zones_of(run), router, settings.seed)
        routed, reason = route_trips(trips, router, zones, settings.seed, settings.cleaning.max_road_distance_m)
        rejects = trip_rejects(trips, reason, files)
        rejected = {row["reason"]: row["rows"] for row in rejects["reject_counts"].to_pylist()}
        run.write("rejects", day, rejects["rejects"])
        run.write("routed_trips", day, routed.sort_by("trip_id"))
        run.count_rows(day, "route", len(trips), len(routed), rejected)
        totals.update(rejected, routed=len(routed))
        try:
            if len(routed):
                run.write("travel_time_factors", day, _calibrated(routed, settings))
        except InputError as error:
            run.end_day(day, "failed", str(error))
    return ", ".join(f"{count:,} {outcome}" for outcome, count in totals.most_common())


def simulate(run: Run[Settings], index: int) -> str:
    if not run.dataset.scenarios:
        return "no scenarios"
    scenario, router, days = run.dataset.scenarios[index], router_of(run), run.days()
    finder = nearest.index if scenario.strategy == "index" else nearest_spark.finder(scenario.strategy, spark.session())
    run.clear(OUTCOME_TABLES.values(), days)
    served = requests = routed = 0
    for day in days:
        if (trips := run.table("routed_trips", day)) is None:
            continue
        factors = factors_of(run, day)
        outcome = simulation.simulate(trips, scenario, router, factors, finder=finder, folder=run.dataset.file.parent)
        for part, table in OUTCOME_TABLES.items():
            rows = getattr(outcome, part)
            run.write(table, day, rows.append_column("scenario", pa.repeat(scenario.name, len(rows))))
        served, requests = served + outcome.summary["served"][0].as_py(), requests + len(outcome.rides)
        routed += len(trips)
    split = f" ({routed:,} trips, and {requests - routed:,} more requests from parties too large for one taxi)"
    return f"{scenario.name}: served {served:,} of {requests:,} requests" + split * (requests > routed)


def factors_of(run: Run[Settings], day: date) -> TravelFactors:
    rows = sorted(run.read("travel_time_factors", day), key=lambda row: row["hour"])
    return TravelFactors(run.dataset.zone, tuple(row["factor"] for row in rows))


def _calibrated(trips: pa.Table, settings: Settings) -> pa.Table:
    left, arrived, asked = (
        keys.floats(trips[name].cast(pa.int64()).cast(pa.float64(), safe=False)) / keys.MICROSECONDS
        for name in ("pickup_time", "dropoff_time", "request_time")
    )
    observed = np.where(np.isnan(left), asked, left), arrived - left, keys.floats(trips["free_flow_s"])
    if settings.travel_time_factor == "auto":
        return fit_factors(*observed, settings.zone).table
    return describe_factors(TravelFactors.constant(settings.zone, settings.travel_time_factor), *observed)
