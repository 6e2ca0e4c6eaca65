"""Puts one date's trips on the roads, and finds each one's direct route."""

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from wayline import keys
from wayline.cleaning import KEPT, Reason
from wayline.geodesy import Flags, Floats, Ints
from wayline.roads.router import Router
from wayline.taxi.ingest.layout import ENDS
from wayline.taxi.routing.calibration import local_hours
from wayline.taxi.routing.centres import areas_behind
from wayline.taxi.routing.durations import likely_durations
from wayline.taxi.routing.rounding import Times
from wayline.taxi.routing.zones import ZonePoints, sample_on_roads
from wayline.taxi.settings import Settings

CARRIED = ("passengers", "party_assumed", "source_file_id", "source_row", "extra")
TIME, DURATION = len(ENDS), len(ENDS) + 1
"""What is drawn for a trip, after its two places."""
PLACES_IN_AN_AREA = 60


def route_trips(
    trips: pa.Table, times: Times, router: Router, zones: ZonePoints | None, settings: Settings
) -> tuple[pa.Table, Ints]:
    """The trips that can be driven, as the simulator takes them; and for each of `trips`, a reason or `KEPT`."""
    places, sampled = _places(trips, router, zones, settings.seed)
    reason = np.full(len(trips), KEPT)
    for place, is_drawn in zip(places, sampled, strict=True):
        asked, away_m = ~is_drawn & (reason == KEPT), np.zeros(len(trips))
        if asked.any():
            place[asked], away_m[asked] = router.snap(place[asked])
        reason[~(away_m <= settings.cleaning.max_road_distance_m) | np.isnan(place[:, 0])] = Reason.OFF_NETWORK
    on_road = reason == KEPT
    seconds, metres = np.full((2, len(trips)), np.nan)
    if on_road.any():
        seconds[on_road], metres[on_road] = router.pairs(places[0][on_road], places[1][on_road])
    reason[on_road & np.isnan(seconds)] = Reason.NO_ROUTE

    duration_s = times.duration_s.copy()
    if (rough := (times.duration_step_s > 0) & (seconds > 0) & np.isfinite(duration_s)).any():
        hours, draws = local_hours(times.left_s[rough], settings.zone), _shares(trips, settings.seed, DURATION)[rough]
        duration_s[rough] = likely_durations(
            duration_s[rough], times.duration_step_s[rough], seconds[rough], hours, draws
        )
    asked_s = times.earliest_s + (times.latest_s - times.earliest_s) * _shares(trips, settings.seed, TIME)
    asked_us = np.where(times.step_s > 0, asked_s.round() * keys.MICROSECONDS, 0).astype(np.int64)
    asked_us = np.where(times.step_s > 0, asked_us, keys.integers(trips["request_time"]))

    columns = {name: trips[name] for name in CARRIED} | {"trip_id": trips["object_id"], "sampled": sampled.any(axis=0)}
    for end, place in zip(ENDS, places, strict=True):
        columns |= {f"{end}_lon": place[:, 0].copy(), f"{end}_lat": place[:, 1].copy()}
    columns |= {"request_time": pa.array(asked_us, keys.INSTANT), "duration_s": pa.array(duration_s, from_pandas=True)}
    columns |= {"earliest_s": times.earliest_s, "latest_s": times.latest_s}
    return pa.table(columns | {"free_flow_s": seconds, "direct_m": metres}).filter(reason == KEPT), reason


def _places(trips: pa.Table, router: Router, zones: ZonePoints | None, seed: int) -> tuple[Floats, Flags]:
    """For each end, the places and whether they are drawn. A drawn one is on a road, or else NaN."""
    places = np.array([[keys.floats(trips[f"{end}_{axis}"]) for axis in ("lon", "lat")] for end in ENDS])
    places, draws = places.transpose(0, 2, 1).copy(), np.array([_draws(trips, seed, end) for end in range(len(ENDS))])
    sampled = np.array([keys.flags(trips[f"{end}_zone"].is_valid()) for end in ENDS])
    for number, (end, by_zone) in enumerate(zip(ENDS, sampled, strict=True)):
        if zones is not None and by_zone.any():
            ids = trips[f"{end}_zone"].filter(by_zone).combine_chunks()
            places[number, by_zone] = np.column_stack(zones.pick(ids, draws[number, by_zone]))
    # All files are tried together first, since each may be too small to tell.
    files = keys.integers(trips["source_file_id"])
    for among in [np.ones(len(trips), bool), *(files == own for own in np.unique(files) if (files != own).any())]:
        if found := areas_behind(places[given := ~sampled & among], router):
            areas, rows = found
            within = sample_on_roads(areas, router, seed, PLACES_IN_AN_AREA)
            places[given] = np.column_stack(within.pick(areas["tile_id"].take(rows), draws[given]))
            sampled |= given
    return places, sampled


def _draws(trips: pa.Table, seed: int, what: int) -> NDArray[np.uint64]:
    """A random number for each trip that depends on no other trip."""
    salt = np.random.default_rng([seed, what]).integers(1 << 62)
    return pd.util.hash_array((keys.integers(trips["request_time"]) + keys.integers(trips["source_row"])) ^ salt)


def _shares(trips: pa.Table, seed: int, what: int) -> Floats:
    return _draws(trips, seed, what) / 2.0**64
