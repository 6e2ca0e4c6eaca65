"""The taxi steps up to the scenarios: ingest, clean and route."""

from collections import Counter
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from wayline import keys
from wayline.cleaning import KEPT
from wayline.datasets.settings import fingerprint
from wayline.errors import InputError, SettingsError
from wayline.flows.steps import TILES, tile_area
from wayline.pipeline import clean as cleaning
from wayline.pipeline import ingest as ingesting
from wayline.pipeline.hashes import layer_hash
from wayline.pipeline.inputs import input_row
from wayline.pipeline.raw import Layout
from wayline.roads.spread import SpreadRouter
from wayline.runs.run import Run
from wayline.taxi.calibration import TravelFactors, describe_factors, fit_factors
from wayline.taxi.demand import OF_ROADS, OF_TRIPS, minimum_fleet, rows_hash
from wayline.taxi.layout import FIELDS, require_places, with_request_time
from wayline.taxi.reference import ROADS, opener_of, road_area, router_of, zones_of
from wayline.taxi.routing import route_trips
from wayline.taxi.rules import CleanKernel, trip_rejects
from wayline.taxi.settings import Settings
from wayline.taxi.zones import ZonePoints, sample_on_roads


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
    """Find each trip's direct route, and from those each date's travel time factors and minimum fleet."""
    settings, days, totals = run.dataset, run.days(), Counter[str]()
    run.clear(["routed_trips", "rejects", "row_counts", "travel_time_factors", "taxi_demand"], days)
    router, files = SpreadRouter(opener_of(run)) if settings.scenarios else None, cleaning.file_names(run)
    zones: ZonePoints | None = None
    for day in days:
        if (trips := run.table("clean_trips", day)) is None:
            continue
        demand: dict[str, Any] = dict.fromkeys(run.contracts["taxi_demand"].columns)
        demand["trips_hash"] = rows_hash(trips, OF_TRIPS)
        if router:
            if zones is None and min(trips["pickup_zone"].null_count, trips["dropoff_zone"].null_count) < len(trips):
                zones = sample_on_roads(zones_of(run), router, settings.seed)
            routed, reason = route_trips(trips, router, zones, settings.seed, settings.cleaning.max_road_distance_m)
            rejects = trip_rejects(trips, reason, files)
            rejected = {row["reason"]: row["rows"] for row in rejects["reject_counts"].to_pylist()}
            run.write("rejects", day, rejects["rejects"])
            run.write("routed_trips", day, routed.sort_by("trip_id"))
            run.count_rows(day, "route", len(trips), len(routed), rejected)
            totals.update(rejected, routed=len(routed))
            assumed = keys.flags(trips["party_assumed"])[reason == KEPT].sum()
            try:
                demand |= {"trips": len(routed), "parties_assumed": int(assumed)} | _on_roads(run, day, routed)
            except InputError as error:
                run.end_day(day, "failed", str(error))
        run.write("taxi_demand", day, [demand])
    return ", ".join(f"{count:,} {outcome}" for outcome, count in totals.most_common()) or "no scenarios"


def _on_roads(run: Run[Settings], day: date, routed: pa.Table) -> dict[str, Any]:
    if not len(routed):
        return {"roads_hash": ""}
    run.write("travel_time_factors", day, _calibrated(routed, run.dataset))
    factors, files = factors_of(run, day), [row["sha256"] for row in run.load(ROADS)["inputs"]]
    roads_hash = fingerprint(files, rows_hash(routed, OF_ROADS), factors.by_hour, factors.timezone)
    return {"roads_hash": roads_hash, "minimum_fleet": minimum_fleet(routed, router_of(run), factors)}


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
