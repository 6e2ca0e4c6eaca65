"""Which steps of the trips are made by road, and in what mode."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Flags, Ints, distance_m
from wayline.trajectories.trips.legs import Travel
from wayline.trajectories.trips.modes import AIR, BIKE, MODES, MOTOR, ON_RAILS, UNKNOWN, WALK, ModeRule

NOT_BY_ROAD = -1
IN_LINE = 0.8
"""A crawl in traffic gets at least this share of its length ahead."""


def road_modes(travel: Travel, modes: ModeRule, fleet: bool | None) -> Ints:
    """For the step from each fix of the track, the number of its mode, or `NOT_BY_ROAD`.

    In a `fleet` every step is by motor. If it is None, that goes for each trip that looks like a vehicle's.
    """
    legs, track = travel.legs, travel.track
    mode = keys.integers(pc.index_in(legs["mode"], pa.array(MODES)))
    took_s = (keys.integers(legs["end_time"]) - keys.integers(legs["start_time"])) / keys.MICROSECONDS
    is_slow = (mode == UNKNOWN) & (keys.floats(legs["distance_m"]) <= modes.run_mps * took_s)
    is_aside = (mode == AIR) | (keys.flags(pc.is_in(legs["submode"], pa.array(sorted(ON_RAILS)))) & (not fleet))
    is_unseen = keys.flags(pc.equal(legs["basis"], "inferred"))
    of_person = np.r_[np.where(is_aside | is_slow | is_unseen | (mode == WALK), NOT_BY_ROAD, mode), NOT_BY_ROAD][
        track.leg
    ]
    of_vehicle = np.r_[np.where(is_aside, NOT_BY_ROAD, MOTOR), MOTOR][track.leg]
    is_vehicle = _are_of_vehicles(travel, mode)[track.trip] if fleet is None else fleet
    return np.where(np.diff(track.trip, append=-1) == 0, np.where(is_vehicle, of_vehicle, of_person), NOT_BY_ROAD)


def _are_of_vehicles(travel: Travel, mode: Ints) -> Flags:
    """A vehicle's trip begins and ends by motor, and whatever seems a walk or a bike ride between keeps straight on.

    A leg that is more likely wrong than right says nothing.
    """
    track, count = travel.track, len(travel.trips)
    is_told = (mode == MOTOR) | (keys.floats(travel.legs["confidence"]) >= 0.5)
    fixes = np.flatnonzero(np.r_[is_told, False][track.leg])
    edges = keys.bounds(track.leg[fixes])
    first, last = fixes[edges[:-1]], (fixes[edges[1:] - 1] + 1).clip(max=len(track.leg) - 1)
    leg, trip = track.leg[first], track.trip[first]
    ahead_m = distance_m(track.lon[first], track.lat[first], track.lon[last], track.lat[last])
    is_end = (np.diff(trip, prepend=-1) != 0) | (np.diff(trip, append=-1) != 0)
    is_astray = ahead_m < IN_LINE * keys.floats(travel.legs["distance_m"])[leg]
    is_of_person = np.isin(mode[leg], (WALK, BIKE)) & (is_end | is_astray)
    return (np.bincount(trip, mode[leg] == MOTOR, count) > 0) & (np.bincount(trip, is_of_person, count) == 0)
