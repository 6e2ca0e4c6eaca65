"""A taxi dataset's roads and zones."""

from collections.abc import Callable
from datetime import date
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypedDict

import numpy as np
import osmium
import pyarrow as pa
from pydantic import TypeAdapter

from wayline.errors import InputError, SettingsError
from wayline.flows.tessellations import Polygons
from wayline.flows.tiling import TILES, tessellation
from wayline.machine import addresses
from wayline.machine.home import cache_dir
from wayline.pipeline.area import Area
from wayline.pipeline.hashes import layer_hash
from wayline.pipeline.inputs import RAW, InputRow, input_row
from wayline.reading.polygons import read_polygons
from wayline.roads.graph import build_graph
from wayline.roads.opening import open_router
from wayline.roads.router import Router
from wayline.roads.traffic import open_with_speeds
from wayline.runs.run import Note, Run
from wayline.taxi.dispatch.catalogue import find_policy
from wayline.taxi.settings import Settings
from wayline.taxi.speeds.measured import read_speeds

NODES_SAMPLED = 20_000
WORTH_A_COPY = 5000
"""Rows on a date. With fewer, OSRM routes them in less time than a copy of its network takes to make."""
_ANYWHERE = np.zeros((1, 2))


class Roads(TypedDict):
    graph: str | None
    """Its folder; None if there are no scenarios, or an external server routes."""
    inputs: list[InputRow]


ROADS = Note("roads", TypeAdapter(Roads))


def build_roads(run: Run[Settings]) -> str:
    """Build the graph, unless the cache has it or an external server does the routing."""
    note = Roads(graph=None, inputs=[])
    for scenario in run.dataset.scenarios:  # A wrong name should not have to wait for the simulation.
        find_policy(scenario.policy, run.dataset.file.parent)
    if not run.dataset.scenarios:
        summary = "no scenarios, so no roads"
    elif addresses.osrm_url():
        if run.dataset.speeds_file:
            raise SettingsError(f"an external OSRM server has its own speeds. Unset {addresses.OSRM} or street_speeds.")
        open_router(addresses.osrm_url(), None).snap(_ANYWHERE)
        summary = "an external OSRM server"
    else:
        path = _roads_file(run.dataset)
        note["inputs"] = [input_row("roads", path, layer_hash(path))]
        if speeds := run.dataset.speeds_file:
            read_speeds(speeds)  # A wrong file should not have to wait for the trips.
            note["inputs"].append(input_row("street_speeds", speeds, layer_hash(speeds)))
        note["graph"] = str(build_graph(path, cache_dir() / "graphs"))
        summary = f"OSRM graph of {path.name}"
    run.save(ROADS, note)
    return summary


def opener_of(run: Run[Settings], day: date, speeds: pa.Table | None = None) -> Callable[[], Router]:
    """It can be sent to another process. A task on another machine than `build_roads` builds the graph for itself.

    It drives at these speeds, or else at the date's driving_speeds if it has any.
    """
    note = run.load(ROADS)
    if not note["graph"]:
        return partial(open_router, addresses.osrm_url(), None, run.id)
    if layer_hash(path := _roads_file(run.dataset)) != note["inputs"][0]["sha256"]:
        raise InputError(f"{path} has changed since this run began. Run it again.")
    is_busy = sum(part["rows"] for part in run.load(RAW)[day]) >= WORTH_A_COPY
    if speeds := speeds or run.table("driving_speeds", day):
        return partial(open_with_speeds, path, cache_dir() / "graphs", speeds, is_busy)
    return partial(open_router, None, build_graph(path, cache_dir() / "graphs"), osm=path if is_busy else None)


def live_router(dataset: Settings, speeds: pa.Table | None = None) -> Router:
    """For work outside a run."""
    if url := addresses.osrm_url():
        return open_router(url, None)
    if speeds:
        return open_with_speeds(_roads_file(dataset), cache_dir() / "graphs", speeds, is_busy=True)
    return open_router(None, build_graph(path := _roads_file(dataset), cache_dir() / "graphs"), osm=path)


def _roads_file(dataset: Settings) -> Path:
    if dataset.roads is None:
        raise SettingsError(f"{dataset.file}: roads is missing. Name an OpenStreetMap file, or set {addresses.OSRM}.")
    return dataset.resolve(dataset.roads)


def road_area(run: Run[Settings]) -> Area | None:
    """Roughly where the roads are, from the first of their nodes."""
    if not run.load(ROADS)["graph"]:
        return None
    try:
        nodes = osmium.FileProcessor(run.dataset.resolve(str(run.dataset.roads)), osmium.osm.NODE)
        lon, lat = zip(*((node.lon, node.lat) for node in islice(nodes, NODES_SAMPLED) if node.is_node()), strict=True)  # type: ignore[union-attr]
    except RuntimeError:  # osmium goes by the name of the file, which the graph's builder does not.
        return None
    return Area("roads", min(lon), min(lat), max(lon), max(lat))


def zones_of(run: Run[Settings]) -> pa.Table | None:
    """tile_id and geom of the zones: those given, or else the tiles if they are polygons."""
    if zones := run.dataset.zones:
        path = run.dataset.resolve(zones.path)
        return Polygons(
            read_polygons(path, zones.id_column, crs=zones.crs, layer=zones.layer, setting="zones")
        ).polygons()
    return tessellation(run).polygons() if run.load(TILES) else None
