"""Turns a GTFS version into paths and stop patterns."""

import hashlib
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from wayline import keys
from wayline.geodesy import Floats, Ints, to_degrees, to_space
from wayline.gtfs.feed import Feed
from wayline.transit.network import Cells, Network, Patterns
from wayline.transit.paths import Paths, build_paths, match, offsets, points_along
from wayline.transit.timetable import build_timetable

TEXT = pa.string()
TRIPS = pa.schema(
    {"trip_id": TEXT, "route_id": TEXT, "direction_id": pa.int8(), "frequency_based": pa.bool_(), "pattern": pa.int64()}
    | {"block_id": TEXT, "route_type": pa.int64()}
)


def build_network(feed: Feed | None, cell_m: float) -> Network:
    """The network without its streets. With no feed it is empty, and knows no trip."""
    trips, stop_ids = TRIPS.empty_table(), []
    lines: dict[tuple[str, bool], Floats] = {}
    calls: list[tuple[int, Ints, Ints]] = []
    places = np.empty((0, 3))
    if feed is not None:
        stop_ids = list(feed.stops["stop_id"])
        places = to_space(feed.stops["lon"].to_numpy(), feed.stops["lat"].to_numpy())
        pattern_of = _find_patterns(feed, places, lines, calls)
        route_type = feed.trips["route_id"].map(feed.routes.set_index("route_id")["route_type"])
        added = {"pattern": feed.trips["trip_id"].map(pattern_of), "route_type": route_type}
        trips = pa.Table.from_pandas(feed.trips.assign(**added), TRIPS)
    paths = build_paths(list(lines.values()))
    lengths = paths.along_m[paths.start[1:] - 1]
    cell_start = offsets((lengths // cell_m).astype(np.int64) + 1)
    patterns, (timetable, runs) = _place_stops(paths, calls, places), build_timetable(feed)
    return Network(
        runs=runs,
        timetable=timetable,
        calls=pa.table({"segment_id": _segment_ids(patterns, stop_ids)}),
        trips=trips.replace_schema_metadata(),
        stops=pa.table({"stop_id": pa.array(stop_ids, TEXT)}),
        shapes=pa.table(
            {
                "shape_id": pa.array([key[0] for key in lines], TEXT),
                "from_stops": pa.array([key[1] for key in lines], "bool"),
            }
        ),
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
        {"route_id": network.trips["route_id"], "path": network.patterns.path[keys.integers(network.trips["pattern"])]}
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


def _find_patterns(
    feed: Feed, places: Floats, lines: dict[tuple[str, bool], Floats], calls: list[tuple[int, Ints, Ints]]
) -> dict[str, int]:
    """Fill `lines` and `calls`, and return each trip's pattern."""
    times, stop_ids = feed.stop_times, feed.stops["stop_id"].to_numpy()
    stop, sequence = pd.Index(stop_ids).get_indexer(times["stop_id"]), times["stop_sequence"].to_numpy(np.int64)
    shape_rows = feed.shapes.groupby("shape_id").indices
    shape_points = to_space(feed.shapes["lon"].to_numpy(), feed.shapes["lat"].to_numpy())
    shape_of = dict(zip(feed.trips["trip_id"], feed.trips["shape_id"], strict=True))
    path_of: dict[tuple[str, bool], int] = {}
    known: dict[tuple[str | None, bytes, bytes], int] = {}
    pattern_of = {}
    for trip, rows in times.groupby("trip_id").indices.items():
        shape = shape_of[trip]
        identity = shape, stop[rows].tobytes(), sequence[rows].tobytes()
        if identity not in known:
            name = shape or "stops-" + hashlib.sha256("\0".join(stop_ids[stop[rows]]).encode()).hexdigest()[:10]
            if (key := (name, shape is None)) not in lines:
                path_of[key], lines[key] = len(lines), shape_points[shape_rows[shape]] if shape else places[stop[rows]]
            known[identity] = len(calls)
            calls.append((path_of[key], stop[rows], sequence[rows]))
        pattern_of[trip] = known[identity]
    return pattern_of


def _place_stops(paths: Paths, calls: Sequence[tuple[int, Ints, Ints]], places: Floats) -> Patterns:
    path, start = np.array([call[0] for call in calls], np.int64), offsets([len(call[1]) for call in calls])
    stop, sequence = (np.concatenate([np.empty(0, np.int64), *(call[i] for call in calls)]) for i in (1, 2))
    along = match(paths, start, path, np.full(len(path), np.inf), places[stop], seconds=None).along_m
    for first, end in pairwise(start):
        along[first:end] = np.maximum.accumulate(along[first:end])
    return Patterns(path, start, stop, sequence, places[stop], along)
