from itertools import combinations_with_replacement

import numpy as np
import pytest

from tests.taxi.dispatch.road import EIGHT, FREE_FLOW, Desk, Road, request, scenario
from wayline.taxi.dispatch import Assignment, Batch
from wayline.taxi.dispatch.insertion import Rules
from wayline.taxi.dispatch.optimal import DRIVING_WEIGHT, WAIT_WEIGHT, exact_cost
from wayline.taxi.dispatch.planner import Planner

WEIGHTS = Rules(0, 0.0, 0.0, 0.0, 0.0, WAIT_WEIGHT, DRIVING_WEIGHT)


@pytest.mark.parametrize("boarding_s", [0, 20])
def test_on_an_exact_matrix_the_kernel_agrees_with_trying_every_insertion(boarding_s):
    random = np.random.default_rng(1)
    limits = {"max_wait_s": 455, "max_delay_s": 655, "boarding_s": boarding_s}
    planner, longest = Planner(scenario(**limits), Road(), FREE_FLOW), 0
    for _ in range(15):
        desk = Desk([3], rebalance=False, **limits)
        for name in "abcdef":
            asked = request(name, *random.choice(8, 2, replace=False).tolist(), 0.0, int(random.integers(1, 3)))
            batch = Batch(EIGHT, [asked], desk.fleet, desk.fleet.places(EIGHT), planner)
            stops = len(desk.fleet.plans[0].promised)
            positions = combinations_with_replacement(range(stops + 1), 2)
            slow = min(exact_cost(batch, Assignment(asked, 0, *at), WEIGHTS) for at in positions)
            policy = desk.dispatcher.policy
            costs, _ = policy._estimate(batch, policy._wanted([asked]), *policy._schedules.update(batch))
            assert costs[0, 0] == pytest.approx(slow, abs=0.01)
            for taxi, plan in desk.dispatcher.decide(EIGHT, desk.fleet, [asked]).plans.items():
                desk.fleet.follow(taxi, plan)
            longest = max(longest, stops)
    assert longest >= 6
