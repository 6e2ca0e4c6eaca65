"""Times that the publisher has rounded: recognising them, and what they leave known of each trip."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Floats, Ints
from wayline.taxi.ingest.layout import TIMES
from wayline.taxi.routing.calibration import seconds

STEPS_S = (3600, 1800, 1200, 900, 600, 300)
"""A whole minute is too short to matter beside a wait."""
LEAST_TRIPS, LEAST_INSTANTS, LEAST_TIED = 30, 4, 0.1
"""A few round times, or ones that no two trips share, are taken as they are. Fewer instants need more trips."""
LEAST_AT_ONCE = 2
"""So many trips that end at the round time at which they begin prove rounding, however few the others are."""
LEAST_ROUND, LEAST_ON_STEP = 0.4, 0.8
"""The share of a file's times that must be on the finest step, which is twice that of times in whole minutes. Then the
share of those that must be on a coarser one, of which at most half are by chance."""
AGREEING = (0.7, 1.4)
"""A column of durations is believed if its sum is in this proportion to that of the times. It may be in minutes."""


@dataclass(frozen=True)
class Times:
    """Of each trip, in seconds. A value that is not known is NaN."""

    earliest_s: Floats
    latest_s: Floats
    """The bounds of its request."""
    left_s: Floats
    duration_s: Floats
    duration_step_s: Ints
    """Where the duration is only a difference of rounded times, their step. Otherwise 0."""
    step_s: Ints
    """That of its request, or 0."""


def known_times(trips: pa.Table, day: date, zone: str) -> Times:
    """Rounding is taken to be to the nearest step. A request stays on its date."""
    asked, left, arrived = (seconds(trips[name]) for name in TIMES)
    files, stated = keys.integers(trips["source_file_id"]), keys.floats(trips["duration_s"]).copy()
    step, left_step, arrived_step = steps = np.zeros((3, len(trips)), np.int64)
    for file in np.unique(files):
        own = files == file
        steps[:, own] = _file_steps(np.array([_local_s(trips[name].filter(own), zone) for name in TIMES]))
        both = own & np.isfinite(stated + arrived - left)
        if both.any() and not _agrees(stated[both], (arrived - left)[both], left_step[both].max()):
            stated[own] = np.nan
    stated[~(stated > 0)] = np.nan
    earliest, latest = asked - step / 2, asked + step / 2
    # The end and the duration narrow the start, where they do not contradict it.
    by_end = arrived - stated - arrived_step / 2, arrived - stated + arrived_step / 2
    narrowed = np.maximum(earliest, by_end[0]), np.minimum(latest, by_end[1])
    fits = (asked == left) & (narrowed[0] <= narrowed[1])
    first, end = (datetime.combine(own, time(), ZoneInfo(zone)).timestamp() for own in (day, day + timedelta(1)))
    earliest, latest = (
        np.where(step > 0, np.where(fits, tight, wide).clip(first, end - 1), asked)
        for tight, wide in zip(narrowed, (earliest, latest), strict=True)
    )
    rough = np.where(np.isnan(stated), np.maximum(left_step, arrived_step), 0)
    duration = np.where(np.isnan(stated), arrived - left, stated)
    return Times(earliest, latest, np.where(np.isnan(left), asked, left), duration, rough, step)


def _local_s(instants: keys.Column, zone: str) -> Floats:
    return seconds(pc.local_timestamp(instants.cast(pa.timestamp("us", zone))))


def _file_steps(local_s: Floats) -> Ints:
    """For each of a file's columns of times. The two ends tell more together, where trips seem to take no time."""
    steps = np.array([_steps(own, _is_piled(own)) for own in local_s])
    _, left_s, arrived_s = local_s
    is_round = (left_s % STEPS_S[-1] == 0) & (arrived_s % STEPS_S[-1] == 0)
    if (is_round & (left_s == arrived_s)).sum() >= LEAST_AT_ONCE and is_round.mean() >= LEAST_ON_STEP:
        steps[1:] = _steps(local_s[1:], is_piled=True)
        steps[0] = np.where(local_s[0] == left_s, steps[1], steps[0])
    return steps


def _is_piled(local_s: Floats) -> bool:
    instants = len(np.unique(rounded := local_s[local_s % STEPS_S[-1] == 0]))
    least = LEAST_TRIPS * (1 if instants >= LEAST_INSTANTS else instants)
    return 1 < instants <= (1 - LEAST_TIED) * len(rounded) and len(rounded) >= least


def _steps(local_s: Floats, is_piled: bool) -> Ints:
    """The step that each of a file's times is rounded to, or 0. Some of its sources may round, and others not."""
    rounded = local_s[local_s % STEPS_S[-1] == 0]
    if not is_piled or len(rounded) < LEAST_ROUND * np.isfinite(local_s).sum():
        return np.zeros(local_s.shape, np.int64)
    step = next(own for own in STEPS_S if (rounded % own == 0).mean() >= LEAST_ON_STEP)
    return np.where(local_s % step == 0, step, 0)


def _agrees(stated_s: Floats, between_s: Floats, step_s: int) -> bool:
    """A meter that was left running counts for no more than an hour."""
    stated, between = (np.clip(own, 0, 3600).sum() for own in (stated_s, between_s))
    chance = step_s * np.sqrt(len(stated_s))
    return bool(AGREEING[0] * between - chance <= stated <= AGREEING[1] * between + chance)
