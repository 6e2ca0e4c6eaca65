"""Real feeds through the kernels, scored by the benchmark's own script. `./wayline bench predictions` uses the DAG."""

import runpy
from datetime import date
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from tests.predictions.replaying import as_exported, replay
from tests.shared_data import shared
from tests.transit.in_memory import run_day
from tests.transit.test_real_feeds import NO_TRIPS, agency, rows_of
from wayline import keys
from wayline.transit.prediction import history, scoring
from wayline.transit.prediction.scoring import Arrivals, Scores
from wayline.transit.settings import Settings

WMATA, FROM_S = date(2026, 2, 16), 1771266600
"""13:30."""


def scored(dates):
    """From each date's predictions and visits."""
    score = runpy.run_path(str(shared("../tools/score_predictions.py")))["score"]
    shown = [row for day, table, _ in dates for row in as_exported(table, day)]
    return score(shown, [row for day, _, visits in dates for row in as_exported(visits.select(scoring.VISITS), day)])


@cache
def wmata(without=()):
    rows, own = rows_of("wmata", without=without), agency("wmata")
    return (
        rows,
        replay(own, rows, WMATA, horizon_s=1800),
        run_day(rows, own.network, own.day(WMATA)).tables["stop_visits"],
    )


def afternoon(without=()):
    _, predictions, visits = wmata(without)
    later = predictions.filter(keys.integers(predictions["made_at"]) >= FROM_S * keys.MICROSECONDS)
    return scored(
        [(WMATA, later, visits.filter(~(scoring.seconds_of(visits["actual_departure_time"]) < FROM_S - 1800)))]
    )


def test_wmata_on_its_first_day_with_and_without_trip_ids():
    found = afternoon()
    assert found["benchmark"] >= 0.88
    assert found["mean_error_s"] <= 0.75 * found["baseline_error_s"]
    assert 0.75 <= found["within_interval"] <= 0.85
    assert scored([(WMATA, *wmata()[1:])])["arrivals_predicted"] >= 0.9
    assert afternoon((*NO_TRIPS, "route_id"))["benchmark"] >= found["benchmark"] - 0.04


@pytest.mark.long
def test_ktmb_in_its_second_week():
    own, rows, visits, dates = agency("ktmb"), rows_of("ktmb", "positions/*"), {}, []
    dataset = Settings(name="ktmb", kind="transit", source="positions")
    for day in (date(2025, 11, number) for number in range(17, 31)):
        today = rows.filter(pc.equal(rows["date"], day))
        weights = history.teachers(dataset, day, {other: len(table) for other, table in visits.items()})
        visits[day] = run_day(today, own.network, own.day(day)).tables["stop_visits"]
        past = [(other, weight, visits[other]) for other, weight in weights.items()]
        dates += [(day, replay(own, today, day, past=past, horizon_s=1800), visits[day])] if day.day >= 24 else []
    found = scored(dates)
    assert found["benchmark"] >= 0.82
    assert found["mean_error_s"] <= 0.8 * found["baseline_error_s"]
    assert found["arrivals_predicted"] >= 0.9
    assert 0.75 <= found["within_interval"] <= 0.85


def test_a_feed_that_repeats_old_fixes_is_not_taken_to_stand():
    own, rows, day = agency("caltrain"), rows_of("caltrain"), date(2024, 10, 17)
    rows = rows.filter(pc.equal(rows["date"], day))
    visits = run_day(rows, own.network, own.day(day)).tables["stop_visits"]
    found = scored([(day, replay(own, rows, day, horizon_s=1200), visits)])
    assert found["benchmark"] > found["baseline"]


@pytest.mark.parametrize("without", [(), (*NO_TRIPS, "route_id")])
def test_no_prediction_depends_on_a_later_ping(without):
    rows, whole, _ = wmata(without)
    for cut_s in (FROM_S - 7013, FROM_S, FROM_S + 4999):
        until = pa.scalar(cut_s * keys.MICROSECONDS, keys.INSTANT)
        cut = replay(agency("wmata"), rows.filter(pc.field("time") <= until), WMATA, horizon_s=1800)
        before = whole.filter(pc.field("made_at") <= until)
        assert len(before) > 10_000
        assert cut.filter(pc.field("made_at") <= until).equals(before)


def test_it_does_not_matter_how_often_it_predicts_or_how_the_pings_are_divided():
    rows, whole, _ = wmata()
    found = replay(agency("wmata"), rows, WMATA, [FROM_S - 7, FROM_S], horizon_s=1800, batch_rows=97)
    at = pc.field("made_at") == pa.scalar(FROM_S * keys.MICROSECONDS, keys.INSTANT)
    assert len(whole.filter(at)) > 500
    assert found.filter(at).sort_by("vehicle_id").equals(whole.filter(at).sort_by("vehicle_id"))


def test_times_do_not_jump_about():
    found = wmata()[1].to_pandas().sort_values(["trip_id", "stop_sequence", "made_at"])
    moved_s = found.groupby(["trip_id", "stop_sequence"])["predicted_time"].diff().dt.total_seconds().abs().dropna()
    assert moved_s.median() < 30
    assert (moved_s > 120).mean() < 0.01


def test_the_scores_are_those_of_the_script(monkeypatch):
    monkeypatch.setattr(scoring, "UNCERTAIN_S", np.full(4, np.inf))
    rows, predictions, visits = wmata()
    scores = Scores("wayline", Arrivals(visits, agency("wmata").network, [rows]))
    scores.add(predictions[:100_000])
    scores.add(predictions[100_000:])
    sums, theirs = (
        scores.table().to_pandas().groupby("horizon_s").sum(numeric_only=True),
        scored([(WMATA, predictions, visits)]),
    )
    assert sums["predictions"].sum() == theirs["samples"]
    assert round((sums["accurate"] / sums["predictions"]).mean(), 3) == theirs["benchmark"]
    assert round(sums["error_s"].sum() / theirs["samples"], 1) == theirs["mean_error_s"]
    assert round(sums["within_interval"].sum() / theirs["samples"], 3) == theirs["within_interval"]
    # The script's baseline knows of a departure before the ping that shows it.
    assert (sums["delay_accurate"] / sums["predictions"]).mean() == pytest.approx(theirs["baseline"] - 0.015, abs=0.015)
