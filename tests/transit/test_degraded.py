"""A seeded part of `./wayline bench degrade`, and excess wait where the truth is known."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from benchmarks.degrading.transit import RealFeed
from benchmarks.degrading.transit_harms import combined
from benchmarks.degrading.trial import Trial, Verdict
from tests.driving import dataset_file
from tests.shared_data import shared
from tests.transit.test_checks import FIRST, ON_TIME, feed, gtfs
from wayline.reports.day import SHARE, Figure


@pytest.fixture(scope="module")
def trial(pipeline, tmp_path_factory):
    return Trial(RealFeed("wmata", shared("wmata")), pipeline, tmp_path_factory.mktemp("degraded"))


def test_the_bounds_of_a_dense_feed_are_close(trial):
    on_time = trial.clean["", "On time"]
    assert on_time.low < on_time.value < on_time.high <= on_time.low + 0.1


@pytest.mark.parametrize(
    ("harms", "withheld"),
    [
        (("whole trips lost", "a ping every 15 min", "stale ids"), {"Speed between stops"}),
        (("an outage of 90 min", "placeholder ids", "a clock an hour early"), {"On time", "Mean delay"}),
    ],
)
def test_a_headline_stays_close_or_is_covered_or_withheld(trial, harms, withheld):
    verdicts = [verdict for verdict in trial.verdicts(combined(*harms)) if not verdict.part]
    assert len(verdicts) == 5
    assert [str(verdict) for verdict in verdicts if verdict.outcome == "wrong"] == []
    assert {verdict.clean.name for verdict in verdicts if verdict.outcome == "withheld"} == withheld
    assert trial.broken_laws == []


@pytest.mark.parametrize(
    ("harmed", "outcome"),
    [
        ({"value": 0.52}, "close"),
        ({"value": 0.6, "low": 0.4, "high": 0.7}, "covered"),
        ({"value": 0.6, "low": 0.55, "high": 0.7}, "wrong"),
        ({"value": None, "cause": "thin"}, "withheld"),
        ({"value": None}, "wrong"),
    ],
)
def test_a_verdict(harmed, outcome):
    assert Verdict("", "", Figure("x", 0.5, SHARE), Figure("x", unit=SHARE, **harmed)).outcome == outcome


def test_the_true_excess_wait_lies_within_the_bounds(pipeline, tmp_path):
    """Of a trip every 5 minutes, a tenth never run and a tenth run unseen. Each date has other ones."""
    hours, random, parts, truth = {f"T{n}": 6 + n / 12 for n in range(40)}, np.random.default_rng(1), [], {}
    for day in (FIRST + timedelta(number) for number in range(5)):
        late_s, order = random.normal(0, 40, 40).round(), 1 + random.permutation(38)
        gaps_s = np.diff(np.delete(300 * np.arange(40) + late_s, order[:4]))
        truth[day] = (gaps_s**2).sum() / (2 * gaps_s.sum()) - 150
        rows = feed(day, ON_TIME, hours)
        number = rows["trip_id"].str[1:].astype(int)
        parts.append(rows.assign(time=rows["time"] + pd.to_timedelta(late_s[number], "s"))[~number.isin(order[:8])])
    pd.concat(parts).to_csv(tmp_path / "positions.csv", index=False)
    inputs = {
        "source": "positions.csv",
        "gtfs": gtfs(tmp_path / "gtfs.zip", hours).name,
        "periods": {"day": "00:00-24:00"},
    }
    pipeline.steps(dataset_file(tmp_path, name="frequent", kind="transit", **inputs))
    for day, true_s in truth.items():
        with pipeline.database.transaction():
            pipeline.database.execute(f"SET LOCAL wayline.first_date = '{day}'; SET LOCAL wayline.last_date = '{day}'")
            [row] = pipeline.table("route_performance", "frequent").itertuples()
        assert (
            0
            < row.excess_wait_low_s + 5
            < true_s
            < row.excess_wait_s
            <= row.excess_wait_high_s
            < row.excess_wait_s + 10
        )
