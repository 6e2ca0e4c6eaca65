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
from wayline.geodesy import Flags, Floats
from wayline.pipeline import clean as cleaning
from wayline.roads.router import Router
from wayline.roads.spread import SpreadRouter
from wayline.runs.run import Run
from wayline.taxi.cleaning.rules import trip_rejects
from wayline.taxi.ingest.layout import ENDS
from wayline.taxi.routing.calibration import (
    PLAUSIBLE_S,
    TravelFactors,
    describe_factors,
    fit_factors,
    likely_scales,
    median_error_pct,
)
from wayline.taxi.routing.demand import OF_ROADS, OF_TRIPS, UNPLACED, minimum_fleet, rows_hash
from wayline.taxi.routing.reference import ROADS, opener_of, zones_of
from wayline.taxi.routing.rounding import Times, known_times
from wayline.taxi.routing.routes import route_trips
from wayline.taxi.routing.zones import ZonePoints, sample_on_roads
from wayline.taxi.scenarios.simulation import places_of
from wayline.taxi.settings import Settings
from wayline.taxi.speeds.choice import DrivingSpeeds

EXACT_ENOUGH_S, WORTH_SPEEDS = 60, 0.95
"""Speeds are fitted to durations that are rounded no more than the first, and are used if they leave less than that
share of the error on the trips that were held out."""


def route(run: Run[Settings]) -> str:
    settings, days, totals, files = run.dataset, run.days(), Counter[str](), cleaning.file_names(run)
    zones: dict[str | None, ZonePoints] = {}
    speeds = DrivingSpeeds(settings)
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
            run.count_rows(day, "route", len(trips), len(routed), rejected)
            totals.update(rejected, routed=len(routed))
            demand |= _counts(run, day, routed, times, reason == KEPT)
            try:
                routed, found = _on_roads(run, day, routed, times, reason == KEPT, router, speeds)
                demand |= found
            except InputError as error:
                run.end_day(day, "failed", str(error))
            run.write("routed_trips", day, routed.sort_by("trip_id"))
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
    run: Run[Settings],
    day: date,
    routed: pa.Table,
    times: Times,
    is_routed: Flags,
    router: Router,
    speeds: DrivingSpeeds,
) -> tuple[pa.Table, dict[str, Any]]:
    """Also returns the trips with their direct routes at the date's speeds."""
    if not len(routed):
        return routed, {"roads_hash": ""}
    left_s, steps_s = times.left_s[is_routed], times.duration_step_s[is_routed]
    hours, hashes = _hours(run.dataset, left_s, routed), [row["sha256"] for row in run.load(ROADS)["inputs"]]
    if run.load(ROADS)["graph"] and (own := speeds.of_trips(day, routed, left_s, steps_s <= EXACT_ENOUGH_S)):
        in_traffic = SpreadRouter(opener_of(run, day, own))
        free_flow_s, direct_m = in_traffic.pairs(*(places_of(routed, end) for end in ENDS))
        rerouted = keys.with_columns(routed, free_flow_s=free_flow_s, direct_m=direct_m)
        better = keys.with_columns(_hours(run.dataset, left_s, rerouted), free_flow_mae_s=hours["free_flow_mae_s"])
        before, after = (median_error_pct(table.to_pylist()) or 0 for table in (hours, better))
        if run.dataset.speeds_file or after < WORTH_SPEEDS * before:
            run.write("driving_speeds", day, own)
            routed, hours, router = rerouted, better, in_traffic
            hashes.append(rows_hash(own, own.column_names))
    run.write("travel_time_factors", day, hours)
    factors = factors_of(run, day)
    observed = (left_s, keys.floats(routed["duration_s"]), keys.floats(routed["free_flow_s"]))
    low, high = likely_scales(factors, *observed, steps_s.mean(), keys.flags(routed["sampled"]).mean())
    return routed, {
        "time_scale_low": low,
        "time_scale_high": high,
        "roads_hash": fingerprint(hashes, rows_hash(routed, OF_ROADS), factors.by_hour, factors.timezone),
        "minimum_fleet": minimum_fleet(routed, router, factors),
    }


def _hours(settings: Settings, left_s: Floats, routed: pa.Table) -> pa.Table:
    observed = (left_s, keys.floats(routed["duration_s"]), keys.floats(routed["free_flow_s"]))
    if settings.travel_time_factor == "auto":
        return fit_factors(*observed, settings.zone).table
    return describe_factors(TravelFactors.constant(settings.zone, settings.travel_time_factor), *observed)


def factors_of(run: Run[Settings], day: date) -> TravelFactors:
    rows = sorted(run.read("travel_time_factors", day), key=lambda row: row["hour"])
    return TravelFactors(run.dataset.zone, tuple(row["factor"] for row in rows))
