"""Trips and their legs: the journeys that get somewhere, with their paths and modes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import shapely

from wayline import keys
from wayline.cleaning import beyond_reach
from wayline.geodesy import Floats, Ints, distance_m
from wayline.trajectories.stays.rule import StayRule
from wayline.trajectories.stays.scan import BASES, scan_whole
from wayline.trajectories.trips.leg_kernel import HALTED_MPS, ON_FOOT, SILENT
from wayline.trajectories.trips.measuring import measure
from wayline.trajectories.trips.modes import MODES, ModeRule, modes_of
from wayline.trajectories.trips.track import Track, track_of

SHORTEST_LEG_M = 10.0
"""A wait that is shorter than this, or a silence that keeps within the radius, is in no leg."""
OPEN_TRIP_FIXES = 4
"""A trip at the end of a trace needs this many, since no later fix shows whether the last was stray."""


@dataclass(frozen=True)
class Travel:
    """Both tables have the `journey` that each row comes from."""

    trips: pa.Table
    legs: pa.Table
    trace: Callable[[], Track]

    @cached_property
    def track(self) -> Track:
        return self.trace()


def find_trips(points: pa.Table, rule: StayRule, modes: ModeRule) -> Travel:
    return travel_of(points, scan_whole(points, rule, with_journeys=True).journeys, rule, modes)


def travel_of(points: pa.Table, journeys: pa.Table, rule: StayRule, modes: ModeRule) -> Travel:
    """`journeys` are those of a scan, and `points` hold their fixes in any order."""
    passed, paths, leg, drawing, leg_of, speeds = measure(points, journeys, rule, modes.bike_mps)
    row, own, start, end = paths.row, paths.journey, paths.edges[:-1], paths.edges[1:] - 1
    trip_of, starts, ends = (leg[name].astype(np.int64) for name in ("path", "first", "last"))
    places, time = np.stack([passed.lon[row], passed.lat[row]], axis=1), paths.time.astype(np.int64)
    cuts = np.searchsorted(leg_of, np.arange(len(trip_of) + 1))

    def traced(number: int) -> tuple[Floats, Floats]:
        own = slice(starts[number], ends[number])
        return places[drawing[cuts[number] : cuts[number + 1]]], places[own][speeds[own] < HALTED_MPS]

    mode, submode, confidence = modes_of(leg, modes, traced)

    is_leg = leg["distance_m"] >= np.where(leg["gait"] == SILENT, rule.radius_m, SHORTEST_LEG_M)
    by_mode = np.zeros((len(own), len(MODES)))
    np.add.at(by_mode, (trip_of, mode), leg["distance_m"] * is_leg)
    from_stay = keys.flags(journeys["from_stay"])[own] & (
        passed.time[row[start]] == keys.integers(journeys["start_time"])[own]
    )
    to_stay = keys.flags(journeys["to_stay"])[own] & (row[end] == passed.edges[own + 1] - 1)
    fixes = np.diff(np.r_[0, passed.is_fix[row].cumsum()][paths.edges])
    straight_m, took_s = distance_m(*places[start].T, *places[end].T), (time[end] - time[start]) / keys.MICROSECONDS
    is_trip = ~beyond_reach(straight_m - 2 * rule.radius_m, took_s) & by_mode.any(axis=1)
    silent_s = np.bincount(trip_of, leg["silent_s"], len(own))
    is_trip &= (from_stay & to_stay) | (fixes >= OPEN_TRIP_FIXES)
    is_new = np.diff(drawing, prepend=-1) != 0  # A leg starts at the vertex at which the one before it ends.
    objects = journeys["object_id"].combine_chunks().take(own)
    trips = {
        "object_id": objects,
        "start_time": keys.instants(time[start]),
        "end_time": keys.instants(time[end]),
        "mode": keys.labels(by_mode.argmax(axis=1), MODES),
        "distance_m": np.bincount(trip_of, leg["distance_m"], len(own)).round(1).astype(float),
        "gap_s": silent_s.round(3).astype(float),
        "points": fixes,
        "from_stay": from_stay,
        "to_stay": to_stay,
        **{
            f"{name}_{axis}": values
            for name, rows in (("origin", start), ("destination", end))
            for axis, values in zip(("lon", "lat"), places[rows].T, strict=True)
        },
        "geom": _lines(places[drawing[is_new]], trip_of[leg_of][is_new]),
        "basis": keys.labels((2 * silent_s > took_s).astype(int), BASES),
        "start_error_s": paths.start_error_us / keys.MICROSECONDS,
        "journey": own,
    }
    legs = {
        "object_id": objects.take(trip_of),
        "start_time": keys.instants(time[starts]),
        "end_time": keys.instants(time[ends]),
        "mode": keys.labels(mode, MODES),
        "submode": submode,
        "confidence": confidence.round(2),
        "distance_m": leg["distance_m"].round(1),
        "top_speed_mps": pa.array(leg["top_mps"].round(2), mask=leg["gait"] <= ON_FOOT),
        "trip_start_time": keys.instants(time[start][trip_of]),
        "geom": _lines(places[drawing], leg_of),
        "basis": keys.labels((2 * leg["silent_s"] > leg["duration_s"]).astype(int), BASES),
        "journey": own[trip_of],
    }
    is_leg &= is_trip[trip_of]

    def track() -> Track:
        path, on_leg = keys.run_numbers(paths.edges), np.full(len(row), -1)
        vertices, number = keys.ranges(starts[is_leg], ends[is_leg])
        on_leg[vertices], kept = number, is_trip[path]
        return track_of(passed, row[kept], (is_trip.cumsum() - 1)[path[kept]], on_leg[kept])

    return Travel(pa.table(trips).filter(is_trip), pa.table(legs).filter(is_leg), track)


def _lines(places: Floats, owner: Ints) -> pa.Array:
    return pa.array(shapely.to_wkb(shapely.linestrings(places, indices=owner)) if len(owner) else [], pa.binary())
