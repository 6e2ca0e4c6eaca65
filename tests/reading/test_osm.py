import bz2
import gzip

import pytest
import shapely

from tests.shared_data import shared
from wayline.errors import InputError
from wayline.reading.layers import read_lines

NODES = "".join(f'<node id="{node}" lon="7.{node}" lat="43.7"/>' for node in range(1, 5))


def way(number, nodes=(1, 2), **tags):
    references = "".join(f'<nd ref="{node}"/>' for node in nodes)
    labels = "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())
    return f'<way id="{number}">{references}{labels}</way>'


def read(folder, body, name="city.osm", compress=bytes):
    (folder / name).write_bytes(compress(f'<osm version="0.6">{body}</osm>'.encode()))
    return read_lines(folder / name)


def test_only_ways_for_road_vehicles_are_kept(tmp_path):
    ways = [
        way(1, highway="residential", name="Main St", ref="1"),
        way(2, highway="primary_link", ref="A 8"),
        way(3, highway="busway"),
        way(4, highway="service", name="Depot Rd"),
        way(5, highway="service", bus="designated"),
        way(6, highway="service"),
        way(7, highway="service", service="parking_aisle", name="Row A"),
        way(8, highway="service", service="driveway", name="Private Dr"),
        way(9, highway="footway", name="Park Path"),
        way(10, highway="residential", area="yes"),
        way(11, waterway="river"),
    ]
    lines = read(tmp_path, NODES + "".join(ways))
    assert list(lines.street_id) == [f"way/{number}" for number in range(1, 6)]
    assert list(lines.name) == ["Main St", "A 8", None, "Depot Rd", None]
    assert lines.noded


@pytest.mark.parametrize(
    ("tags", "level"),
    [
        ({"bridge": "no"}, 0),
        ({"bridge": "viaduct"}, 1),
        ({"tunnel": "yes"}, -1),
        ({"tunnel": "building_passage"}, 0),
        ({"tunnel": "yes", "layer": "-3"}, -3),
        ({"bridge": "yes", "layer": "1;2"}, 1),
    ],
)
def test_level(tmp_path, tags, level):
    assert list(read(tmp_path, NODES + way(1, highway="primary", **tags)).level) == [level]


def test_way_is_split_where_the_extract_lacks_a_node(tmp_path):
    lines = read(tmp_path, NODES + way(1, (1, 2, 99, 3, 4), highway="primary") + way(2, (1, 99), highway="primary"))
    assert dict(zip(lines.street_id, shapely.to_wkt(lines.geometry), strict=True)) == {
        "way/1": "LINESTRING (7.1 43.7, 7.2 43.7)",
        "way/1/2": "LINESTRING (7.3 43.7, 7.4 43.7)",
    }


@pytest.mark.parametrize(("name", "compress"), [("city.osm.gz", gzip.compress), ("city.osm.bz2", bz2.compress)])
def test_compressed_file_with_ways_before_nodes(tmp_path, name, compress):
    assert list(read(tmp_path, way(1, highway="primary") + NODES, name, compress).street_id) == ["way/1"]


def test_file_without_roads_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"city\.osm holds no roads"):
        read(tmp_path, NODES)


@pytest.mark.parametrize(("name", "street"), [("manhattan", "Broadway"), ("monaco", "Boulevard Albert 1er")])
def test_real_extracts(name, street):
    lines = read_lines(shared(f"osm/{name}.osm.pbf"))
    assert street in lines.name
    assert {-1, 0, 1} <= set(lines.level)
    assert shapely.is_valid(lines.geometry).all()
