from dataclasses import replace

import pytest

from tests.taxi.dispatch.road import EIGHT, FREE_FLOW, Road, place, request, scenario
from wayline.taxi.dispatch import Plan
from wayline.taxi.dispatch.planner import Planner
from wayline.taxi.routing.calibration import TravelFactors

STANDING = Plan(place(0), 0.0)


def moving(router):
    plan = Planner(scenario(), Road(), FREE_FLOW).move(STANDING, EIGHT, place(5))
    return Planner(scenario(), router, FREE_FLOW).insert(plan, EIGHT + 100, request("a", 0.5, 0, 100), 0, 0)


def test_a_taxi_is_diverted_from_its_point_on_the_route():
    plan = moving(Road())
    assert plan.origin == plan.cut.destination == place(1)
    assert plan.cut.route.distance_m == pytest.approx(1000)
    assert [stop.leg.end_s - EIGHT for stop in plan.stops] == pytest.approx([150, 200])


def test_a_point_that_is_taken_for_another_road_is_driven_past():
    class Bridge(Road):
        def pairs(self, origins, destinations):
            seconds, metres = super().pairs(origins, destinations)
            return seconds + 300 * (destinations[..., 0] == place(1)[0]), metres

    assert moving(Bridge()).origin == place(1.04)


def test_a_taxi_does_not_jump_to_another_road():
    class Ferry(Road):
        def route(self, origin, destination):
            route = super().route(origin, destination)
            return replace(route, points=route.points + 0.001)

    assert moving(Ferry()) is None


@pytest.mark.parametrize(("max_delay_s", "possible"), [(501, True), (499, False)])
def test_a_leg_that_starts_in_a_slower_hour_counts_against_the_delay(max_delay_s, possible):
    planner = Planner(scenario(max_delay_s=max_delay_s), Road(), TravelFactors("UTC", (1,) * 8 + (3,) * 16))
    assert bool(planner.insert(STANDING, EIGHT - 50, request("a", 1, 3, -50), 0, 0)) is possible
