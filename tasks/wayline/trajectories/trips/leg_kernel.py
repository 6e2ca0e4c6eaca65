"""The compiled pass that divides the paths of trips into legs, and measures what tells their modes.

Each step from fix to fix is evidence for a gait: walking, riding slowly, or riding fast. It counts for as many seconds
as it takes. A path is divided so as to agree with the most evidence, less a cost for each change.
"""

from typing import NamedTuple

import numpy as np

from wayline.geodesy import EARTH_RADIUS_M, Flags, Floats, Ints, chord_m
from wayline.machine.compiled import ZERO, compiled

LEG = (
    "path",
    "first",
    "last",
    "gait",
    "distance_m",
    "silent_s",
    "top_mps",
    "slow_share",
    "halted_share",
    "halts",
    "step_s",
)
"""`first` and `last` are vertices. `step_s` is the length of the step that a second of the leg typically lies in."""
LEG_WIDTH = len(LEG)
SILENT, ON_FOOT, SLOW_RIDE, FAST_RIDE = range(-1, 3)
WINDOW_S = 10.0
"""Speeds are taken over at least this time, which evens out the error of a fix."""
BLUR_MPS, WIDEST_S = 2.0, 180.0
"""For vague fixes the window widens, up to this time, until their error makes no more than this speed."""
STANDING_MPS, HALTED_MPS, WALK_MPS = 0.5, 1.0, 2.2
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
CORNER_GAIN, BURST_GAIN, STEADY_MPS = 0.1, 0.22, 3.5
"""Sparse fixes cut corners, and even out the bursts of whatever is faster than a runner. For each factor e of time
beyond the window, a speed gains the first share against walking pace, and its part above a runner's the second."""
GAP_S = 600.0
TUNNEL_MPS = 40.0
"""A silence at a higher speed may be a flight."""
JAM_S, JAM_SHARE = 180.0, 0.5
"""Between two fast rides, so short a time with such a share of standing is a part of the ride."""
SHORTEST_M = 25.0
"""A leg that is as brief and gets less far is a part of its neighbour."""
VERTEX_M = 25.0
"""A path leaves out fixes within this distance, or their accuracy, of the one before. Their errors would add up."""


class Course(NamedTuple):
    """Path p has the vertices `edges[p]:edges[p + 1]`. The other arrays are by vertex."""

    edges: Ints
    seconds: Floats
    points: Floats
    accuracy_m: Floats
    is_silent: Flags
    """Of the step that starts at the vertex."""
    fast_mps: float


@compiled
def divide(course: Course) -> tuple[Floats, Ints, Ints, Floats]:
    """Rows of `LEG`, the vertices that draw the legs, the leg of each of those, and the speed from each vertex on."""
    total = len(course.seconds)
    legs, drawing, owners = np.empty((total, LEG_WIDTH)), np.empty(2 * total, np.int64), np.empty(2 * total, np.int64)
    all_speeds, states, count, drawn = np.zeros(total), np.empty((total, GAITS), np.int64), 0, ZERO
    for path in range(len(course.edges) - 1):
        start, stop = course.edges[path], course.edges[path + 1]
        seconds, points = course.seconds[start:stop], course.points[start:stop]
        accuracy_m, is_silent, speeds = (
            course.accuracy_m[start:stop],
            course.is_silent[start:stop],
            all_speeds[start:stop],
        )
        _speeds(seconds, points, accuracy_m, speeds)
        _gaits(seconds, speeds, course.fast_mps, states)
        gaits = states[: len(seconds) - 1, 0]
        _mark_silences(seconds, points, is_silent, gaits)
        _join(seconds, points, speeds, gaits)
        first = 0
        for last in range(1, len(seconds)):
            if last == len(gaits) or gaits[last] != gaits[first]:
                leg, before = legs[count], drawn
                leg[0], leg[1], leg[2], leg[3] = path, start + first, start + last, gaits[first]
                leg[4], drawn = _draw(course, start + first, start + last, drawing, drawn)
                took_s = seconds[first + 1 : last + 1] - seconds[first:last]
                leg[5] = (took_s * is_silent[first:last]).sum()
                leg[6], leg[7], leg[8], leg[9], leg[10] = _figures(took_s, speeds[first:last])
                owners[before:drawn] = count
                count, first = count + 1, last
    return legs[:count], drawing[:drawn], owners[:drawn], all_speeds


@compiled
def _speeds(seconds: Floats, points: Floats, accuracy_m: Floats, speeds: Floats) -> None:
    """Of each step, in a window around its middle."""
    for step in range(len(seconds) - 1):
        middle, first, last = (seconds[step] + seconds[step + 1]) / 2, step, step + 1
        half_s = max(WINDOW_S, min(max(accuracy_m[step], accuracy_m[step + 1]) / BLUR_MPS, WIDEST_S)) / 2
        while first > 0 and seconds[first] > middle - half_s and seconds[first] - seconds[first - 1] <= WIDEST_S:
            first -= 1
        while (
            last < len(seconds) - 1
            and seconds[last] < middle + half_s
            and seconds[last + 1] - seconds[last] <= WIDEST_S
        ):
            last += 1
        took = seconds[last] - seconds[first]
        speed = _arc_m(points, first, last) / took
        speeds[step] = speed + BURST_GAIN * _sparseness(took) * max(speed - STEADY_MPS, 0)


@compiled
def _sparseness(took_s: float) -> float:
    return np.log(min(max(took_s, WINDOW_S), GAP_S) / WINDOW_S)


@compiled
def _gaits(seconds: Floats, speeds: Floats, fast_mps: float, states: Ints) -> None:
    """By Viterbi's algorithm. Leaves each step's gait in the first column."""
    scores, before, rode_s = np.zeros(GAITS), np.zeros(GAITS), -np.inf
    for step in range(len(seconds) - 1):
        speed, start_s, end_s = speeds[step], seconds[step], seconds[step + 1]
        if speed * (1 + CORNER_GAIN * _sparseness(end_s - start_s)) > WALK_MPS:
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
    for step in range(len(seconds) - 2, -1, -1):
        state, states[step, 0] = int(states[step, state]), state


@compiled
def _mark_silences(seconds: Floats, points: Floats, is_silent: Flags, gaits: Ints) -> None:
    """A silence is a leg of its own, unless a ride goes on through it, as in a tunnel."""
    for step in range(len(gaits)):
        if is_silent[step]:
            speed = _arc_m(points, step, step + 1) / (seconds[step + 1] - seconds[step])
            is_between = 0 < step < len(gaits) - 1 and not (is_silent[step - 1] or is_silent[step + 1])
            is_tunnel = is_between and gaits[step - 1] == gaits[step] == gaits[step + 1] == FAST_RIDE
            gaits[step] = gaits[step] if is_tunnel and speed < TUNNEL_MPS else SILENT


@compiled
def _join(seconds: Floats, points: Floats, speeds: Floats, gaits: Ints) -> None:
    """Nobody changes vehicles on the move, or for the length of a red light."""
    for is_last_round in (False, True):
        first = ZERO
        for last in range(1, len(gaits) + 1):
            if last < len(gaits) and gaits[last] == gaits[first]:
                continue
            before, after = gaits[first - 1] if first else SILENT, gaits[last] if last < len(gaits) else SILENT
            gait, took_s = gaits[first], seconds[last] - seconds[first]
            if is_last_round and gait != SILENT and max(before, after) != SILENT and took_s <= JAM_S:
                reach_m = max([chord_m(points, first, points, vertex) for vertex in range(first, last + 1)])
                gaits[first:last] = gait if reach_m >= SHORTEST_M else before if before != SILENT else after
            elif gait == SLOW_RIDE and FAST_RIDE in (before, after) and took_s <= JAM_S:
                gaits[first:last] = FAST_RIDE
            elif gait == ON_FOOT and before == after == FAST_RIDE and took_s <= JAM_S:
                halted_s = (
                    (seconds[first + 1 : last + 1] - seconds[first:last]) * (speeds[first:last] < HALTED_MPS)
                ).sum()
                gaits[first:last] = FAST_RIDE if halted_s >= JAM_SHARE * took_s else gait
            first = last


@compiled
def _figures(took_s: Floats, speeds: Floats) -> tuple[float, float, float, float, float]:
    """The last five of `LEG`."""
    slow = fast = halted = halts = top = faster = 0.0
    is_riding = False
    for step in range(len(speeds)):
        slow, fast = (slow, fast + took_s[step]) if speeds[step] > WALK_MPS else (slow + took_s[step], fast)
        is_halted = speeds[step] < HALTED_MPS
        halted, halts = halted + took_s[step] * is_halted, halts + (is_halted and is_riding)
        is_riding = speeds[step] > WALK_MPS or (is_riding and not is_halted)
    for step in np.argsort(-speeds):
        top, faster = speeds[step], faster + took_s[step]
        if faster >= (1 - TOP_SHARE) * fast:
            break
    whole = slow + fast
    return top, slow / whole, halted / whole, halts, np.exp((took_s * np.log(took_s)).sum() / whole)


@compiled
def _draw(course: Course, first: int, last: int, drawing: Ints, drawn: int) -> tuple[float, int]:
    drawing[drawn], drawn, length_m = first, drawn + 1, 0.0
    for vertex in range(first + 1, last + 1):
        step_m = _arc_m(course.points, drawing[drawn - 1], vertex)
        if step_m >= max(VERTEX_M, course.accuracy_m[vertex]) or vertex == last:
            drawing[drawn], drawn, length_m = vertex, drawn + 1, length_m + step_m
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
        stop[k] = edges[owner[k]] + np.searchsorted(own, end[k] + 1)
    return first, stop
