"""What a date's trips on one pattern show together: where buses stand, and for how long.

Pings are taken by the clock, so they gather wherever time is spent. Counting them along the path measures the mean
wait at each stop and signal, without timing a single one.
"""

from typing import NamedTuple

import numpy as np

from wayline.compiled import compiled
from wayline.geodesy import Floats, Ints
from wayline.transit.visits.motion import Bus
from wayline.transit.visits.progress import Progress

BIN_M = 25.0
ZONE_M = 25.0
"""Time spent this near a stop is spent at it."""
CREEP_M = 2.0
"""Less than this between two pings is no movement, even without noise."""
LONGEST_STEP_S = 120.0


class Habits(NamedTuple):
    stand_m: Floats
    """For each stop, where along the path buses stand."""
    served: Floats
    dwell_s: Floats
    wander_m: float
    """How far the position of a standing bus moves, by noise alone."""
    signals: Floats
    """The expected number of stands away from stops, up to the start of each bin."""


@compiled
def learn(progress: Progress, trips: Ints, stops_m: Floats, bus: Bus) -> Habits:
    bins = int((stops_m[-1] + ZONE_M) // BIN_M) + 2
    passes, between_s = np.zeros(bins + 1), np.zeros(bins)
    at_stop_s, offsets, stands = np.zeros(len(stops_m)), np.zeros(len(stops_m)), np.zeros(len(stops_m))
    along_m, seconds = progress.along_m, progress.seconds
    noise, still = 0.0, 0
    for k in trips:
        first, last, stop, counted = progress.edges[k], progress.edges[k + 1] - 1, 0, -1
        if last <= first:
            continue
        passes[min(int(along_m[first] // BIN_M), bins)] += 1
        passes[min(int(along_m[last] // BIN_M) + 1, bins)] -= 1
        for i in range(first + 1, last):
            if along_m[i + 1] - along_m[i] < CREEP_M:
                noise, still = noise + progress.moved_m[i] ** 2, still + 1
            spent_s = min((seconds[i + 1] - seconds[i - 1]) / 2, LONGEST_STEP_S)
            while stop + 1 < len(stops_m) and stops_m[stop + 1] - along_m[i] < along_m[i] - stops_m[stop]:
                stop += 1
            if abs(along_m[i] - stops_m[stop]) <= ZONE_M:
                at_stop_s[stop] += spent_s
                is_still = along_m[i + 1] - along_m[i] < CREEP_M or progress.speed_mps[i] < 0.5
                if counted != stop and (is_still or spent_s >= bus.dwell_s):
                    offsets[stop], stands[stop], counted = (
                        offsets[stop] + along_m[i] - stops_m[stop],
                        stands[stop] + 1,
                        stop,
                    )
            elif along_m[i] < (bins - 1) * BIN_M:
                between_s[int(along_m[i] // BIN_M)] += spent_s
    passes = np.cumsum(passes)

    usual_s = bus.served * (bus.doors_s + bus.dwell_s)
    served, dwell_s = np.empty(len(stops_m)), np.empty(len(stops_m))
    for stop in range(len(stops_m)):
        seen = passes[int(stops_m[stop] // BIN_M)]
        lost_s = max(at_stop_s[stop] - seen * 3 * ZONE_M / bus.cruise_mps, 0.0)
        ratio = (lost_s / usual_s + bus.prior_trips) / (seen + bus.prior_trips)
        served[stop] = min(max(bus.served * np.sqrt(ratio), 0.1), 0.95)
        dwell_s[stop] = max(ratio * usual_s / served[stop] - bus.doors_s, bus.doors_s)
    signals = np.zeros(bins + 1)
    for b in range(bins):
        held = (between_s[b] - passes[b] * BIN_M / bus.cruise_mps) / bus.signal_wait_s
        expected = (max(held, 0.0) + bus.prior_trips * BIN_M / bus.signal_spacing_m) / (passes[b] + bus.prior_trips)
        signals[b + 1] = signals[b] + expected
    stand_m = stops_m + offsets / (stands + 2)
    for stop in range(1, len(stand_m)):
        stand_m[stop] = max(stand_m[stop], stand_m[stop - 1])
    return Habits(stand_m, served, dwell_s, CREEP_M + 4 * np.sqrt(noise / max(still, 1)), signals)


@compiled
def signals_until(habits: Habits, along_m: float) -> float:
    place = min(max(along_m / BIN_M, 0.0), len(habits.signals) - 1.001)
    b = int(place)
    return habits.signals[b] + (place - b) * (habits.signals[b + 1] - habits.signals[b])
