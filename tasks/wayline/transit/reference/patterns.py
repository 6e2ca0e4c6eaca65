"""Turns a GTFS version into paths and stop patterns."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from wayline import keys
from wayline.geodesy import Floats, Ints, to_degrees, to_space
from wayline.gtfs.feed import Feed
from wayline.transit.reference.modes import mode_of
from wayline.transit.reference.network import Cells, Network, Patterns
from wayline.transit.reference.paths import build_paths, offsets, points_along
from wayline.transit.reference.shapes import Course, course_of
from wayline.transit.reference.timetable import build_timetable

TEXT = pa.string()
TRIPS = pa.schema(
    {"trip_id": TEXT, "route_id": TEXT, "direction_id": pa.int8(), "frequency_based": pa.bool_(), "pattern": pa.int64()}
    | {"block_id": TEXT, "route_type": pa.int64(), "given_id": TEXT, "shape_fault": TEXT}
)


@dataclass(frozen=True)
class _Pattern:
    course: Course
    mode: int
    stop: Ints
    stop_sequence: Ints


def build_network(feed: Feed | None, cell_m: float) -> Network:
    """The network without its streets. With no feed it is empty, and knows no trip."""
    trips, stop_ids, found, places = TRIPS.empty_table(), [], list[_Pattern](), np.empty((0, 3))
    if feed is not None:
        stop_ids = list(feed.stops["stop_id"])
        places = to_space(feed.stops["lon"].to_numpy(), feed.stops["lat"].to_numpy())
        own = feed.trips.assign(route_type=feed.trips["route_id"].map(feed.routes.set_index("route_id")["route_type"]))
        found, pattern = _find_patterns(feed, own, places)
        faults = [
            (fault := found[p].course.fault) and f"Shape {shape!r} {fault}"
            for p, shape in zip(pattern, own["shape_id"], strict=True)
        ]
        trips = pa.Table.from_pandas(own.assign(pattern=pattern, shape_fault=faults), TRIPS)
    lines = {each.course.shape_id: each.course.line for each in reversed(found)}
    names = list(dict.fromkeys(each.course.shape_id for each in found))
    paths = build_paths([lines[name] for name in names])
    cell_start = offsets((paths.along_m[paths.start[1:] - 1] // cell_m).astype(np.int64) + 1)
    patterns = _as_arrays(found, names, places)
    timetable, runs = build_timetable(feed, patterns.along_m, patterns.start[keys.integers(trips["pattern"])])
    return Network(
        runs=runs,
        timetable=timetable,
        calls=pa.table({"segment_id": _segment_ids(patterns, stop_ids)}),
        trips=trips.replace_schema_metadata(),
        stops=pa.table({"stop_id": pa.array(stop_ids, TEXT)}),
        shapes=pa.table({"shape_id": pa.array(names, TEXT), "from_stops": paths.from_stops}),
        streets=pa.schema({"street_id": TEXT, "street_name": TEXT}).empty_table(),
        intersections=pa.schema({"intersection_id": TEXT, **dict.fromkeys("xyz", pa.float64())}).empty_table(),
        paths=paths,
        patterns=patterns,
        cells=Cells(cell_start, np.full(cell_start[-1], -1)),
    )


def cell_ends(network: Network, cell_m: float) -> tuple[Floats, Floats]:
    """Where each cell begins and ends, in space."""
    begins, ends = [np.empty((0, 3))], [np.empty((0, 3))]
    for path, count in enumerate(np.diff(network.cells.start)):
        length = network.paths.along_m[network.paths.start[path + 1] - 1]
        end = np.minimum((np.arange(count) + 1) * cell_m, length)
        begins.append(points_along(network.paths, path, end - cell_m))
        ends.append(points_along(network.paths, path, end))
    return np.concatenate(begins), np.concatenate(ends)


def route_shapes(feed: Feed, network: Network) -> pa.Table:
    """The published layer: each path once for each route that takes it."""
    paths = network.paths
    used = pd.DataFrame(
        {"route_id": network.trips["route_id"], "path": network.patterns.path[network.trip_pattern]}
    ).drop_duplicates()
    routes = feed.routes.set_index("route_id")
    names = routes["route_short_name"].where(routes["route_short_name"].notna(), routes["route_long_name"])
    lines = shapely.linestrings(*to_degrees(paths.points), indices=keys.run_numbers(paths.start))
    path = used["path"].to_numpy()
    return pa.table(
        {
            **dict(zip(network.shapes.column_names, network.shapes.take(path).columns, strict=True)),
            "route_id": pa.array(used["route_id"], TEXT),
            "route_name": pa.array(used["route_id"].map(names), TEXT, from_pandas=True),
            "length_m": paths.along_m[paths.start[path + 1] - 1].round(1),
            "geom": pa.array(shapely.to_wkb(lines[path]), pa.binary()),
        }
    )


def segments(network: Network) -> pa.Table:
    """The published layer: each way from one stop to the next, once."""
    paths, patterns, ids = network.paths, network.patterns, network.calls["segment_id"]
    code, first = np.unique(keys.ranks(ids)[0], return_index=True)
    ends, lines = first[code >= 0], []
    for call, path in zip(ends, patterns.path[keys.run_numbers(patterns.start)[ends]], strict=True):
        vertices, (begin, end) = (
            paths.along_m[paths.start[path] : paths.start[path + 1]],
            patterns.along_m[call - 1 : call + 1],
        )
        along_m = np.r_[begin, vertices[(vertices > begin) & (vertices < end)], end]
        lines.append(shapely.linestrings(*to_degrees(points_along(paths, path, along_m))).wkb)
    stop_ids = network.stops["stop_id"]
    return pa.table(
        {
            "segment_id": ids.take(ends),
            "from_stop_id": stop_ids.take(patterns.stop[ends - 1]),
            "to_stop_id": stop_ids.take(patterns.stop[ends]),
            "length_m": (patterns.along_m[ends] - patterns.along_m[ends - 1]).round(1),
            "geom": pa.array(lines, pa.binary()),
        }
    )


def _segment_ids(patterns: Patterns, stop_ids: Sequence[str]) -> pa.Array:
    """Routes share a segment where they join the same two stops by a way of the same length, to 10 m."""
    ids: list[str | None] = [None] * len(patterns.stop)
    for call in np.setdiff1d(np.arange(len(ids)), patterns.start):
        ends = (stop_ids[stop] for stop in patterns.stop[call - 1 : call + 1])
        length = round((patterns.along_m[call] - patterns.along_m[call - 1]) / 10)
        ids[call] = hashlib.sha256("\0".join([*ends, str(length)]).encode()).hexdigest()[:12]
    return pa.array(ids, TEXT)


def _find_patterns(feed: Feed, trips: pd.DataFrame, places: Floats) -> tuple[list[_Pattern], Ints]:
    """The patterns, and that of each trip. Trips share one if they have the same route, direction, shape and stops."""
    times, stop_ids = feed.stop_times, feed.stops["stop_id"].to_numpy()
    stop, sequence = pd.Index(stop_ids).get_indexer(times["stop_id"]), times["stop_sequence"].to_numpy(np.int64)
    due_s, trip_rows = times["arrival_s"].to_numpy(float), times.groupby("trip_id").indices
    shape_points = to_space(feed.shapes["lon"].to_numpy(), feed.shapes["lat"].to_numpy())
    shapes = {name: shape_points[rows] for name, rows in feed.shapes.groupby("shape_id").indices.items()}
    known: dict[tuple[object, ...], int] = {}
    courses: dict[tuple[str | None, bytes], Course] = {}
    found, pattern = list[_Pattern](), np.empty(len(trips), np.int64)
    for number, trip in enumerate(trips.fillna({"direction_id": -1}).itertuples()):
        rows = trip_rows[trip.trip_id]
        way = trip.shape_id, stop[rows].tobytes()
        pattern[number] = known.setdefault(
            (*way, sequence[rows].tobytes(), trip.route_id, trip.direction_id), len(found)
        )
        if pattern[number] == len(found):
            points = places[stop[rows]]
            mode = mode_of(trip.route_type, float(np.median(np.linalg.norm(np.diff(points, axis=0), axis=1))))
            if way not in courses:
                shape = shapes.get(trip.shape_id)
                courses[way] = course_of(trip.shape_id, shape, stop_ids[stop[rows]], points, due_s[rows], mode)
            found.append(_Pattern(courses[way], mode, stop[rows], sequence[rows]))
    return found, pattern


def _as_arrays(found: Sequence[_Pattern], shape_ids: Sequence[str], places: Floats) -> Patterns:
    stop = np.concatenate([np.empty(0, np.int64), *(each.stop for each in found)])
    return Patterns(
        path=pd.Index(shape_ids).get_indexer([each.course.shape_id for each in found]).astype(np.int64),
        mode=np.array([each.mode for each in found], np.int64),
        start=offsets([len(each.stop) for each in found]),
        stop=stop,
        stop_sequence=np.concatenate([np.empty(0, np.int64), *(each.stop_sequence for each in found)]),
        points=places[stop],
        along_m=np.concatenate([np.empty(0), *(each.course.along_m for each in found)]),
        placed=np.concatenate([np.empty(0, bool), *(each.course.placed for each in found)]),
    )
