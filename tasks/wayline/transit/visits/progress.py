"""Reduces a trip's matched pings to its progress along the path: one forward run, never going back."""

from typing import NamedTuple

import numpy as np

from wayline.compiled import compiled
from wayline.geodesy import Flags, Floats, Ints

TERMINAL_M = 50.0
NOISIEST_M = 10.0
STRAY_M = 200.0
"""A single ping this far ahead of the next, or behind the last, was matched wrongly."""


class Progress(NamedTuple):
    """Trip k has the rows `edges[k]:edges[k + 1]`."""

    edges: Ints
    seconds: Floats
    along_m: Floats
    moved_m: Floats
    """How far the position had to be moved, so as never to go back."""
    speed_mps: Floats
    """As reported, or NaN."""
    strayed_s: Floats
    """How long the bus was seen off its route since the previous row."""


@compiled
def forward_runs(edges: Ints, seconds: Floats, along_m: Floats, on_route: Flags, speed_mps: Floats) -> Progress:
    """The run is the one that gains most distance, which leaves out a trip id that was set early or left on late."""
    size = len(seconds)
    out = Progress(
        np.zeros(len(edges), np.int64), np.empty(size), np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    )
    rows, n = np.empty(size, np.int64), 0
    for k in range(len(edges) - 1):
        count = 0
        for i in range(edges[k], edges[k + 1]):
            if on_route[i]:
                if count >= 2 and _is_spike(along_m[rows[count - 2]], along_m[rows[count - 1]], along_m[i]):
                    count -= 1
                rows[count] = i
                count += 1
        lowest, first, last = 0, 0, min(count, 1) - 1
        for j in range(count):
            if along_m[rows[j]] < along_m[rows[lowest]]:
                lowest = j
            if along_m[rows[j]] - along_m[rows[lowest]] > along_m[rows[last]] - along_m[rows[first]]:
                first, last = lowest, j
        if count:
            low, high = along_m[rows[first]], along_m[rows[last]]
            while first > 0 and along_m[rows[first - 1]] < low + TERMINAL_M:
                first -= 1
            while last < count - 1 and along_m[rows[last + 1]] > high - TERMINAL_M:
                last += 1
        start = n
        for j in range(first, last + 1):
            i = rows[j]
            skipped = i - rows[j - 1] - 1 if j > first else 0
            out.seconds[n], out.along_m[n], out.speed_mps[n] = seconds[i], along_m[i], speed_mps[i]
            out.strayed_s[n] = (seconds[i] - seconds[i - skipped]) if skipped else 0.0
            n += 1
        out.moved_m[start:n] = out.along_m[start:n]
        _never_back(out.along_m[start:n])
        out.moved_m[start:n] = np.minimum(np.abs(out.moved_m[start:n] - out.along_m[start:n]), NOISIEST_M)
        out.edges[k + 1] = n
    return Progress(out.edges, out.seconds[:n], out.along_m[:n], out.moved_m[:n], out.speed_mps[:n], out.strayed_s[:n])


@compiled
def _is_spike(before: float, here: float, after: float) -> bool:
    return here > max(before, after) + STRAY_M or here < min(before, after) - STRAY_M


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
