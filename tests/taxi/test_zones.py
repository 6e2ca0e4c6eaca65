import pickle

import numpy as np
import pyarrow as pa
import pytest
import shapely

from tests.roads.maps import grid, write_ways
from wayline.roads.embedded import EmbeddedRouter
from wayline.roads.graph import build_graph
from wayline.taxi.routing.zones import sample_on_roads

ZONES = {
    "ring": shapely.box(-0.001, -0.001, 0.005, 0.005) - shapely.box(0.001, 0.001, 0.003, 0.003),
    "edge": shapely.box(0.007, 0, 0.02, 0.008),
    "courtyard": shapely.box(0.0061, 0.0061, 0.0079, 0.0079),
    "sea": shapely.box(1, 1, 1.1, 1.1),
}
DRAWS = np.arange(50, dtype=np.uint64)


@pytest.fixture(scope="module")
def router(tmp_path_factory):
    folder = tmp_path_factory.mktemp("roads")
    return EmbeddedRouter(build_graph(write_ways(folder / "grid.osm", grid()), folder))


def sample(router, zones, seed=1):
    table = pa.table({"tile_id": list(zones), "geom": shapely.to_wkb(list(zones.values()))})
    return sample_on_roads(table, router, seed, per_zone=len(DRAWS))


def picked(points, zone, draws=DRAWS):
    return np.column_stack(points.pick(pa.array([zone] * len(draws)), draws))


@pytest.mark.parametrize("zone", ["ring", "edge"])
def test_places_are_on_roads_within_their_zone(router, zone):
    places = picked(sample(router, ZONES), zone)
    assert shapely.contains_xy(ZONES[zone], places).all()
    assert not router.snap(places)[1].any()
    assert len(np.unique(places, axis=0)) > 45


def test_unknown_zones_and_zones_without_roads_have_no_place(router):
    points = pickle.loads(pickle.dumps(sample(router, ZONES)))
    ids = pa.chunked_array([["sea", "courtyard"], ["264", None, "ring"]])
    assert np.isnan(points.pick(ids, DRAWS[:5])).tolist() == [[True, True, True, True, False]] * 2


def test_large_draws_wrap_exactly(router):
    points, draws = sample(router, ZONES), np.array([2**64 - 1, 2**64 - 2], np.uint64)
    np.testing.assert_array_equal(picked(points, "ring", draws), picked(points, "ring")[[15, 14]])


def test_places_depend_on_the_seed_and_not_on_other_zones(router):
    places = picked(sample(router, ZONES), "ring")
    np.testing.assert_array_equal(picked(sample(router, {"ring": ZONES["ring"].reverse()}), "ring"), places)
    assert not np.array_equal(picked(sample(router, ZONES, seed=2), "ring"), places)
