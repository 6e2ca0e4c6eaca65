"""Contextualization: the seven steps of Cao and Wachowicz, for many whole trips at once.

docs/transit.md gives the steps, and where this departs from the paper.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.compiled import compiled
from wayline.geodesy import Flags, Floats, Ints, chord_m, to_space
from wayline.transit.network import Network, Patterns
from wayline.transit.paths import Match, match
from wayline.transit.settings import Context
from wayline.transit.trips import incomplete, trip_gaps_s

WRONG_STREET = "wrong street segment"
REACH_M = 150.0
# Straight lines between stops can be far from the streets that the bus takes.
SHAPELESS_REACH_M = 1000.0
LOOP_M = 100.0
"""A trip whose first and last stops are this close ends where it starts."""
# A stop within the radius, but this many radii away along the path, belongs to another pass: the way back, say.
SAME_PASS_RADII = 4


@dataclass(frozen=True)
class Traces:
    """Pings in order of trip and time, matched to their paths. Trip k is rows `edges[k]:edges[k + 1]`."""

    pings: pa.Table
    edges: Ints
    trip: Ints
    """Each trip's row in `Network.trips`, or -1. `pattern` and `path` are -1 with it."""
    pattern: Ints
    path: Ints
    time: Ints
    points: Floats
    match: Match


def trace(pings: pa.Table, network: Network, settings: Context) -> Traces:
    performed, time = keys.ranks(pings["trip_id_performed"])[0], keys.integers(pings["time"])
    order = keys.order_by(performed, time)
    pings, edges = pings.take(order).combine_chunks(), keys.bounds(performed[order])
    trip = network.trip_rows(pings["trip_id"].take(edges[:-1]))
    pattern = look_up(keys.integers(network.trips["pattern"]), trip, -1)
    path = look_up(network.patterns.path, pattern, -1)
    shapeless = look_up(keys.flags(network.shapes["from_stops"]), path, False)
    reach_m = np.maximum(np.where(shapeless, SHAPELESS_REACH_M, REACH_M), settings.route_buffer_m)
    points = to_space(keys.floats(pings["lon"]), keys.floats(pings["lat"]))
    matched = match(network.paths, edges, path, reach_m, points, time[order] / keys.MICROSECONDS)
    return Traces(pings, edges, trip, pattern, path, time[order], points, matched)


def contextualize(
    traces: Traces, network: Network, settings: Context, interval_s: float | None, max_missing_s: float
) -> pa.Table:
    edges, time, found = traces.edges, traces.time, traces.match
    of_trip = keys.run_numbers(edges)
    index = np.arange(len(time)) - edges[of_trip]
    known = (traces.trip >= 0)[of_trip]

    moved = _moved(edges, traces.points, settings.move_m)
    call = _calls(edges, traces.pattern, network.patterns, traces.points, found.along_m, settings.stop_radius_m)
    at_stop = call >= 0
    arrival, departure = _visit_times(edges, call, moved, time)
    street, is_off, near_route = _streets(traces, network, settings, of_trip)
    stop_sequence = look_up(network.patterns.stop_sequence, call, 0)
    street_names = pa.concat_arrays([network.streets["street_name"].combine_chunks(), pa.array([WRONG_STREET])])
    under_way = keys.flags(traces.pings["under_way"])
    is_end = (index == np.diff(edges)[of_trip] - 1) & ~under_way
    lacking = np.zeros(len(edges) - 1, bool)
    if interval_s:
        lacking = incomplete(trip_gaps_s(time, edges), edges, interval_s, max_missing_s)

    columns = {
        "motion": keys.labels(moved.astype(np.int8), ("stop", "move")),
        "motion_class": keys.labels(
            np.where(known, 2 * at_stop + moved, -1), ("suspension", "running", "stopover", "passing")
        ),
        "street_name": keys.labels(np.where(is_off, len(street_names) - 1, street), street_names),
        "street_id": _column(network.streets, "street_id", street),
        "stop_id": _column(network.stops, "stop_id", look_up(network.patterns.stop, call, -1)),
        "stop_sequence": pa.array(stop_sequence.astype(np.int32), mask=~at_stop),
        "direction": keys.labels(_directions(traces, network, of_trip), ("outbound", "return")),
        "intersection_id": _column(network.intersections, "intersection_id", _intersections(traces, network, settings)),
        "arrival_time": keys.instants(arrival, moved | ~at_stop),
        "departure_time": keys.instants(departure, moved | ~at_stop),
        "trip_index": (index + 1).astype(np.int32),
        "trip_role": keys.labels(np.select([index == 0, is_end], [0, 1], -1), ("origin", "destination")),
        "shape_id": _column(network.shapes, "shape_id", traces.path[of_trip]),
        "along_m": pa.array(found.along_m.round(1).astype(np.float32), from_pandas=True),
        "off_route_m": pa.array(found.nearest_m.round(1).astype(np.float32), from_pandas=True),
        "near_route": pa.array(near_route, mask=~known),
        "call": call.astype(np.int32),
        "incomplete": lacking[of_trip] & ~under_way,
    }
    carried = traces.pings.drop_columns(["direction_id", "start_time"])
    return pa.table(dict(zip(carried.column_names, carried.columns, strict=True)) | columns)


def look_up[T: np.generic](values: np.ndarray[tuple[int, ...], np.dtype[T]], rows: Ints, missing: object) -> np.ndarray:
    """`values[rows]`, with `missing` for row -1."""
    return np.append(values, np.array(missing, values.dtype))[rows]


def _column(table: pa.Table, name: str, rows: Ints) -> pa.Array:
    return keys.labels(rows, table[name].combine_chunks())


def _streets(traces: Traces, network: Network, settings: Context, of_trip: Ints) -> tuple[Ints, Flags, Flags]:
    """Each ping's street, whether it is off a route with a real shape, and whether it is near its route."""
    found, path = traces.match, traces.path[of_trip]
    inside = found.nearest_m <= settings.route_buffer_m
    along_m = np.where(found.offset_m <= settings.route_buffer_m, found.along_m, found.nearest_along_m)[inside]
    street = np.full(len(path), -1)
    street[inside] = network.cells.street[network.cells.start[path[inside]] + (along_m // settings.cell_m).astype(int)]
    shapeless = look_up(keys.flags(network.shapes["from_stops"]), path, False)
    return street, (path >= 0) & ~shapeless & ~inside, np.where(shapeless, ~np.isnan(found.nearest_m), inside)


def _directions(traces: Traces, network: Network, of_trip: Ints) -> Ints:
    """The GTFS direction_id, or else the feed's. A loop, or a trip with neither, turns at its midpoint."""
    patterns, feed = network.patterns, keys.integers(traces.pings["direction_id"])
    stated = look_up(keys.integers(network.trips["direction_id"]), traces.trip, -1)[of_trip]
    stated = np.where(stated >= 0, stated, np.where(np.isin(feed, (0, 1)), feed, -1))
    first, last = patterns.start[:-1], patterns.start[1:] - 1
    is_loop = np.linalg.norm(patterns.points[first] - patterns.points[last], axis=1) <= LOOP_M
    midpoint_m = look_up((patterns.along_m[first] + patterns.along_m[last]) / 2, traces.pattern, np.nan)[of_trip]
    by_midpoint = look_up(is_loop, traces.pattern, False)[of_trip] | ((stated < 0) & (traces.trip >= 0)[of_trip])
    # A ping beyond a turning point is matched to the point itself, where rounding must not decide.
    return np.where(by_midpoint, _progress(traces.edges, traces.match.along_m) > midpoint_m - 0.5, stated)


def _intersections(traces: Traces, network: Network, settings: Context) -> Ints:
    if not len(network.intersections):
        return np.full(len(traces.points), -1)
    distance, row = network.intersection_tree.query(traces.points, distance_upper_bound=settings.intersection_radius_m)
    return np.where(np.isfinite(distance), row, -1)


@compiled
def _moved(edges: Ints, points: Floats, move_m: float) -> Flags:
    moved = np.zeros(len(points), np.bool_)
    for k in range(len(edges) - 1):
        for i in range(edges[k] + 1, edges[k + 1]):
            moved[i] = chord_m(points, i, points, i - 1) > move_m
    return moved


@compiled
def _progress(edges: Ints, along_m: Floats) -> Floats:
    """The distance along the path, held while the bus is away from it."""
    progress = np.empty(len(along_m))
    for k in range(len(edges) - 1):
        latest = 0.0
        for i in range(edges[k], edges[k + 1]):
            progress[i] = latest = latest if np.isnan(along_m[i]) else along_m[i]
    return progress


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


@compiled
def _visit_times(edges: Ints, call: Ints, moved: Flags, time: Ints) -> tuple[Ints, Ints]:
    """The first and last stopover of each visit. A visit lasts until the bus is seen at another stop."""
    arrival, departure = np.zeros(len(time), np.int64), np.zeros(len(time), np.int64)
    for k in range(len(edges) - 1):
        for times, rows in (
            (arrival, range(edges[k], edges[k + 1], 1)),
            (departure, range(edges[k + 1] - 1, edges[k] - 1, -1)),
        ):
            current, stood = -1, -1
            for i in rows:
                if call[i] >= 0 and call[i] != current:
                    current, stood = call[i], -1
                if call[i] >= 0 and not moved[i]:
                    stood = i if stood < 0 else stood
                    times[i] = time[stood]
    return arrival, departure
