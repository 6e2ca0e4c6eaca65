"""Each trip's pings on its path, and which of them are the trip itself and which the waits around it."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.cleaning import first_reports
from wayline.geodesy import Flags, Floats, Ints, chord_m, to_space
from wayline.machine.compiled import compiled
from wayline.transit.matching.assignment import rows_of
from wayline.transit.matching.phases import DEAD_RUN, LAYOVER
from wayline.transit.matching.sightings import SILENCE_S
from wayline.transit.reference.modes import MODES
from wayline.transit.reference.network import Network, Patterns, look_up
from wayline.transit.reference.paths import ON_ROUTE_M, Match, match
from wayline.transit.reference.service_date import Day
from wayline.transit.settings import Context
from wayline.transit.visits.progress import BAY_M, SPOT_M, Fixes, Progress, follow

REACH_M = 150.0
# A stop within the radius, but this many radii away along the path, belongs to another pass: the way back, say.
SAME_PASS_RADII = 4


@dataclass(frozen=True)
class Traces:
    """Pings in order of trip and time, matched to their paths. Trip k is rows `edges[k]:edges[k + 1]`."""

    rows: Ints
    """Of the table that they came from."""
    edges: Ints
    trips: pa.Table
    """Each trip's row of the matches."""
    trip: Ints
    """Its row in `Network.trips`, or -1. `pattern` and `path` are -1 with it."""
    pattern: Ints
    path: Ints
    time: Ints
    points: Floats
    match: Match
    call: Ints
    """The stop that each ping is at, as a row of the patterns' calls, or -1."""


@dataclass(frozen=True)
class Followed:
    pings: pa.Table
    trips: Traces
    progress: Progress
    outside: Ints
    """The rows of `pings` that are in no trip."""
    phase: Ints
    """Theirs."""


def follow_trips(pings: pa.Table, matches: pa.Table, network: Network, day: Day, settings: Context) -> Followed:
    """`pings` are clean ones and, marked `is_copy`, copies for other drives. Each trip must have all its own."""
    pings = pings.combine_chunks()
    is_own, drive, time = ~keys.flags(pings["is_copy"]), rows_of(matches, pings), keys.integers(pings["time"])
    performed, rows = look_up(keys.ranks(matches["trip_id_performed"])[0], drive, -1), np.flatnonzero(drive >= 0)
    rows = rows[keys.order_by(performed[rows], time[rows] * 2 + ~is_own[rows])]
    rows = rows[keys.bounds(performed[rows], time[rows])[:-1]]
    edges = keys.bounds(performed[rows])
    trips = matches.take(drive[rows[edges[:-1]]])
    # A trip of several drives ends as its last one does.
    for name in ("under_way", "cut_short"):
        trips = trips.drop_columns(name).append_column(name, matches[name].take(drive[rows[edges[1:] - 1]]))

    is_named = np.bincount(
        keys.run_numbers(edges), keys.flags(pc.equal(matches["trip_source"], "feed"))[drive[rows]], len(trips)
    )
    trips = trips.drop_columns("trip_source").append_column(
        "trip_source", keys.labels((is_named > 0).astype(int), ("inferred", "feed"))
    )

    trip = keys.integers(trips["trip"])
    pattern = look_up(network.trip_pattern, trip, -1)
    path, seconds = look_up(network.patterns.path, pattern, -1), time[rows] / keys.MICROSECONDS
    points = to_space(keys.floats(pings["lon"])[rows], keys.floats(pings["lat"])[rows])
    found = match(
        network.paths, edges, path, np.full(len(path), max(REACH_M, settings.route_buffer_m)), points, seconds
    )
    call = _calls(edges, pattern, network.patterns, points, found.along_m, settings.stop_radius_m)
    traces = Traces(rows, edges, trips, trip, pattern, path, time[rows], points, found, call)

    progress = _progress(
        traces, keys.floats(pings["speed_mps"])[rows], keys.integers(pings["named"])[rows], network, day
    )
    of_trip = keys.run_numbers(edges)
    is_late = (seconds > progress.own_s[of_trip, 1]) & ~keys.flags(trips["under_way"])[of_trip]
    inside = is_own[rows] & ~(seconds < progress.own_s[of_trip, 0]) & ~is_late
    inside |= is_own[rows] & (np.bincount(of_trip, inside, len(trip)) == 0)[of_trip]

    phase = keys.integers(pings["phase"])
    waits = (seconds >= progress.waiting_s[of_trip, 0]) & (seconds <= progress.waiting_s[of_trip, 1])
    last_stop = network.patterns.points[network.patterns.start[pattern[of_trip[is_late]] + 1] - 1]
    waits[is_late] |= np.linalg.norm(points[is_late] - last_stop, axis=1) <= SPOT_M
    phase[rows[waits & (phase[rows] == DEAD_RUN)]] = LAYOVER
    is_own[rows[inside]] = False
    return Followed(pings, _only(traces, inside), progress, np.flatnonzero(is_own), phase[is_own])


def _progress(traces: Traces, speed_mps: Floats, named: Ints, network: Network, day: Day) -> Progress:
    """A vehicle at one of its stops is on its route, even where the shape misses the stop."""
    patterns, edges, of_trip = network.patterns, traces.edges, keys.run_numbers(traces.edges)
    along_m = np.where(
        traces.match.offset_m <= ON_ROUTE_M, traces.match.along_m, look_up(patterns.along_m, traces.call, np.nan)
    )
    seconds = traces.time / keys.MICROSECONDS
    since_s, until_s = (day.origin_s + keys.floats(traces.trips[name])[of_trip] for name in ("since_s", "until_s"))
    is_others = (seconds.round() < since_s) | (seconds.round() > until_s)
    along_m[is_others] = np.nan
    is_others |= _after_the_end(traces, along_m, named, network)
    along_m[is_others] = np.nan
    # Some feeds fill the field with zeros.
    speed_mps = np.where((np.bincount(of_trip, speed_mps > 0, len(traces.trip)) > 0)[of_trip], speed_mps, np.nan)
    repeats = first_reports(edges, traces.points) < np.arange(len(along_m))
    fixes = Fixes(edges, seconds, traces.points, along_m, speed_mps, repeats, is_others)
    run = keys.integers(traces.trips["run"])
    is_timed = look_up(keys.integers(network.runs["headway_s"]), run, 1) == 0
    due_s = np.where(is_timed, day.origin_s + look_up(keys.integers(network.runs["start_s"]), run, 0), np.nan)
    return follow(fixes, traces.pattern, patterns, due_s, look_up(network.pace_mps, traces.pattern, 1))


def _after_the_end(traces: Traces, along_m: Floats, named: Ints, network: Network) -> Flags:
    """A trip's last ping, if it names another after a gap in which this one could end, and is not at the terminal."""
    trips = np.flatnonzero((np.diff(traces.edges) > 1) & (traces.trip >= 0))
    last, pattern, found = traces.edges[trips + 1] - 1, traces.pattern[trips], np.zeros(len(named), bool)
    end_m, gap_s = network.patterns.along_m[network.patterns.start[pattern + 1] - 1], np.diff(traces.time)[last - 1]
    could_end = gap_s / keys.MICROSECONDS >= np.maximum(
        SILENCE_S, (end_m - along_m[last - 1]) / network.pace_mps[pattern]
    )
    near_m = BAY_M + np.array([mode.terminal_m for mode in MODES])[network.patterns.mode[pattern]]
    has_changed = (named[last - 1] == traces.trip[trips]) & (named[last] >= 0) & (named[last] != named[last - 1])
    found[last] = could_end & has_changed & (along_m[last] < end_m - near_m)
    return found


def _only(traces: Traces, kept: Flags) -> Traces:
    own = {name: getattr(traces, name)[kept] for name in ("rows", "time", "points", "call")}
    edges = np.r_[0, np.cumsum(kept)][traces.edges]
    return replace(traces, edges=edges, match=Match(*(column[kept] for column in traces.match)), **own)


@compiled
def _calls(edges: Ints, pattern: Ints, patterns: Patterns, points: Floats, along_m: Floats, radius_m: float) -> Ints:
    """Of the trip's stops within the radius and on this pass, the nearest along the path; otherwise -1."""
    call = np.full(len(points), -1)
    for k in range(len(pattern)):
        if pattern[k] < 0:
            continue
        for i in range(edges[k], edges[k + 1]):
            best = SAME_PASS_RADII * radius_m
            for c in range(patterns.start[pattern[k]], patterns.start[pattern[k] + 1]):
                apart = abs(patterns.along_m[c] - along_m[i])
                if np.isnan(apart):  # The path is out of reach, though one of its stops may not be.
                    apart = chord_m(points, i, patterns.points, c)
                if apart < best and chord_m(points, i, patterns.points, c) <= radius_m:
                    call[i], best = c, apart
    return call
