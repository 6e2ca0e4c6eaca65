"""Likely durations of trips whose start and end are both rounded.

The difference of two rounded times is right on average, but is often 0 and never between two steps. So the ratios of
real to free-flow time are fitted by maximum likelihood, as one distribution that each hour shifts. Each trip then
draws a duration from what its own times leave of that distribution.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d, shift

from wayline.geodesy import Floats, Ints

LOG_RATIOS = np.arange(np.log(0.2), np.log(20), 0.04)
POWERS, TRIPS_FOR_A_POWER = (1.0, 0.9, 0.8, 0.7, 0.6), 20_000
"""Durations grow with one of these powers of the free-flow time, since short trips are the slower."""
SHIFTS, SHIFT_SPREAD = np.arange(-25, 26), 5.0
"""In steps of `LOG_RATIOS`: how far an hour may lie from the date, and how far it is expected to."""
USUAL_SPREAD = 0.3
"""The fit starts from Student's distribution of this width. Trips much shorter than a step tell only their mean."""
ROUNDS, STEPS_IN_A_ROUND = 3, 15
UNEXPLAINED = np.float32(1e-6)


def likely_durations(between_s: Floats, step_s: Ints, free_flow_s: Floats, hour: Ints, draws: Floats) -> Floats:
    """`draws` are from 0 to 1. A trip whose times fit no plausible ratio gets NaN."""
    usual_s, some = np.median(free_flow_s), draws < TRIPS_FOR_A_POWER / len(draws)
    bases = [usual_s * (free_flow_s / usual_s) ** power for power in POWERS]
    base_s = max(bases, key=lambda own: _fit(between_s[some], step_s[some], own[some], hour[some])[1])
    running = _fit(between_s, step_s, base_s, hour)[0].cumsum(axis=1)
    chosen = (running < draws[:, None] * running[:, -1:]).sum(axis=1).clip(max=len(LOG_RATIOS) - 1)
    return np.where(running[:, -1] > 0, base_s * np.exp(LOG_RATIOS[chosen]), np.nan)


def _fit(between_s: Floats, step_s: Ints, base_s: Floats, hour: Ints) -> tuple[np.ndarray, float]:
    """How likely each ratio to the base is for each trip, and the logarithm of the likelihood of all."""
    # With the start anywhere in its step, the chance of a difference falls evenly with its distance from the truth.
    off_s = np.abs(base_s[:, None] * np.exp(LOG_RATIOS) - between_s[:, None])
    chances = np.maximum(1 - off_s / step_s[:, None], 0).astype(np.float32)
    hours = [np.flatnonzero(hour == own) for own in np.unique(hour)]
    by_hour, shifts = [chances[rows] + UNEXPLAINED for rows in hours], np.zeros(len(hours), np.int64)
    mean = max(np.minimum(between_s, 10 * base_s + step_s).sum() / base_s.sum(), np.exp(LOG_RATIOS[0]))
    shares = ((1 + ((LOG_RATIOS - np.log(mean)) / USUAL_SPREAD) ** 2 / 4) ** -2.5).astype(np.float32)
    for _ in range(ROUNDS):
        for _ in range(STEPS_IN_A_ROUND):
            counts = np.zeros_like(shares)
            for own, by in zip(by_hour, shifts, strict=True):
                prior = _shifted(shares, by)
                counts += _shifted(prior * ((1 / (own @ prior)) @ own), -by)
            shares = counts / counts.sum()
        shares = gaussian_filter1d(shares, 1)
        priors = np.column_stack([_shifted(shares, by) for by in SHIFTS])
        fits = np.array([np.log(own @ priors).sum(axis=0, dtype=np.float64) for own in by_hour])
        fits -= (SHIFTS / SHIFT_SPREAD) ** 2 / 2
        shifts = SHIFTS[fits.argmax(axis=1)]
    for rows, by in zip(hours, shifts, strict=True):
        chances[rows] *= _shifted(shares, by)
    return chances, float(fits.max(axis=1).sum())


def _shifted(shares: np.ndarray, by: int | np.integer) -> np.ndarray:
    return np.asarray(shift(shares, by, order=0, cval=1e-12))
