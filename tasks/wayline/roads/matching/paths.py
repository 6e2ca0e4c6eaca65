"""Matches drives to a map. The error of their fixes is not given, but found from how they lie beside the roads."""

from typing import NamedTuple

import numpy as np

from wayline import keys
from wayline.geodesy import DEGREE_M, Flags, Floats, Ints, distance_m
from wayline.roads.matching import kernel
from wayline.roads.matching.road_map import Records, Roads
from wayline.roads.matching.states import FIX, MATCH, OFF_NETWORK

USUAL_ERROR_M, ERRORS_M, USUAL_FIXES = 14.0, (7.0, 40.0), 4
"""The usual error counts as so many fixes of a drive."""
STEADY_ERROR_M, ERROR_OF_ZIGZAG, ZIGZAG_S = 15.0, 2.0, 45.0
"""A larger error must show in the zigzag of the fixes. A smooth trace that keeps farther from a road is not on it."""
WEAVING, WEAVING_IF_SPLIT, SHORT_M = 1.6, 0.9, 1000.0
"""A piece is no match if its fixes weave about it by more than so many times their largest error, as those of a
railway do that crosses the streets. The second holds for a short piece of a drive that is split."""
NEAR_ENOUGH, ROUNDS = 1.25, 3
LONGEST_STEP_S = 1200.0
BREAK_S, BREAK_STEPS, TUNNEL_S, TUNNEL_MPS = 150.0, 6, 360.0, 4.0
"""A step of over so many seconds, and so many of the drive's usual steps, is a break in the recording. It is matched
only if it is as short and as fast as a drive through a tunnel."""
FLATTERY = 1.15
"""The matcher picks near roads, so fixes seem better than they are."""
MEAN_SIZE = 0.8
"""Of a normal error, in standard deviations."""


class Drives(NamedTuple):
    """Drive k has the fixes `edges[k]:edges[k + 1]`, in order of time."""

    edges: Ints
    time_s: Floats
    lon: Floats
    lat: Floats
    accuracy_m: Floats
    """0 where it is not known."""


class Matched(NamedTuple):
    fixes: Records
    matches: Records
    path: Ints
    """These are as the kernel has them, but the pieces of the path are in no order."""


def match(roads: Roads, drives: Drives) -> Matched:
    drive, count = keys.run_numbers(drives.edges), len(drives.edges) - 1
    fixes, matches, path = np.zeros(len(drive), FIX), np.zeros(len(drive), MATCH), np.empty(0, np.int64)
    fixes["time_s"], fixes["lon"], fixes["lat"] = drives.time_s, drives.lon, drives.lat
    fixes["is_first"] = _are_first(drives, drive)
    error_m, is_due = np.full(count, USUAL_ERROR_M), np.ones(count, bool)
    largest_m = _largest_errors_m(drives, drive)
    for _ in range(ROUNDS):
        rows = np.flatnonzero(is_due[drive])
        fixes["error_m"][rows] = np.maximum(error_m[drive], drives.accuracy_m / 2).clip(max=2 * ERRORS_M[1])[rows]
        found = np.zeros(len(rows), MATCH)
        links = kernel.match(roads.graph, fixes[rows], found)
        found["at"] += len(path) * (found["at"] >= 0)
        matches[rows], path = found, np.r_[path, links]
        seen_m = _errors_m(matches, drive, count).clip(ERRORS_M[0], largest_m.clip(max=ERRORS_M[1]))
        is_due = np.abs(np.log(seen_m / error_m)) > np.log(NEAR_ENOUGH)
        error_m = np.where(is_due, seen_m, error_m)
        if not is_due.any():
            break
    matches["at"][_are_forced(fixes, matches, drive, largest_m)] = OFF_NETWORK
    return Matched(fixes, matches, path)


def _are_first(drives: Drives, drive: Ints) -> Flags:
    is_first, step_s = np.diff(drive, prepend=-1) != 0, np.diff(drives.time_s, prepend=0)
    usual_s = keys.medians(step_s[~is_first], drive[~is_first], len(drives.edges))[drive]
    long = np.flatnonzero(~is_first & (step_s > BREAK_S) & (step_s > BREAK_STEPS * usual_s))
    straight_m = distance_m(drives.lon[long - 1], drives.lat[long - 1], drives.lon[long], drives.lat[long])
    is_first[long] = (straight_m < TUNNEL_MPS * step_s[long]) | (step_s[long] > TUNNEL_S)
    return np.asarray(is_first | (step_s > LONGEST_STEP_S))


def _largest_errors_m(drives: Drives, drive: Ints) -> Floats:
    """From how far each fix lies beside the line between its neighbours. Sparse fixes do not show it."""
    place_m = DEGREE_M * (drives.lon * np.cos(np.radians(drives.lat[drives.edges[drive]])) + 1j * drives.lat)
    across, middle, is_within = place_m[2:] - place_m[:-2], place_m[1:-1] - place_m[:-2], drive[2:] == drive[:-2]
    aside_m = np.abs((middle * across.conj()).imag) / np.abs(across).clip(1e-9)
    usual_m = keys.medians(aside_m[is_within], drive[2:][is_within], len(drives.edges) - 1)
    sparse_steps = np.bincount(drive[1:], np.diff(drives.time_s) * (np.diff(drive) == 0) > ZIGZAG_S, len(usual_m))
    usual_m[2 * sparse_steps >= np.diff(drives.edges) - 1] = np.inf
    return np.fmax(ERROR_OF_ZIGZAG * usual_m, STEADY_ERROR_M)


def _are_forced(fixes: Records, matches: Records, drive: Ints, largest_m: Floats) -> Ints:
    rows = np.flatnonzero(matches["at"] >= 0)
    piece, aside_m, own = matches["is_first"][rows].cumsum() - 1, matches["aside_m"][rows], fixes[rows]
    size, of_drive = np.bincount(piece), drive[rows[matches["is_first"][rows] > 0]]
    weaving_m = np.sqrt(np.bincount(piece, (aside_m - (np.bincount(piece, aside_m) / size)[piece]) ** 2) / size)
    steps_m = distance_m(own["lon"][:-1], own["lat"][:-1], own["lon"][1:], own["lat"][1:]) * (np.diff(piece) == 0)
    is_short = np.bincount(piece[1:], steps_m, len(size)) < SHORT_M
    is_split = np.bincount(drive, matches["at"] == OFF_NETWORK)[of_drive] > 0
    return rows[(weaving_m > largest_m[of_drive] * np.where(is_short & is_split, WEAVING_IF_SPLIT, WEAVING))[piece]]


def _errors_m(matches: Records, drive: Ints, count: int) -> Floats:
    is_on = matches["at"] >= 0
    sum_m = (
        np.bincount(drive[is_on], np.abs(matches["aside_m"][is_on]), count) / MEAN_SIZE + USUAL_FIXES * USUAL_ERROR_M
    )
    return np.asarray(FLATTERY * sum_m / (np.bincount(drive[is_on], minlength=count) + USUAL_FIXES))
