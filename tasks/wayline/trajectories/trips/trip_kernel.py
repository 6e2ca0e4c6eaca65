"""The compiled pass that divides journeys into legs.

Each step from fix to fix is evidence for a gait: walking, riding slowly, or riding fast. It counts for as many seconds
as it takes. A journey is divided so as to agree with the most evidence, less a cost for each change. A ride's mode
follows from its top speed.
"""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import EARTH_RADIUS_M, Floats, Ints, chord_m
from wayline.machine.compiled import compiled
from wayline.trajectories.stays.robust_kernel import sound_fixes

LEG = ("journey", "first", "last", "distance_m", "top_mps", "slow_share", "unseen_s")
"""`first` and `last` are rows of fixes. `top_mps` is 0 for a walk, and -1 for a silence that tells nothing."""
LEG_WIDTH = len(LEG)
WINDOW_S = 10.0
"""Speeds are taken over at least this time, which evens out the error of a fix."""
STANDING_MPS, WALK_MPS = 0.5, 2.2
HALT_S = 60.0
"""Standing this soon after riding is a halt, at a signal or to get off."""
BLUR_S = 25.0
"""Over a longer step, a vehicle's starts and stops blur into a cyclist's pace."""
HALTED, STANDING, WALKING, MIDDLING, BLURRED, FAST = range(6)
EVIDENCE = np.array([[0, 0.1, 0.1], [0, -0.25, -0.25], [0, -1, -1], [0, 1, 0.6], [0, 1, 0.95], [0, -1, 3]])
"""What a second at each of those paces counts for each gait. Vehicles stand too, but only they are fast."""
CHANGE_S = np.array([[0.0, 60, 60], [60, 0, 120], [60, 120, 0]])
GAITS = len(CHANGE_S)
TOP_SHARE = 0.9
SPARSE_GAIN = 0.1
"""Sparse fixes cut corners and even out bursts. Speeds gain this share for each factor e of time beyond the window."""
GAP_S, FLYING_MPS = 600.0, 8.0
"""A longer step belongs to no leg, unless it was at least this fast."""
VERTEX_M = 25.0
"""A path leaves out fixes that are closer than this to the one before, whose errors would add up to a distance."""


class Journeys(NamedTuple):
    """Journey k has the fixes `first[k]:stop[k]`."""

    first: Ints
    stop: Ints
    seconds: Floats
    points: Floats
    radius_m: float
    min_us: float
    fast_mps: float


@compiled
def divide(journeys: Journeys) -> tuple[Floats, Ints, Ints]:
    """Rows of `LEG`, the rows of fixes that make the legs' paths, and the leg of each of those.

    A journey that never gets as far as the radius from its start has no legs.
    """
    total, longest = (journeys.stop - journeys.first).sum(), (journeys.stop - journeys.first).max()
    legs, vertices, owners = np.empty((total, LEG_WIDTH)), np.empty(2 * total, np.int64), np.empty(2 * total, np.int64)
    seconds, points, micros = journeys.seconds, journeys.points, journeys.seconds * 1e6
    sound, speeds, states = np.empty(longest, np.int64), np.empty(longest), np.empty((longest, GAITS), np.int64)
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
        _gaits(seconds, rows, speeds, journeys.fast_mps, states)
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
def _gaits(seconds: Floats, rows: Ints, speeds: Floats, fast_mps: float, states: Ints) -> None:
    """By Viterbi's algorithm. Leaves each step's gait in the first column, or -1 for a silence."""
    scores, before, rode_s = np.zeros(GAITS), np.zeros(GAITS), -np.inf
    for step in range(len(rows) - 1):
        speed, start_s, end_s = speeds[step], seconds[rows[step]], seconds[rows[step + 1]]
        if speed > WALK_MPS:
            pace, rode_s = FAST if speed > fast_mps else BLURRED if end_s - start_s > BLUR_S else MIDDLING, end_s
        else:
            pace = WALKING if speed >= STANDING_MPS else HALTED if end_s - rode_s <= HALT_S else STANDING
        scores, before = before, scores
        for gait in range(GAITS):
            best = gait
            for other in range(GAITS):
                if before[other] - CHANGE_S[other, gait] > before[best] - CHANGE_S[best, gait]:
                    best = other
            states[step, gait] = best
            scores[gait] = before[best] - CHANGE_S[best, gait] + EVIDENCE[pace, gait] * min(end_s - start_s, GAP_S)
    state = int(scores.argmax())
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
    if state > 0:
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
