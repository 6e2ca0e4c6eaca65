"""OSRM in this process, through its makers' bindings. They hold the GIL, so more threads would gain nothing."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
import osrm

from wayline.errors import InputError
from wayline.geodesy import Floats
from wayline.roads.answers import NOTHING_FOUND, Answer, totals
from wayline.roads.queries import Coordinates, OsrmRouter

PROBE_M, PROBE_DEGREES = 0.5, 10
"""A probe finds only a road that is this near, and runs this closely in its direction."""


class EmbeddedRouter(OsrmRouter):
    """Routes on a graph from `build_graph`. It is pickled as the graph's path."""

    # An answer takes about 60 bytes a cell while it is read.
    block = 1500
    max_places = max_pairs = 10_000

    def __init__(self, graph: Path) -> None:
        self.graph = Path(graph).absolute()
        self.roads = self.graph.parent.name
        try:
            self._engine = osrm.OSRM(storage_config=str(self.graph), algorithm="CH", use_shared_memory=False)
        except RuntimeError as error:
            raise InputError(
                f"the road graph {self.graph} cannot be loaded ({error}). Delete its folder, and it is built again."
            ) from None

    def __reduce__(self) -> tuple[type[Self], tuple[Path]]:
        return type(self), (self.graph,)

    def probe(self, starts: Floats, ends: Floats) -> Floats:
        """Seconds, weight and metres between places on a road, each a longitude, a latitude and a bearing."""
        parameters = osrm.RouteParameters(overview="false", generate_hints=False, radiuses=[PROBE_M, PROBE_M])
        parameters.skip_waypoints = True
        found = np.full((len(starts), 3), np.nan)
        for row, places in enumerate(np.stack([starts, ends], axis=1).tolist()):
            parameters.coordinates = [(lon, lat) for lon, lat, _ in places]
            parameters.bearings = [osrm.Bearing((round(bearing) % 360, PROBE_DEGREES)) for *_, bearing in places]
            if (answer := _ask(self._engine.Route, parameters)) is not None:
                best = answer["routes"][0]
                found[row] = best["duration"], best["weight"], best["distance"]
        return found

    def _table(self, places: Coordinates, sources: range, destinations: range, *, waypoints: bool) -> Answer | None:
        parameters = osrm.TableParameters(
            coordinates=places,
            sources=sources,
            destinations=destinations,
            annotations=["duration"],
            generate_hints=False,
        )
        parameters.skip_waypoints = not waypoints
        return _ask(self._engine.Table, parameters)

    def _totals(self, ends: Floats) -> Floats:
        parameters = osrm.RouteParameters(overview="false", generate_hints=False)
        parameters.skip_waypoints = True
        found = np.full((len(ends), 2), np.nan)
        for row, places in enumerate(ends.reshape(-1, 2, 2).tolist()):
            parameters.coordinates = places
            if (answer := _ask(self._engine.Route, parameters)) is not None:
                found[row] = totals(answer)
        return found

    def _route(self, ends: Coordinates) -> Answer | None:
        parameters = osrm.RouteParameters(
            coordinates=ends,
            overview="full",
            geometries="polyline6",
            annotations=["duration"],
            generate_hints=False,
        )
        parameters.skip_waypoints = True
        return _ask(self._engine.Route, parameters)


def _ask(service: Callable[[Any], Answer], parameters: object) -> Answer | None:
    try:
        return service(parameters)
    except RuntimeError as error:
        if str(error).startswith(NOTHING_FOUND):
            return None
        raise
