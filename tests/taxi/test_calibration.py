from datetime import datetime

import numpy as np
import pytest

from wayline.errors import InputError
from wayline.taxi.routing.calibration import TravelFactors, describe_factors, fit_factors

ZONE = "America/New_York"
MIDNIGHT = datetime.fromisoformat("2013-03-01T00:00-05:00").timestamp()


def trips(hour, factor, count=2000, noise=0.1):
    """Rows of request times, observed seconds and free-flow seconds."""
    random = np.random.default_rng(hour)
    free_flow = random.uniform(60, 900, count)
    observed = free_flow * factor * random.lognormal(0, noise, count)
    return np.array([MIDNIGHT + 3600 * (hour + random.random(count)), observed, free_flow])


@pytest.mark.parametrize(
    ("zone", "instant", "hour"),
    [
        (ZONE, "2013-03-10T06:59:59.9Z", 1),
        (ZONE, "2013-03-10T07:00Z", 3),
        (ZONE, "2013-11-03T06:30Z", 1),
        ("Asia/Kathmandu", "2013-03-01T00:15Z", 6),
    ],
)
def test_the_factor_is_that_of_the_local_hour(zone, instant, hour):
    factors, time = TravelFactors(zone, tuple(range(1, 25))), datetime.fromisoformat(instant).timestamp()
    assert factors.at(time) == hour + 1
    assert factors.at(np.array([time])).tolist() == [hour + 1]


def test_each_hour_gets_its_own_factor_and_a_thin_hour_borrows():
    fit = fit_factors(*np.hstack([trips(8, 3), trips(14, 2, count=6000), trips(3, 10, count=1)]), ZONE)
    by_hour = fit.factors.by_hour
    assert (by_hour[8], by_hour[14]) == pytest.approx((3, 2), rel=0.02)
    assert 2 < by_hour[0] <= by_hour[3] < 2.3
    empty, busy = fit.table.take([0, 8]).to_pylist()
    assert (empty["trips_fitted"], empty["trips_held_out"], empty["mae_s"]) == (0, 0, None)
    assert busy["trips_fitted"] + busy["trips_held_out"] == 2000
    assert busy["trips_held_out"] == pytest.approx(400, abs=60)
    assert busy["median_abs_pct_error"] == pytest.approx(6.7, abs=1)
    assert busy["mae_s"] < busy["free_flow_mae_s"] / 5


def test_row_order_and_absurd_trips_change_nothing():
    good = trips(8, 2)
    durations = [(np.nan, 100), (100, np.nan), (0, 0), (-600, 300), (86_000, 300), (np.inf, 100), (3000, 20)]
    bad = np.array([(MIDNIGHT, *pair) for pair in durations] + [(np.nan, 200, 100)]).T
    assert fit_factors(*np.hstack([bad, good[:, ::-1]]), ZONE) == fit_factors(*good, ZONE)


def test_a_trip_is_either_fitted_or_scored():
    for hour in range(24):
        table = fit_factors(*trips(hour, 2, count=1, noise=0), ZONE).table
        assert table["factor"].to_pylist() == pytest.approx([2] * 24)
        assert (table["trips_fitted"][hour].as_py(), table["mae_s"].null_count) == (1, 24)


@pytest.mark.parametrize("count", [0, 3])
def test_without_durations_a_number_is_asked_for(count):
    with pytest.raises(InputError, match="Set `travel_time_factor` to a number"):
        fit_factors(np.full(count, MIDNIGHT), np.full(count, np.nan), np.full(count, 100.0), ZONE)


def test_a_given_factor_is_scored_on_all_trips():
    factors = TravelFactors.constant(ZONE, 2)
    table = describe_factors(factors, np.full(2, MIDNIGHT), np.array([250, 400]), np.array([100, 200]))
    assert table.to_pylist()[0] == {
        "hour": 0,
        "factor": 2,
        "trips_fitted": 0,
        "trips_held_out": 2,
        "mae_s": 25,
        "median_abs_pct_error": 10,
        "free_flow_mae_s": 175,
    }
    assert describe_factors(factors, *np.empty((3, 0)))["mae_s"].null_count == 24
