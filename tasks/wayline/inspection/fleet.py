"""A first pair of scenarios for taxi trips."""

import math

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.inspection.draft import Draft

_USUAL_TRIP_US = 900 * keys.MICROSECONDS
_LONGEST_TRIP_US = 12 * _USUAL_TRIP_US
_FEWEST_TAXIS = 5


def set_scenarios(trips: pa.Table | None, draft: Draft) -> None:
    if trips is None or trips["pickup_time"].null_count == len(trips):
        taxis, why = 100, "the trips could not be read yet"
    else:
        peak = max(_most_at_once(trips), _FEWEST_TAXIS)
        step = 10 ** max(len(str(peak)) - 2, 0)
        taxis, why = math.ceil(peak / step) * step, "about as many as the most trips that were under way at once"
    policies = {"pooled": "optimal", "baseline": "greedy"}
    scenarios = [{"name": name, "policy": policy, "taxis": taxis} for name, policy in policies.items()]
    draft.guess("scenarios", scenarios, why, f"{taxis:,} taxis")


def _most_at_once(trips: pa.Table) -> int:
    trips = trips.filter(trips["pickup_time"].is_valid())
    start = keys.integers(trips["pickup_time"])
    length = keys.integers(trips["dropoff_time"], 0) - start
    end = start + np.where((length > 0) & (length < _LONGEST_TRIP_US), length, _USUAL_TRIP_US)
    return int((np.arange(1, len(start) + 1) - np.searchsorted(np.sort(end), np.sort(start), "right")).max())
