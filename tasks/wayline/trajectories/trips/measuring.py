"""Takes the journeys of a scan through the two kernels: to the paths of trips, and on to legs with their measures."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints, distance_m, to_space, writable
from wayline.trajectories.stays.reach import SILENCE_US
from wayline.trajectories.stays.rule import StayRule
from wayline.trajectories.stays.scan import accuracies_m
from wayline.trajectories.stays.stray_fixes import VAGUE_M
from wayline.trajectories.stays.trace import Trace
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
    passed = _passed(points, journeys, rule.radius_m)
    space = to_space(passed.lon, passed.lat)
    accuracy_m = passed.accuracy_m.copy()  # Finding the paths raises it where fixes zigzag.
    paths = find_paths(Trace(passed.time, space, accuracy_m, float(rule.radius_m), rule.min_us), passed.edges)
    row, seconds, known_s = paths.row, paths.time / keys.MICROSECONDS, passed.time[paths.row] / keys.MICROSECONDS
    is_silent = np.diff(passed.time[row], append=0) > SILENCE_US
    found, drawing, leg_of, speeds = divide(
        Course(paths.edges, seconds, space[row], accuracy_m[row], is_silent, float(bike_mps))
    )
    legs = dict(zip(LEG, found.T, strict=True))
    first, last = (legs[name].astype(np.int64) for name in ("first", "last"))
    legs |= {"duration_s": seconds[last] - seconds[first], "known_s": known_s[last] - known_s[first]}
    return Measured(passed, paths, legs, drawing, leg_of, speeds)


def _passed(points: pa.Table, journeys: pa.Table, radius_m: float) -> Passed:
    """A journey's stay stands in at an end that has no fix, or only one that is vague or elsewhere."""
    passed = _fixes_of(points, journeys)
    for name, column in (("from", "start_time"), ("to", "end_time")):
        stay = pa.table(
            {
                "journey": np.arange(len(journeys)),
                "time": keys.integers(journeys[column]),
                "lon": keys.floats(journeys[f"{name}_lon"]),
                "lat": keys.floats(journeys[f"{name}_lat"]),
                "accuracy_m": np.zeros(len(journeys)),
                "is_fix": np.zeros(len(journeys), bool),
            }
        )
        journey, is_needed = keys.integers(passed["journey"]), keys.flags(journeys[f"{name}_lon"].is_valid())
        rows = np.flatnonzero(
            (keys.integers(passed["time"]) == keys.integers(stay["time"])[journey]) & is_needed[journey]
        )
        fix, own = passed.take(rows), stay.take(journey[rows])
        off_m = distance_m(*(keys.floats(side[axis]) for side in (fix, own) for axis in ("lon", "lat")))
        is_good = (keys.floats(fix["accuracy_m"]) <= VAGUE_M) & (off_m <= 2 * radius_m)
        is_kept = np.ones(len(passed), bool)
        is_needed[journey[rows[is_good]]], is_kept[rows[~is_good]] = False, False
        passed = pa.concat_tables([passed.filter(is_kept), stay.filter(is_needed)])
    passed = passed.take(keys.order_by(keys.integers(passed["journey"]), keys.integers(passed["time"])))
    edges = np.searchsorted(keys.integers(passed["journey"]), np.arange(len(journeys) + 1))
    lon, lat, accuracy_m = (keys.floats(passed[name]) for name in ("lon", "lat", "accuracy_m"))
    return Passed(
        edges, keys.integers(passed["time"]).astype(float), lon, lat, accuracy_m, keys.flags(passed["is_fix"])
    )


def _fixes_of(points: pa.Table, journeys: pa.Table) -> pa.Table:
    rank, objects = keys.ranks(pa.chunked_array([*points["object_id"].chunks, *journeys["object_id"].chunks], "string"))
    owner, rank, time = rank[len(points) :], rank[: len(points)], keys.integers(points["time"])
    order = np.arange(len(time)) if keys.is_ordered(rank, time, False) else keys.order_by(rank, time)
    spans = (keys.integers(journeys[name]) for name in ("start_time", "end_time"))
    edges, time = np.searchsorted(rank[order], np.arange(len(objects) + 1)), time[order]
    rows, journey = keys.ranges(*rows_between(*(writable(values, np.int64) for values in (edges, time, owner, *spans))))
    fixes = points.select([name for name in ("lon", "lat", "accuracy_m", "invented") if name in points.column_names])
    fixes = fixes.take(order[rows])
    places = {axis: keys.floats(fixes[axis]) for axis in ("lon", "lat")}
    rest = {"accuracy_m": accuracies_m(fixes), "is_fix": np.ones(len(rows), bool)}
    return pa.table({"journey": journey, "time": time[rows]} | places | rest)
