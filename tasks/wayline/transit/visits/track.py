"""A trip's progress as the estimator takes it: never going back, and without the fixes that were frozen."""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import Floats, Ints
from wayline.machine.compiled import NO, YES, compiled
from wayline.transit.reference.modes import Mode
from wayline.transit.reference.network import Patterns
from wayline.transit.visits.motion import running_s
from wayline.transit.visits.progress import Progress

BASELINE_S = 240.0
"""Over this long, the age of a fix hardly matters to a speed."""
OLDEST_FIX = 4
"""In intervals."""


class Track(NamedTuple):
    """Trip k has the rows `edges[k]:edges[k + 1]`."""

    edges: Ints
    row: Ints
    """Of the fixes. Those between two rows were off the route, or frozen."""
    seconds: Floats
    along_m: Floats
    speed_mps: Floats


@compiled
def track_of(progress: Progress, pattern: Ints, patterns: Patterns, frozen_s: float, modes: tuple[Mode, ...]) -> Track:
    """`frozen_s` is the interval of a feed that repeats old fixes, and 0 for any other."""
    fixes, size = progress.fixes, len(progress.row)
    edges, kept, n = np.zeros(len(pattern) + 1, np.int64), np.ones(size, np.bool_), 0
    for k in range(len(pattern)):
        fresh, is_frozen = -1, frozen_s > 0
        for i in range(progress.edges[k + 1] - 1, progress.edges[k] - 1, -1):
            row, mode = progress.row[i], modes[patterns.mode[pattern[k]]]
            if not fixes.repeats[row] or i == progress.edges[k]:
                fresh, is_frozen = i, frozen_s > 0
            elif fresh >= 0:
                # A repeat shows a stand only if the vehicle could still get from there to its next fix.
                distance_m = abs(progress.along_m[fresh] - progress.along_m[i])
                left_s = fixes.seconds[progress.row[fresh]] - fixes.seconds[row]
                is_frozen |= i == fresh - 1 and 1.5 * left_s < running_s(distance_m, 2 * mode.cruise_mps, YES, NO, mode)
                needed_s = running_s(distance_m, mode.cruise_mps, YES, NO, mode) + frozen_s * OLDEST_FIX / 2
                kept[i] = (left_s >= needed_s or not is_frozen) and not fixes.speed_mps[row] > mode.cruise_mps / 2
            n += kept[i]
        edges[k + 1] = n
    row, along_m = progress.row[kept], progress.along_m[kept]
    for k in range(len(pattern)):
        _never_back(along_m[edges[k] : edges[k + 1]])
    return Track(edges, row, fixes.seconds[row] - frozen_s / 2, along_m, fixes.speed_mps[row])


def usual_speeds(track: Track, trips: Ints, baseline_s: float, mode: Mode) -> tuple[float, float]:
    """The cruising and the top speed of a pattern's trips, from stretches of at least `baseline_s`."""
    speeds, metres = _speeds_ahead(track, trips, baseline_s)
    if len(speeds) < 8:
        return mode.cruise_mps, mode.top_mps
    order = speeds.argsort(kind="stable")
    share = metres[order].cumsum()
    cruise, top = speeds[order[share.searchsorted([0.6 * share[-1], 0.97 * share[-1]])]]
    return max(cruise, 1.0), min(max(1.1 * top, 1.3 * cruise), mode.top_mps)


@compiled
def _speeds_ahead(track: Track, trips: Ints, baseline_s: float) -> tuple[Floats, Floats]:
    """For each fix from which the vehicle gets on: its speed over the next `baseline_s`, and the metres to the next."""
    speeds, metres, n = np.empty(len(track.row) + 1), np.empty(len(track.row) + 1), 0
    for k in trips:
        j = track.edges[k]
        for i in range(track.edges[k], track.edges[k + 1] - 1):
            while j < track.edges[k + 1] and (j <= i or track.seconds[j] - track.seconds[i] < baseline_s):
                j += 1
            if j < track.edges[k + 1] and track.along_m[j] > track.along_m[i]:
                speeds[n] = (track.along_m[j] - track.along_m[i]) / (track.seconds[j] - track.seconds[i])
                metres[n], n = track.along_m[i + 1] - track.along_m[i], n + 1
    return speeds[:n], metres[:n]


@compiled
def age_fixes(track: Track, k: int, stops_m: Floats, mode: Mode) -> None:
    """Move each fix of a feed that freezes back in time, as far as it takes to reach the next one at the top speed."""
    at_stop_s = mode.served * (mode.doors_s + running_s(1e4, mode.top_mps, YES, YES, mode) - 1e4 / mode.top_mps)
    for i in range(track.edges[k + 1] - 2, track.edges[k] - 1, -1):
        here_m, next_m = track.along_m[i], track.along_m[i + 1]
        stops = np.searchsorted(stops_m, next_m) - np.searchsorted(stops_m, here_m)
        needed_s = (next_m - here_m) / mode.top_mps + stops * at_stop_s / 2
        track.seconds[i] = min(track.seconds[i], track.seconds[i + 1] - max(needed_s, 1.0))


@compiled
def _never_back(values: Floats) -> None:
    """Isotonic regression in place, by pooling adjacent violators. A standing bus's noise becomes one position."""
    means, sizes, pools = np.empty(len(values)), np.empty(len(values), np.int64), 0
    for value in values:
        means[pools], sizes[pools] = value, 1
        pools += 1
        while pools > 1 and means[pools - 2] > means[pools - 1]:
            size = sizes[pools - 2] + sizes[pools - 1]
            means[pools - 2] = (means[pools - 2] * sizes[pools - 2] + means[pools - 1] * sizes[pools - 1]) / size
            sizes[pools - 2] = size
            pools -= 1
    at = 0
    for pool in range(pools):
        values[at : at + sizes[pool]] = means[pool]
        at += sizes[pool]
