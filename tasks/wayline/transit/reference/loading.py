"""Loads the GTFS versions and the streets into the lake, once for each content."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from pydantic import TypeAdapter

from wayline.database.connection import Connection
from wayline.datasets.settings import fingerprint
from wayline.datasets.urls import is_url
from wayline.errors import InputError
from wayline.flows.settings import Streets
from wayline.flows.streets import street_table
from wayline.geodesy import to_space
from wayline.gtfs.combining import number_networks
from wayline.gtfs.feed import Feed, feed_sha256, is_saved, load_feed, open_feed, save_feed
from wayline.gtfs.network import STOPS, TRANSFERS
from wayline.gtfs.schedule import Schedule
from wayline.gtfs.service_day import day_origin
from wayline.gtfs.text_tables import FAULTS
from wayline.keyed import spark
from wayline.kinds import kind_named
from wayline.lake.files import Lake
from wayline.machine.home import code_version
from wayline.pipeline.area import Area
from wayline.pipeline.hashes import layer_hash
from wayline.pipeline.ingest import dates_between
from wayline.pipeline.inputs import InputRow, input_row
from wayline.pipeline.layers import layer_path, store_layer
from wayline.reading.layers import Lines, read_lines
from wayline.runs.run import Note, Run
from wayline.transit.reference.intersections import find_intersections
from wayline.transit.reference.network import Network, save_network
from wayline.transit.reference.patterns import build_network, cell_ends, route_shapes, segments
from wayline.transit.reference.service_date import Day, ServiceDate
from wayline.transit.reference.street_joins import Plane, meeting_points, streets_of_cells
from wayline.transit.reference.versions import versions_of
from wayline.transit.settings import Settings
from wayline.wording import counted

# Streets are kept in a box around the stops, on a coarse grid, so that small changes of the GTFS leave it alone.
AREA_GRID_DEGREES = 0.1


class Version(TypedDict):
    input: InputRow
    network: int
    """The same for the versions of one network."""
    too_late: list[str]
    """The dates that it must leave to earlier downloads."""


REFERENCE = Note("reference", TypeAdapter(tuple[list[Version], list[InputRow]]))


@dataclass(frozen=True)
class Reference:
    """A dataset's GTFS versions and streets. It needs no run: see `read_reference`."""

    dataset: Settings
    lake: Lake
    versions: list[Version]
    streets: list[InputRow]
    """The lineage of the street layer, if there is one."""
    _built: dict[Feed | None, tuple[str, dict[str, str]]] = field(default_factory=dict, init=False)

    @cached_property
    def schedule(self) -> Schedule:
        folders = (_feed_folder(self.dataset, self.lake, own["input"]["sha256"]) for own in self.versions)
        feeds = [open_feed(folder, self.lake.filesystem) for folder in folders]
        too_late = [frozenset(map(date.fromisoformat, own["too_late"])) for own in self.versions]
        return Schedule(feeds, [own["network"] for own in self.versions], dict(zip(feeds, too_late, strict=True)))

    def inputs(self, day: date) -> list[InputRow]:
        """Feeds that have one name, in different folders, go by their paths."""
        own = [self.versions[self.schedule.feeds.index(feed)]["input"] for feed in self.schedule.feeds_on(day)]
        if len({row["source_file"] for row in own}) < len(own):
            own = [row | {"source_file": row["path"]} for row in own]
        return [*own, *self.streets]

    def on(self, day: date) -> ServiceDate:
        """With the date's network, which is built if it is not in the lake yet."""
        zone, feed = self.dataset.zone, self.schedule.feed_on(day)
        origin_s = day_origin(day, feed.timezone if feed else zone)
        return ServiceDate(Day(origin_s, zone, feed.services_on(day) if feed else ()), self.lake, self._build(day)[0])

    def days_around(self, day: date) -> list[Day]:
        """The date, the one before and the one after, each with the services of its own GTFS version."""
        own = self.on(day).day
        near = {other: self.schedule.feed_on(other) for other in (day - timedelta(1), day + timedelta(1))}
        zone = feed.timezone if (feed := self.schedule.feed_on(day)) else own.zone
        return [
            own,
            *(
                Day(day_origin(other, zone), own.zone, feed.services_on(other) if feed else ())
                for other, feed in near.items()
            ),
        ]

    def layers(self, day: date) -> dict[str, str]:
        return self._build(day)[1]

    def _build(self, day: date) -> tuple[str, dict[str, str]]:
        feed = self.schedule.require_feed(day) if self.versions else None
        if feed not in self._built:
            self._built[feed] = _prepare(
                self.dataset, self.lake, feed, self.streets[0]["sha256"] if self.streets else None
            )
        return self._built[feed]


def reference_of(run: Run[Settings]) -> Reference:
    return Reference(run.dataset, run.lake, *run.load(REFERENCE))


def read_reference(settings: Settings, lake: Lake, database: Connection) -> Reference:
    """From the files as they are now."""
    parse, saved = partial(_parse, settings, lake), partial(_saved, settings, lake)
    streets = [settings.resolve(settings.streets.path)] if settings.streets else []
    listed: list[list[tuple[Feed, list[str]]]] = []
    for location in settings.gtfs:
        if is_url(location):
            listed.append(versions_of(settings, lake, database, location, parse, saved))
        else:
            sha256 = feed_sha256(path := settings.resolve(location))
            listed.append([(saved(sha256) or parse(path, sha256), [])])
    latest = [own[-1][0] for own in listed]
    versions: list[Version] = [
        {"input": input_row("gtfs", settings.resolve(location), feed.sha256), "network": number, "too_late": too_late}
        for location, number, own in zip(settings.gtfs, number_networks(latest), listed, strict=True)
        for feed, too_late in own
    ]
    return Reference(settings, lake, versions, [input_row("streets", path, layer_hash(path)) for path in streets])


def load_reference(run: Run[Settings]) -> str:
    reference, lake = read_reference(run.dataset, run.lake, run.database), run.lake
    run.save(REFERENCE, (versions := reference.versions, reference.streets))
    latest = {own["input"]["path"]: feed for own, feed in zip(versions, reference.schedule.feeds, strict=True)}.values()
    days = dates_between(*run.period) if run.period else [feed.last_date for feed in latest] or [date.min]
    covered = (day for day in days if not latest or reference.schedule.feed_on(day))
    layers = {item for day in covered for item in reference.layers(day).items()}
    sizes = {layer: lake.count(layer_path(layer, version)) for layer, version in sorted(layers)}
    return ", ".join([counted(len(versions), "GTFS version"), *(f"{n:,} {layer}" for layer, n in sizes.items())])


def area_of(feeds: Sequence[Feed]) -> Area:
    stops = pd.concat(feed.stops for feed in feeds)
    return Area.around("GTFS stops", stops["lon"], stops["lat"])


def _feed_folder(settings: Settings, lake: Lake, sha256: str) -> str:
    return lake.locate(f"_gtfs/{fingerprint(sha256, settings.gtfs_encoding, code_version())[:16]}")


def _saved(settings: Settings, lake: Lake, sha256: str) -> Feed | None:
    folder, filesystem = _feed_folder(settings, lake, sha256), lake.filesystem
    return open_feed(folder, filesystem) if is_saved(folder, filesystem) else None


def _parse(settings: Settings, lake: Lake, path: Path, sha256: str) -> Feed:
    folder, filesystem = _feed_folder(settings, lake, sha256), lake.filesystem
    save_feed(load_feed(path, settings.gtfs_encoding), folder, filesystem)
    return open_feed(folder, filesystem)


def _prepare(
    settings: Settings, lake: Lake, feed: Feed | None, streets_sha256: str | None
) -> tuple[str, dict[str, str]]:
    context, contracts = settings.context, kind_named(settings.kind).contracts
    streets = settings.streets and [streets_sha256, settings.streets.model_dump(exclude={"path"})]
    schedule = feed and [feed.sha256, settings.gtfs_encoding]
    made_from = fingerprint(schedule, streets, context.cell_m, context.route_buffer_m, code_version())
    folder = f"_networks/{made_from[:16]}"
    if not lake.exists(f"{folder}/layers.json"):
        network, tables = build_network(feed, context.cell_m), {}
        if feed:
            tables["stops"] = pa.Table.from_pandas(feed.stops, STOPS, preserve_index=False)
            tables["route_shapes"] = route_shapes(feed, network)
            tables["segments"] = segments(network)
        if feed and len(feed.transfers):
            tables["transfers"] = pa.Table.from_pandas(feed.transfers, TRANSFERS, preserve_index=False)
        if feed and len(feed.faults):
            tables["schedule_faults"] = pa.Table.from_pandas(feed.faults, FAULTS, preserve_index=False)
        if settings.streets:
            network = _with_streets(network, _read_streets(settings, settings.streets, feed), settings, tables)
        save_network(network, lake, folder)
        versions = {name: store_layer(lake, contracts[name], rows) for name, rows in tables.items()}
        lake.write_json(f"{folder}/layers.json", versions)
    return folder, lake.read_json(f"{folder}/layers.json")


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
            area_of([feed]).misplaced(str(path), lon, lat)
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
    tables["streets"] = street_table(lines)
    streets = tables["streets"].drop_columns("geom")
    tables["intersections"] = crossings
    cells = network.cells
    if len(cells.street):
        ends = cell_ends(network, context.cell_m)
        cells = cells._replace(street=streets_of_cells(session, lines, plane, *ends, context.route_buffer_m))
    x, y, z = to_space(crossings["lon"].to_numpy(), crossings["lat"].to_numpy()).T
    intersections = pa.table({"intersection_id": crossings["intersection_id"], "x": x, "y": y, "z": z})
    return replace(network, streets=streets, intersections=intersections, cells=cells)
