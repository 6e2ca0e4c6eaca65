"""The lines that public transport follows, by which a ride gets its submode, and a slow one its mode."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import shapely

from wayline.errors import InputError
from wayline.geodesy import DEGREE_M, Flags, Floats, Ints, to_space

NEAR_M, STOP_M, SPACING_M = 60.0, 150.0, 30.0
ALONG_SHARE, SAMPLES = 0.8, 40
OSM_TAGS = {
    "railway": {"rail": "train", "narrow_gauge": "train", "subway": "metro", "light_rail": "tram", "tram": "tram"},
    "route": {"ferry": "ferry"},
}
ROUTE_TYPES = {0: "tram", 1: "metro", 2: "train", 3: "bus", 4: "ferry", 5: "tram", 11: "bus", 12: "metro"}
EXTENDED_TYPES = {1: "train", 2: "bus", 4: "metro", 7: "bus", 8: "bus", 9: "tram", 10: "ferry", 12: "ferry"}
"""By the hundreds of an extended route type."""


class Route(NamedTuple):
    submode: str
    lines: list[Any]
    stops: Floats
    """In space. Without any, a leg may start and end anywhere."""


@dataclass(frozen=True, eq=False)
class Ways:
    """Points in space along the routes, with the route of each."""

    points: Floats
    route: Ints
    submodes: list[str]
    stops: list[Floats]

    @classmethod
    def read(cls, *paths: str | os.PathLike[str]) -> Self:
        """From GTFS feeds with shapes, and from OpenStreetMap files."""
        from wayline.reading.osm import is_osm

        routes = []
        for path in map(Path, paths):
            if not (found := list(_from_osm(path) if is_osm(path) else _from_gtfs(path))):
                raise InputError(f"{path} has no railways, ferries or GTFS shapes, so it can give no submodes")
            routes += found
        points = []
        for route in routes:
            places = shapely.get_coordinates(shapely.segmentize(route.lines, SPACING_M / DEGREE_M))
            points.append(np.unique((to_space(*places.T) / SPACING_M).round(), axis=0) * SPACING_M)
        owner = np.repeat(np.arange(len(routes)), list(map(len, points)))
        return cls(np.concatenate(points), owner, [own.submode for own in routes], [own.stops for own in routes])

    def followed(self, path: Floats, halts: Floats) -> dict[str, bool]:
        """The submodes of the routes that a path keeps to from stop to stop, and whether most `halts` are at stops."""
        samples = to_space(*path[np.linspace(0, len(path) - 1, min(len(path), SAMPLES)).round().astype(int)].T)
        near = [np.unique(self.route[rows]) for rows in self._tree.query_ball_point(samples, NEAR_M)]
        found: dict[str, bool] = {}
        for route in np.flatnonzero(np.bincount(np.concatenate(near)) >= ALONG_SHARE * len(samples)).tolist():
            if self._at_stops(route, samples[[0, -1]], STOP_M).all():
                calls = 2 * self._at_stops(route, to_space(*halts.T), NEAR_M).sum() > len(halts)
                found[self.submodes[route]] = found.get(self.submodes[route], False) or bool(calls)
        return found

    def _at_stops(self, route: int, places: Floats, within_m: float) -> Flags:
        if not len(stops := self.stops[route]):
            return np.ones(len(places), bool)
        return np.linalg.norm(places[:, None] - stops, axis=2).min(axis=1) <= within_m

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.points)


def _from_osm(path: Path) -> Iterator[Route]:
    from wayline.reading.osm import read_tagged

    lines: dict[str, list[Any]] = {}
    for label, line in read_tagged(path, OSM_TAGS):
        lines.setdefault(label, []).append(line)
    return (Route(submode, own, np.empty((0, 3))) for submode, own in lines.items())


def _from_gtfs(path: Path) -> Iterator[Route]:
    from wayline.gtfs.feed import load_feed
    from wayline.gtfs.files import ANY_CODE_PAGE

    feed = load_feed(path, ANY_CODE_PAGE)
    shapes = {
        name: shapely.linestrings(own[["lon", "lat"]].to_numpy())
        for name, own in feed.shapes.groupby("shape_id")
        if len(own) > 1
    }
    calls = feed.stop_times[["trip_id", "stop_id"]].merge(feed.trips[["trip_id", "route_id"]])
    stops = dict(list(calls[["route_id", "stop_id"]].drop_duplicates().merge(feed.stops).groupby("route_id")))
    for (name, kind), trips in (
        feed.trips.dropna(subset="shape_id").merge(feed.routes).groupby(["route_id", "route_type"])
    ):
        if submode := ROUTE_TYPES.get(kind) or EXTENDED_TYPES.get(kind // 100):
            lines = [shapes[shape] for shape in trips["shape_id"].unique()]
            yield Route(submode, lines, to_space(stops[name]["lon"], stops[name]["lat"]))
