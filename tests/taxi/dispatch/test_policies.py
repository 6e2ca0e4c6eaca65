import numpy as np
import pytest

from tests.taxi.dispatch.road import EIGHT, Desk, place, request
from wayline.taxi.dispatch.greedy import similarity
from wayline.taxi.dispatch.optimal import match

both = pytest.mark.parametrize("policy", ["optimal", "greedy"])


def test_one_assignment_serves_both_where_taking_turns_serves_one():
    asked = request("a", 2, 3), request("b", 0, 1)
    assert Desk([1.5, 3], max_wait_s=200).decide(0, *asked) == {"a": 1, "b": 0}
    assert Desk([1.5, 3], max_wait_s=200, policy="greedy").decide(0, *asked) == {"a": 0}


@both
def test_a_nearer_taxi_without_a_route_is_passed_over(policy):
    assert Desk([-0.3, 3], policy=policy).decide(0, request("a", 0.2, 1)) == {"a": 1}


@both
@pytest.mark.parametrize(("passengers", "taken"), [(3, {"b": 0}), (4, {})])
def test_a_ride_along_the_way_is_pooled_if_it_fits(policy, passengers, taken):
    desk = Desk([0], policy=policy)
    desk.decide(0, request("a", 0, 9))
    assert desk.decide(50, request("b", 1, 4, 50, passengers)) == taken


@pytest.mark.parametrize(("policy", "taken"), [("optimal", {"b": 0}), ("greedy", {})])
def test_only_optimal_pools_a_ride_the_other_way(policy, taken):
    desk = Desk([0], policy=policy)
    desk.decide(0, request("a", 0, 9))
    assert desk.decide(50, request("b", 2, 1, 50)) == taken


@pytest.mark.parametrize(("nearest", "taken"), [(None, {"a": 1}), (2, {"a": 1}), (1, {})])
def test_optimal_tries_only_as_many_taxis_as_it_is_told(nearest, taken):
    assert Desk([-0.3, 3], nearest=nearest).decide(0, request("a", 0.2, 1)) == taken


@pytest.mark.parametrize(("rebalance", "km"), [(True, 8), (False, 0)])
def test_an_idle_taxi_moves_to_where_a_request_went_unserved(rebalance, km):
    desk = Desk([0], rebalance=rebalance)
    assert desk.decide(0, request("a", 8, 9)) == {}
    desk.decide(900)
    assert tuple(desk.fleet.places(EIGHT + 900)[0]) == place(km)


@pytest.mark.parametrize(("driven", "share"), [((0, 9), 1), ((2, 9), 0.5), ((9, 0), 0), ((5, 9), 0)])
def test_similarity_is_the_share_driven_in_the_same_direction(driven, share):
    line = np.array([place(km) for km in driven])
    assert similarity(np.array([place(1), place(3)]), line) == pytest.approx(share, abs=0.03)


def test_match_serves_more_before_it_serves_cheaply():
    costs, taxis = np.array([[1, 900], [2, np.inf], [np.inf, np.inf]]), np.array([[7, 3], [7, 3], [0, 0]])
    assert match(costs, taxis) == [(0, 1), (1, 0)]


def test_a_taxi_on_its_way_to_a_shortage_is_left_to_it_if_another_can_come():
    desk = Desk([6, 2.5])
    assert desk.decide(0, request("far", 16, 17)) == {}
    assert desk.decide(10, request("back", 5, 4, 10)) == {"back": 1}
