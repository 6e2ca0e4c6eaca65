"""Trips and their legs: the journeys that get somewhere, with their paths and modes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import shapely

from wayline import keys
from wayline.cleaning import beyond_reach
from wayline.errors import SettingsError
from wayline.geodesy import Floats, Ints, distance_m, to_space, writable
from wayline.trajectories.stays.scan import MINUTE_US, StayRule, scan_whole
from wayline.trajectories.trips.trip_kernel import LEG, Journeys, divide, rows_between
from wayline.trajectories.trips.ways import Ways

MODES = ("walk", "bike", "motor")
WALK, BIKE, MOTOR = range(len(MODES))
DOUBT = 0.25
"""A top speed that is within about this share of a limit could lie on either side of it."""
OPEN_TRIP_FIXES = 4
"""A trip at the end of a trace needs this many, since no later fix shows whether the last was stray."""


@dataclass(frozen=True)
class ModeRule:
    """The top speeds that part a run from a bike ride, and that from a motor vehicle. A run counts as walking."""

    run_mps: float = 4.0
    bike_mps: float = 8.0
    ways: Ways | None = None

    def __post_init__(self) -> None:
        if not 0 < self.run_mps <= self.bike_mps:
            raise SettingsError("run_mps must be above 0, and at most bike_mps")


class Travel(NamedTuple):
    """Both tables have the `journey` that each row comes from."""

    trips: pa.Table
    legs: pa.Table


def find_trips(points: pa.Table, rule: StayRule, modes: ModeRule) -> Travel:
    return travel_of(points, scan_whole(points, rule, with_journeys=True).journeys, rule, modes)


def travel_of(points: pa.Table, journeys: pa.Table, rule: StayRule, modes: ModeRule) -> Travel:
    """`journeys` are those of a scan, and `points` hold their fixes in any order."""
    rank, objects = keys.ranks(pa.chunked_array([*points["object_id"].chunks, *journeys["object_id"].chunks], "string"))
    owner, rank = rank[len(points) :], rank[: len(points)]
    time, lon, lat = keys.integers(points["time"]), keys.floats(points["lon"]), keys.floats(points["lat"])
    if not keys.is_ordered(rank, time, False):
        order = keys.order_by(rank, time)
        rank, time, lon, lat = rank[order], time[order], lon[order], lat[order]
    spans = [keys.integers(journeys[name]) for name in ("start_time", "end_time")]
    edges = np.searchsorted(rank, np.arange(len(objects) + 1))
    first, stop = rows_between(*(writable(values, np.int64) for values in (edges, time, owner, *spans)))
    found, vertices, leg_of = np.empty((0, len(LEG))), first[:0], first[:0]
    if len(journeys):
        limits = float(rule.radius_m), rule.min_minutes * MINUTE_US, float(modes.bike_mps)
        found, vertices, leg_of = divide(Journeys(first, stop, time / keys.MICROSECONDS, to_space(lon, lat), *limits))
    leg = dict(zip(LEG, found.T, strict=True))
    journey, starts, ends = (leg[name].astype(np.int64) for name in ("journey", "first", "last"))
    mode, confidence = _modes(leg["top_mps"], leg["slow_share"], modes)
    places = np.stack([lon[vertices], lat[vertices]], axis=1)

    bounds = keys.bounds(journey)
    trip_of, own, start, end = keys.run_numbers(bounds), journey[bounds[:-1]], starts[bounds[:-1]], ends[bounds[1:] - 1]
    is_leg, fixes = leg["top_mps"] >= 0, (stop - first)[own]
    by_mode = np.zeros((len(own), len(MODES)))
    np.add.at(by_mode, (trip_of, mode), leg["distance_m"] * is_leg)
    from_stay = keys.flags(journeys["from_stay"])[own] & (time[start] == spans[0][own])
    to_stay = keys.flags(journeys["to_stay"])[own]
    straight_m = distance_m(lon[start], lat[start], lon[end], lat[end])
    is_trip = ~beyond_reach(straight_m - 2 * rule.radius_m, (time[end] - time[start]) / keys.MICROSECONDS)
    is_trip &= (from_stay & to_stay) | (fixes >= OPEN_TRIP_FIXES)
    is_new = np.diff(vertices, prepend=-1) != 0  # A leg starts at the fix at which the one before it ends.
    is_new |= np.diff(trip_of[leg_of], prepend=-1) != 0
    trips = {
        "object_id": objects.take(owner[own]),
        "start_time": keys.instants(time[start]),
        "end_time": keys.instants(time[end]),
        "mode": keys.labels(np.where(by_mode.any(axis=1), by_mode.argmax(axis=1), -1), MODES),
        "distance_m": np.bincount(trip_of, leg["distance_m"], len(own)).round(1).astype(float),
        "gap_s": np.bincount(trip_of, leg["unseen_s"], len(own)).round(3).astype(float),
        "points": fixes,
        "from_stay": from_stay,
        "to_stay": to_stay,
        **{
            f"{name}_{axis}": values[rows]
            for name, rows in (("origin", start), ("destination", end))
            for axis, values in (("lon", lon), ("lat", lat))
        },
        "geom": _lines(places[is_new], trip_of[leg_of][is_new]),
        "basis": pa.repeat("observed", len(own)),
        "start_error_s": np.zeros(len(own)),
        "journey": own,
    }
    submode = np.where((mode == WALK) & (leg["top_mps"] > 0), "run", np.array(None))
    if modes.ways:
        cuts = np.searchsorted(leg_of, np.arange(len(found) + 1))
        for number in np.flatnonzero(mode == MOTOR):
            submode[number] = modes.ways.followed(places[cuts[number] : cuts[number + 1]])
    legs = {
        "object_id": objects.take(owner[journey]),
        "start_time": keys.instants(time[starts]),
        "end_time": keys.instants(time[ends]),
        "mode": keys.labels(mode, MODES),
        "submode": pa.array(submode, pa.string()),
        "confidence": confidence.round(2),
        "distance_m": leg["distance_m"].round(1),
        "top_speed_mps": pa.array(leg["top_mps"].round(2), mask=leg["top_mps"] <= 0),
        "trip_start_time": keys.instants(time[start][trip_of]),
        "geom": _lines(places, leg_of),
        "basis": pa.repeat("observed", len(found)),
        "journey": journey,
    }
    return Travel(pa.table(trips).filter(is_trip), pa.table(legs).filter(is_leg & is_trip[trip_of]))


def _modes(top_mps: Floats, slow_share: Floats, rule: ModeRule) -> tuple[Ints, Floats]:
    """The confidence is a half at a limit of speed, and nears 1 away from it."""
    limits = np.array([rule.run_mps, rule.bike_mps])
    margin = np.abs(np.log(np.maximum(top_mps, 1e-9)[:, None] / limits)).min(axis=1)
    return np.searchsorted(limits, top_mps), np.where(top_mps > 0, (1 + np.tanh(margin / DOUBT)) / 2, slow_share)


def _lines(places: Floats, owner: Ints) -> pa.Array:
    return pa.array(shapely.to_wkb(shapely.linestrings(places, indices=owner)) if len(owner) else [], pa.binary())
