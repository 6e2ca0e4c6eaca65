"""Puts one date's trips on the roads, and finds each one's direct route."""

import numpy as np
import pandas as pd
import pyarrow as pa

from wayline import keys
from wayline.cleaning import KEPT, Reason
from wayline.geodesy import Ints
from wayline.roads.router import Router
from wayline.taxi.ingest.layout import ENDS
from wayline.taxi.routing.zones import ZonePoints

CARRIED = ("request_time", "pickup_time", "dropoff_time", "passengers", "source_file_id", "source_row", "extra")


def route_trips(
    trips: pa.Table, router: Router, zones: ZonePoints | None, seed: int, max_road_distance_m: float
) -> tuple[pa.Table, Ints]:
    """The trips that can be driven, as the simulator takes them; and for each of `trips`, a reason or `KEPT`."""
    reason, sampled, places = np.full(len(trips), KEPT), np.zeros(len(trips), bool), []
    for number, end in enumerate(ENDS):
        place = np.stack([keys.floats(trips[f"{end}_lon"]), keys.floats(trips[f"{end}_lat"])], axis=1)
        by_zone = keys.flags(trips[f"{end}_zone"].is_valid())
        if zones is not None and by_zone.any():
            ids = trips[f"{end}_zone"].filter(by_zone).combine_chunks()
            place[by_zone] = np.stack(zones.pick(ids, _draws(trips, seed, number)[by_zone]), axis=1)
        asked, away_m = ~by_zone & (reason == KEPT), np.zeros(len(trips))
        if asked.any():
            place[asked], away_m[asked] = router.snap(place[asked])
        reason[~(away_m <= max_road_distance_m) | np.isnan(place[:, 0])] = Reason.OFF_NETWORK
        sampled |= by_zone
        places.append(place)
    on_road = reason == KEPT
    seconds, metres = np.full((2, len(trips)), np.nan)
    if on_road.any():
        seconds[on_road], metres[on_road] = router.pairs(places[0][on_road], places[1][on_road])
    reason[on_road & np.isnan(seconds)] = Reason.NO_ROUTE
    columns = {name: trips[name] for name in CARRIED} | {"trip_id": trips["object_id"], "sampled": sampled}
    for end, place in zip(ENDS, places, strict=True):
        columns |= {f"{end}_lon": place[:, 0].copy(), f"{end}_lat": place[:, 1].copy()}
    return pa.table(columns | {"free_flow_s": seconds, "direct_m": metres}).filter(reason == KEPT), reason


def _draws(trips: pa.Table, seed: int, end: int) -> np.ndarray:
    """A random number for each trip that depends on no other trip."""
    salt = np.random.default_rng([seed, end]).integers(1 << 62)
    return pd.util.hash_array((keys.integers(trips["request_time"]) + keys.integers(trips["source_row"])) ^ salt)
