"""A first pair of scenarios for taxi trips."""

import math

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.geodesy import Floats, distance_m
from wayline.inspection.draft import Draft
from wayline.roads.path_cover import fewest_vehicles, pooled_guess

_USUAL_TRIP_US = 900 * keys.MICROSECONDS
_LONGEST_TRIP_US = 12 * _USUAL_TRIP_US
_FEWEST_TAXIS = 5
_AROUND_PEAK_S = 3600
_SQUARES_ACROSS = 30


def set_scenarios(trips: pa.Table | None, draft: Draft) -> None:
    if trips is None or trips["pickup_time"].null_count == len(trips):
        taxis, why = 100, "the trips could not be read yet"
    else:
        fewest = _fewest_taxis(trips.filter(trips["pickup_time"].is_valid()))
        guess = max(pooled_guess(fewest), _FEWEST_TAXIS)
        step = 10 ** max(len(str(guess)) - 2, 0)
        taxis = math.ceil(guess / step) * step
        why = f"without pooling the peak needs about {fewest:,}. To find the number, write taxis: {{serve: 0.95}}"
    policies = {"pooled": "optimal", "baseline": "greedy"}
    scenarios = [{"name": name, "policy": policy, "taxis": taxis} for name, policy in policies.items()]
    draft.guess("scenarios", scenarios, why, f"{taxis:,} taxis")


def _fewest_taxis(trips: pa.Table) -> int:
    """For the hours around the peak. An empty drive goes as the crow flies, at the trips' usual speed by that line."""
    start = keys.integers(trips["pickup_time"])
    length = keys.integers(trips["dropoff_time"], 0) - start
    end = start + np.where((length > 0) & (length < _LONGEST_TRIP_US), length, _USUAL_TRIP_US)
    start_s, end_s = start / keys.MICROSECONDS, end / keys.MICROSECONDS
    under_way = np.arange(len(start)) - np.searchsorted(np.sort(end_s), np.sort(start_s), "right")
    near = np.abs(start_s - np.sort(start_s)[under_way.argmax()]) <= _AROUND_PEAK_S
    start_s, end_s = start_s[near], end_s[near]
    lon, lat = (
        _usual(np.stack([keys.floats(trips[f"{own}_{axis}"])[near] for own in ("pickup", "dropoff")]))
        for axis in ("lon", "lat")
    )
    speed_mps = max(np.median(distance_m(lon[0], lat[0], lon[1], lat[1]) / (end_s - start_s)), 1)
    squares = [((axis - axis.min()) / (np.ptp(axis) or 1) * _SQUARES_ACROSS).round() for axis in (lon, lat)]
    _, first, square = np.unique(squares[0] * (_SQUARES_ACROSS + 1) + squares[1], True, True)
    lon, lat, (origin, destination) = lon.ravel()[first], lat.ravel()[first], square.reshape(2, -1)
    seconds = (distance_m(lon[:, None], lat[:, None], lon, lat) / speed_mps).astype(np.float32)
    return fewest_vehicles(start_s, end_s, origin, destination, seconds, np.ones(len(start_s)))


def _usual(degrees: Floats) -> Floats:
    """With the middle for a coordinate that is missing, and none far outside."""
    if not (known := np.isfinite(degrees) & (degrees != 0)).any():
        return np.zeros_like(degrees)
    low, middle, high = np.percentile(degrees[known], [2, 50, 98])
    return np.where(known, degrees.clip(low, high), middle)
