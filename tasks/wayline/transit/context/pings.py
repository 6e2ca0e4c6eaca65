"""Contextualization: the seven steps of Cao and Wachowicz, for many whole trips at once.

docs/reference/transit.md gives the steps, and where this departs from the paper.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints, to_space
from wayline.machine.compiled import compiled
from wayline.transit.cleaning.reporting import PAPER_INTERVAL_S, incomplete, steps_between, trip_gaps_s
from wayline.transit.context.traces import Followed, Traces
from wayline.transit.matching.phases import IN_TRIP, PHASES
from wayline.transit.reference.network import Network, look_up
from wayline.transit.reference.paths import ON_ROUTE_M
from wayline.transit.settings import Context

WRONG_STREET = "wrong street segment"
LOOP_M = 100.0
"""A trip whose first and last stops are this close ends where it starts."""
MOTIONS = ("stop", "move")
CARRIED = (
    "date",
    "feed_trip_id",
    "vehicle_id",
    "time",
    "lon",
    "lat",
    "speed_mps",
    "extra",
    "source_file_id",
    "source_row",
)


def contextualize(
    followed: Followed, network: Network, settings: Context, interval_s: float | None, max_missing_s: float
) -> pa.Table:
    """The pings of the trips in their order, and then the others."""
    inside = _in_trips(followed, network, settings, interval_s, max_missing_s)
    pings = followed.pings.take(followed.outside)
    points = to_space(keys.floats(pings["lon"]), keys.floats(pings["lat"]))
    known = {
        **{name: pings[name] for name in CARRIED},
        "route_id": pc.dictionary_encode(pings["feed_route_id"]),
        "phase": keys.coded(followed.phase, PHASES),
        "motion": keys.coded((keys.floats(pings["step_m"]) > settings.move_m).astype(np.int8), MOTIONS),
        "intersection_id": _intersections(points, network, settings),
        "incomplete": np.zeros(len(pings), bool),
    }
    columns = [known.get(field.name, pa.nulls(len(pings), field.type)) for field in inside.schema]
    return pa.concat_tables([inside, pa.table(columns, schema=inside.schema)])


def _in_trips(
    followed: Followed, network: Network, settings: Context, interval_s: float | None, max_missing_s: float
) -> pa.Table:
    traces = followed.trips
    edges, time, found, call = traces.edges, traces.time, traces.match, traces.call
    of_trip = keys.run_numbers(edges)
    index = np.arange(len(time)) - edges[of_trip]
    known = (traces.trip >= 0)[of_trip]

    moved = steps_between(edges, traces.points, time / keys.MICROSECONDS, PAPER_INTERVAL_S) > settings.move_m
    at_stop = call >= 0
    arrival, departure = _visit_times(edges, call, moved, time)
    street, is_off, near_route = _streets(traces, network, settings, of_trip)
    stop_sequence = look_up(network.patterns.stop_sequence, call, 0)
    street_names = pa.concat_arrays([network.streets["street_name"].combine_chunks(), pa.array([WRONG_STREET])])
    under_way = keys.flags(traces.trips["under_way"])
    is_end = (index == np.diff(edges)[of_trip] - 1) & ~under_way[of_trip]
    lacking = np.zeros(len(edges) - 1, bool)
    if interval_s:
        lacking = incomplete(trip_gaps_s(time, edges), edges, interval_s, max_missing_s)
    stated = keys.integers(followed.pings["direction_id"])[traces.rows]

    columns = {
        **{name: followed.pings[name].take(traces.rows) for name in CARRIED},
        **{
            name: keys.coded(of_trip, traces.trips[name])
            for name in ("route_id", "trip_id", "trip_id_performed", "trip_source")
        },
        "phase": keys.coded(np.full(len(time), IN_TRIP), PHASES),
        "motion": keys.coded(moved.astype(np.int8), MOTIONS),
        "motion_class": keys.coded(
            np.where(known, 2 * at_stop + moved, -1), ("suspension", "running", "stopover", "passing")
        ),
        "street_name": keys.coded(np.where(is_off, len(street_names) - 1, street), street_names),
        "street_id": _column(network.streets, "street_id", street),
        "stop_id": _column(network.stops, "stop_id", look_up(network.patterns.stop, call, -1)),
        "stop_sequence": pa.array(stop_sequence.astype(np.int32), mask=~at_stop),
        "direction": keys.coded(_directions(traces, stated, network, of_trip), ("outbound", "return")),
        "intersection_id": _intersections(traces.points, network, settings),
        "arrival_time": keys.instants(arrival, moved | ~at_stop),
        "departure_time": keys.instants(departure, moved | ~at_stop),
        "trip_index": (index + 1).astype(np.int32),
        "trip_role": keys.coded(np.select([index == 0, is_end], [0, 1], -1), ("origin", "destination")),
        "shape_id": _column(network.shapes, "shape_id", traces.path[of_trip]),
        "along_m": pa.array(found.along_m.round(1).astype(np.float32), from_pandas=True),
        "off_route_m": pa.array(found.nearest_m.round(1).astype(np.float32), from_pandas=True),
        "near_route": pa.array(near_route, mask=~known),
        "incomplete": (lacking & ~under_way)[of_trip],
    }
    return pa.table(columns)


def _column(table: pa.Table, name: str, rows: Ints) -> pa.Array:
    return keys.coded(rows, table[name])


def _streets(traces: Traces, network: Network, settings: Context, of_trip: Ints) -> tuple[Ints, Flags, Flags]:
    """Each ping's street, whether it is off a route with a real shape, and whether it is near its route."""
    found, path = traces.match, traces.path[of_trip]
    inside = found.nearest_m <= settings.route_buffer_m
    along_m = np.where(found.offset_m <= settings.route_buffer_m, found.along_m, found.nearest_along_m)[inside]
    street = np.full(len(path), -1)
    street[inside] = network.cells.street[network.cells.start[path[inside]] + (along_m // settings.cell_m).astype(int)]
    is_wide = look_up(np.maximum.reduceat(np.r_[network.paths.slack_m, 0], network.paths.start)[:-1] > 0, path, False)
    near = inside | (is_wide & (found.offset_m <= ON_ROUTE_M))
    return street, (path >= 0) & ~near & ~look_up(network.paths.from_stops, path, False), near


def _directions(traces: Traces, feed: Ints, network: Network, of_trip: Ints) -> Ints:
    """The GTFS direction_id, or else the feed's. A loop, or a trip with neither, turns at its midpoint."""
    patterns = network.patterns
    stated = look_up(keys.integers(network.trips["direction_id"]), traces.trip, -1)[of_trip]
    stated = np.where(stated >= 0, stated, np.where(np.isin(feed, (0, 1)), feed, -1))
    first, last = patterns.start[:-1], patterns.start[1:] - 1
    is_loop = np.linalg.norm(patterns.points[first] - patterns.points[last], axis=1) <= LOOP_M
    midpoint_m = look_up((patterns.along_m[first] + patterns.along_m[last]) / 2, traces.pattern, np.nan)[of_trip]
    by_midpoint = look_up(is_loop, traces.pattern, False)[of_trip] | ((stated < 0) & (traces.trip >= 0)[of_trip])
    # A ping beyond a turning point is matched to the point itself, where rounding must not decide.
    return np.where(by_midpoint, _progress(traces.edges, traces.match.along_m) > midpoint_m - 0.5, stated)


def _intersections(points: Floats, network: Network, settings: Context) -> pa.Array:
    if not len(network.intersections):
        return keys.coded(np.full(len(points), -1), ())
    distance, row = network.intersection_tree.query(points, distance_upper_bound=settings.intersection_radius_m)
    return _column(network.intersections, "intersection_id", np.where(np.isfinite(distance), row, -1))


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
