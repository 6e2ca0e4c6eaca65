"""The minimum fleet, the search for a fleet, and the settings of sweeps."""

from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from tests.taxi.dispatch.road import FREE_FLOW, Road
from tests.taxi.test_simulation import on_road
from wayline.datasets.files import parse_dataset
from wayline.errors import SettingsError
from wayline.roads.path_cover import fewest_vehicles
from wayline.taxi.report.headlines import fleet_figures, for_dates, told_for_dates
from wayline.taxi.routing.demand import minimum_fleet
from wayline.taxi.scenarios.sizing import FROM_NEAR, answer, beyond_luck, interpolated, next_trials


@pytest.mark.parametrize("seed", range(5))
def test_the_path_cover_is_that_of_all_pairs(seed):
    random = np.random.default_rng(seed)
    start, (origin, destination) = random.uniform(0, 9000, 700), random.integers(30, size=(2, 700))
    end, factor = start + random.uniform(60, 900, 700), random.uniform(1, 2, 700)
    seconds = random.uniform(0, 1500, (30, 30)).astype(np.float32)
    follows = end + factor * seconds[origin[:, None], destination] <= start[:, None]
    expected = (maximum_bipartite_matching(csr_array(follows)) < 0).sum()
    assert fewest_vehicles(start, end, origin, destination, seconds, factor) == expected


@pytest.mark.parametrize(("second_s", "taxis"), [(450, 2), (750, 1)])
def test_the_minimum_fleet_counts_the_empty_drive(second_s, taxis):
    assert minimum_fleet(on_road((0, 1, 4, 1), (second_s, 1, 2, 1)), Road(), FREE_FLOW) == taxis


@pytest.mark.parametrize("guess", [450, 700, 1100])
@pytest.mark.parametrize("target", [0.8, 0.95, 0.99])
def test_the_search_ends_just_above_a_fleet_that_misses(guess, target):
    served = {}
    while fleets := next_trials(served, target, guess, 10_000):
        served |= {taxis: 1 - np.exp(-((taxis / 420) ** 2)) for taxis in fleets}
    least = 420 * np.sqrt(-np.log(1 - target))
    assert least <= answer(served, target) <= 1.021 * least
    assert len(served) <= (8 if 0.6 < least / guess < 1.7 else 10)


@pytest.mark.parametrize(("share", "found"), [(0.5, None), (1.0, 1)])
def test_the_search_ends_where_the_fleet_does_not_matter(share, found):
    served = {}
    while fleets := next_trials(served, 0.9, 20, 300):
        served |= dict.fromkeys(fleets, share)
    assert answer(served, 0.9) == found


def test_a_fleet_that_only_one_seed_finds_enough_is_no_answer():
    assert [beyond_luck(99, others) for others in ([125, 112], [125, 90], [100, 101], [None, None])] == [
        112,
        99,
        99,
        99,
    ]
    served = {98: 0.93, 99: 0.951, 112: 0.94}
    while fleets := next_trials(served, 0.95, 99, 1000, least=112):
        served |= {taxis: 0.96 if taxis >= 120 else 0.94 for taxis in fleets}
    assert 120 <= answer(served, 0.95, 112) <= 122
    assert next_trials({98: 0.93, 99: 0.951, 112: 0.95}, 0.95, 99, 1000, least=112) == []


@pytest.mark.parametrize("guess", [600, 720, 850])
def test_a_search_from_nearby_is_short_and_close(guess):
    served = {}
    while fleets := next_trials(served, 0.95, guess, 10_000, FROM_NEAR):
        served |= {taxis: 1 - np.exp(-((taxis / 420) ** 2)) for taxis in fleets}
    assert interpolated(served, 0.95) == pytest.approx(420 * np.sqrt(-np.log(0.05)), rel=0.01)
    assert len(served) <= (2 if guess == 720 else 6)


@pytest.mark.parametrize(
    ("share", "last", "told"),
    [
        (
            0.7,
            100,
            "70 taxis serve 95.0% of the offered requests on 70% of the 10 dates that were sized"
            " (65 to 79 with other seeds and travel times).",
        ),
        (0.91, 100, "100 taxis serve"),
        (0.99, 100, "another date has a chance of 9% to need more"),
        (0.9, None, "90 taxis serve"),
        (0.91, None, "no fleet that was tried"),
    ],
)
def test_the_fleet_of_a_range_is_enough_on_that_share_of_its_dates(share, last, told):
    rows = [
        {"name": "least", "serve": 0.95, "every_hour": False, "is_drawn": False, "taxis": taxis}
        | {"taxis_low": taxis and taxis - 5, "taxis_high": taxis and taxis + 9}
        | {"all_taxis": taxis and 2 * taxis, "all_taxis_high": None}
        for taxis in (last, *range(90, 0, -10))
    ]
    assert told in told_for_dates(rows, share)
    offered, *every = fleet_figures(for_dates(rows, share))
    assert [own.value for own in every] == ([2 * offered.value] if offered.value else [])


def settings(*scenarios):
    values = {"name": "a", "kind": "taxi", "source": "a.csv", "scenarios": list(scenarios)}
    return parse_dataset(values, Path("a.yaml"))


def test_lists_make_a_scenario_of_each_combination_and_survive_storage():
    dataset = settings(
        {"name": "a", "taxis": [6, 8, 6], "max_wait_s": [90, 0.5]}, {"name": "b", "taxis": {"serve": "95%"}}
    )
    names = ["a-wait90-taxis6", "a-wait90-taxis8", "a-wait0.5-taxis6", "a-wait0.5-taxis8"]
    assert [one.name for one in dataset.fixed_scenarios()] == names
    assert (dataset.scenario(names[1]).taxis, dataset.scenarios[1].sizing.serve) == (8, 0.95)
    assert parse_dataset(dataset.model_dump(mode="json"), dataset.file).scenarios == dataset.scenarios


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"taxis": [5, 0]}, "scenarios.0.taxis is 0"),
        ({"taxis": []}, "make 0 scenarios"),
        ({"taxis": [*range(1, 99)], "seed": [1, 2, 3]}, "make 294 scenarios"),
        ({"taxis": {"serve": 95}}, "serve is 95.*less than or equal to 1"),
        ({"taxis": {"served": 0.9}}, "write {serve: 0.95}"),
        ({"taxis": [5], "seeds": [1]}, "Did you mean seed"),
    ],
)
def test_a_wrong_sweep_names_its_cause(wrong, message):
    with pytest.raises(SettingsError, match=message):
        settings({"name": "a"} | wrong)
