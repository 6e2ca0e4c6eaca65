"""The passes of drives: each link that they took, with its times, its line and the chance that it is right."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import shapely
from scipy.special import expit

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints, distance_m
from wayline.roads.matching.course import Course
from wayline.roads.matching.paths import Drives, match
from wayline.roads.matching.rails import are_by_rail
from wayline.roads.matching.road_map import Roads
from wayline.roads.matching.timing import passing_times_s, stand_steps
from wayline.roads.network.arrays import ALONG_M, LAT, LON

SHORTEST_M = 0.5
LONGEST_TIMED_STEP_S, LEAST_TIMED_CONFIDENCE = 125.0, 0.5
SPEEDING_MPS, FASTEST_MPS = 8.0, 55.0
"""A pass that beats twice the road's usual speed by the first, or beats the second, has a wrong time."""
FIT = np.array([5.72, -0.21, -1.14, -2.99, -0.59, -0.88, -3.26])
"""The weights of the clues in the log odds of being right. `bench matching_confidence` fits them."""


class Passes(NamedTuple):
    rows: pa.Table
    """link_id, way_id, enter_time, exit_time, distance_m, speed_mps, at_stand, step_s, confidence and geom."""
    fix: Ints
    """For each pass, the row of the last fix before its middle."""
    piece: Ints
    is_off_network: Flags
    is_followed: Flags
    """For each fix, and for the step from it. A stray fix among matched ones is not off the network."""
    is_by_rail: Flags
    """For each drive."""


def find_passes(roads: Roads, drives: Drives) -> Passes:
    matched = match(roads, drives)
    course, is_followed = Course.of(roads, matched), np.zeros(len(matched.fixes), bool)
    is_followed[keys.ranges(course.row[course.edges[:-1]], course.row[course.edges[1:] - 1])[0]] = True
    is_off = ~is_followed
    is_off[course.row] = False
    (enter_s, exit_s), confidence = passing_times_s(course), expit(clues(course) @ FIT).round(2)
    enter_us, exit_us = (np.rint(own * 1000).astype(np.int64) * 1000 for own in (enter_s, exit_s))
    driven_m, at_stand = course.to_m - course.from_m, course.most_of_steps(stand_steps(course)) > 0
    step_s = course.most_of_steps(np.diff(course.fixes["time_s"], append=0))
    speed_mps = driven_m / np.maximum(exit_us - enter_us, 1) * keys.MICROSECONDS
    is_whole = driven_m == course.end_m - course.start_m
    is_timed = is_whole & ~at_stand & (step_s <= LONGEST_TIMED_STEP_S) & (confidence >= LEAST_TIMED_CONFIDENCE)
    is_timed &= speed_mps <= np.minimum(2 * roads.usual_mps[course.link] + SPEEDING_MPS, FASTEST_MPS)
    kept = np.flatnonzero((is_whole | (driven_m >= SHORTEST_M)) & (exit_us > enter_us) & (driven_m > 0))
    columns = {
        "enter_time": keys.instants(enter_us),
        "exit_time": keys.instants(exit_us),
        "distance_m": driven_m.round(2),
        "speed_mps": pa.array(speed_mps.round(2).clip(0.01), mask=~is_timed),
        "at_stand": at_stand,
        "step_s": step_s.round(3),
        "confidence": confidence,
    }
    rows = keys.with_columns(roads.links.select(["link_id", "way_id"]).take(course.link), **columns).take(kept)
    rows = rows.append_column("geom", _lines(course, kept, is_whole[kept]))
    is_by_rail = are_by_rail(course, keys.run_numbers(drives.edges)[course.row], len(drives.edges) - 1)
    fix = course.row[_middle_steps(course)[kept]]
    return Passes(rows, fix, course.pass_piece[kept], is_off, is_followed, is_by_rail)


def clues(course: Course) -> Floats:
    """For each pass: 1, and logarithms of the way to the nearest fix, of the step's length and of its detour, of the
    fixes' error and of how far they lie aside; then how near it is to an end of its piece."""
    step, fixes, middle_m = _middle_steps(course), course.fixes, (course.from_m + course.to_m) / 2
    before, after, error_m = fixes[step], fixes[step + 1], fixes["error_m"][step]
    step_m = course.at_m[step + 1] - course.at_m[step]
    straight_m = distance_m(before["lon"], before["lat"], after["lon"], after["lat"])
    nearest_m = np.minimum(middle_m - course.at_m[step], course.at_m[step + 1] - middle_m).clip(0)
    first_m, last_m = (course.at_m[own][course.pass_piece] for own in (course.edges[:-1], course.edges[1:] - 1))
    return np.column_stack(
        [
            np.ones(len(step)),
            np.log1p(nearest_m / 100),
            np.log1p((after["time_s"] - before["time_s"]) / 30),
            np.log(((step_m + 100) / (straight_m + 100)).clip(1)),
            np.log(error_m / 10),
            np.log1p((course.aside_m[step] ** 2 + course.aside_m[step + 1] ** 2) / (2 * error_m**2)),
            np.exp(-np.minimum(middle_m - first_m, last_m - middle_m).clip(0) / (3 * error_m)),
        ]
    )


def _middle_steps(course: Course) -> Ints:
    return (np.searchsorted(course.at_m, (course.from_m + course.to_m) / 2) - 1).clip(*course.steps)


def _lines(course: Course, passes: Ints, is_whole: Flags) -> pa.Array:
    """A whole pass has its link's line."""
    roads, parts = course.roads, passes[~is_whole]
    link, start_m = course.link[parts], course.start_m[parts]
    rows, part = keys.ranges(roads.point_bounds[link], roads.point_bounds[link + 1] - 1)
    here, there = roads.points[rows], roads.points[rows + 1]
    length_m = (there[:, ALONG_M] - here[:, ALONG_M]).clip(1e-9)
    low, high = (((own[parts] - start_m)[part] - here[:, ALONG_M]) / length_m for own in (course.from_m, course.to_m))
    shares = np.column_stack([low, high]).clip(0, 1)
    places = here[:, None, [LON, LAT]] + shares[:, :, None] * (there - here)[:, None, [LON, LAT]]
    is_used = np.repeat(shares[:, 1:] > shares[:, :1], 2, axis=1)
    used = np.flatnonzero(is_used[:, 0])
    is_used[used[1:], 0] = np.diff(part[used]) != 0
    cut = (
        shapely.linestrings(places[is_used].round(7), indices=np.column_stack([part, part])[is_used])
        if len(parts)
        else []
    )
    lines = pa.chunked_array(
        [*roads.links["geom"].take(course.link[passes]).chunks, pa.array(shapely.to_wkb(cut), pa.binary())]
    )
    return lines.take(np.where(is_whole, np.arange(len(passes)), len(passes) + (~is_whole).cumsum() - 1))
