"""Tells a ride on rails from a drive on the road beside them, or in the same street."""

import numpy as np

from wayline import keys
from wayline.geodesy import Flags, Ints
from wayline.roads.matching.course import Course

CLEAR_ERRORS, CLEAR_M, CLEAR_SHARE = 2.0, 50.0, 0.15
"""A fix is clear of the rails if it is farther from them than either of the first two. No train has that share."""
AROUND_STOP_M, CALL_S, LONGEST_STEP_S, TRAM_MPS = 40.0, 12.0, 20.0, 15.0
"""A call at a stop loses at least the second against the ride's top speed. Longer steps would hide it."""
FEWEST_STOPS = 3


def are_by_rail(course: Course, drive: Ints, count: int) -> Flags:
    """For each drive, whether it never gets clear of the rails, and does not drive through most of the tram stops.

    `drive` is that of each matched fix.
    """
    rails_m = keys.floats(course.roads.links["rails_m"])[course.link[course.pass_at(course.at_m)]]
    is_clear = ~(rails_m - np.abs(course.aside_m) < np.minimum(CLEAR_ERRORS * course.fixes["error_m"], CLEAR_M))
    keeps_to_rails = np.bincount(drive, is_clear, count) < CLEAR_SHARE * np.bincount(drive, minlength=count)
    return keeps_to_rails & ~_skip_stops(course, drive, count) if keeps_to_rails.any() else keeps_to_rails


def _skip_stops(course: Course, drive: Ints, count: int) -> Flags:
    time_s, at_m, top_mps = course.fixes["time_s"], course.at_m, np.ones(count)
    steps = np.flatnonzero(np.diff(course.piece) == 0)
    np.maximum.at(top_mps, drive[steps], (np.diff(at_m)[steps] / np.diff(time_s)[steps]).clip(max=TRAM_MPS))
    stop_m = course.start_m + keys.floats(course.roads.links["tram_stop_m"])[course.link]
    is_passed = (stop_m > course.from_m - 1) & (stop_m < course.to_m + 1)
    stop_m, piece = stop_m[is_passed], course.pass_piece[is_passed]
    before, after = np.searchsorted(at_m, stop_m - AROUND_STOP_M) - 1, np.searchsorted(at_m, stop_m + AROUND_STOP_M)
    before, after = before.clip(course.edges[piece]), after.clip(max=course.edges[piece + 1] - 1)
    took_s, own = time_s[after] - time_s[before], drive[before]
    is_seen = (took_s <= LONGEST_STEP_S * (after - before)) & (np.diff(stop_m, prepend=-np.inf) > 2 * AROUND_STOP_M)
    is_skipped = took_s - (at_m[after] - at_m[before]) / top_mps[own] < CALL_S
    seen, skipped = (np.bincount(own, flags, count) for flags in (is_seen, is_seen & is_skipped))
    return np.asarray((seen >= FEWEST_STOPS) & (2 * skipped > seen))
