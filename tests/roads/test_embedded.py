import pickle

import numpy as np
import pytest

from wayline.errors import InputError
from wayline.geodesy import distance_m
from wayline.roads.embedded import EmbeddedRouter


def test_routes_tables_and_pairs_agree(embedded, places):
    origins, destinations = places[:100], places[100:200]
    routes = list(map(embedded.route, origins, destinations))
    seconds, metres = embedded.pairs(origins, destinations)
    assert [route.duration_s for route in routes] == seconds.tolist()
    assert [route.distance_m for route in routes] == metres.tolist()
    np.testing.assert_allclose(embedded.table(origins, destinations).diagonal(), seconds)


def test_a_route_runs_from_road_to_road_with_time_and_distance_along_it(embedded, places):
    on_road, _ = embedded.snap(places[:40])
    for origin, destination in on_road.reshape(-1, 2, 2):
        route = embedded.route(origin, destination)
        np.testing.assert_allclose(route.points[[0, -1]], [origin, destination], rtol=0, atol=3e-6)
        lengths = distance_m(*route.points[:-1].T, *route.points[1:].T)
        np.testing.assert_allclose(np.diff(route.travelled_m), lengths, rtol=0.01, atol=0.2)
        assert route.elapsed_s[0] == 0
        assert (np.diff(route.elapsed_s) >= 0).all()
        np.testing.assert_allclose(route.elapsed_s, embedded.table(origin, route.points)[0], atol=10)


def test_a_route_to_the_same_place_takes_no_time(embedded, places):
    route = embedded.route(places[0], places[0])
    assert (route.duration_s, route.distance_m, len(route.points)) == (0, 0, 2)


def test_snapping_twice_changes_nothing(embedded, places):
    once, metres = embedded.snap(places)
    twice, again = embedded.snap(once)
    assert 50 < metres.max() < 120
    np.testing.assert_array_equal(twice, once)
    assert not again.any()


def test_a_place_far_off_the_map_has_its_true_distance(embedded):
    _, metres = embedded.snap(np.array([[0.0, 0.0]]))
    assert metres[0] == pytest.approx(distance_m(0, 0, -71, 39), abs=2000)


def test_a_lone_place_on_a_cut_off_lane_snaps_to_the_main_network(town_graph):
    snapped, metres = EmbeddedRouter(town_graph).snap(np.array([[0.001, 0.0005]]))
    np.testing.assert_allclose(snapped, [[0.001, 0]], atol=2e-6)
    assert metres[0] == pytest.approx(55.6, abs=0.5)


def test_no_route_is_never_zero(town_graph):
    router = EmbeddedRouter(town_graph)
    origins, goal = np.array([[1.001, 0], [0.001, 0]]), np.array([0.007, 0])
    assert np.isnan(router.table(origins, goal)).tolist() == [[True], [False]]
    assert np.isnan(router.pairs(origins, np.array([goal, goal]))).tolist() == [[True, False], [True, False]]
    assert router.route(origins[0], goal) is None


@pytest.mark.parametrize("nowhere", [[np.nan, 39], [-71, np.inf], [-71, 91], [400, 39]])
def test_a_place_that_is_not_on_the_globe_spoils_only_its_own_answer(embedded, places, nowhere):
    origins = np.array([nowhere, places[0]])
    assert np.isnan(embedded.snap(origins)[1]).tolist() == [True, False]
    assert np.isnan(embedded.table(origins, origins)).tolist() == [[True, True], [True, False]]
    assert np.isnan(embedded.pairs(origins, places[:2])[0]).tolist() == [True, False]
    assert embedded.route(*origins) is None


def test_no_places_give_empty_answers(embedded, places):
    none = places[:0]
    assert [part.shape for part in (*embedded.snap(none), *embedded.pairs(none, none))] == [(0, 2), (0,), (0,), (0,)]
    assert (embedded.table(none, places).shape, embedded.table(places, none).shape) == ((0, 263), (263, 0))


def test_repeated_places_keep_their_order(embedded, places):
    order = [3, 0, 3, 1, 0]
    expected = [[embedded.route(places[i], places[j]).duration_s for j in order] for i in order]
    np.testing.assert_allclose(embedded.table(places[order], places[order]), expected)


def test_a_router_survives_pickling(embedded, places):
    copy = pickle.loads(pickle.dumps(embedded))
    np.testing.assert_array_equal(copy.table(places[:5], places[:5]), embedded.table(places[:5], places[:5]))


def test_a_missing_graph_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.osrm"):
        EmbeddedRouter(tmp_path / "gone.osrm")
