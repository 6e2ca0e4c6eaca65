"""Loads the GTFS versions and the streets into the lake, once for each content."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from wayline.datasets.settings import fingerprint
from wayline.errors import InputError
from wayline.geodesy import to_space
from wayline.gtfs.feed import Feed, feed_sha256, is_saved, load_feed, open_feed, save_feed
from wayline.gtfs.schedule import Schedule
from wayline.home import code_version
from wayline.lake import Lake
from wayline.pipeline import spark
from wayline.pipeline.area import Area
from wayline.pipeline.hashes import layer_hash
from wayline.pipeline.ingest import counted, input_row
from wayline.pipeline.layers import layer_path, store_layer
from wayline.pipeline.run import Run
from wayline.reading.layers import Lines, read_lines
from wayline.transit.intersections import find_intersections
from wayline.transit.network import Network, save_network
from wayline.transit.patterns import build_network, cell_ends, route_shapes, segments
from wayline.transit.settings import Settings, Streets
from wayline.transit.street_joins import Plane, meeting_points, streets_of_cells

# Streets are kept in a box around the stops, on a coarse grid, so that small changes of the GTFS leave it alone.
AREA_GRID_DEGREES = 0.1


@dataclass(frozen=True)
class Reference:
    """What `load_reference` left for the run's other tasks."""

    lake: Lake
    versions: list[dict[str, Any]]
    """For each GTFS version, or once if there is none: `feed` and `network` folders, `layers` and `inputs`."""

    @cached_property
    def schedule(self) -> Schedule:
        folders = [self.lake.locate(version["feed"]) for version in self.versions if version["feed"]]
        return Schedule([open_feed(folder, self.lake.filesystem) for folder in folders])

    def on(self, day: date) -> dict[str, Any]:
        feeds = self.schedule.feeds
        return self.versions[feeds.index(self.schedule.require_feed(day)) if feeds else 0]


def reference_of(run: Run[Settings]) -> Reference:
    return Reference(run.lake, run.load("reference"))


def load_reference(run: Run[Settings]) -> str:
    settings, lake = run.dataset, run.lake
    streets, streets_sha256 = [], None
    if settings.streets:
        streets_sha256 = layer_hash(settings.resolve(settings.streets.path))
        streets.append(input_row("streets", settings.resolve(settings.streets.path), streets_sha256))
    versions: list[dict[str, Any]] = []
    for path in map(settings.resolve, settings.gtfs):
        sha256 = feed_sha256(path)
        folder = f"_gtfs/{fingerprint(sha256, code_version())[:16]}"
        if not is_saved(lake.locate(folder), lake.filesystem):
            save_feed(load_feed(path), lake.locate(folder), lake.filesystem)
        feed = open_feed(lake.locate(folder), lake.filesystem)
        version = {"feed": folder, "inputs": [input_row("gtfs", path, sha256), *streets]}
        wanted = not run.period or (feed.first_date <= run.period[1] and run.period[0] <= feed.last_date)
        versions.append(version | (_prepare(run, feed, streets_sha256) if wanted else {}))
    if not versions:
        versions.append({"feed": None, "inputs": streets} | _prepare(run, None, streets_sha256))
    run.save("reference", versions)
    layers = {item for version in versions for item in version.get("layers", {}).items()}
    sizes = {layer: lake.count(layer_path(layer, version)) for layer, version in sorted(layers)}
    return ", ".join([counted(len(settings.gtfs), "GTFS version"), *(f"{n:,} {layer}" for layer, n in sizes.items())])


def area_of(feed: Feed) -> Area:
    return Area.around("GTFS stops", feed.stops["lon"], feed.stops["lat"])


def _prepare(run: Run[Settings], feed: Feed | None, streets_sha256: str | None) -> dict[str, Any]:
    settings, lake, context = run.dataset, run.lake, run.dataset.context
    streets = settings.streets and [streets_sha256, settings.streets.model_dump(exclude={"path"})]
    made_from = fingerprint(feed and feed.sha256, streets, context.cell_m, context.route_buffer_m, code_version())
    folder = f"_networks/{made_from[:16]}"
    if not lake.exists(f"{folder}/layers.json"):
        network, tables = build_network(feed, context.cell_m), {}
        if feed:
            tables["stops"] = pa.Table.from_pandas(feed.stops, preserve_index=False)
            tables["route_shapes"] = route_shapes(feed, network)
            tables["segments"] = segments(network)
        if settings.streets:
            network = _with_streets(network, _read_streets(settings, settings.streets, feed), settings, tables)
        save_network(network, lake, folder)
        lake.write_json(f"{folder}/layers.json", {name: store_layer(lake, name, rows) for name, rows in tables.items()})
    return {"network": folder, "layers": lake.read_json(f"{folder}/layers.json")}


def _read_streets(settings: Settings, source: Streets, feed: Feed | None) -> Lines:
    path = settings.resolve(source.path)
    lines = read_lines(path, name_column=source.name_column, crs=source.crs, layer=source.layer)
    if feed is None:
        return lines
    cells = feed.stops[["lon", "lat"]].to_numpy() / AREA_GRID_DEGREES
    box = np.r_[np.floor(cells.min(axis=0) - 0.5), np.ceil(cells.max(axis=0) + 0.5)] * AREA_GRID_DEGREES
    inside = shapely.intersects(lines.geometry, shapely.box(*box))
    if not inside.any():
        lon, lat = np.median(shapely.get_coordinates(lines.geometry), axis=0)
        raise InputError(
            area_of(feed).misplaced(str(path), lon, lat)
            or f"{path}: its streets are around latitude {lat:.3f}, longitude {lon:.3f}, far from the stops of "
            f"{feed.name}. Check the file, and streets.crs."
        )
    parts = {name: getattr(lines, name)[inside] for name in ("street_id", "name", "level", "geometry")}
    return replace(lines, **parts)


def _with_streets(network: Network, lines: Lines, settings: Settings, tables: dict[str, pa.Table]) -> Network:
    """Join the streets to each other and to the routes, and add the two layers to `tables`."""
    session, context = spark.session(), settings.context
    plane = Plane(*np.median(shapely.get_coordinates(lines.geometry), axis=0).round(1))
    crossings = find_intersections(meeting_points(session, lines, plane), lines, plane.unproject)
    streets = pa.table(
        {"street_id": pa.array(lines.street_id, "string"), "street_name": pa.array(lines.name, "string")}
    )
    tables["streets"] = streets.append_column("geom", pa.array(shapely.to_wkb(lines.geometry), pa.binary()))
    tables["intersections"] = crossings
    cells = network.cells
    if len(cells.street):
        ends = cell_ends(network, context.cell_m)
        cells = cells._replace(street=streets_of_cells(session, lines, plane, *ends, context.route_buffer_m))
    x, y, z = to_space(crossings["lon"].to_numpy(), crossings["lat"].to_numpy()).T
    intersections = pa.table({"intersection_id": crossings["intersection_id"], "x": x, "y": y, "z": z})
    return replace(network, streets=streets, intersections=intersections, cells=cells)
