"""One GTFS version and one street layer, as the arrays that the kernels read."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.spatial import KDTree

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints
from wayline.lake.files import Lake
from wayline.transit.reference.paths import Paths
from wayline.transit.reference.timetable import Timetable


class Patterns(NamedTuple):
    """The distinct ways in which trips serve stops. Pattern p has the calls `start[p]:start[p + 1]`."""

    path: Ints
    mode: Ints
    """Its place in `MODES`."""
    start: Ints
    stop: Ints
    """Row of `Network.stops`."""
    stop_sequence: Ints
    points: Floats
    along_m: Floats
    placed: Flags
    """False for a stop that the GTFS has in the wrong place, or that the shape misses by far."""


class Cells(NamedTuple):
    """Each path cut into equal pieces. Path p has the cells `start[p]:start[p + 1]`."""

    start: Ints
    street: Ints
    """Row of `Network.streets`, or -1."""


@dataclass(frozen=True, eq=False)
class Network:
    trips: pa.Table
    """trip_id, route_id, direction_id, frequency_based, block_id, route_type, pattern, given_id, shape_fault."""
    runs: pa.Table
    """trip, service_id, start_s, end_s, headway_s: see `timetable`."""
    calls: pa.Table
    """segment_id, for each call of the patterns."""
    stops: pa.Table
    """stop_id."""
    shapes: pa.Table
    """shape_id and from_stops, for each path."""
    streets: pa.Table
    """street_id, street_name."""
    intersections: pa.Table
    """intersection_id, and x, y and z in space."""
    paths: Paths
    patterns: Patterns
    cells: Cells
    timetable: Timetable

    def runs_of(self, services: Collection[str]) -> Ints:
        """The rows of `runs` that are due on a date with these services."""
        return np.flatnonzero(keys.flags(pc.is_in(self.runs["service_id"], pa.array(list(services), pa.string()))))

    @cached_property
    def trip_pattern(self) -> Ints:
        return keys.integers(self.trips["pattern"])

    @cached_property
    def trip_route(self) -> Ints:
        """Each trip's route, as its place among the route ids in order."""
        return keys.ranks(self.trips["route_id"])[0]

    @cached_property
    def trip_block(self) -> Ints:
        """Likewise its block, or -1."""
        return keys.ranks(self.trips["block_id"])[0]

    @cached_property
    def pattern_trip(self) -> Ints:
        """One trip of each pattern."""
        return np.unique(self.trip_pattern, return_index=True)[1]

    @cached_property
    def pattern_way(self) -> Ints:
        """Each pattern's direction_id. Without one, 2 if it goes the way of its route's longest such, and else 3."""
        patterns, route = self.patterns, self.trip_route[self.pattern_trip]
        way, longest = keys.integers(self.trips["direction_id"], 2)[self.pattern_trip], dict[int, Ints]()
        for p in sorted(np.flatnonzero(way == 2), key=lambda p: patterns.start[p] - patterns.start[p + 1]):
            stops = patterns.stop[patterns.start[p] : patterns.start[p + 1]]
            _, own, other = np.intersect1d(stops, longest.setdefault(route[p], stops), return_indices=True)
            way[p] += np.sign(np.diff(other[np.argsort(own)])).sum() < 0
        return way

    @cached_property
    def length_m(self) -> Floats:
        """Each pattern's, from its first stop to its last."""
        along_m, start = self.patterns.along_m, self.patterns.start
        return along_m[start[1:] - 1] - along_m[start[:-1]]

    @cached_property
    def pace_mps(self) -> Floats:
        """Each pattern's speed from end to end, by the timetable."""
        duration_s = self.timetable.arrival_s[self.timetable.start[self.pattern_trip + 1] - 1]
        return np.maximum(self.length_m / np.maximum(duration_s, 60), 1.0)

    @cached_property
    def run_trip(self) -> Ints:
        return keys.integers(self.runs["trip"])

    @cached_property
    def intersection_tree(self) -> KDTree:
        return KDTree(np.stack([keys.floats(self.intersections[axis]) for axis in "xyz"], axis=1))


def look_up[T: np.generic](values: np.ndarray[tuple[int, ...], np.dtype[T]], rows: Ints, missing: object) -> np.ndarray:
    """`values[rows]`, with `missing` for row -1."""
    return np.append(values, np.array(missing, values.dtype))[rows]


def save_network(network: Network, lake: Lake, folder: str) -> None:
    """Each part is one Parquet file."""
    for field in fields(Network):
        part = getattr(network, field.name)
        if not isinstance(part, pa.Table):
            lists = {name: pa.array(array.ravel()) for name, array in part._asdict().items()}
            part = pa.table({name: pa.ListArray.from_arrays([0, len(flat)], flat) for name, flat in lists.items()})
        lake.write(f"{folder}/{field.name}.parquet", part)


@lru_cache(maxsize=4)
def open_network(lake: Lake, folder: str) -> Network:
    """A folder's name is a hash of all that it was made from, so a worker may keep what it has read."""
    parts: dict[str, Any] = {field.name: lake.read(f"{folder}/{field.name}.parquet") for field in fields(Network)}
    for name, kind in (("paths", Paths), ("patterns", Patterns), ("cells", Cells), ("timetable", Timetable)):
        arrays = {column: np.array(parts[name][column][0].values) for column in kind._fields}
        spatial = {"points", "block_centres"}
        parts[name] = kind(**{key: array.reshape(-1, 3) if key in spatial else array for key, array in arrays.items()})
    return Network(**parts)
