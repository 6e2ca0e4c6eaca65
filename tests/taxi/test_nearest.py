from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wayline.errors import SettingsError
from wayline.geodesy import distance_m
from wayline.taxi.proximity.nearest import in_space, index, squared_chords
from wayline.taxi.proximity.nearest_spark import STRATEGIES, finder
from wayline.taxi.settings import Strategy

RNG = np.random.default_rng(1)
MIDTOWN = np.array([-73.98, 40.75])
NOBODY = np.empty((0, 2))


def around(centre, count, degrees=0.03):
    return centre + RNG.uniform(-degrees, degrees, (count, 2))


def by_sorting(taxis, clients, k):
    return np.argsort(squared_chords(in_space(taxis)[None], in_space(clients)[:, None]), kind="stable")[:, :k]


RANKS = around(MIDTOWN, 4)
CROSS = np.array([[0.01, 0], [0, 0.01], [-0.01, 0], [0, -0.01]])
CASES = {
    "ranks in a city": (
        RNG.permutation(np.vstack([around(MIDTOWN, 300), RANKS.repeat(30, axis=0)])),
        np.vstack([RANKS[:1], around(MIDTOWN, 30)]),
        5,
    ),
    "as far in four directions": (np.tile(CROSS, (5, 1)), np.zeros((1, 2)), 3),
    "fewer than k, all at one place": (np.tile(MIDTOWN, (3, 1)), MIDTOWN[None], 10),
    "the whole Earth": (around(0, 60, 90) * [2, 1], np.array([[179.99, 0], [0, 89.9]]), 2),
}


def test_index_ranks_by_distance_on_the_sphere():
    taxis, clients = around([179.99, 70], 500), around([179.99, 70], 40)
    taxis[:, 0] = (taxis[:, 0] + 180) % 360 - 180
    metres = distance_m(taxis[:, 0], taxis[:, 1], clients[:, :1], clients[:, 1:])
    np.testing.assert_array_equal(index(taxis, clients, 7), np.argsort(metres)[:, :7])


def test_taxis_at_one_place_are_taken_from_the_lowest_row():
    taxis = np.vstack([MIDTOWN + 0.01, np.tile(MIDTOWN, (1000, 1))])
    assert index(taxis, np.array([MIDTOWN, MIDTOWN + 0.01]), 3).tolist() == [[1, 2, 3], [0, 1, 2]]


ON_A_GRID = st.lists(st.tuples(st.integers(-2, 2), st.integers(-2, 2)), max_size=60)


@settings(deadline=None, max_examples=60)
@given(ON_A_GRID, ON_A_GRID, st.integers(1, 20))
def test_index_agrees_with_sorting_every_pair(taxis, clients, k):
    taxis, clients = (np.reshape(places, (-1, 2)) * 0.01 for places in (taxis, clients))
    np.testing.assert_array_equal(index(taxis, clients, k), by_sorting(taxis, clients, k), strict=True)


@pytest.mark.parametrize("strategy", get_args(Strategy.__value__))
def test_an_empty_side_needs_no_spark(strategy):
    find = finder(strategy, None)
    assert find(NOBODY, RANKS, 3).shape == (4, 0)
    assert find(RANKS, NOBODY, 3).shape == (0, 3)


def test_an_unknown_strategy_is_refused():
    with pytest.raises(SettingsError, match=r"'quadtree'.*multi-knn"):
        finder("quadtree", None)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_gives_the_same_candidates(spark, strategy, case):
    taxis, clients, k = CASES[case]
    if strategy == "separated":  # Each client is a Spark job.
        clients = clients[:2]
    np.testing.assert_array_equal(finder(strategy, spark)(taxis, clients, k), index(taxis, clients, k), strict=True)


@pytest.mark.parametrize("case", CASES)
def test_multi_knn_gives_the_same_when_sedona_partitions_both_sides(spark, case):
    threshold = "spark.sedona.join.autoBroadcastJoinThreshold"
    spark.conf.set(threshold, "-1")
    try:
        np.testing.assert_array_equal(finder("multi-knn", spark)(*CASES[case]), index(*CASES[case]))
    finally:
        spark.conf.unset(threshold)
