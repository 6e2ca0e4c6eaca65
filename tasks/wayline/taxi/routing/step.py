"""The step `route`."""

from collections import Counter
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.cleaning import KEPT
from wayline.datasets.settings import fingerprint
from wayline.errors import InputError
from wayline.pipeline import clean as cleaning
from wayline.roads.spread import SpreadRouter
from wayline.runs.run import Run
from wayline.taxi.cleaning.rules import trip_rejects
from wayline.taxi.routing.calibration import TravelFactors, describe_factors, fit_factors
from wayline.taxi.routing.demand import OF_ROADS, OF_TRIPS, minimum_fleet, rows_hash
from wayline.taxi.routing.reference import ROADS, opener_of, zones_of
from wayline.taxi.routing.routes import route_trips
from wayline.taxi.routing.zones import ZonePoints, sample_on_roads
from wayline.taxi.settings import Settings


def route(run: Run[Settings]) -> str:
    settings, days, totals = run.dataset, run.days(), Counter[str]()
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
    return {"roads_hash": roads_hash, "minimum_fleet": minimum_fleet(routed, opener_of(run)(), factors)}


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
