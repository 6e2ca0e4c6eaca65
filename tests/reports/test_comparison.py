"""When a difference between two sets of dates is called a change."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from wayline.reports.causes import listed
from wayline.reports.comparison import DAYS, Measure, compare
from wayline.reports.day import SHARE
from wayline.reports.findings import described
from wayline.synthetic.city import City
from wayline.synthetic.operations import operate
from wayline.synthetic.plan import TransitPlan

MONDAY = date(2026, 3, 2)
ON_TIME = Measure("On time", SHARE, "on_time", "visits", 0.01, "higher")
DELAY = Measure("Mean delay", "s", "delay", "visits", 15, "nearer zero")


def fortnight(key="a", days=range(14), **columns):
    dates = [MONDAY + timedelta(day) for day in days]
    types = [{5: "saturday", 6: "sunday"}.get(day.weekday(), "weekday") for day in dates]
    return pd.DataFrame({"key": key, "date": dates, "day_type": types, "is_now": np.array(days) >= 7, **columns})


def test_the_difference_and_its_margin_are_those_of_a_weighted_regression():
    rng = np.random.default_rng(1)
    visits, delay = rng.integers(50, 500, 14), rng.normal(100, 30, 14) + 90 * (np.arange(14) >= 7)
    rows = fortnight(visits=visits, delay=visits * delay)
    [change] = compare(rows, "key", [DELAY])

    design = np.c_[rows["is_now"], pd.get_dummies(rows["day_type"])].astype(float) * np.sqrt(visits)[:, None]
    fitted, [squares], *_ = np.linalg.lstsq(design, delay * np.sqrt(visits))
    margin = stats.t.ppf(0.975, 10) * np.sqrt(squares / 10 * np.linalg.inv(design.T @ design)[0, 0])
    assert (change.difference, change.margin) == pytest.approx((fitted[0], margin))
    assert change.now == pytest.approx(np.average(delay[7:], weights=visits[7:]))
    assert (change.is_change, change.direction) == (True, "worse")


@pytest.mark.parametrize(("days", "visits"), [(range(14), 4 / 7), ([0, 1, 7, 8], 10_000), ([0, 1, 2, 12, 13], 10_000)])
def test_few_visits_few_days_or_unlike_days_are_never_a_change(days, visits):
    [change] = compare(fortnight(days=days, visits=visits, on_time=visits * (np.array(days) < 7)), "key", [ON_TIME])
    assert (change.before, change.now, change.is_judged, change.is_change) == (1, 0, False, False)


def test_another_mix_of_weekdays_and_weekends_is_no_change():
    days = [0, 1, 2, 3, 4, 5, 7, 8, 12, 19, 26]
    rows = fortnight(days=days, visits=1000, on_time=[900 if day % 7 == 5 else 600 for day in days])
    [change] = compare(rows, "key", [ON_TIME])
    assert change.now - change.before > 0.1
    assert (change.difference, change.is_change) == (pytest.approx(0), False)


def test_days_that_agree_by_chance_leave_the_doubt_of_their_few_visits():
    [change] = compare(fortnight(visits=10, on_time=[10] * 7 + [9] * 7), "key", [ON_TIME])
    assert change.margin > 0.07
    [count] = compare(fortnight(moves=[4] * 7 + [5] * 7), "key", [Measure("Moves", "", "moves", DAYS, 1)])
    assert not count.is_change


def test_days_that_swing_as_a_whole_are_not_taken_for_changes_however_many_visits_they_have():
    rng, called = np.random.default_rng(2), []
    for _ in range(20):
        routes = [fortnight(str(key), visits=5000, on_time=5000 * rng.normal(0.7, 0.05, 14)) for key in range(30)]
        called += [change.is_change for change in compare(pd.concat(routes), "key", [ON_TIME])]
    assert np.mean(called) <= 0.01


def test_with_nothing_planted_few_routes_of_the_synthetic_city_change():
    """From the true times of 20 cities. `./wayline bench report` does the same from pings."""
    plan, called = TransitPlan(MONDAY, days=14, routes=4, trips_per_route=8, interval_s=60), []
    for seed in range(20):
        days = []
        for number, day in enumerate(plan.dates):
            service = operate(City(blocks=6, seed=seed), plan, day)
            trips = service.visits.to_pandas().groupby("trip_id")["arrival"].agg(np.ptp)
            routes = trips.groupby(service.trips.to_pandas().set_index("trip_id")["route_id"]).agg(["sum", "size"])
            days += [fortnight(key, [number], delay=own["sum"], visits=own["size"]) for key, own in routes.iterrows()]
        changes = compare(pd.concat(days), "key", [Measure("Trip time", "s", "delay", "visits", 0)])
        assert all(change.is_judged for change in changes)
        called += [change.is_change for change in changes]
    assert len(called) == 80
    assert np.mean(called) <= 0.05


def test_running_less_early_is_better():
    noise = np.tile([0, 5, -5, 3, -3, 0, 0], 2)
    [change] = compare(fortnight(visits=100, delay=100 * (np.repeat([-100, -20], 7) + noise)), "key", [DELAY])
    assert described(change) == "mean delay -20 s against -100 s (+80 ± 4 s, better)"


def test_dates_are_listed_in_runs():
    assert listed([MONDAY + timedelta(day) for day in (0, 1, 2, 5)]) == "2026-03-02 to 2026-03-04, 2026-03-07"
