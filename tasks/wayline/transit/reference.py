"""Loads the GTFS versions and the streets into the lake, once for each content."""

import math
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
from wayline.pipeline.publish import layer_path
from wayline.pipeline.run import Run
from wayline.reading.layers import Lines, read_lines
from wayline.transit.intersections import find_intersections
from wayline.transit.network import Network, has_network, save_network
from wayline.transit.patterns import build_network, cell_ends, route_shapes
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
    streets = settings.streets and input_row(
        "streets", path := settings.resolve(settings.streets.path), layer_hash(path)
    )
    versions: list[dict[str, Any]] = []
    for path in map(settings.resolve, settings.gtfs):
        sha256 = feed_sha256(path)
        folder = f"_gtfs/{fingerprint(sha256, code_version())[:16]}"
        if not is_saved(lake.locate(folder), lake.filesystem):
            save_feed(load_feed(path), lake.locate(folder), lake.filesystem)
        feed = open_feed(lake.locate(folder), lake.filesystem)
        version = {"feed": folder, "inputs": [input_row("gtfs", path, sha256), *filter(None, [streets])]}
        wanted = not run.period or (feed.first_date <= run.period[1] and run.period[0] <= feed.last_date)
        versions.append(version | (_prepare(run, feed, streets and streets["sha256"]) if wanted else {}))
    if not versions:
        inputs = list(filter(None, [streets]))
        versions.append({"feed": None, "inputs": inputs} | _prepare(run, None, streets and streets["sha256"]))
    run.save("reference", versions)
    layers = {item for version in versions for item in version.get("layers", {}).items()}
    sizes = {layer: lake.count(layer_path(layer, version)) for layer, version in sorted(layers)}
    return ", ".join([counted(len(settings.gtfs), "GTFS version"), *(f"{n:,} {layer}" for layer, n in sizes.items())])


def area_of(feed: Feed) -> Area:
    """The box around the stops, leaving out the odd one that is misplaced."""
    lon, lat = (np.quantile(feed.stops[axis], [0.02, 0.98], method="nearest") for axis in ("lon", "lat"))
    return Area("GTFS stops", lon[0], lat[0], lon[1], lat[1])


def _prepare(run: Run[Settings], feed: Feed | None, streets_sha256: str | None) -> dict[str, Any]:
    settings, lake = run.dataset, run.lake
    layers, box = {}, None
    if feed:
        layers |= dict.fromkeys(["stops", "route_shapes"], feed.version)
        cells = feed.stops[["lon", "lat"]].to_numpy() / AREA_GRID_DEGREES
        corners = [*(math.floor(n - 0.5) for n in cells.min(axis=0)), *(math.ceil(n + 0.5) for n in cells.max(axis=0))]
        box = [corner * AREA_GRID_DEGREES for corner in corners]
    if settings.streets:
        version = fingerprint(streets_sha256, settings.streets.model_dump(exclude={"path"}), box)[:12]
        layers |= dict.fromkeys(["streets", "intersections"], version)
    context = settings.context
    folder = f"_networks/{fingerprint(layers, context.cell_m, context.route_buffer_m, code_version())[:16]}"
    if not has_network(lake, folder):
        network, tables = build_network(feed, context.cell_m), {}
        if feed:
            tables["stops"] = pa.Table.from_pandas(feed.stops, preserve_index=False)
            tables["route_shapes"] = route_shapes(feed, network)
        if settings.streets:
            network = _with_streets(network, _read_streets(settings, settings.streets, feed, box), settings, tables)
        for layer, table in tables.items():
            lake.write(layer_path(layer, layers[layer]), table)
        save_network(network, lake, folder)
    return {"network": folder, "layers": layers}


def _read_streets(settings: Settings, source: Streets, feed: Feed | None, box: list[float] | None) -> Lines:
    path = settings.resolve(source.path)
    lines = read_lines(path, name_column=source.name_column, crs=source.crs, layer=source.layer)
    if feed is None or box is None:
        return lines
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
