"""The usual time from stop to stop and at each stop: the timetable's, and then that of earlier dates.

A *leg* is the way into a stop from the one before, whichever route takes it. A first stop has a leg of its own, whose
dwell is how late vehicles leave it.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.ndimage import convolve1d

from wayline import keys
from wayline.geodesy import Floats, Ints
from wayline.machine.compiled import ZERO
from wayline.transit.reference.modes import MODES
from wayline.transit.reference.network import Network
from wayline.transit.reference.timetable import ranges

RUNNING, DWELL = ZERO, ZERO + 1
BAND_S, BANDS = 1800, 48
"""The time of day, by the timetable."""
NEARBY_BANDS = (0.1, 0.2, 1.0, 0.2, 0.1)
"""What a trip counts for in the bands around its own."""
ANY_BAND, MOST_OF_ANY_BAND = 0.1, 3.0
"""What it counts for at any time of day, and what all of them count for at most."""
MOST_TRIPS = 8.0
"""However long the past, today's trips outweigh it in the end."""
SHORT_LEG_S = 135.0
"""A timetable in whole minutes says little of a leg that takes less."""
START_DELAY_S = 30.0
EARLY_S = 30.0
"""A vehicle that could leave this much before its time shows whether vehicles wait there."""
WELL_EARLY_S = 120.0
"""One that is earlier by less shows it less well."""

PAST = pa.schema(
    {"from_stop_id": pa.string(), "stop_id": pa.string(), "timepoint": pa.bool_()}
    | dict.fromkeys(("due_s", "running_s", "dwell_s", "spare_s", "weight"), pa.float32())
)
"""A timed visit. `due_s` is in seconds of its date, and `spare_s` is from its arrival until it was due out."""


class Usual(NamedTuple):
    leg: Ints
    """For each call of the patterns."""
    planned_s: Floats
    """(row of the timetable, `RUNNING` or `DWELL`)."""
    past_s: Floats
    trips: Floats
    """Both (leg, band, part): the mean, and how many trips' worth of evidence that is."""
    squares: Floats
    """(leg, part, 2): the number of past times, and the sum of their squared errors."""
    holds: Floats
    """(leg, 2): the number of early vehicles, and the sum of the shares of their spare time that they waited."""
    all_holds: Floats
    """The same for (mode, whether it is a timepoint)."""


def usual_times(network: Network, past: pa.Table) -> Usual:
    patterns, names = network.patterns, network.stops["stop_id"]
    before = np.roll(patterns.stop, 1)
    before[patterns.start[:-1]] = -1
    pairs, first, leg = np.unique((before + 1) * len(names) + patterns.stop, return_index=True, return_inverse=True)
    mode = np.repeat(patterns.mode, np.diff(patterns.start))[first]

    ends = [keys.integers(pc.index_in(past[name], names)) for name in ("from_stop_id", "stop_id")]
    own = pd.Index(pairs).get_indexer((ends[0] + 1) * len(names) + ends[1])
    is_known = (own >= 0) & (ends[1] >= 0) & ((ends[0] >= 0) | keys.flags(past["from_stop_id"].is_null()))
    past, own = past.filter(is_known), own[is_known]
    due_s, running_s, dwell_s, spare_s, weight = (keys.floats(past[name]) for name in PAST.names[3:])
    band = (due_s // BAND_S).astype(np.int64) % BANDS

    shortest_s = np.array([own.doors_s + own.dwell_s for own in MODES])[mode[own]]
    is_early = (spare_s > shortest_s + EARLY_S) & ~np.isnan(dwell_s)
    past_s, trips = np.zeros((2, len(pairs), BANDS, 2))
    squares = np.zeros((len(pairs), 2, 2))
    for part, seconds in ((RUNNING, running_s), (DWELL, np.where(is_early, np.nan, dwell_s))):
        past_s[..., part], trips[..., part], squares[:, part] = _means(own, band, seconds, weight, len(pairs))

    free_s = np.where(trips[own, band, DWELL] > 0, past_s[own, band, DWELL], shortest_s)
    early_s = np.where(is_early, spare_s - free_s, 0).clip(min=0)
    counts = weight * np.minimum(early_s / WELL_EARLY_S, 1)
    held = np.stack([counts, counts * (np.nan_to_num(dwell_s - free_s) / np.maximum(early_s, 1)).clip(0, 1.2)], axis=1)
    holds, all_holds = np.zeros((len(pairs), 2)), np.zeros((len(MODES), 2, 2))
    np.add.at(holds, own, held)
    np.add.at(all_holds, (mode[own], keys.flags(past["timepoint"]).astype(int)), held)
    return Usual(leg, _planned_s(network), past_s, trips, squares, holds, all_holds)


def _means(leg: Ints, band: Ints, seconds: Floats, weight: Floats, legs: int) -> tuple[Floats, Floats, Floats]:
    """By leg and band. A time far from its leg's others counts as if it lay nearer: one incident is no habit."""
    given = ~np.isnan(seconds)
    leg, band, seconds, weight = leg[given], band[given], seconds[given], weight[given]
    centre_s = pd.Series(seconds).groupby(leg).transform("median").to_numpy()
    spread_s = pd.Series(np.abs(seconds - centre_s)).groupby(leg).transform("median").to_numpy() * 1.5 + 10

    def by_band(values: Floats) -> Floats:
        return np.bincount(leg * BANDS + band, values, legs * BANDS).reshape(legs, BANDS).astype(float)

    any_band = np.minimum(ANY_BAND, MOST_OF_ANY_BAND / np.maximum(by_band(weight).sum(axis=1, keepdims=True), 1))
    for reach in (4, 2):  # First from the leg's median, and then from its band's mean.
        drawn_s = centre_s + (seconds - centre_s).clip(-reach * spread_s, reach * spread_s)
        trips, total_s = (
            convolve1d(own, NEARBY_BANDS, mode="wrap") + any_band * own.sum(axis=1, keepdims=True)
            for own in (by_band(weight), by_band(weight * drawn_s))
        )
        mean_s = total_s / np.maximum(trips, 1e-9)
        centre_s = mean_s[leg, band]
    errors_s = (seconds - centre_s).clip(-3 * spread_s, 3 * spread_s)
    squares = np.stack([np.bincount(leg, own, legs) for own in (weight, weight * errors_s**2)], axis=1)
    return (
        mean_s,
        np.minimum(trips, MOST_TRIPS),
        squares * np.minimum(2 * MOST_TRIPS / np.maximum(squares[:, :1], 1), 1),
    )


def _planned_s(network: Network) -> Floats:
    """Short legs share their neighbours' pace, and a stop at which the timetable gives no time gets some."""
    patterns, timetable = network.patterns, network.timetable
    calls = np.diff(timetable.start)
    call = ranges(patterns.start[network.trip_pattern], calls)
    first, last = np.repeat(timetable.start[:-1], calls), np.repeat(timetable.start[1:] - 1, calls)
    row, mode = np.arange(len(call)), np.repeat(patterns.mode[network.trip_pattern], calls)
    is_leg = row > first
    leg_s = np.where(is_leg, timetable.arrival_s - np.roll(timetable.departure_s, 1), 0).clip(min=0)
    # Each stop counts as some way, for the time that it takes.
    way_m = np.where(is_leg, np.diff(patterns.along_m[call], prepend=0).clip(min=0) + 100, 0)
    low, high = np.maximum(row - 3, first), np.minimum(row + 2, last)
    around_s, around_m = (own.cumsum()[high] - own.cumsum()[low] for own in (leg_s, way_m))
    paced_s = way_m * around_s / np.maximum(around_m, 1)
    leg_s = leg_s + (paced_s - leg_s) / (1 + (np.maximum(leg_s, paced_s) / SHORT_LEG_S) ** 4)

    stand_s, top_mps = np.array([(own.served * (own.doors_s + own.dwell_s), own.top_mps) for own in MODES])[mode].T
    given_s = timetable.departure_s - timetable.arrival_s
    dwell_s = np.where(given_s > 0, np.minimum(given_s, stand_s), np.minimum(stand_s, leg_s / 3))
    running_s = np.maximum(leg_s - dwell_s * ((given_s <= 0) & (row < last)), way_m / top_mps)
    return np.stack([running_s, np.where(is_leg, dwell_s, START_DELAY_S)], axis=1).astype(np.float32)
