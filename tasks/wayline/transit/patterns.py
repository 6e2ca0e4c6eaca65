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

TEXT = pa.string()
TRIPS = pa.schema(
    {"trip_id": TEXT, "route_id": TEXT, "direction_id": pa.int8(), "frequency_based": pa.bool_(), "pattern": pa.int64()}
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
        trips = pa.Table.from_pandas(feed.trips.assign(pattern=feed.trips["trip_id"].map(pattern_of)), TRIPS)
    paths = build_paths(list(lines.values()))
    lengths = paths.along_m[paths.start[1:] - 1]
    cell_start = offsets((lengths // cell_m).astype(np.int64) + 1)
    return Network(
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
        patterns=_place_stops(paths, calls, places),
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
