import numpy as np
import pytest

from tests.roads.maps import write_town
from wayline.roads.embedded import EmbeddedRouter
from wayline.roads.graph import build_graph
from wayline.synthetic.city import City, write_osm


@pytest.fixture(scope="session")
def city_graph(tmp_path_factory):
    folder = tmp_path_factory.mktemp("city")
    write_osm(City(), folder / "city.osm.pbf")
    return build_graph(folder / "city.osm.pbf", folder)


@pytest.fixture(scope="session")
def town_graph(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    return build_graph(write_town(folder / "town.osm"), folder)


@pytest.fixture(scope="session")
def embedded(city_graph):
    return EmbeddedRouter(city_graph)


@pytest.fixture
def places():
    """Places all over the synthetic city."""
    return np.random.default_rng(1).uniform([-71.013, 38.99], [-70.987, 39.01], (263, 2))
