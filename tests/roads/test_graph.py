from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.roads.maps import grid, write_ways
from wayline.errors import InputError
from wayline.roads.embedded import EmbeddedRouter
from wayline.roads.graph import build_graph


@pytest.mark.parametrize("ending", ["osm.pbf", "osm", "osm.gz", "osm.bz2", "opl"])
def test_the_format_is_told_by_content(tmp_path, ending):
    osm = write_ways(tmp_path / f"map.{ending}", grid(lines=2)).rename(tmp_path / "my map (1).dat")
    router = EmbeddedRouter(build_graph(osm, tmp_path / "graph cache"))
    assert router.route(np.array([0, 0]), np.array([0.002, 0])).distance_m == pytest.approx(222.6, abs=1)


def test_a_graph_is_built_once_for_each_content(tmp_path):
    osm, cache = write_ways(tmp_path / "a.osm", grid(lines=2)), tmp_path / "cache"
    with ThreadPoolExecutor(2) as pool:
        (graph,) = set(pool.map(build_graph, [osm, osm], [cache, cache]))
    (graph.parent / "mark").touch()
    assert build_graph(osm.rename(tmp_path / "b.osm"), cache) == graph
    assert (graph.parent / "mark").exists()
    assert build_graph(write_ways(osm, grid(west=1.0, lines=2)), cache) != graph


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "not OpenStreetMap"),
        (b"lon,lat\n1,2\n", "not OpenStreetMap"),
        (b"<html>Not found</html>", "no road graph"),
        (b"\x1f\x8b\x08", "damaged"),
        (b'<osm version="0.6"></osm>', "no roads"),
    ],
)
def test_a_bad_file_is_named_and_leaves_no_graph(tmp_path, content, complaint):
    (tmp_path / "bad.pbf").write_bytes(content)
    with pytest.raises(InputError, match=complaint) as caught:
        build_graph(tmp_path / "bad.pbf", tmp_path / "cache")
    assert "bad.pbf" in str(caught.value)
    assert not [path for path in (tmp_path / "cache").iterdir() if path.is_dir()]


def test_a_truncated_file_is_refused(tmp_path):
    osm = write_ways(tmp_path / "cut.osm.pbf", grid())
    osm.write_bytes(osm.read_bytes()[:-30])
    with pytest.raises(InputError, match=r"cut\.osm\.pbf"):
        build_graph(osm, tmp_path)


def test_footways_are_no_roads(tmp_path):
    with pytest.raises(InputError, match="no roads that a car can use"):
        build_graph(write_ways(tmp_path / "park.osm", grid(), highway="footway"), tmp_path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.pbf cannot be read"):
        build_graph(tmp_path / "absent.pbf", tmp_path)
