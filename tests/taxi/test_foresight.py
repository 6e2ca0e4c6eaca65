"""A policy learns from the past alone, and the audit finds one that does not."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tests.taxi.dispatch.road import EIGHT, FREE_FLOW, Road, scenario
from tests.taxi.test_simulation import on_road
from wayline.taxi.checks.foresight import foreseen
from wayline.taxi.scenarios.simulation import simulate

PEEKING = """
from wayline.taxi.dispatch import Move
from wayline.taxi.dispatch.optimal import Optimal

class Peeking(Optimal):
    def rebalance(self, batch, plans):
        coming = round((batch.time_s - {start}) / 2000) + 1
        idle = [taxi for taxi in range(2) if taxi not in plans and batch.fleet.idle[taxi]]
        return [Move(taxi, (round(coming * 0.009, 6), 0.0)) for taxi in idle]
"""


def test_later_requests_change_no_earlier_drive():
    random = np.random.default_rng(2)
    rows = [(10 * n, *(random.choice(60, 2, replace=False) / 10), 1) for n in range(200)]
    other = [(time + 7 * (time >= 1000), start, 5.9 - end if time >= 1000 else end, 1) for time, start, end, _ in rows]
    outcomes = [simulate(on_road(*own), scenario(taxis=9), Road(), FREE_FLOW) for own in (rows, other)]
    until = pa.scalar(int(EIGHT + 1000) * 10**6, outcomes[0].legs["end_time"].type)
    early = [own.legs.filter(pc.less(own.legs["end_time"], until)) for own in outcomes]
    assert len(early[0]) > 100
    assert early[0] == early[1]
    assert outcomes[0].legs != outcomes[1].legs
    assert [foreseen(own.rides, own.legs) for own in outcomes] == [0, 0]


def test_a_taxi_that_sets_off_before_the_request_is_found():
    outcome = simulate(on_road((0, 0, 1, 1), (500, 3, 4, 1)), scenario(), Road(), FREE_FLOW)
    later = pc.add(outcome.rides["request_time"], pa.scalar(60, pa.duration("s")))
    assert foreseen(outcome.rides, outcome.legs) == 0
    assert foreseen(outcome.rides.drop_columns("request_time").append_column("request_time", later), outcome.legs) > 0


def test_a_policy_that_knows_where_the_next_rider_will_be_is_found(tmp_path):
    (tmp_path / "mine.py").write_text(PEEKING.format(start=EIGHT))
    trips = on_road(*((2000 * n, n, n + 0.5, 1) for n in range(20)))
    fleet = scenario(policy="mine.py:Peeking", taxis=2, max_wait_s=1900, max_delay_s=1900)
    outcome = simulate(trips, fleet, Road(), FREE_FLOW, folder=tmp_path)
    assert foreseen(outcome.rides, outcome.legs) >= 10
