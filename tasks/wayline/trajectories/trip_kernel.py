"""The compiled pass that divides journeys into legs.

Each step from fix to fix is evidence for walking or for riding, as many seconds of it as the step takes. A journey is
divided so as to agree with the most evidence, less a cost for each change. A ride's mode follows from its top speed.
"""

from typing import NamedTuple

import numpy as np

from wayline.compiled import compiled
from wayline.geodesy import EARTH_RADIUS_M, Floats, Ints, chord_m
from wayline.trajectories.robust_kernel import sound_fixes

LEG = ("journey", "first", "last", "distance_m", "top_mps", "slow_share", "unseen_s")
"""`first` and `last` are rows of fixes. `top_mps` is 0 for a walk, and -1 for a silence that tells nothing."""
LEG_WIDTH = len(LEG)
WINDOW_S = 10.0
"""Speeds are taken over at least this time, which evens out the error of a fix."""
WALK_MPS, STANDING_MPS, STANDING_WEIGHT = 2.2, 0.5, 0.25
"""Standing is weak evidence for walking, since vehicles stand too."""
CHANGE_S = 60.0
TOP_SHARE = 0.9
SPARSE_GAIN = 0.1
"""Sparse fixes cut corners and even out bursts. Speeds gain this share for each factor e of time beyond the window."""
GAP_S, FLYING_MPS = 600.0, 8.0
"""A longer step belongs to no leg, unless it was at least this fast."""
VERTEX_M = 20.0
"""A path leaves out fixes that are closer than this to the one before, whose errors would add up to a distance."""


class Journeys(NamedTuple):
    """Journey k has the fixes `first[k]:stop[k]`."""

    first: Ints
    stop: Ints
    seconds: Floats
    points: Floats
    radius_m: float
    min_us: float


@compiled
def divide(journeys: Journeys) -> tuple[Floats, Ints, Ints]:
    """Rows of `LEG`, the rows of fixes that make the legs' paths, and the leg of each of those.

    A journey that never gets as far as the radius from its start has no legs.
    """
    total, longest = (journeys.stop - journeys.first).sum(), (journeys.stop - journeys.first).max()
    legs, vertices, owners = np.empty((total, LEG_WIDTH)), np.empty(2 * total, np.int64), np.empty(2 * total, np.int64)
    seconds, points, micros = journeys.seconds, journeys.points, journeys.seconds * 1e6
    sound, speeds, states = np.empty(longest, np.int64), np.empty(longest), np.empty((longest, 2), np.int8)
    count = drawn = 0
    for k in range(len(journeys.first)):
        n = sound_fixes(
            micros, points, journeys.first[k], journeys.stop[k], True, journeys.radius_m, journeys.min_us, sound
        )
        rows, reach_m = sound[:n], 0.0
        for row in rows:
            reach_m = max(reach_m, chord_m(points, rows[0], points, row))
        if reach_m <= journeys.radius_m:
            continue
        _speeds(seconds, points, rows, speeds)
        _walk_or_ride(seconds, rows, speeds, states)
        first = 0
        for last in range(1, n):
            if last == n - 1 or states[last, 0] != states[first, 0]:
                leg, start = legs[count], drawn
                leg[0], leg[1], leg[2] = k, rows[first], rows[last]
                leg[3], drawn = _draw(points, rows[first : last + 1], vertices, drawn)
                leg[4], leg[5], leg[6] = _figures(seconds, rows[first : last + 1], speeds[first:last], states[first, 0])
                owners[start:drawn] = count
                count, first = count + 1, last
    return legs[:count], vertices[:drawn], owners[:drawn]


@compiled
def _speeds(seconds: Floats, points: Floats, rows: Ints, speeds: Floats) -> None:
    """Of each step, in a window around its middle."""
    first = last = 0
    for step in range(len(rows) - 1):
        middle = (seconds[rows[step]] + seconds[rows[step + 1]]) / 2
        while first < step and seconds[rows[first + 1]] <= middle - WINDOW_S / 2:
            first += 1
        while last <= step or (last < len(rows) - 1 and seconds[rows[last]] < middle + WINDOW_S / 2):
            last += 1
        took = seconds[rows[last]] - seconds[rows[first]]
        gain = 1 + SPARSE_GAIN * np.log(min(max(took, WINDOW_S), GAP_S) / WINDOW_S)
        speeds[step] = gain * _arc_m(points, rows[first], rows[last]) / took


@compiled
def _walk_or_ride(seconds: Floats, rows: Ints, speeds: Floats, states: Ints) -> None:
    """By Viterbi's algorithm. Leaves 0 for walking, 1 for riding or -1 for a silence in the first column."""
    walking = riding = 0.0
    for step in range(len(rows) - 1):
        states[step, 0], states[step, 1] = riding - CHANGE_S > walking, riding >= walking - CHANGE_S
        walking, riding = max(walking, riding - CHANGE_S), max(riding, walking - CHANGE_S)
        weight = 1 if speeds[step] > WALK_MPS else -STANDING_WEIGHT if speeds[step] < STANDING_MPS else -1
        riding += weight * min(seconds[rows[step + 1]] - seconds[rows[step]], GAP_S)
    state = int(riding > walking)
    for step in range(len(rows) - 2, -1, -1):
        is_silence = seconds[rows[step + 1]] - seconds[rows[step]] > GAP_S and speeds[step] < FLYING_MPS
        state, states[step, 0] = int(states[step, state]), -1 if is_silence else state


@compiled
def _figures(seconds: Floats, rows: Ints, speeds: Floats, state: int) -> tuple[float, float, float]:
    """The top speed while riding, the share of the time at walking pace, and the seconds in long steps."""
    slow = fast = unseen = 0.0
    for step in range(len(speeds)):
        took = seconds[rows[step + 1]] - seconds[rows[step]]
        slow, fast = (slow, fast + took) if speeds[step] > WALK_MPS else (slow + took, fast)
        unseen += took * (took > GAP_S)
    top, faster = float(min(state, 0)), 0.0
    if state == 1:
        for step in np.argsort(-speeds):
            top, faster = speeds[step], faster + seconds[rows[step + 1]] - seconds[rows[step]]
            if faster >= (1 - TOP_SHARE) * fast:
                break
    return top, slow / (slow + fast), unseen


@compiled
def _draw(points: Floats, rows: Ints, vertices: Ints, drawn: int) -> tuple[float, int]:
    vertices[drawn], drawn, length_m = rows[0], drawn + 1, 0.0
    for row in rows[1:]:
        step_m = _arc_m(points, vertices[drawn - 1], row)
        if step_m >= VERTEX_M or row == rows[-1]:
            vertices[drawn], drawn, length_m = row, drawn + 1, length_m + step_m
    return length_m, drawn


@compiled
def _arc_m(points: Floats, i: int, j: int) -> float:
    chord = chord_m(points, i, points, j)
    return chord if chord < 10_000 else 2 * EARTH_RADIUS_M * np.arcsin(min(chord / EARTH_RADIUS_M / 2, 1))


@compiled
def rows_between(edges: Ints, time: Ints, owner: Ints, start: Ints, end: Ints) -> tuple[Ints, Ints]:
    """For each span, the first of its owner's rows within it and the row after the last."""
    first, stop = np.empty_like(owner), np.empty_like(owner)
    for k in range(len(owner)):
        own = time[edges[owner[k]] : edges[owner[k] + 1]]
        first[k] = edges[owner[k]] + np.searchsorted(own, start[k])
        stop[k] = edges[owner[k]] + np.searchsorted(own, end[k], side="right")
    return first, stop
