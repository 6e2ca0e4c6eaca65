"""How a feed reports: how often, how completely, and whether it repeats old fixes under new times."""

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.cleaning import first_reports
from wayline.geodesy import Flags, Floats, Ints, chord_m
from wayline.machine.compiled import compiled

FROZEN_S = 600.0
"""No fix is taken to be older than this."""
PAPER_INTERVAL_S = 5.0
"""The time between pings for which the published method tells a move from a stop."""
CATCH_UP_M = 100.0
FEWEST_STEPS = 8
CAUGHT_UP_SHARE, OF_ALL_MOVES = 0.2, 0.01


def trip_gaps_s(time: Ints, edges: Ints) -> Floats:
    """Seconds since the trip's previous ping; 0 for its first."""
    gaps = np.diff(time, prepend=time[:1]) / keys.MICROSECONDS
    gaps[edges[:-1]] = 0
    return gaps


def incomplete(gaps_s: Floats, edges: Ints, interval_s: float, max_missing_s: float) -> Flags:
    """Whether each trip lacks `max_missing_s` or more of the reports due every `interval_s`."""
    missing = np.maximum(np.rint(gaps_s / interval_s) - 1, 0)
    return np.bincount(keys.run_numbers(edges), missing, len(edges) - 1) * interval_s >= max_missing_s


def count_freezes(vehicles: Ints, points: Floats, seconds: Floats) -> pa.Table:
    """One row: moves, those of them that end `repeats` of a position, and those of these that `catch up`.

    A vehicle that really stood pulls away slowly. One whose fix was frozen seems to leave faster than it ever drives.
    """
    counts = _count_freezes(vehicles, first_reports(vehicles, points), points, seconds)
    return pa.table({name: [count] for name, count in zip(("moves", "repeats", "catch_ups"), counts, strict=True)})


def frozen_share(moves: int, repeats: int, catch_ups: int) -> float | None:
    """The share of a date's moves that catch up with a frozen fix; 0 if no more do than would after true stands."""
    if not moves:
        return None
    return catch_ups / moves if catch_ups > max(CAUGHT_UP_SHARE * repeats, OF_ALL_MOVES * moves, 4) else 0.0


@compiled
def _count_freezes(vehicles: Ints, first: Ints, points: Floats, seconds: Floats) -> tuple[int, int, int]:
    moves, repeats, catch_ups, speeds = 0, 0, 0, np.empty(len(seconds))
    for v in range(len(vehicles) - 1):
        n = 0
        for i in range(vehicles[v] + 1, vehicles[v + 1]):
            if first[i] == i and first[i - 1] == i - 1:
                speeds[n], n = chord_m(points, i, points, i - 1) / (seconds[i] - seconds[i - 1]), n + 1
        fast_mps = np.sort(speeds[:n])[int(0.8 * n)] if n >= FEWEST_STEPS else np.inf
        for i in range(vehicles[v] + 1, vehicles[v + 1]):
            if first[i] == i:
                step_m = chord_m(points, i, points, i - 1)
                moves, repeats = moves + 1, repeats + (first[i - 1] < i - 1)
                catch_ups += first[i - 1] < i - 1 and step_m > max(CATCH_UP_M, fast_mps * (seconds[i] - seconds[i - 1]))
    return moves, repeats, catch_ups


@compiled
def steps_between(edges: Ints, points: Floats, seconds: Floats, least_s: float) -> Floats:
    """Each ping's distance from the one before. Where pings come quicker, the distance that it makes in `least_s`."""
    steps_m = np.zeros(len(seconds))
    for k in range(len(edges) - 1):
        j = edges[k]
        for i in range(edges[k] + 1, edges[k + 1]):
            while j < i - 1 and seconds[i] - seconds[j] > least_s:
                j += 1
            steps_m[i] = chord_m(points, i, points, j) * max(least_s / max(seconds[i] - seconds[j], 1e-3), 1.0)
    return steps_m
