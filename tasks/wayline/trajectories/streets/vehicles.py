"""Which trips are those of a vehicle, so that what looks like a walk or a bike ride is a crawl in traffic."""

import numpy as np

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints, distance_m, to_next_m
from wayline.trajectories.trips.leg_kernel import HALTED_MPS
from wayline.trajectories.trips.legs import Travel
from wayline.trajectories.trips.modes import BIKE, MOTOR, WALK
from wayline.trajectories.trips.track import Track

IN_LINE, STANDING_M = 0.8, 100.0
"""A crawl in traffic gets at least this share of its length ahead. The fixes of a stand keep within the second."""
STRIDE_S, LONGEST_STRIDE_S, SAME_PACE = 45, 200, 1.3
"""Speeds are taken over about the first. Those of three strides in a row are steady if they differ by less."""
STEADY_SHARE, MOTOR_SHARE = 0.15, 2 / 3
SHIFT_S, SHIFT_TRIPS = 4 * 3600, 5
MOTOR_FOR_BIKE, MOTOR_FOR_SPARSE_BIKE = 2.0, 0.1
"""A shift has so much time in motor legs for that in bike legs. Sparse fixes make a town bus look like a bicycle."""
MOVED_M = 400.0


def are_driven(travel: Travel, mode: Ints, is_told: Flags) -> Flags:
    """Whether each trip begins and ends by motor, and whatever seems a walk or a bike ride between keeps straight on.

    Only the steps count whose mode `is_told` with some confidence.
    """
    track, count, fixes = travel.track, len(travel.trips), np.flatnonzero(is_told)
    edges = keys.bounds(track.leg[fixes])
    first, last = fixes[edges[:-1]], fixes[edges[1:] - 1] + 1
    trip, length_m = track.trip[first], keys.floats(travel.legs["distance_m"])[track.leg[first]]
    ahead_m = distance_m(track.lon[first], track.lat[first], track.lon[last], track.lat[last])
    start = first[keys.run_numbers(edges)]
    away_m = distance_m(track.lon[start], track.lat[start], track.lon[fixes], track.lat[fixes])
    has_left = np.bincount(keys.run_numbers(edges), away_m > STANDING_M, len(first)) > 0
    is_end = (np.diff(trip, prepend=-1) != 0) | (np.diff(trip, append=-1) != 0)
    is_of_person = np.isin(mode[first], (WALK, BIKE)) & (is_end | ((ahead_m < IN_LINE * length_m) & has_left))
    return (np.bincount(trip, mode[first] == MOTOR, count) > 0) & (np.bincount(trip, is_of_person, count) == 0)


def are_of_vehicles(travel: Travel, mode: Ints, day: Ints, is_driven: Flags) -> Flags:
    """Whether all of each trip is by motor, as its `day` shows. That numbers the pairs of an object and a date.

    People keep their pace on foot or on a bicycle, while slow traffic stops and goes. But so does a cyclist in town.
    So the day must also be a shift, or else the slow trip must have taken the vehicle along.
    """
    track, count = travel.track, len(day)
    rows, took_s, speed_mps = _strides(track)
    is_motor, is_bike, before_mps = mode[rows] == MOTOR, mode[rows] == BIKE, np.roll(speed_mps, 1)
    is_slow = ~is_motor & (speed_mps > HALTED_MPS)
    keeps_pace = (speed_mps < SAME_PACE * before_mps) & (before_mps < SAME_PACE * speed_mps)
    motor_s, bike_s, slow_s, steady_s = (
        np.bincount(day[track.trip[rows]], took_s * own, count)[day]
        for own in (is_motor, is_bike, is_slow, is_slow & keeps_pace & np.roll(keeps_pace, -1))
    )
    has_motor = np.bincount(track.trip, mode == MOTOR, count) > 0
    driven, ridden = (np.bincount(day, own, count)[day] for own in (is_driven, has_motor))
    is_mostly_driven = (motor_s >= MOTOR_SHARE * (motor_s + slow_s)) & (2 * driven > ridden)
    is_vehicle = is_mostly_driven & ((driven >= SHIFT_TRIPS) | _took_it_along(travel, day, has_motor))
    steps = np.flatnonzero(np.diff(track.trip) == 0)
    is_sparse = keys.medians(np.diff(track.time_s)[steps], day[track.trip[steps]], count)[day] >= STRIDE_S
    due_s = bike_s * np.where(is_sparse, MOTOR_FOR_SPARSE_BIKE, MOTOR_FOR_BIKE)
    is_vehicle |= (motor_s + bike_s >= SHIFT_S) & (motor_s >= due_s)
    return np.asarray(is_vehicle & (steady_s <= STEADY_SHARE * slow_s))


def _took_it_along(travel: Travel, day: Ints, has_motor: Flags) -> Flags:
    """The trips that lead from where one by motor ended to another place, from which the next by motor sets out."""
    edges, trips = keys.bounds(day, has_motor), travel.trips
    first, last = edges[:-1], edges[1:] - 1
    ends = (
        keys.floats(trips[f"{end}_{axis}"])[own]
        for end, own in (("origin", first), ("destination", last))
        for axis in ("lon", "lat")
    )
    is_between = (np.diff(day, prepend=-1)[first] == 0) & (np.diff(day, append=-1)[last] == 0) & ~has_motor[first]
    return np.asarray((is_between & (distance_m(*ends) > MOVED_M))[keys.run_numbers(edges)])


def _strides(track: Track) -> tuple[Ints, Floats, Floats]:
    """The first fix of each, its time and its speed. One that ends a trip or spans a silence has 0 and NaN."""
    rows = keys.bounds(track.trip, (track.time_s // STRIDE_S).astype(np.int64))[:-1]
    took_s, lon, lat = np.diff(track.time_s[rows], append=0), track.lon[rows], track.lat[rows]
    is_seen = (np.diff(track.trip[rows], append=-1) == 0) & (took_s <= LONGEST_STRIDE_S)
    speed_mps = to_next_m(lon, lat) / np.where(is_seen, took_s, np.nan)
    return rows, took_s * is_seen, speed_mps
