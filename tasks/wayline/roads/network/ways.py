"""The ways of an OpenStreetMap file, and the streets that they break into."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import osmium

from wayline.geodesy import Floats
from wayline.reading.osm import located_ways
from wayline.roads.graph import osm_file

OBSTACLES = ("traffic_signals", "stop", "give_way")
"""With barriers, the nodes at which the car profile adds time."""


@dataclass(frozen=True, slots=True)
class Way:
    """A whole way, or a street within one."""

    id: int
    nodes: list[int]
    places: Floats


def read_ways(osm: Path) -> Iterator[Way]:
    """Those for any traffic, at OSRM's precision. A way that leaves the extract has a piece for each part within."""
    for way in located_ways(osm, ["highway"], osm_file(osm)):
        for is_known, group in groupby(way.nodes, lambda node: node.location.valid()):
            if is_known and len(nodes := list(group)) > 1:
                millionths = np.array([(node.lon, node.lat) for node in nodes]) * 1e6
                places = np.trunc(millionths + np.copysign(0.5, millionths)) / 1e6
                if (places != places[0]).any():
                    yield Way(way.id, [node.ref for node in nodes], places)


def streets_of(ways: Sequence[Way], osm: Path) -> list[Way]:
    uses = Counter(node for way in ways for node in way.nodes)
    for node in osmium.FileProcessor(osm_file(osm), osmium.osm.NODE).with_filter(osmium.filter.EmptyTagFilter()):
        uses[node.id] += node.tags.get("highway") in OBSTACLES or "barrier" in node.tags
    streets = []
    for way in ways:
        start = 0
        for end, node_id in enumerate(way.nodes[1:], 1):
            if (uses[node_id] > 1 or end == len(way.nodes) - 1) and (way.places[end] != way.places[end - 1]).any():
                streets.append(Way(way.id, way.nodes[start : end + 1], way.places[start : end + 1]))
                start = end
    return streets


def long_restrictions(osm: Path) -> set[tuple[int, int]]:
    """The `from` way with each `via` way of the turn restrictions that have any."""
    pairs = set[tuple[int, int]]()
    for relation in osmium.FileProcessor(osm_file(osm), osmium.osm.RELATION):
        if isinstance(relation, osmium.osm.Relation) and "restriction" in (relation.tags.get("type") or ""):
            ways = [(member.role, member.ref) for member in relation.members if member.type == "w"]
            pairs |= {(a, b) for role, a in ways if role == "from" for other, b in ways if other == "via"}
    return pairs
