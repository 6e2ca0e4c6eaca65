"""Likely durations of trips whose start and end are both rounded.

The difference of two rounded times is right on average, but is often 0 and never between two steps. So the ratios of
real to free-flow time are fitted by maximum likelihood, as one distribution that each hour shifts. Each trip then
draws a duration from what its own times leave of that distribution.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d, shift

from wayline.geodesy import Floats, Ints

LOG_RATIOS = np.arange(np.log(0.2), np.log(20), 0.04)
SHIFTS = np.arange(-25, 26)
SHIFT_SPREAD = 5.0
"""In steps of `LOG_RATIOS`: how much an hour is expected to differ from the date, before its own trips are seen."""
ROUNDS, STEPS_IN_A_ROUND, SMOOTHING = 3, 40, 0.7
UNEXPLAINED = 1e-6


def likely_durations(between_s: Floats, step_s: Ints, free_flow_s: Floats, hour: Ints, draws: Floats) -> Floats:
    """`draws` are from 0 to 1. A trip whose times fit no plausible ratio gets NaN."""
    durations_s = (free_flow_s[:, None] * np.exp(LOG_RATIOS)).astype(np.float32)
    # With the start anywhere in its step, the chance of a difference falls evenly with its distance from the truth.
    chances = np.maximum(1 - np.abs(durations_s - between_s[:, None]) / step_s[:, None], 0).astype(np.float32)
    hours = [np.flatnonzero(hour == own) for own in np.unique(hour)]
    by_hour, shifts = [chances[rows] + np.float32(UNEXPLAINED) for rows in hours], np.zeros(len(hours), np.int64)
    shares = np.full(len(LOG_RATIOS), 1 / len(LOG_RATIOS), np.float32)
    for _ in range(ROUNDS):
        for _ in range(STEPS_IN_A_ROUND):
            counts = np.zeros_like(shares)
            for own, by in zip(by_hour, shifts, strict=True):
                prior = _shifted(shares, by)
                counts += _shifted(prior * ((1 / (own @ prior)) @ own), -by)
            shares = gaussian_filter1d(counts / counts.sum(), SMOOTHING)
        priors = np.column_stack([_shifted(shares, by) for by in SHIFTS])
        fits = np.array([np.log(own @ priors).sum(axis=0, dtype=np.float64) for own in by_hour])
        shifts = SHIFTS[(fits - (SHIFTS / SHIFT_SPREAD) ** 2 / 2).argmax(axis=1)]
    for rows, by in zip(hours, shifts, strict=True):
        chances[rows] *= _shifted(shares, by)
    running = chances.cumsum(axis=1)
    chosen = (running < draws[:, None] * running[:, -1:]).sum(axis=1).clip(max=len(LOG_RATIOS) - 1)
    return np.where(running[:, -1] > 0, durations_s[np.arange(len(chosen)), chosen], np.nan)


def _shifted(shares: np.ndarray, by: int | np.integer) -> np.ndarray:
    return np.asarray(shift(shares, by, order=0, cval=1e-12))
