import re
from functools import partial

import numpy as np
import pytest
import shapely

from tests.shared_data import ROOT, shared
from tests.taxi.dispatch.road import FREE_FLOW, Road, place, scenario, trips
from wayline.roads import spread
from wayline.roads.embedded import EmbeddedRouter
from wayline.roads.graph import build_graph
from wayline.taxi.checks.audit import audit
from wayline.taxi.dispatch.matrix import TravelMatrix
from wayline.taxi.proximity import nearest
from wayline.taxi.routing.calibration import TravelFactors
from wayline.taxi.scenarios.simulation import places_of, simulate

RUSH_HOUR = TravelFactors("UTC", (1.5,) * 8 + (3,) * 16)


def on_road(*rows):
    """Each row is the request's second, the kilometres of its two ends, and its passengers."""
    time_s, start, end, passengers = ([row[column] for row in rows] for column in range(4))
    return trips(time_s, [place(km) for km in start], [place(km) for km in end], passengers, Road())


def test_two_pooled_rides_worked_by_hand():
    outcome = simulate(on_road((0, 0, 4, 1), (49, 0, 3, 2)), scenario(), Road(), FREE_FLOW)
    assert outcome.rides["wait_s"].to_pylist() == pytest.approx([0, 51])
    assert outcome.rides["delay_s"].to_pylist() == pytest.approx([100, 51])
    legs = outcome.legs.to_pydict()
    assert legs["purpose"] == ["dropoff", "pickup", "dropoff", "dropoff"]
    assert legs["diverted"] == [True, False, False, False]
    assert legs["passengers"] == [1, 1, 3, 1]
    assert legs["distance_m"] == pytest.approx([500, 500, 3000, 1000])
    expected = {"pooled_share": 1, "occupancy": 2.2, "loaded_km": 5, "empty_km": 0, "direct_km": 7}
    assert {name: outcome.summary[name][0].as_py() for name in expected} == pytest.approx(expected)


def test_a_large_party_is_split_and_what_cannot_be_served_is_kept():
    rides = simulate(on_road((0, 0, 9, 6)), scenario(), Road(), FREE_FLOW).rides.to_pydict()
    assert (rides["request_id"], rides["passengers"], rides["split"]) == (["t0/1", "t0/2"], [4, 2], [True, True])
    assert sorted(rides["status"]) == ["served", "unserved"]
    unserved = rides["status"].index("unserved")
    assert {rides[name][unserved] for name in ("taxi_id", "pickup_time", "wait_s", "delay_s", "shared")} == {None}


def test_rides_one_after_another_are_not_shared_and_boarding_takes_time():
    outcome = simulate(on_road((0, 0, 1, 1), (7200, 0, 0, 1)), scenario(boarding_s=30), Road(), FREE_FLOW)
    assert outcome.rides["shared"].to_pylist() == [False, False]
    assert outcome.rides["delay_s"].to_pylist() == pytest.approx([30, 130])
    assert len(outcome.batches) == 2


def test_a_day_without_trips_has_the_same_columns():
    empty, full = (simulate(on_road(*rows), scenario(), Road(), FREE_FLOW) for rows in ([], [(0, 0, 1, 1)]))
    for name in ("rides", "legs", "batches", "summary"):
        assert getattr(empty, name).schema == getattr(full, name).schema
    assert empty.summary.select(["requests", "wait_mean_s"]).to_pylist() == [{"requests": 0, "wait_mean_s": None}]


def test_greedy_takes_its_candidates_from_the_finder():
    asked = []

    def finder(taxis, clients, k):
        asked.append((len(taxis), len(clients), k))
        return nearest.index(taxis, clients, k)

    simulate(on_road((0, 0, 1, 1)), scenario(policy="greedy", taxis=5, candidates=2), Road(), FREE_FLOW, finder=finder)
    assert asked == [(5, 1, 2)]


def test_the_policy_in_the_docs_runs(tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/tasks/fleet.md").read_text(), re.DOTALL)[1]
    (tmp_path / "policies.py").write_text(example)
    own = scenario(policy="policies.py:NearestIdle")
    rides = simulate(on_road((0, 0, 1, 1), (0, 0, 2, 1)), own, Road(), FREE_FLOW, folder=tmp_path).rides
    assert rides["wait_s"].to_pylist() == pytest.approx([0, 200], abs=2)


@pytest.fixture(scope="module")
def monaco(tmp_path_factory):
    """Synthetic demand on real roads with tunnels, across an hour at which traffic slows."""
    router = EmbeddedRouter(build_graph(shared("osm/monaco.osm.pbf"), tmp_path_factory.mktemp("graphs")))
    random = np.random.default_rng(3)
    ends = router.snap(random.uniform((7.412, 43.728), (7.432, 43.745), (240, 2)))[0]
    demand = trips(random.uniform(-600, 600, 120), ends[:120], ends[120:], random.choice([1, 1, 2, 6], 120), router)
    return demand.filter(np.isfinite(demand["free_flow_s"].to_numpy())), router


@pytest.mark.parametrize("policy", ["optimal", "greedy"])
def test_on_real_roads_the_audit_passes_and_row_order_does_not_matter(monaco, policy):
    demand, router = monaco
    fleet = scenario(policy=policy, taxis=25, max_wait_s=300, max_delay_s=400, boarding_s=10)
    outcome, again = (simulate(rows, fleet, router, RUSH_HOUR) for rows in (demand, demand[::-1]))
    assert set(audit(demand, outcome.rides, outcome.legs, fleet, router, RUSH_HOUR).values()) == {0}
    assert set(outcome.rides["shared"].to_pylist()) == {True, False, None}
    assert True in outcome.legs["diverted"].to_pylist()
    ends = shapely.get_point(shapely.from_wkb(outcome.legs["geom"].to_pylist()), -1)
    assert shapely.get_x(ends).tolist() == outcome.legs["to_lon"].to_pylist()
    assert (outcome.rides, outcome.legs) == (again.rides, again.legs)


def test_reassigning_moves_riders_between_taxis_and_shortens_their_delay(monaco):
    demand, router = monaco
    fleets = [scenario(taxis=25, reassign=reassign) for reassign in (False, True)]
    fixed, free = (simulate(demand, fleet, router, RUSH_HOUR) for fleet in fleets)
    assert set(audit(demand, free.rides, free.legs, fleets[1], router, RUSH_HOUR).values()) == {0}
    assert free.summary["delay_mean_s"][0].as_py() < fixed.summary["delay_mean_s"][0].as_py()


def test_the_matrix_knows_one_way_streets(monaco):
    demand, router = monaco
    pickups, dropoffs = (places_of(demand, end) for end in ("pickup", "dropoff"))
    error_s = TravelMatrix(router, pickups).estimate(pickups, dropoffs) - demand["free_flow_s"].to_numpy()
    assert np.median(np.abs(error_s)) < 6


def test_long_lists_are_routed_alike_on_several_cores(monaco, monkeypatch):
    demand, router = monaco
    monkeypatch.setattr(spread, "PART_ROWS", 50)
    ends = [places_of(demand, end) for end in ("pickup", "dropoff")]
    seconds, _ = spread.SpreadRouter(partial(EmbeddedRouter, router.graph)).pairs(*ends)
    assert list(seconds) == demand["free_flow_s"].to_pylist()


def test_without_pooling_each_party_rides_alone():
    rides = simulate(on_road((0, 0, 2, 1), (10, 1, 2, 1)), scenario(), Road(), FREE_FLOW, is_pooled=False).rides
    assert (rides["shared"].to_pylist(), rides["wait_s"].to_pylist()) == ([False, False], pytest.approx([0, 290]))


def test_one_taxi_takes_several_requests_of_a_batch():
    outcome = simulate(on_road(*[(1, 0, 4, 1)] * 5), scenario(batch_s=30), Road(), FREE_FLOW)
    assert outcome.batches.select(["requests", "assigned"])[:1].to_pylist() == [{"requests": 5, "assigned": 4}]
    assert sorted(outcome.rides["wait_s"].drop_null().to_pylist()) == [29] * 4
