"""Takes the journeys of a scan through the two kernels: to the paths of trips, and on to legs with their measures."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints, to_space, writable
from wayline.trajectories.stays.reach import SILENCE_US
from wayline.trajectories.stays.rule import StayRule
from wayline.trajectories.stays.scan import accuracies_m
from wayline.trajectories.stays.stray_fixes import VAGUE_M, Trace
from wayline.trajectories.trips.leg_kernel import LEG, Course, divide, rows_between
from wayline.trajectories.trips.path_kernel import Paths, find_paths


class Passed(NamedTuple):
    """Journey k passes the places `edges[k]:edges[k + 1]`. Its two ends need not be fixes."""

    edges: Ints
    time: Floats
    lon: Floats
    lat: Floats
    accuracy_m: Floats
    is_fix: Flags


class Measured(NamedTuple):
    passed: Passed
    paths: Paths
    """Their rows are those of `passed`."""
    legs: dict[str, Floats]
    """The columns of `leg_kernel.LEG`, duration_s, and known_s: the time between the fixes that a leg rests on."""
    drawing: Ints
    leg_of: Ints
    speeds: Floats
    """These three are as `leg_kernel.divide` gives them."""


def measure(points: pa.Table, journeys: pa.Table, rule: StayRule, bike_mps: float) -> Measured:
    """`points` hold the fixes of the journeys, in any order."""
    passed = _passed(points, journeys)
    space = to_space(passed.lon, passed.lat)
    paths = find_paths(Trace(passed.time, space, passed.accuracy_m, float(rule.radius_m), rule.min_us), passed.edges)
    row, seconds, known_s = paths.row, paths.time / keys.MICROSECONDS, passed.time[paths.row] / keys.MICROSECONDS
    is_silent = np.diff(passed.time[row], append=0) > SILENCE_US
    found, drawing, leg_of, speeds = divide(
        Course(paths.edges, seconds, space[row], passed.accuracy_m[row], is_silent, float(bike_mps))
    )
    legs = dict(zip(LEG, found.T, strict=True))
    first, last = (legs[name].astype(np.int64) for name in ("first", "last"))
    legs |= {"duration_s": seconds[last] - seconds[first], "known_s": known_s[last] - known_s[first]}
    return Measured(passed, paths, legs, drawing, leg_of, speeds)


def _passed(points: pa.Table, journeys: pa.Table) -> Passed:
    rank, objects = keys.ranks(pa.chunked_array([*points["object_id"].chunks, *journeys["object_id"].chunks], "string"))
    owner, rank, time = rank[len(points) :], rank[: len(points)], keys.integers(points["time"])
    order = np.arange(len(time)) if keys.is_ordered(rank, time, False) else keys.order_by(rank, time)
    start, end = (keys.integers(journeys[name]) for name in ("start_time", "end_time"))
    edges, time = np.searchsorted(rank[order], np.arange(len(objects) + 1)), time[order]
    first, stop = rows_between(*(writable(values, np.int64) for values in (edges, time, owner, start, end)))
    rows, journey = keys.ranges(first, stop)
    fixes = points.select([name for name in ("lon", "lat", "accuracy_m", "invented") if name in points.column_names])
    fixes = fixes.take(order[rows])
    parts: list[tuple[Any, ...]] = [
        (journey, time[rows], keys.floats(fixes["lon"]), keys.floats(fixes["lat"]), accuracies_m(fixes))
    ]
    padded, is_kept = np.r_[time, -1], np.ones(len(rows), bool)
    for name, instant, nearest in (("from", start, first), ("to", end, stop - 1)):
        # A stay stands in at an end that has no fix, or only a vague one.
        lon, lat = (keys.floats(journeys[f"{name}_{axis}"]) for axis in ("lon", "lat"))
        has_fix, has_stay = (first < stop) & (padded[nearest] == instant), np.isfinite(lon)
        is_vague = (rows == nearest[journey]) & (has_fix & has_stay)[journey] & (parts[0][-1] > VAGUE_M)
        has_fix[journey[is_vague]], is_kept[is_vague] = False, False
        bare = np.flatnonzero(has_stay & ~has_fix)
        parts.append((bare, instant[bare], lon[bare], lat[bare], np.zeros(len(bare))))
    parts[0] = tuple(values[is_kept] for values in parts[0])
    journey, time, lon, lat, accuracy_m = map(np.concatenate, zip(*parts, strict=True))
    order = keys.order_by(journey, time)
    edges = np.searchsorted(journey[order], np.arange(len(journeys) + 1))
    return Passed(edges, time[order].astype(float), lon[order], lat[order], accuracy_m[order], order < is_kept.sum())
