"""The streets and railways of an OpenStreetMap file."""

from collections.abc import Iterator, Mapping
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import osmium
import shapely
from osmium.osm import TagList, Way

from wayline.errors import InputError

_SUFFIXES = (".osm", ".pbf", ".osm.bz2", ".osm.gz")
_MAIN_ROADS = ("motorway", "trunk", "primary", "secondary", "tertiary")
_ROADS = frozenset(
    (
        *_MAIN_ROADS,
        *(f"{road}_link" for road in _MAIN_ROADS),
        *("unclassified", "residential", "living_street", "road", "busway", "bus_guideway"),
    )
)
_PRIVATE_SERVICES = frozenset(("parking_aisle", "driveway", "drive-through"))


class Street(NamedTuple):
    """One way, or one stretch of a way that the edge of the extract cuts into several."""

    street_id: str
    name: str | None
    level: int
    geometry: shapely.LineString


def is_osm(path: Path) -> bool:
    """Tell an OpenStreetMap file by its name."""
    return path.name.lower().endswith(_SUFFIXES)


def read_streets(path: Path) -> list[Street]:
    """Read the ways that road vehicles can use, in EPSG:4326."""
    return [
        street for way in located_ways(path, ["highway"]) if _carries_vehicles(way.tags) for street in _stretches(way)
    ]


def read_tagged(path: Path, labels: Mapping[str, Mapping[str, str]]) -> Iterator[tuple[str, shapely.LineString]]:
    """The lines of the ways with certain tags. `labels` has the label of each key and value."""
    for way in located_ways(path, list(labels)):
        for label in filter(None, (values.get(way.tags.get(key) or "") for key, values in labels.items())):
            yield from ((label, stretch.geometry) for stretch in _stretches(way))


def located_ways(path: Path, keys: list[str], file: osmium.io.File | None = None) -> Iterator[Way]:
    """Each is valid only until the next. `file` is the same with its format, if the name may not show that."""
    try:
        if any(node.id < 0 for node in islice(osmium.FileProcessor(file or path, osmium.osm.NODE), 1)):
            raise InputError(
                f"{path} has negative ids, as an editor gives to what is new. Use `osmium renumber` on it."
            )
        # Nodes get a pass of their own because Overpass can write them after the ways.
        locations = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
        locations.ignore_errors()
        with osmium.io.Reader(file or path, osmium.osm.NODE) as nodes:
            osmium.apply(nodes, locations)
        ways = osmium.FileProcessor(file or path, osmium.osm.WAY).with_filter(osmium.filter.KeyFilter(*keys))
        yield from (way for way in ways.with_filter(locations) if isinstance(way, Way))
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError(f"{path} cannot be read as OpenStreetMap data ({error}). Download it again.") from error


def street_name(tags: TagList) -> str | None:
    return (tags.get("name") or "").strip() or (tags.get("ref") or "").strip() or None


def _carries_vehicles(tags: TagList) -> bool:
    highway = tags.get("highway")
    if tags.get("area") == "yes":
        return False
    if highway in _ROADS:
        return True
    if highway in ("service", "pedestrian") and {tags.get("bus"), tags.get("psv")} & {"yes", "designated"}:
        return True
    return highway == "service" and tags.get("service") not in _PRIVATE_SERVICES and street_name(tags) is not None


def level_of(tags: TagList) -> int:
    try:
        return int(tags.get("layer") or "")
    except ValueError:
        if tags.get("bridge", "no") != "no":
            return 1
        return 0 if tags.get("tunnel", "no") in ("no", "building_passage") else -1


def _stretches(way: Way) -> Iterator[Street]:
    """Split a way where the file lacks its nodes, so that no line is drawn across the gap."""
    runs = groupby(way.nodes, key=lambda node: node.location.valid())
    located = ([(node.lon, node.lat) for node in nodes] for valid, nodes in runs if valid)
    for number, points in enumerate((points for points in located if len(set(points)) > 1), start=1):
        street_id = f"way/{way.id}" if number == 1 else f"way/{way.id}/{number}"
        yield Street(street_id, street_name(way.tags), level_of(way.tags), shapely.linestrings(points))
