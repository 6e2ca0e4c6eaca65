"""The fixes of trips, as map matching needs them."""

from typing import NamedTuple

import numpy as np

from wayline import keys
from wayline.geodesy import Floats, Ints, distance_m
from wayline.trajectories.stays.stray_fixes import VAGUE_M
from wayline.trajectories.trips.measuring import Passed
from wayline.trajectories.trips.path_kernel import ROAD_MPS

SPARSE_S = 25.0


class Track(NamedTuple):
    """Each fix has the rows of its `trip` and of the `leg` that goes on from it, or -1."""

    trip: Ints
    leg: Ints
    time_s: Floats
    lon: Floats
    lat: Floats
    accuracy_m: Floats


def track_of(passed: Passed, row: Ints, trip: Ints, leg: Ints) -> Track:
    """The last three are of the trips' vertices.

    Sparse fixes of a drive there and back look like a stray burst, and are in no path. They are put back if every step
    of theirs can be driven, since the roads tell the two apart better.
    """
    time_s, lon, lat = passed.time / keys.MICROSECONDS, passed.lon, passed.lat
    took_s, step_m = np.diff(time_s), distance_m(lon[:-1], lat[:-1], lon[1:], lat[1:])
    is_driven = (took_s >= SPARSE_S) & (step_m > 0) & (step_m <= ROAD_MPS * took_s) & (passed.accuracy_m[1:] <= VAGUE_M)
    undriven, following = np.r_[0, (~is_driven).cumsum()], np.roll(row, -1)
    is_whole = (np.diff(trip, append=-1) == 0) & (undriven[following] == undriven[row])
    rows, vertex = keys.ranges(row, np.where(is_whole, following, row + 1))
    rows, vertex = rows[passed.is_fix[rows]], vertex[passed.is_fix[rows]]
    return Track(trip[vertex], leg[vertex], time_s[rows], lon[rows], lat[rows], passed.accuracy_m[rows].clip(0))
