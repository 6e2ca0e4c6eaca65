"""Which steps of the trips are made by road, and in what mode."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Flags, Ints, to_next_m
from wayline.trajectories.streets.vehicles import are_driven, are_of_vehicles
from wayline.trajectories.trips.leg_kernel import WALK_MPS
from wayline.trajectories.trips.legs import Travel
from wayline.trajectories.trips.modes import AIR, BIKE, MODES, MOTOR, ON_RAILS, UNKNOWN
from wayline.trajectories.trips.track import SPARSE_S, Track

NOT_BY_ROAD = -1
GLIMPSE_STEPS, GLIMPSE_S = 2, 55.0
"""Amid rides, so few steps of that length may be a turn or a red light as well as a walk."""


def road_modes(travel: Travel, fleet: bool | None, date: Ints) -> Ints:
    """For the step from each fix of the track, the number of its mode, or `NOT_BY_ROAD`.

    In a `fleet` every step is by motor. If it is None, so are those of an object that behaves like a vehicle on the
    trip's `date`, and those between the motor legs of a trip that looks like a vehicle's.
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
        is_driven, objects = are_driven(travel, mode, is_told & is_step), keys.ranks(travel.trips["object_id"])[0]
        day = np.unique([objects, date], axis=1, return_inverse=True)[1]
        is_vehicle = is_driven[track.trip] & _amid(track, is_step & (mode == MOTOR))
        is_vehicle |= are_of_vehicles(travel, mode, day, is_driven)[track.trip]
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
    is_fast = to_next_m(track.lon, track.lat) > WALK_MPS * took_s
    sparse, fast = (np.bincount(stretch, own, len(steps)) for own in (took_s >= SPARSE_S, is_fast))
    is_glimpse = (steps <= GLIMPSE_STEPS)[stretch] & is_amid
    is_likely = (2 * fast > steps)[stretch] | ((is_glimpse | is_doubtful) & (took_s >= GLIMPSE_S))
    return np.asarray(is_other & (2 * sparse > steps)[stretch] & is_likely)
