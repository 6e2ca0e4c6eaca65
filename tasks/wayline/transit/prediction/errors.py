"""Learns from the day's own errors how far arrivals fall from the model's times, in units of the model's spread.

Every minute it notes some predictions of each vehicle, and counts their errors when the vehicle arrives.
"""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import Floats
from wayline.machine.compiled import compiled_lean
from wayline.transit.prediction.runs import Records, layout
from wayline.transit.reference.modes import MODES

HORIZONS_S = (40.0, 120.0, 270.0, 540.0, 1080.0, 2160.0)
KINDS = 2 * len(MODES)
"""For each mode: on the trip that it drives, and on one that it has yet to begin."""
BINS, BIN = 81, 0.1
"""Errors are counted by their inverse hyperbolic sine."""
LEVELS = 41
TRIAL = layout("run index kind", "arrival_s spread_s")
"""A noted prediction. It is unused while `spread_s` is 0."""
_EDGES = np.sinh((np.arange(BINS + 1) - BINS / 2) * BIN)
_AT_FIRST = np.diff(1 / (1 + np.exp(-2 * np.arcsinh(_EDGES))))
"""Student's t with two degrees of freedom, about as wide in its middle as a standard normal distribution."""
BORROWED = 30
"""What that counts for, and what the errors of all horizons count for at each."""


class Errors(NamedTuple):
    counts: Floats
    """(kind, horizon, bin)."""
    quantiles: Floats
    """(kind, horizon, level), for evenly spaced levels from 0 to 1."""
    pooled: Floats
    """Work space, by bin."""


def no_errors() -> Errors:
    errors = Errors(
        np.zeros((KINDS, len(HORIZONS_S), BINS)), np.zeros((KINDS, len(HORIZONS_S), LEVELS)), np.zeros(BINS)
    )
    revise(errors, 1.0)
    return errors


@compiled_lean
def revise(errors: Errors, kept: float) -> None:
    """Let the errors so far count for this share, and take the quantiles afresh."""
    counts, pooled = errors.counts, errors.pooled
    for kind in range(KINDS):
        total = float(BORROWED)
        for place in range(BINS):
            pooled[place] = BORROWED * _AT_FIRST[place]
            for horizon in range(len(HORIZONS_S)):
                counts[kind, horizon, place] *= kept
                pooled[place] += counts[kind, horizon, place]
                total += counts[kind, horizon, place]
        for horizon in range(len(HORIZONS_S)):
            own, place, below = counts[kind, horizon], 0, 0.0
            whole, here = own.sum() + BORROWED, own[0] + BORROWED * pooled[0] / total
            for n in range(LEVELS):
                wanted = whole * min(max(n / (LEVELS - 1), 0.005), 0.995)
                while below + here < wanted:
                    below, place = below + here, place + 1
                    here = own[place] + BORROWED * pooled[place] / total
                width = _EDGES[place + 1] - _EDGES[place]
                errors.quantiles[kind, horizon, n] = _EDGES[place] + width * (wanted - below) / here


@compiled_lean
def horizon_of(ahead_s: float) -> tuple[int, float]:
    """The horizon before this time, and the share of the way to the next."""
    n = 0
    while n + 2 < len(HORIZONS_S) and HORIZONS_S[n + 1] < ahead_s:
        n += 1
    return n, min(max((ahead_s - HORIZONS_S[n]) / (HORIZONS_S[n + 1] - HORIZONS_S[n]), 0.0), 1.0)


@compiled_lean
def note_trials(trials: Records, stops: Records, seen_s: float) -> None:
    """For each horizon that has none open, the stop nearest to it. One that is no longer ahead is given up."""
    for horizon in range(len(HORIZONS_S)):
        trial, best, least, is_open = trials[horizon], -1, 0.6, False
        for n in range(len(stops)):
            is_open |= stops[n]["run"] == trial["run"] and stops[n]["index"] <= trial["index"]
            ratio = max(stops[n]["arrival_s"] - seen_s, 20.0) / HORIZONS_S[horizon]
            if stops[n]["index"] and 0.5 < ratio < 2 and abs(np.log(ratio)) < least:
                best, least = n, abs(np.log(ratio))
        if not (is_open and trial["spread_s"]):
            trial["spread_s"] = 0
            if best >= 0:
                trial["run"], trial["index"], trial["kind"] = (
                    stops[best]["run"],
                    stops[best]["index"],
                    stops[best]["kind"],
                )
                trial["arrival_s"], trial["spread_s"] = stops[best]["arrival_s"], stops[best]["spread_s"]


@compiled_lean
def judge_trials(trials: Records, run: int, first: int, end: int, passed_s: Floats, errors: Errors) -> None:
    """The vehicle has reached the stops from `first` up to `end`."""
    for horizon in range(len(HORIZONS_S)):
        trial = trials[horizon]
        if trial["spread_s"] and trial["run"] == run and first <= trial["index"] < end:
            error = (passed_s[trial["index"]] - trial["arrival_s"]) / trial["spread_s"]
            if np.isfinite(error):
                place = min(max(round(np.arcsinh(error) / BIN) + BINS // 2, 0), BINS - 1)
                errors.counts[trial["kind"], horizon, place] += 1
            trial["spread_s"] = 0


@compiled_lean
def error_at(errors: Errors, kind: int, horizon: int, share: float, level: float) -> float:
    place = level * (LEVELS - 1)
    n, q = min(int(place), LEVELS - 2), errors.quantiles
    near = q[kind, horizon, n] + (place - n) * (q[kind, horizon, n + 1] - q[kind, horizon, n])
    far = q[kind, horizon + 1, n] + (place - n) * (q[kind, horizon + 1, n + 1] - q[kind, horizon + 1, n])
    return float(near + share * (far - near))


@compiled_lean
def level_of(errors: Errors, kind: int, horizon: int, share: float, error: float) -> float:
    """The share of errors that are smaller."""
    below = error_at(errors, kind, horizon, share, 0.0)
    if error <= below:
        return 0.0
    for n in range(1, LEVELS):
        above = error_at(errors, kind, horizon, share, n / (LEVELS - 1))
        if error < above:
            return (n - 1 + (error - below) / (above - below)) / (LEVELS - 1)
        below = above
    return 1.0
