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
from wayline.geodesy import Flags
from wayline.pipeline import clean as cleaning
from wayline.roads.router import Router
from wayline.roads.spread import SpreadRouter
from wayline.runs.run import Run
from wayline.taxi.cleaning.rules import trip_rejects
from wayline.taxi.routing.calibration import PLAUSIBLE_S, TravelFactors, describe_factors, fit_factors, likely_scales
from wayline.taxi.routing.demand import OF_ROADS, OF_TRIPS, UNPLACED, minimum_fleet, rows_hash
from wayline.taxi.routing.reference import ROADS, opener_of, zones_of
from wayline.taxi.routing.rounding import Times, known_times
from wayline.taxi.routing.routes import route_trips
from wayline.taxi.routing.zones import ZonePoints, sample_on_roads
from wayline.taxi.settings import Settings

SPREAD_ERROR = 0.06
"""Real places cluster, so taxis drive less than between drawn ones. Manhattan's need 4.5% fewer taxis."""


def route(run: Run[Settings]) -> str:
    settings, days, totals, files = run.dataset, run.days(), Counter[str](), cleaning.file_names(run)
    zones: dict[str | None, ZonePoints] = {}
    for day in days:
        if (trips := run.table("clean_trips", day)) is None:
            continue
        demand: dict[str, Any] = dict.fromkeys(run.contracts["taxi_demand"].columns)
        demand["trips_hash"] = rows_hash(trips, OF_TRIPS)
        if settings.scenarios:
            router, times = SpreadRouter(opener_of(run, day)), known_times(trips, day, settings.zone)
            has_zones = min(trips["pickup_zone"].null_count, trips["dropoff_zone"].null_count) < len(trips)
            if has_zones and router.roads not in zones:
                zones[router.roads] = sample_on_roads(zones_of(run), router, settings.seed)
            routed, reason = route_trips(trips, times, router, zones.get(router.roads), settings)
            rejects = trip_rejects(trips, reason, files)
            rejected = {row["reason"]: row["rows"] for row in rejects["reject_counts"].to_pylist()}
            run.write("rejects", day, rejects["rejects"])
            run.write("routed_trips", day, routed.sort_by("trip_id"))
            run.count_rows(day, "route", len(trips), len(routed), rejected)
            totals.update(rejected, routed=len(routed))
            demand |= _counts(run, day, routed, times, reason == KEPT)
            try:
                demand |= _on_roads(run, day, routed, times, reason == KEPT, router)
            except InputError as error:
                run.end_day(day, "failed", str(error))
        run.write("taxi_demand", day, [demand])
    return ", ".join(f"{count:,} {outcome}" for outcome, count in totals.most_common()) or "no scenarios"


def _counts(run: Run[Settings], day: date, routed: pa.Table, times: Times, is_routed: Flags) -> dict[str, Any]:
    unplaced = sum(row["rows"] for row in run.read("row_counts", day) if row["reason"] in UNPLACED)
    taken_s = np.clip(times.duration_s, 0, PLAUSIBLE_S[1] / 2)
    taken_s[np.isnan(taken_s)] = np.nanmean(taken_s) if np.nansum(taken_s) else 1
    return {
        "trips": len(routed),
        "never_offered": unplaced + len(is_routed) - len(routed),
        "offered_time_share": taken_s[is_routed].sum() / (taken_s.mean() * (len(taken_s) + unplaced) or 1),
        "parties_assumed": int(keys.flags(routed["party_assumed"]).sum()),
        "places_drawn": int(keys.flags(routed["sampled"]).sum()),
        "times_drawn": int((times.step_s[is_routed] > 0).sum()),
        "rounded_to_s": int(times.step_s.max()) or None,
    }


def _on_roads(
    run: Run[Settings], day: date, routed: pa.Table, times: Times, is_routed: Flags, router: Router
) -> dict[str, Any]:
    if not len(routed):
        return {"roads_hash": ""}
    settings, step_s = run.dataset, times.duration_step_s[is_routed].mean()
    observed = (times.left_s[is_routed], keys.floats(routed["duration_s"]), keys.floats(routed["free_flow_s"]))
    if settings.travel_time_factor == "auto":
        table = fit_factors(*observed, settings.zone).table
    else:
        table = describe_factors(TravelFactors.constant(settings.zone, settings.travel_time_factor), *observed)
    run.write("travel_time_factors", day, table)
    factors, files = factors_of(run, day), [row["sha256"] for row in run.load(ROADS)["inputs"]]
    low, high = likely_scales(factors, *observed, step_s)
    return {
        "time_scale_low": low * (1 - SPREAD_ERROR * keys.flags(routed["sampled"]).mean()),
        "time_scale_high": high,
        "roads_hash": fingerprint(files, rows_hash(routed, OF_ROADS), factors.by_hour, factors.timezone),
        "minimum_fleet": minimum_fleet(routed, router, factors),
    }


def factors_of(run: Run[Settings], day: date) -> TravelFactors:
    rows = sorted(run.read("travel_time_factors", day), key=lambda row: row["hour"])
    return TravelFactors(run.dataset.zone, tuple(row["factor"] for row in rows))
