"""What a date's trips on one pattern show together: where vehicles stand, and for how long.

Pings are taken by the clock, so they gather wherever time is spent. Counting them along the path measures the mean
wait at each stop and signal, without timing a single one.
"""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import Floats, Ints, chord_m
from wayline.machine.compiled import compiled
from wayline.transit.reference.modes import Mode
from wayline.transit.visits.progress import Fixes
from wayline.transit.visits.track import Track

BIN_M = 25.0
SCATTER = 0.5
"""How far vehicles stand from their usual spot at a stop, in `stand_spread_m`."""
ZONE = 2.5
"""Time spent within so many `stand_spread_m` of a stop is spent at it."""
PRIOR_TRIPS = 2.0
"""How many trips' worth of evidence the mode's own figures are."""
CREEP_M = 2.0
"""Less than this between two pings is no movement, even without noise."""
STANDING_M, NOISIEST_M = 15.0, 15.0
LONGEST_STEP_S = 120.0


class StopProfiles(NamedTuple):
    stand_m: Floats
    """For each stop, where along the path vehicles stand."""
    spread_m: Floats
    """How far from there a ping of one may be."""
    served: Floats
    dwell_s: Floats
    noise_m: float
    wander_m: float
    """How far the position of a standing vehicle moves, by noise alone."""
    signals: Floats
    """The expected number of stands away from stops, up to the start of each bin."""


@compiled
def learn(track: Track, fixes: Fixes, trips: Ints, stops_m: Floats, interval_s: float, mode: Mode) -> StopProfiles:
    zone_m = ZONE * mode.stand_spread_m
    bins = int((stops_m[-1] + zone_m) // BIN_M) + 2
    passes, between_s = np.zeros(bins + 1), np.zeros(bins)
    at_stop_s = np.zeros(len(stops_m))
    along_m, seconds = track.along_m, track.seconds
    for k in trips:
        first, last, stop = track.edges[k], track.edges[k + 1] - 1, 0
        if last <= first:
            continue
        passes[min(int(max(along_m[first], 0.0) // BIN_M), bins)] += 1
        passes[min(int(along_m[last] // BIN_M) + 1, bins)] -= 1
        for i in range(first + 1, last):
            spent_s = min((seconds[i + 1] - seconds[i - 1]) / 2, max(LONGEST_STEP_S, 2 * interval_s))
            while stop + 1 < len(stops_m) and stops_m[stop + 1] - along_m[i] < along_m[i] - stops_m[stop]:
                stop += 1
            if abs(along_m[i] - stops_m[stop]) <= zone_m:
                at_stop_s[stop] += spent_s
            elif 0 <= along_m[i] < (bins - 1) * BIN_M:
                between_s[int(along_m[i] // BIN_M)] += spent_s
    passes = np.cumsum(passes)

    usual_s = mode.served * (mode.doors_s + mode.dwell_s)
    served, dwell_s = np.empty(len(stops_m)), np.empty(len(stops_m))
    for stop in range(len(stops_m)):
        seen = passes[int(stops_m[stop] // BIN_M)]
        lost_s = max(at_stop_s[stop] - seen * 3 * zone_m / mode.cruise_mps, 0.0)
        ratio = (lost_s / usual_s + PRIOR_TRIPS) / (seen + PRIOR_TRIPS)
        served[stop] = min(max(mode.served * np.sqrt(ratio), 0.1), 0.95)
        dwell_s[stop] = max(ratio * usual_s / served[stop] - mode.doors_s, mode.doors_s)
    signals = np.zeros(bins + 1)
    for b in range(bins):
        held = (between_s[b] - passes[b] * BIN_M / mode.cruise_mps) / mode.signal_wait_s
        expected = (max(held, 0.0) + PRIOR_TRIPS * BIN_M / mode.signal_spacing_m) / (passes[b] + PRIOR_TRIPS)
        signals[b + 1] = signals[b] + expected
    noise_m = _noise_m(track, fixes, trips)
    spread_m = np.full(len(stops_m), np.hypot(mode.stand_spread_m * np.hypot(1, SCATTER), noise_m))
    return StopProfiles(stops_m.copy(), spread_m, served, dwell_s, noise_m, CREEP_M + noise_m, signals)


@compiled
def _noise_m(track: Track, fixes: Fixes, trips: Ints) -> float:
    """How far the position of a standing vehicle drifts within a minute, on one axis.

    Vehicles creep forwards but never sideways, so what they seem to do sideways is the receiver's error.
    """
    sideways_m, n = np.empty(len(track.row)), 0
    for k in trips:
        j = track.edges[k]
        for i in range(track.edges[k], track.edges[k + 1] - 1):
            j = max(i, j)
            while j + 1 < track.edges[k + 1] and track.along_m[j + 1] - track.along_m[i] < STANDING_M:
                if j > i and track.seconds[j + 1] - track.seconds[i] > 60:
                    break
                j += 1
            forward_m = fixes.along_m[track.row[j]] - fixes.along_m[track.row[i]]
            if j > i and not np.isnan(forward_m):
                moved_m = chord_m(fixes.points, track.row[i], fixes.points, track.row[j])
                sideways_m[n], n = np.sqrt(max(moved_m**2 - forward_m**2, 0.0)), n + 1
    return min(np.median(sideways_m[:n]) / 0.6745, NOISIEST_M) if n else 0.0


@compiled
def signals_until(profiles: StopProfiles, along_m: float) -> float:
    place = min(max(along_m / BIN_M, 0.0), len(profiles.signals) - 1.001)
    b = int(place)
    return profiles.signals[b] + (place - b) * (profiles.signals[b + 1] - profiles.signals[b])
