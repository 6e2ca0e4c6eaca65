"""Thins a vehicle's pings to waypoints, and finds each waypoint on the patterns that pass it."""

from typing import NamedTuple

import numpy as np

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints, chord_m
from wayline.machine.compiled import ZERO, compiled, compiled_lean
from wayline.transit.matching.evidence import Evidence
from wayline.transit.reference.modes import MODES
from wayline.transit.reference.network import Network, look_up
from wayline.transit.reference.paths import FARTHER_M, ON_ROUTE_M, Passes, Paths, find_passes, is_near_block, new_passes
from wayline.transit.reference.service_date import Day

STEP_M = 100.0
"""A vehicle is at a new waypoint once it is this far from the last."""
SILENCE_S = 300.0
SILENT_INTERVALS = 2.5
"""A vehicle is silent when it is unheard for `SILENCE_S`, and for this many of its usual intervals."""
NEARBY_M = 600.0
"""The paths that are worth a look are listed afresh after this distance."""
SLOT_S, FIRST_SLOT_S, SLOTS = 600, -86_400, 720
MARGIN_S = 4500
"""A pattern is in service from this long before each of its runs until this long after."""
STALE_BEFORE_S, STALE_AFTER_S = 1800, 10_800
"""A trip id is not believed of a vehicle that would be this early, or this late."""


class Waypoints(NamedTuple):
    """Vehicle v has the waypoints `edges[v]:edges[v + 1]`, and waypoint k the pings `first[k]:first[k + 1]`."""

    edges: Ints
    first: Ints
    points: Floats
    arrived_s: Floats
    left_s: Floats
    """Its first and its last ping, in seconds of the service date."""
    travelled_m: Floats
    silent_s: Floats
    """Both add up from waypoint to waypoint."""
    unseen_before: Flags
    """Whether the vehicle came out of a silence, or had not been heard before. One more entry ends the last."""


class Hints(NamedTuple):
    """What the feed says at each waypoint."""

    trip: Ints
    pattern: Ints
    next_pattern: Ints
    """That of its last ping."""
    trusted: Flags
    """Whether the trip of `pattern` is due about now."""
    route: Ints
    direction: Ints
    closed: Flags
    """Whether the vehicle says that its trip is cancelled."""


class Service(NamedTuple):
    """The patterns on one date. Path p has those of `path_patterns[path_start[p]:path_start[p + 1]]`."""

    path: Ints
    path_start: Ints
    path_patterns: Ints
    route: Ints
    direction: Ints
    first_m: Floats
    last_m: Floats
    top_mps: Floats
    pace_mps: Floats
    """From end to end, by the timetable."""
    running: Flags
    """(pattern, slot)."""


class Sightings(NamedTuple):
    """The places on patterns where one vehicle's waypoints lie. Its n-th waypoint has `start[n]:start[n + 1]`."""

    start: Ints
    waypoint: Ints
    pattern: Ints
    along_m: Floats
    distance_m: Floats
    earlier: Ints
    """The sighting on the same pattern before this one, or -1."""


@compiled
def waypoints(vehicles: Ints, points: Floats, seconds: Floats) -> Waypoints:
    size = len(seconds)
    edges, first = np.zeros(len(vehicles), np.int64), np.empty(size + 1, np.int64)
    travelled_m, silent_s, unseen, n = np.zeros(size), np.zeros(size), np.ones(size + 1, np.bool_), 0
    for v in range(len(vehicles) - 1):
        begin, end = vehicles[v], vehicles[v + 1]
        usual_s = np.median(seconds[begin + 1 : end] - seconds[begin : end - 1]) if end - begin > 1 else 0.0
        first[n], n = begin, n + 1
        for i in range(begin + 1, end):
            step_m, gap_s = chord_m(points, i, points, first[n - 1]), seconds[i] - seconds[i - 1]
            is_silence = gap_s > max(SILENCE_S, SILENT_INTERVALS * usual_s)
            if is_silence or step_m >= STEP_M:
                first[n], unseen[n] = i, is_silence
                travelled_m[n], silent_s[n] = travelled_m[n - 1] + step_m, silent_s[n - 1] + gap_s * is_silence
                n += 1
        edges[v + 1] = n
    first[n] = size
    times = seconds[first[:n]], seconds[first[1 : n + 1] - 1]
    return Waypoints(edges, first[: n + 1], points[first[:n]], *times, travelled_m[:n], silent_s[:n], unseen[: n + 1])


def hints_at(way: Waypoints, evidence: Evidence, network: Network) -> Hints:
    first, last = way.first[:-1], way.first[1:] - 1
    trip = evidence.trip[first]
    edges = keys.bounds(network.run_trip)
    due_out = look_up(keys.floats(network.runs["start_s"])[edges[:-1]], trip, np.nan)
    due_in = look_up(keys.floats(network.runs["end_s"])[edges[1:] - 1], trip, np.nan)
    is_due = (way.arrived_s >= due_out - STALE_BEFORE_S) & (way.arrived_s <= due_in + STALE_AFTER_S)
    return Hints(
        trip=trip,
        pattern=look_up(network.trip_pattern, trip, -1),
        next_pattern=look_up(network.trip_pattern, evidence.trip[last], -1),
        trusted=is_due | (evidence.extra[first] & (trip >= 0)),
        route=np.where(trip >= 0, look_up(network.trip_route, trip, -1), evidence.route[first]),
        direction=evidence.direction[first],
        closed=evidence.cancelled[first] & evidence.cancelled[last],
    )


def service_on(network: Network, day: Day) -> Service:
    patterns, runs = network.patterns, network.runs_of(day.services)
    trip = network.pattern_trip
    first_m, last_m = patterns.along_m[patterns.start[:-1]], patterns.along_m[patterns.start[1:] - 1]
    changes = np.zeros((len(trip), SLOTS + 1), np.int32)
    for name, margin_s, change in (("start_s", -MARGIN_S, 1), ("end_s", MARGIN_S + SLOT_S, -1)):
        slot = (keys.integers(network.runs[name])[runs] + margin_s - FIRST_SLOT_S) // SLOT_S
        np.add.at(changes, (network.trip_pattern[network.run_trip[runs]], slot.clip(0, SLOTS)), change)
    by_path = keys.order_by(patterns.path)
    return Service(
        path=patterns.path,
        path_start=np.searchsorted(patterns.path[by_path], np.arange(len(network.paths.start))),
        path_patterns=by_path,
        route=network.trip_route[trip],
        direction=keys.integers(network.trips["direction_id"])[trip],
        first_m=first_m,
        last_m=last_m,
        top_mps=np.array([mode.top_mps for mode in MODES])[patterns.mode],
        pace_mps=network.pace_mps,
        running=changes.cumsum(axis=1) > 0,
    )


@compiled
def sightings_of(v: int, way: Waypoints, hints: Hints, service: Service, paths: Paths) -> Sightings:
    """While a vehicle is where its trip id says, only the routes that it names on this date are looked at."""
    begin, end = way.edges[v], way.edges[v + 1]
    # The last entry of these two takes the waypoints that name nothing.
    named, own_routes = np.zeros(len(service.path) + 1, np.bool_), np.zeros(len(service.path) + 1, np.bool_)
    for k in range(begin, end):
        own_routes[hints.route[k]] = named[hints.pattern[k]] = named[hints.next_pattern[k]] = True
    own_paths = np.zeros(len(paths.start) - 1, np.bool_)
    for p in range(len(service.path)):
        own_paths[service.path[p]] |= own_routes[service.route[p]] or named[p]
    few = np.flatnonzero(own_paths)

    out = _room(4 * (end - begin) + 64, np.zeros(end - begin + 1, np.int64))
    latest, passes, nearby = np.full(len(service.path), -1), new_passes(ZERO + 1), np.empty(len(own_paths), np.int64)
    n, anchor, count = 0, ZERO - 1, 0
    for k in range(begin, end):
        slot = min(max(int((way.arrived_s[k] - FIRST_SLOT_S) // SLOT_S), 0), SLOTS - 1)
        says_so = hints.trusted[k] and _passes(paths, service.path[hints.pattern[k]], way, k, passes) > 0
        if not (says_so or hints.closed[k]) and (anchor < 0 or chord_m(way.points, k, way.points, anchor) > NEARBY_M):
            anchor, count = k, list_nearby(paths, way.points, k, nearby)
        for j in range(0 if hints.closed[k] else len(few) if says_so else count):
            path, found = few[j] if says_so else nearby[j], -1
            for p in service.path_patterns[service.path_start[path] : service.path_start[path + 1]]:
                if service.running[p, slot] or named[p]:
                    found = _passes(paths, path, way, k, passes) if found < 0 else found
                    out = out if n + found <= len(out.pattern) else _grown(out)
                    for c in range(found):
                        out.waypoint[n], out.pattern[n], out.earlier[n] = k, p, latest[p]
                        out.along_m[n], out.distance_m[n] = passes.along_m[0, c], passes.distance_m[0, c]
                        latest[p], n = n, n + 1
        out.start[k - begin + 1] = n
    return out


@compiled_lean
def _passes(paths: Paths, path: int, way: Waypoints, k: int, passes: Passes) -> int:
    return find_passes(paths, path, way.points, k, ON_ROUTE_M, FARTHER_M, passes, ZERO)


@compiled_lean
def list_nearby(paths: Paths, points: Floats, k: int, nearby: Ints) -> int:
    count = 0
    for path in range(len(paths.start) - 1):
        first, last = paths.start[path], paths.start[path + 1] - 1
        # No part of a path is farther from its two ends than its length, and no corridor is wider than that.
        if chord_m(points, k, paths.points, first) + chord_m(points, k, paths.points, last) > (
            paths.along_m[last] * (1 + paths.from_stops[path]) + 2 * (NEARBY_M + 3 * ON_ROUTE_M)
        ):
            continue
        for block in range(paths.block_start[path], paths.block_start[path + 1]):
            if is_near_block(paths, block, points, k, NEARBY_M + ON_ROUTE_M):
                nearby[count], count = path, count + 1
                break
    return count


@compiled
def _room(size: int, start: Ints) -> Sightings:
    whole, real = np.empty((3, size), np.int64), np.empty((2, size))
    return Sightings(start, whole[0], whole[1], real[0], real[1], whole[2])


@compiled
def _grown(old: Sightings) -> Sightings:
    new = _room(2 * len(old.pattern), old.start)
    for i in range(len(old.pattern)):
        new.waypoint[i], new.pattern[i], new.earlier[i] = old.waypoint[i], old.pattern[i], old.earlier[i]
        new.along_m[i], new.distance_m[i] = old.along_m[i], old.distance_m[i]
    return new
