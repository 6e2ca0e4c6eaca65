"""Small synthetic maps whose right answers are plain to see."""

import osmium

STEP = 0.002


def write_ways(path, ways, highway="residential", tags=None, restrictions=(), tram_stops=()):
    """Write two-way roads, given as lists of (lon, lat). They meet where they share a point.

    `tags` has more for some ways, by their ids from 1. A restriction is a kind, a way, a point and another way.
    """
    nodes = {place: number for number, place in enumerate(dict.fromkeys(p for way in ways for p in way), start=1)}
    with osmium.SimpleWriter(path) as writer:
        for place, number in nodes.items():
            writer.add_node(osmium.osm.mutable.Node(id=number, location=place))
        for number, place in enumerate(tram_stops, start=len(nodes) + 1):
            writer.add_node(osmium.osm.mutable.Node(id=number, location=place, tags={"railway": "tram_stop"}))
        for number, way in enumerate(ways, start=1):
            own = {"highway": highway} | (tags or {}).get(number, {})
            own = {key: value for key, value in own.items() if value}
            writer.add_way(osmium.osm.mutable.Way(id=number, nodes=[nodes[p] for p in way], tags=own))
        for number, (kind, source, via, target) in enumerate(restrictions, start=1):
            members = [("w", source, "from"), ("n", nodes[via], "via"), ("w", target, "to")]
            own = {"type": "restriction", "restriction": kind}
            writer.add_relation(osmium.osm.mutable.Relation(id=number, members=members, tags=own))
    return path


def grid(west=0.0, lines=5):
    rows = [[(west + x * STEP, y * STEP) for x in range(lines)] for y in range(lines)]
    return rows + [list(column) for column in zip(*rows, strict=True)]


def write_town(path):
    """Equal grids from longitudes 0 and 1 with no road between them, and a cut-off lane inside a block of the first."""
    return write_ways(path, [*grid(), *grid(west=1.0), [(0.0006, 0.0005), (0.0014, 0.0005)]])
