"""Which steps of the trips are made by road, and in what mode."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Flags, Ints, distance_m
from wayline.trajectories.trips.leg_kernel import WALK_MPS
from wayline.trajectories.trips.legs import Travel
from wayline.trajectories.trips.modes import AIR, BIKE, MODES, MOTOR, ON_RAILS, UNKNOWN, WALK
from wayline.trajectories.trips.track import SPARSE_S, Track

NOT_BY_ROAD = -1
GLIMPSE_STEPS, GLIMPSE_S = 2, 55.0
"""Amid rides, so few steps of that length may be a turn or a red light as well as a walk."""
IN_LINE, STANDING_M = 0.8, 100.0
"""A crawl in traffic gets at least this share of its length ahead. The fixes of a stand keep within the second."""


def road_modes(travel: Travel, fleet: bool | None) -> Ints:
    """For the step from each fix of the track, the number of its mode, or `NOT_BY_ROAD`.

    In a `fleet` every step is by motor. If it is None, so are those between the motor legs of a trip that looks like
    a vehicle's.
    """
    legs, track = travel.legs, travel.track

    def of_steps(values: pa.ChunkedArray) -> Flags:
        return np.r_[keys.flags(values), False][track.leg]

    mode = np.r_[keys.integers(pc.index_in(legs["mode"], pa.array(MODES))), UNKNOWN][track.leg]
    is_step = np.diff(track.trip, append=-1) == 0
    is_on_rails = of_steps(pc.is_in(legs["submode"], pa.array(sorted(ON_RAILS))))
    is_aside = ~is_step | (mode == AIR) | (is_on_rails & (not fleet))
    is_unseen, is_ride = of_steps(pc.equal(legs["basis"], "inferred")), np.isin(mode, (BIKE, MOTOR))
    is_sure = of_steps(pc.greater_equal(legs["confidence"], 0.5))
    is_run = is_sure & of_steps(pc.equal(legs["submode"], "run"))
    is_doubtful = ~is_sure & (np.bincount(track.trip, is_ride) > 0)[track.trip]
    is_hidden = _are_hidden_rides(track, is_step & ~(is_ride | is_unseen | is_run), _amid(track, is_ride), is_doubtful)
    of_person = np.select([is_ride & ~is_unseen, is_hidden], [mode, UNKNOWN], NOT_BY_ROAD)
    is_told = (mode == MOTOR) | (is_sure & ~is_hidden)
    is_vehicle = np.full(len(mode), bool(fleet))
    if fleet is None:
        is_vehicle = _are_of_vehicles(travel, mode, is_told & is_step)[track.trip] & _amid(
            track, is_step & (mode == MOTOR)
        )
    return np.where(is_aside, NOT_BY_ROAD, np.where(is_vehicle, MOTOR, of_person))


def _amid(track: Track, is_marked: Flags) -> Flags:
    """From each trip's first marked step to its last."""
    so_far = is_marked.cumsum()
    whole = np.bincount(track.trip, is_marked)
    own = so_far - (whole.cumsum() - whole)[track.trip]
    return np.asarray(is_marked | ((own > 0) & (own < whole[track.trip])))


def _are_hidden_rides(track: Track, is_other: Flags, is_amid: Flags, is_doubtful: Flags) -> Flags:
    """The stretches of other steps whose fixes are sparse, if they are mostly too fast for a walk.

    With still sparser fixes, so is a glimpse amid rides, and a doubtful leg of a trip that has a ride.
    """
    edges, took_s = keys.bounds(is_other), np.diff(track.time_s, append=0)
    stretch, steps = keys.run_numbers(edges), np.diff(edges)
    is_fast = distance_m(track.lon, track.lat, np.roll(track.lon, -1), np.roll(track.lat, -1)) > WALK_MPS * took_s
    sparse, fast = (np.bincount(stretch, own, len(steps)) for own in (took_s >= SPARSE_S, is_fast))
    is_glimpse = (steps <= GLIMPSE_STEPS)[stretch] & is_amid
    is_likely = (2 * fast > steps)[stretch] | ((is_glimpse | is_doubtful) & (took_s >= GLIMPSE_S))
    return np.asarray(is_other & (2 * sparse > steps)[stretch] & is_likely)


def _are_of_vehicles(travel: Travel, mode: Ints, is_told: Flags) -> Flags:
    """A vehicle's trip begins and ends by motor, and whatever seems a walk or a bike ride between keeps straight on.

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
