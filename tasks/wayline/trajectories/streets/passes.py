"""Matches the road travel of trips to the streets."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints, distance_m, to_next_m
from wayline.roads.matching.passes import Passes, find_passes
from wayline.roads.matching.paths import Drives
from wayline.roads.matching.road_map import Roads
from wayline.trajectories.streets.road_travel import NOT_BY_ROAD, road_modes
from wayline.trajectories.trips.legs import Travel
from wayline.trajectories.trips.modes import BIKE, MODES, MOTOR

BY_ROAD = pa.schema(
    {"road_distance_m": "float64", "unmatched_m": "float64", "road_points": "int64", "off_network_points": "int64"}
)
"""The columns that trips gain."""
BLOCK_FIXES = 50_000
SHORTEST_PIECES_M = 500.0
"""A ride is not by road if most of it is off the network, and the rest is in pieces shorter than this on average."""


@dataclass
class Matching:
    roads: Roads
    travel: Travel
    fleet: bool | None
    date: Ints
    """A number for the date of each trip. An object's trips of one date are judged together."""

    def __post_init__(self) -> None:
        self._sums = np.zeros((len(BY_ROAD), len(self.travel.trips)))

    def passes(self) -> Iterator[pa.Table]:
        """In blocks, at least one. They have the `journey` that each row comes from."""
        mode = road_modes(self.travel, self.fleet, self.date)
        edges = keys.bounds(mode == NOT_BY_ROAD)
        is_drive = mode[edges[:-1]] != NOT_BY_ROAD
        first, stop = edges[:-1][is_drive], edges[1:][is_drive] + 1
        for low, high in pairwise(keys.bounds((stop - first).cumsum() // BLOCK_FIXES) if len(first) else [0, 0]):
            yield self._block(first[low:high], stop[low:high], mode)

    def trips(self) -> pa.Table:
        """After `passes`. A trip without road travel has nulls."""
        road_m, unmatched_m, points, off_points = self._sums
        is_none, unmatched_m = points == 0, unmatched_m + self._unfixed_m() * bool(self.fleet)
        columns = {
            field.name: pa.array(sums.round(1), mask=is_none).cast(field.type)
            for field, sums in zip(BY_ROAD, (road_m, unmatched_m, points, off_points), strict=True)
        }
        return keys.with_columns(self.travel.trips, **columns)

    def _unfixed_m(self) -> Floats:
        """For each trip, the straight way from its origin to its first fix, and from its last fix on."""
        trips, track, metres = self.travel.trips, self.travel.track, np.zeros(len(self.travel.trips))
        edges = keys.bounds(track.trip)
        for end, fixes in (("origin", edges[:-1]), ("destination", edges[1:] - 1)):
            lon, lat = (keys.floats(trips[f"{end}_{axis}"])[track.trip[fixes]] for axis in ("lon", "lat"))
            metres[track.trip[fixes]] += distance_m(lon, lat, track.lon[fixes], track.lat[fixes])
        return metres

    def _block(self, first: Ints, stop: Ints, mode: Ints) -> pa.Table:
        track, (fixes, drive) = self.travel.track, keys.ranges(first, stop)
        columns = (own[fixes] for own in (track.time_s, track.lon, track.lat, track.accuracy_m))
        drives = Drives(np.r_[0, (stop - first).cumsum()], *columns)
        found, trip = find_passes(self.roads, drives), track.trip[first]
        own, is_off = drive[found.fix], found.is_off_network
        is_rail, is_elsewhere = (flags & (not self.fleet) for flags in (found.is_by_rail, _only_touch(found, drive)))
        is_kept, is_counted, is_off = ~(is_rail | is_elsewhere)[own], ~is_rail[drive], is_off | is_elsewhere[drive]
        steps_m = to_next_m(drives.lon, drives.lat)
        steps_m *= (np.diff(drive, append=-1) == 0) & (~found.is_followed | is_elsewhere[drive])
        self._sums[0] += np.bincount(trip[own], keys.floats(found.rows["distance_m"]) * is_kept, self._sums.shape[1])
        for sums, values in zip(self._sums[1:], (steps_m, np.ones(len(drive)), is_off), strict=True):
            sums += np.bincount(trip[drive], np.where(is_counted, values, 0.0), len(sums))
        mode = mode[fixes[found.fix]]
        # Nobody changes from a bicycle to a car without leaving the road.
        mode = np.where((mode == BIKE) & (np.bincount(found.piece, mode == MOTOR) > 0)[found.piece], MOTOR, mode)
        trips, speed_mps = self.travel.trips, keys.floats(found.rows["speed_mps"])
        rows = keys.with_columns(
            found.rows,
            speed_mps=pa.array(speed_mps, mask=np.isnan(speed_mps) | (mode != MOTOR)),
            mode=keys.labels(mode, MODES),
            trip_start_time=trips["start_time"].take(trip[own]),
            journey=trips["journey"].take(trip[own]),
        )
        return rows.add_column(0, "object_id", trips["object_id"].take(trip[own])).filter(is_kept)


def _only_touch(found: Passes, drive: Ints) -> Flags:
    """Whether each drive meets the roads only here and there."""
    count, own = drive.max(initial=-1) + 1, drive[found.fix]
    matched_m = np.bincount(own, keys.floats(found.rows["distance_m"]), count)
    pieces = np.bincount(own, np.diff(found.piece, prepend=-1) != 0, count)
    is_mostly_off = 2 * np.bincount(drive, found.is_off_network, count) > np.bincount(drive, minlength=count)
    return np.asarray(is_mostly_off & (matched_m < SHORTEST_PIECES_M * pieces))
