from collections import Counter

import numpy as np
import pytest

from tests.synthetic.reading import metres, read_ways
from wayline.synthetic.city import City, street_names, write_osm


@pytest.mark.parametrize("city", [City(), City(blocks=5, block_m=120, lon=150, lat=-60)])
def test_streets_form_an_irregular_grid_that_shares_its_crossings(city, tmp_path):
    write_osm(city, tmp_path / "streets.osm.pbf")
    ways = read_ways(tmp_path / "streets.osm.pbf")

    assert len({tags["name"] for tags, _ in ways}) == len(ways) == 2 * (city.blocks + 1)
    assert all(set(tags) == {"highway", "name", "maxspeed"} for tags, _ in ways)
    uses = Counter(node for _, nodes in ways for node in nodes)
    assert list(uses.values()) == [2] * (city.blocks + 1) ** 2
    lines = [metres(city, *np.array(nodes)[:, 1:].T) for _, nodes in ways]
    block_m = np.linalg.norm(np.diff(lines, axis=1), axis=2)
    assert block_m == pytest.approx(city.block_m, rel=0.15)
    assert block_m.std() > 1


def test_the_largest_city_repeats_no_street_name():
    assert len(set(street_names(City(blocks=99)))) == 200
