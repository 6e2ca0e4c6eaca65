"""When a drive passed each junction, and where it stood for a reason of its own."""

import numpy as np

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints
from wayline.roads.matching.course import Course, exact

SECONDS_PER_ERROR_M = 0.7
"""Fixes within so many seconds for each metre of their error are averaged."""
UNLIKE, LEAST_SLOWNESS = 1.5, 0.5
"""Paces that differ by more than the first are unlike. No part of a step is made faster than the second allows."""
HALT_M, HALT_ERRORS = 20.0, 2.0
"""A vehicle that halts keeps within the greater of these."""
LONGEST_RED_S, SHORTEST_STAND_S = 120.0, 40.0
SIGNAL_QUEUE_M, JUNCTION_QUEUE_M = 120.0, 40.0
AROUND_M, FLOWING_MPS = 150.0, 3.0


def passing_times_s(course: Course) -> tuple[Floats, Floats]:
    """When each pass begins and ends. Between two fixes, time is shared out by the links' usual times."""
    piece, time_s, at_m = _anchors(course)
    pace, own = course.roads.graph.links["pace"][course.link], course.pass_piece
    usual_s = _exact((course.end_m - course.start_m) * pace)
    before_s = usual_s.cumsum() - usual_s

    def usual_so_far_s(metres: Floats, passes: Ints) -> Floats:
        return before_s[passes] + _exact((metres - course.start_m[passes]) * pace[passes])

    so_far_s, edges = usual_so_far_s(at_m, course.pass_at(at_m)), np.searchsorted(piece, np.arange(len(course.edges)))
    is_corner = (np.diff(course.roads.streets[course.link]) != 0) & (np.diff(own) == 0)
    due_s, change_s, earlier, later = _paces(piece, time_s, so_far_s, before_s[1:][is_corner])
    step = (np.searchsorted(at_m, course.from_m, "left") - 1).clip(edges[own], edges[own + 1] - 2)
    into_s = (usual_so_far_s(course.from_m, np.arange(len(own))) - so_far_s[step]).clip(0, due_s[step])
    first_s = np.minimum(into_s, change_s[step])
    enter_s = time_s[step] + earlier[step] * first_s + later[step] * (into_s - first_s)
    return enter_s, np.where(np.diff(own, append=-1) == 0, np.roll(enter_s, -1), time_s[edges[own + 1] - 1])


def _paces(piece: Ints, time_s: Floats, so_far_s: Floats, corners_s: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """For each step its usual time, the point in that at which its pace changes, and its slowness before and after.

    A step begins at the pace of the one before and ends at that of the next, so that a queue's delay stays on the
    queue's links. The pace changes where the street does, or else where that makes the time fit. A step that is like
    neither of its neighbours has one pace.
    """
    is_step, took_s = np.diff(piece, append=-1) == 0, np.diff(time_s, append=0)
    slowness = took_s / (due_s := np.diff(so_far_s, append=0).clip(2**-10))
    earlier, later = (np.where(np.roll(is_step, by), np.roll(slowness, by), slowness) for by in (1, -1))
    is_between = (earlier - slowness) * (slowness - later) > 0
    change_s = due_s * (slowness - later) / np.where(is_between, earlier - later, np.inf)
    first, stop = np.searchsorted(corners_s, so_far_s, "right"), np.searchsorted(corners_s, so_far_s + due_s)
    has_corner = (stop - first == 1) & (slowness < UNLIKE * np.maximum(earlier, later))
    change_s = np.where(has_corner, np.r_[corners_s, 0][first] - so_far_s, change_s)
    earlier, later = (np.where(is_between | has_corner, own, slowness) for own in (earlier, later))
    scale = np.divide(took_s, earlier * change_s + later * (due_s - change_s), out=np.ones(len(piece)), where=is_step)
    fast = np.minimum(np.maximum(np.minimum(earlier, later) * scale.clip(1 / UNLIKE), LEAST_SLOWNESS), slowness)
    fast_s = np.where(earlier < later, change_s, due_s - change_s)
    slow = (took_s - fast * fast_s) / (due_s - fast_s).clip(1e-9)
    fast = np.where(earlier == later, slowness, fast)
    return due_s, change_s, np.where(earlier < later, fast, slow), np.where(earlier < later, slow, fast)


def _exact(seconds: Floats) -> Floats:
    return exact(16 * seconds) / 16


def _anchors(course: Course) -> tuple[Ints, Floats, Floats]:
    """The piece, time and place of each group of close fixes. The two ends of a piece stay as they are."""
    piece, first = course.piece, course.edges[:-1]
    error_m = np.minimum.reduceat(course.fixes["error_m"], first)
    since_s, since_m = (own - own[first][piece] for own in (course.fixes["time_s"], course.at_m))
    slot = (since_s / (SECONDS_PER_ERROR_M * error_m[piece])).astype(np.int64)
    slot[first], slot[course.edges[1:] - 1] = -1, -2
    edges = keys.bounds(piece, slot)
    own, (time_s, at_m) = (
        piece[edges[:-1]],
        (np.add.reduceat(x, edges[:-1]) / np.diff(edges) for x in (since_s, since_m)),
    )
    return own, course.fixes["time_s"][first][own] + time_s, course.at_m[first][own] + exact(at_m)


def stand_steps(course: Course) -> Flags:
    """The steps that hold a part of a stand, such as for a passenger.

    A halt is a stand if it is longer than any red light. A shorter one is too, if nothing ahead could make a queue and
    the vehicle moves freely before and after.
    """
    time_s, at_m, roads = course.fixes["time_s"], course.at_m, course.roads
    last = np.searchsorted(at_m, at_m + np.maximum(HALT_M, HALT_ERRORS * course.fixes["error_m"]), "right") - 1
    first = np.flatnonzero(time_s[last] - time_s >= SHORTEST_STAND_S)
    last, piece = last[first], course.piece[first]
    is_free = np.ones(len(first), bool)
    for is_obstacle, queue_m in ((roads.has_signal, SIGNAL_QUEUE_M), (roads.ends_at_junction, JUNCTION_QUEUE_M)):
        places_m = course.end_m[is_obstacle[course.link]]
        is_free &= np.searchsorted(places_m, at_m[first]) == np.searchsorted(places_m, at_m[last] + queue_m)
    before = (np.searchsorted(at_m, at_m[first] - AROUND_M, "right") - 1).clip(course.edges[piece])
    after = np.searchsorted(at_m, at_m[last] + AROUND_M).clip(max=course.edges[piece + 1] - 1)
    for start, end in ((before, first), (last, after)):
        is_free &= at_m[end] - at_m[start] >= FLOWING_MPS * (time_s[end] - time_s[start])
    unseen_s = np.minimum((time_s[last] - time_s[first]) / (last - first), SHORTEST_STAND_S / 2)
    is_stand = is_free | (time_s[last] - time_s[first] + unseen_s > LONGEST_RED_S)
    size = len(at_m) + 1
    begun = np.bincount((first[is_stand] - 1).clip(0), minlength=size) - np.bincount(last[is_stand] + 1, minlength=size)
    return np.asarray(begun.cumsum()[:-1] > 0)
