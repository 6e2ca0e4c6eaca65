"""The directed links of an OpenStreetMap file: the stretches of its ways from one junction to the next."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import osmium
import pyarrow as pa
import shapely
from osmium.osm import TagList
from scipy.spatial import KDTree

from wayline import keys
from wayline.errors import InputError
from wayline.geodesy import DEGREE_M, Floats, distance_m, to_space
from wayline.reading.osm import level_of, located_ways, street_name
from wayline.roads.classes import USUAL_KMH
from wayline.roads.graph import osm_file

TRAMS, TRAINS = ("light_rail", "tram"), ("rail", "narrow_gauge", "subway")
NEAR_RAILS_M, RAIL_SPACING_M, BESIDE_STOP_M, BESIDE_TRAINS_M = 200.0, 10.0, 25.0, 50.0
MAX_WAYS = 1_000_000
_ACCESS = ("motorcar", "motor_vehicle", "vehicle", "access")
_CLOSED = frozenset(("no", "private", "agricultural", "forestry", "emergency", "delivery", "customers", "permit"))
_ALLOWED = frozenset(("yes", "designated"))


@dataclass(frozen=True, slots=True)
class _Way:
    nodes: list[int]
    places: list[tuple[float, float]]
    forward: bool
    backward: bool
    columns: dict[str, Any]


def read_links(osm: Path) -> pa.Table:
    """The columns of the table street_links, and these:

    `nodes` has the OSM id of each point of the line, and `banned` the rows of the links into which no turn is allowed.
    `is_closed` is for a road that is private, or not for cars. `has_signal` means what it says. `rails_m` is the way to
    the nearest railway, and `tram_stop_m` that from the link's start to a stop. They are null where there is none.
    Beside a line for trains no stop counts, since those pass it too.
    """
    try:
        file = osm_file(osm)
    except OSError as error:
        raise InputError(f"{osm} cannot be read: {error.strerror}") from None
    ways, rails = _read_ways(file, osm)
    uses = Counter(node for way in ways for node in way.nodes)
    if not (rows := [row for way in ways for row in _links_of(way, uses)]):
        raise InputError(f"{osm} has no roads that a car can use. Give `roads` an extract with the area's streets.")
    rows = list({row["link_id"]: row for row in rows}.values())
    places = np.array([place for row in rows for place in row.pop("places")])
    link = np.repeat(np.arange(len(rows)), [len(row["nodes"]) for row in rows])
    steps_m = distance_m(*places[:-1].T, *places[1:].T) * (np.diff(link) == 0)
    lines, length_m = shapely.linestrings(places, indices=link), np.bincount(link[1:], steps_m).round(2)
    signals = _nodes(file, ("highway", "traffic_signals"), ("railway", "level_crossing")).keys()
    stops = list(_nodes(file, ("railway", "tram_stop")).values())
    trams_m, trains_m = (
        _from_rails_m(lines, [line for kind in kinds for line in rails[kind]]) for kinds in (TRAMS, TRAINS)
    )
    stop_m = np.where(trains_m < BESIDE_TRAINS_M, np.nan, _stop_shares(lines, stops) * length_m)
    table = pa.Table.from_pylist(rows)
    return keys.with_columns(
        table,
        street_name=table["street_name"].cast(pa.string()),
        limit_mps=table["limit_mps"].cast(pa.float64()),
        length_m=length_m,
        geom=pa.array(shapely.to_wkb(lines), pa.binary()),
        has_signal=[not signals.isdisjoint(row["nodes"][1:]) for row in rows],
        rails_m=pa.array(np.fmin(trams_m, trains_m), from_pandas=True),
        tram_stop_m=pa.array(stop_m.round(), from_pandas=True),
        banned=pa.array(_banned(file, rows), pa.list_(pa.int64())),
    )


def _read_ways(file: osmium.io.File, osm: Path) -> tuple[list[_Way], dict[str, list[shapely.LineString]]]:
    """The roads, and the railways above ground. One that leaves the extract has a piece for each part within."""
    ways, rails = [], defaultdict(list)
    for way in located_ways(osm, ["highway", "railway"], file):
        tags = way.tags
        is_road = tags.get("highway") in USUAL_KMH and tags.get("area") != "yes"
        is_rail = tags.get("railway") in TRAMS + TRAINS and level_of(tags) >= 0
        for is_known, group in groupby(way.nodes if is_road or is_rail else (), lambda node: node.location.valid()):
            located = [(node.ref, (node.lon, node.lat)) for node in group] if is_known else []
            nodes, places = [ref for ref, _ in located], [place for _, place in located]
            if is_rail and len(set(places)) > 1:
                rails[tags["railway"]].append(shapely.linestrings(places))
            if is_road and len(nodes) > 1:
                ways.append(_Way(nodes, places, *_directions(tags), _columns(way.id, tags)))
        if len(ways) > MAX_WAYS:
            raise InputError(f"{osm} has more than {MAX_WAYS:,} roads. Cut out the area that you need.")
    return ways, rails


def _directions(tags: TagList) -> tuple[bool, bool]:
    """A lane against the flow for buses or taxis makes a street two-way."""
    is_implied = tags.get("highway") == "motorway" or tags.get("junction") in ("roundabout", "circular")
    oneway = tags.get("oneway", "yes" if is_implied else "no")
    if "no" in (tags.get("oneway:psv"), tags.get("oneway:bus"), tags.get("oneway:taxi")):
        return True, True
    return oneway not in ("-1", "reverse"), oneway not in ("yes", "true", "1")


def _columns(way_id: int, tags: TagList) -> dict[str, Any]:
    limit = re.fullmatch(r"([1-9]\d{0,2}) ?(mph)?", tags.get("maxspeed") or "")
    access = next(filter(None, map(tags.get, _ACCESS)), "yes")
    return {
        "way_id": str(way_id),
        "street_name": street_name(tags),
        "road_class": tags.get("highway"),
        "limit_mps": round(int(limit[1]) * (0.44704 if limit[2] else 1 / 3.6), 2) if limit else None,
        "is_closed": access in _CLOSED and _ALLOWED.isdisjoint(map(tags.get, ("psv", "bus", "taxi"))),
    }


def _links_of(way: _Way, uses: Counter[int]) -> Iterator[dict[str, Any]]:
    """A way that comes back to itself is cut at every node, so that a link is known by its way and its two ends."""
    last, is_loop = len(way.nodes) - 1, len(set(way.nodes)) < len(way.nodes)
    cuts = [at for at, node in enumerate(way.nodes) if at in (0, last) or uses[node] > 1]
    if is_loop and len({frozenset((way.nodes[a], way.nodes[b])) for a, b in pairwise(cuts)}) < max(len(cuts) - 1, 2):
        cuts = list(range(last + 1))
    for start, end in pairwise(cuts):
        for step in [1] * way.forward + [-1] * way.backward:
            nodes = way.nodes[start : end + 1][::step]
            if nodes[0] != nodes[-1]:
                name = f"{way.columns['way_id']}:{nodes[0]}:{nodes[-1]}"
                yield {"link_id": name, **way.columns, "nodes": nodes, "places": way.places[start : end + 1][::step]}


def _nodes(file: osmium.io.File, *tags: tuple[str, str]) -> dict[int, tuple[float, float]]:
    found = osmium.FileProcessor(file, osmium.osm.NODE).with_filter(osmium.filter.TagFilter(*tags))
    return {node.id: (node.lon, node.lat) for node in found if isinstance(node, osmium.osm.Node)}


def _from_rails_m(lines: Any, rails: Sequence[shapely.LineString]) -> Floats:
    """The median of both ends and the middle of each line. NaN is for far away."""
    if not rails:
        return np.full(len(lines), np.nan)
    track = KDTree(to_space(*shapely.get_coordinates(shapely.segmentize(rails, RAIL_SPACING_M / DEGREE_M)).T))
    places = shapely.get_coordinates(shapely.line_interpolate_point(lines[:, None], [0, 0.5, 1], normalized=True))
    away_m = np.median(track.query(to_space(*places.T), distance_upper_bound=NEAR_RAILS_M)[0].reshape(-1, 3), axis=1)
    return np.where(np.isfinite(away_m), away_m.round(), np.nan)


def _stop_shares(lines: Any, stops: Sequence[tuple[float, float]]) -> Floats:
    """How far along each line a stop lies beside it, or NaN."""
    shares, points = np.full(len(lines), np.nan), shapely.points(np.reshape(stops, (-1, 2)))
    stop, line = shapely.STRtree(lines).query(points, "dwithin", BESIDE_STOP_M / DEGREE_M)
    shares[line] = shapely.line_locate_point(lines[line], points[stop], normalized=True)
    return shares


def _banned(file: osmium.io.File, links: Sequence[dict[str, Any]]) -> list[list[int]]:
    """From the turn restrictions that lead over one node."""
    arriving, leaving = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
    for row, link in enumerate(links):
        arriving[link["nodes"][-1]].append(row)
        leaving[link["nodes"][0]].append(row)
    banned: list[list[int]] = [[] for _ in links]
    for relation in osmium.FileProcessor(file, osmium.osm.RELATION).with_filter(osmium.filter.KeyFilter("restriction")):
        assert isinstance(relation, osmium.osm.Relation)
        ends = {(member.role, member.type): member.ref for member in relation.members}
        via, kind = ends.get(("via", "n"), 0), relation.tags["restriction"]
        source, target = (str(ends.get((role, "w"))) for role in ("from", "to"))
        for row in (row for row in arriving[via] if links[row]["way_id"] == source):
            named = [after for after in leaving[via] if links[after]["way_id"] == target]
            if source == target and "u_turn" in kind:
                named = [after for after in named if links[after]["nodes"][-1] == links[row]["nodes"][0]]
            if named:
                banned[row] += sorted(set(leaving[via]) - set(named)) if kind.startswith("only") else named
    return banned
