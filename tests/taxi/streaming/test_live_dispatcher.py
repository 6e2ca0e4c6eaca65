import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.taxi.dispatch.road import EIGHT, FREE_FLOW, KM, Road, place, scenario
from wayline.taxi.dispatch import Context
from wayline.taxi.streaming import live_dispatcher
from wayline.taxi.streaming.itineraries import itinerary, plan_of
from wayline.taxi.streaming.live_dispatcher import LiveDispatcher
from wayline.taxi.streaming.merging import WANTED

both = pytest.mark.parametrize("policy", ["optimal", "greedy"])


def dispatcher(plans=None, **settings):
    return LiveDispatcher(Context(scenario(**settings), Road(), FREE_FLOW), Path(), 100, plans or {}, [])


def decide(dispatcher, time_s, taxis, allowed_s=np.inf, **requests):
    """Taxis are at a kilometre of the road or at a place. Requests go from one kilometre to another."""
    reports = [(name, EIGHT + time_s, *(at if isinstance(at, tuple) else place(at))) for name, at in taxis.items()]
    asked = [(name, EIGHT + time_s, *place(a), *place(b), party) for name, (a, b, party) in requests.items()]
    numbers = dict.fromkeys(["time_s", *WANTED], float)
    return dispatcher.decide(
        EIGHT + time_s,
        pd.DataFrame(reports, columns=["id", "time_s", "lon", "lat"]).astype(dict(list(numbers.items())[:3])),
        pd.DataFrame(asked, columns=["id", *numbers]).astype(numbers),
        allowed_s,
    )


def taken(done):
    return {request.id: taxi for request, taxi in done.assigned.items()}


@both
def test_only_taxis_that_are_there_now_get_riders_from_where_they_say_they_are(policy):
    live = dispatcher(policy=policy)
    decide(live, 0, {"gone": 2, "moved": 9, "swimming": 2})
    done = decide(
        live, 2, {"moved": 3, "new": 5, "swimming": (2 * KM, KM), "never": (0, 1.0)}, a=(2, 1, 1), b=(5, 6, 1)
    )
    assert (taken(done), done.taxis) == ({"a/1": "moved", "b/1": "new"}, 2)
    assert done.plans["moved"].stops[0].leg.end_s == pytest.approx(EIGHT + 102)


def test_a_request_waits_for_a_taxi_until_its_time_is_over():
    live = dispatcher()
    assert decide(live, 0, {}, a=(1, 2, 1)).given_up == []
    decide(live, 400, {}, b=(1, 2, 1))
    done = decide(live, 422, {"x": 1})
    assert ([request.id for request in done.given_up], taken(done)) == (["a/1"], {"b/1": "x"})


def test_large_parties_are_split_and_bad_requests_get_a_reason():
    done = decide(dispatcher(), 0, {"x": 1, "y": 1}, six=(1, 2, 6), west=(1, -1, 1), half=(1, np.nan, 1))
    assert {request.id: request.passengers for request in done.assigned} == {"six/1": 4, "six/2": 2}
    assert dict(zip(done.refused["id"], done.refused["reason"], strict=True)) == {
        "west": "no_route",
        "half": "incomplete",
    }


def test_a_taxi_that_is_held_up_keeps_its_riders_and_is_planned_from_where_it_is():
    live = dispatcher()
    decide(live, 0, {"x": 0}, a=(4, 6, 1))
    assert decide(live, 100, {"x": 0.9}).plans == {}
    plan = decide(live, 300, {"x": 1}).plans["x"]
    assert [(stop.request.id, round(stop.leg.end_s - EIGHT)) for stop in plan.stops] == [("a/1", 600), ("a/1", 800)]


def test_a_desk_that_starts_from_stored_plans_decides_as_the_first_would():
    first = dispatcher(boarding_s=10)
    decide(first, 0, {"x": 0}, a=(0, 9, 2))
    plan = decide(first, 60, {"x": 0.5}, b=(2, 5, 1)).plans["x"]
    stops, track = itinerary(plan)
    second = dispatcher({"x": plan_of(plan.on_board, json.loads(json.dumps(stops)), track)}, boarding_s=10)
    ours, theirs = (decide(live, 160, {"x": 1.5}, c=(1.8, 7, 1), d=(3, 4, 2)) for live in (first, second))
    assert taken(ours) == taken(theirs) != {}
    (our_stops, our_track), (their_stops, their_track) = (itinerary(done.plans["x"]) for done in (ours, theirs))
    assert [stop["request"] for stop in our_stops] == [stop["request"] for stop in their_stops]
    np.testing.assert_allclose(our_track, their_track, rtol=0, atol=1e-5)


def test_past_its_deadline_it_leaves_the_newest_for_later_and_decides_each_once(monkeypatch):
    monkeypatch.setattr(live_dispatcher, "SLICE", 2)
    live, taxis = dispatcher(), {str(km): km for km in range(1, 6)}
    rounds = [decide(live, 0, taxis, 0, lost=(90, 91, 1), a=(1, 2, 1), b=(2, 3, 1), c=(3, 4, 1), d=(4, 5, 1))]
    rounds += [decide(live, 2, taxis, 0, aa=(5, 6, 1)), decide(live, 4, taxis, 0), decide(live, 422, {}, 0)]
    assert [sorted(taken(done)) for done in rounds] == [["a/1", "b/1"], ["c/1", "d/1"], ["aa/1"], []]
    assert [[request.id for request in done.given_up] for done in rounds] == [[], [], [], ["lost/1"]]
    assert not live.waiting.requests
