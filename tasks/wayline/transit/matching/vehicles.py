"""The first half of matching, which needs one vehicle at a time: its drives, and the patterns that fit each."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints, to_space
from wayline.transit.cleaning.reporting import steps_between
from wayline.transit.matching.drives import SAMPLES, Drives, Fit, find_drives
from wayline.transit.matching.evidence import Evidence, read_evidence
from wayline.transit.matching.phases import STAND_M, UNKNOWN, idle_phases, windows
from wayline.transit.matching.sightings import Waypoints, hints_at, service_on, waypoints
from wayline.transit.reference.modes import BUS, MODES
from wayline.transit.reference.network import Network, look_up
from wayline.transit.reference.service_date import Day
from wayline.transit.reference.timetable import ranges

MOST_OF_A_PATTERN = 0.7
STILL_MPS, LONGEST_STILL_S = 0.5, 900.0
"""A vehicle stood between two pings if it made less speed. With more time, it may have been round and back."""
_FIT_COLUMNS = (*Fit._fields, *(f"{what}_{i}" for what in ("seconds", "along") for i in range(SAMPLES)))
FITS = pa.schema(
    {"vehicle_id": pa.string()}
    | dict.fromkeys((*_FIT_COLUMNS, "named_share"), pa.float64())
    | dict.fromkeys(("drive", "pattern", "named_trip", "named_start_s"), pa.int64())
)


@dataclass(frozen=True)
class VehicleDays:
    """For pings in order of vehicle and time. An unknown trip that follows no pattern is a drive too."""

    drive: Ints
    """Each ping's row in `drives`, or -1."""
    phase: Ints
    """Each ping's phase, should it turn out to be in no trip."""
    moving: Flags
    """Whether each ping lies between the two ends of its drive."""
    shared: tuple[Ints, Ints]
    """Pings, and drives other than their own that they can tell about."""
    drives: pa.Table
    """row (its first ping), and the columns of the table `drives` that need no text."""
    fits: pa.Table
    """The fields of `Fit`, the samples, and the trip of that pattern that the feed mostly named: see `_claims`."""
    evidence: Evidence
    points: Floats

    @property
    def driving(self) -> Ints:
        """The pings between the two ends of a drive."""
        return np.flatnonzero(self.moving & (self.drive >= 0))

    def under_way(self, vehicle: Ints, day: Day, as_of_s: int | None, max_missing_s: float) -> Flags:
        """Whether each drive is its vehicle's latest, on a date that is still open, and has lately made headway."""
        own, moved_s = vehicle[keys.integers(self.drives["row"])], keys.floats(self.drives["to_s"])
        latest = np.full(own.max(initial=0) + 1, -np.inf)
        np.maximum.at(latest, own, moved_s)
        since_s = np.inf if as_of_s is None else as_of_s - day.origin_s - max_missing_s
        return (moved_s == latest[own]) & (moved_s >= since_s)


def cut_days(pings: pa.Table, network: Network, day: Day, use_trip_ids: bool = True) -> VehicleDays:
    vehicles = keys.bounds(keys.ranks(pings["vehicle_id"])[0])
    points = to_space(keys.floats(pings["lon"]), keys.floats(pings["lat"]))
    seconds = keys.integers(pings["time"]) / keys.MICROSECONDS - day.origin_s
    evidence, way = read_evidence(pings, points, network, day, use_trip_ids), waypoints(vehicles, points, seconds)
    found = find_drives(way, hints_at(way, evidence, network), service_on(network, day), network.paths)
    low, high, owner = windows(found.first, found.last, found.goes_on, way, seconds)
    leaves, arrives = way.first[found.first + 1] - 1, way.first[found.last]
    leaves = np.minimum(leaves, arrives)
    moving = np.zeros(len(pings), bool)
    moving[ranges(leaves, arrives - leaves + 1)] = True

    origin = look_up(network.patterns.start[network.trip_pattern], evidence.trip, -1)
    at_origin = origin >= 0
    at_origin[at_origin] = (
        np.linalg.norm(points[at_origin] - network.patterns.points[origin[at_origin]], axis=1) <= STAND_M
    )
    said = _said(found, way, evidence)
    fits = _claims(found, said, network)
    likely = _likely_trips(fits, network)
    phase = idle_phases(vehicles, leaves[likely], arrives[likely], at_origin, points, seconds)
    if not len(network.trips):
        phase[:] = UNKNOWN

    own_id, steps_m = _mostly(said, "unknown", len(low)) > 0, steps_between(vehicles, points, seconds, 0.0)
    others = _off_all_patterns(pings, evidence, vehicles, moving, steps_m)
    others = others[~np.isin(others, ranges(leaves + 1, (arrives - leaves - 1).clip(min=0) * ~own_id))]
    piece, heads, tails = _pieces(pings, others, vehicles)
    owner[others], moving[others] = len(low) + piece, True
    firsts, lasts, free_s = np.r_[leaves, heads], np.r_[arrives, tails], _free_s(steps_m, seconds, vehicles)

    rows, of_drive = ranges(low, high - low), np.repeat(np.arange(len(low)), high - low)
    is_shared = owner[rows] != of_drive
    drives = {
        "row": firsts,
        "from_s": seconds[firsts],
        "to_s": seconds[lasts],
        "free_from_s": free_s[firsts],
        "free_to_s": free_s[lasts],
        "first_named": evidence.trip[firsts],
        "goes_on": np.r_[found.goes_on, np.zeros(len(heads), bool)],
        "unknown": np.arange(len(low) + len(heads)) >= len(low),
        "own_id": np.r_[own_id, np.ones(len(heads), bool)],
        **{name: np.r_[_mostly(said, name, len(low)), np.full(len(heads), -1)] for name in ("block", "route", "trip")},
        "relationship": np.r_[_mostly(said, "relationship", len(low)).clip(min=0), evidence.relationship[heads]],
    }
    return VehicleDays(
        owner, phase, moving, (rows[is_shared], of_drive[is_shared]), pa.table(drives), fits, evidence, points
    )


def _likely_trips(fits: pa.Table, network: Network) -> Ints:
    """The drives that the feed names, or that cover most of a pattern. A wait next to any other is no layover."""
    length_m = network.length_m[keys.integers(fits["pattern"])]
    is_likely = (keys.floats(fits["named_share"]) > 0.5) | (
        keys.floats(fits["followed_m"]) > MOST_OF_A_PATTERN * length_m
    )
    return np.unique(keys.integers(fits["drive"])[is_likely])


def _free_s(steps_m: Floats, seconds: Floats, vehicles: Ints) -> Floats:
    """Up to each ping, the time in which its vehicle may have been driving. A leap counts as a drive."""
    gaps_s = np.diff(seconds, prepend=seconds[:1])
    gaps_s[vehicles[:-1]] = 0
    has_stood = (steps_m < np.maximum(STILL_MPS * gaps_s, STAND_M / 5)) & (gaps_s <= LONGEST_STILL_S)
    total_s = np.cumsum(np.where(has_stood, 0, np.maximum(gaps_s, steps_m / MODES[BUS].cruise_mps)).round())
    return total_s - total_s[vehicles[:-1]][keys.run_numbers(vehicles)]


def _off_all_patterns(pings: pa.Table, evidence: Evidence, vehicles: Ints, in_drive: Flags, steps_m: Floats) -> Ints:
    """The pings of those trips that the GTFS lacks and that are not, for most of their way, drives."""
    rows = np.flatnonzero(evidence.unknown & ~evidence.cancelled)
    piece = _pieces(pings, rows, vehicles)[0]
    explained_m, total_m = (np.bincount(piece, steps_m[rows] * own) for own in (in_drive[rows], 1))
    return rows[(2 * explained_m <= total_m)[piece]]


def _pieces(pings: pa.Table, rows: Ints, vehicles: Ints) -> tuple[Ints, Ints, Ints]:
    """Number these pings by vehicle, trip id and route. Also returns the first and last ping of each number."""
    vehicle, trip = np.searchsorted(vehicles, rows, side="right"), keys.ranks(pings["trip_id"].take(rows))[0]
    route = _filled(keys.ranks(pings["route_id"].take(rows))[0], keys.bounds(vehicle, trip))
    order = keys.order_by(vehicle, trip, route)
    edges, piece = keys.bounds(vehicle[order], trip[order], route[order]), np.empty(len(rows), np.int64)
    piece[order] = keys.run_numbers(edges)
    return piece, rows[order[edges[:-1]]], rows[order[edges[1:] - 1]]


def _filled(values: Ints, runs: Ints) -> Ints:
    """Within each run, a missing value takes the last one given, or else the next."""
    given = np.flatnonzero(values >= 0)
    if len(given) in {0, len(values)}:
        return values
    run, place = keys.run_numbers(runs), np.searchsorted(given, np.arange(len(values)), side="right")
    before, after = given[np.maximum(place - 1, 0)], given[np.minimum(place, len(given) - 1)]
    return np.where(run[before] == run, values[before], np.where(run[after] == run, values[after], -1))


def _said(found: Drives, way: Waypoints, evidence: Evidence) -> pd.DataFrame:
    """For each stretch of a drive in which the feed says the same, that and its share of the drive's distance."""
    counts = np.maximum(found.last - found.first, 1)
    k, drive = ranges(found.last - counts + 1, counts), np.repeat(np.arange(len(counts)), counts)
    metres = np.where(found.first[drive] < k, way.travelled_m[k] - way.travelled_m[k - 1], 0) + 1
    names = ("trip", "start_s", "block", "route", "relationship", "unknown")
    values = [drive, *(getattr(evidence, name)[way.first[k]].astype(np.int64) for name in names)]
    edges = keys.bounds(*values)
    share = np.bincount(keys.run_numbers(edges), metres / np.bincount(drive, metres)[drive], len(edges) - 1)
    return pd.DataFrame(
        {name: own[edges[:-1]] for name, own in zip(("drive", *names), values, strict=True)}
        | {"share": share.astype(float)}
    )


def _mostly(said: pd.DataFrame, name: str, drives: int) -> Ints:
    """The value that the feed gives for most of each drive."""
    order = keys.order_by(drive := said["drive"].to_numpy(), values := said[name].to_numpy())
    edges = keys.bounds(drive[order], values[order])
    heads = order[edges[:-1]][np.bincount(keys.run_numbers(edges), said["share"].to_numpy()[order]) > 0.5]
    result = np.full(drives, -1)
    result[drive[heads]] = values[heads]
    return result


def _claims(found: Drives, said: pd.DataFrame, network: Network) -> pa.Table:
    """The fits, with named_trip, named_start_s and named_share. The start counts only for a frequency-based trip."""
    fits = pd.DataFrame(found.fits, columns=list(_FIT_COLUMNS)).astype({"drive": np.int64, "pattern": np.int64})
    said = said[said["trip"] >= 0]
    trip = said["trip"].to_numpy()
    start_s = said["start_s"].where(keys.flags(network.trips["frequency_based"])[trip], -1)
    claims = said.assign(pattern=network.trip_pattern[trip], start_s=start_s)
    claims = claims.groupby(["drive", "pattern", "trip", "start_s"], as_index=False)["share"].sum()
    claims["total"] = claims.groupby(["drive", "trip"])["share"].transform("sum")
    claims = claims.sort_values(["total", "share"], ascending=False, kind="stable").drop_duplicates(
        ["drive", "pattern"]
    )
    row = pd.MultiIndex.from_frame(claims[["drive", "pattern"]]).get_indexer(
        pd.MultiIndex.from_frame(fits[["drive", "pattern"]])
    )
    named = {"named_trip": ("trip", -1), "named_start_s": ("start_s", -1), "named_share": ("total", 0)}
    added = {name: look_up(claims[column].to_numpy(), row, missing) for name, (column, missing) in named.items()}
    return pa.table({name: fits[name].to_numpy() for name in fits} | added)
