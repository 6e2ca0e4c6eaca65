"""Real feeds of buses and trains, through the kernels. `./wayline bench feeds` takes them through the whole DAG."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from benchmarks import scores
from benchmarks.degrading.transit_harms import Feed, thinned
from tests.shared_data import shared
from tests.transit.in_memory import Agency

NO_TRIPS = ("trip_id", "start_time", "start_date", "direction_id")


@cache
def agency(name):
    return Agency(shared(f"{name}/gtfs.zip"))


def rows_of(name, pattern="positions.csv.gz", without=()):
    return agency(name).read(*sorted(shared(name).glob(pattern)), without=without)


@pytest.fixture(scope="module")
def wmata():
    return agency("wmata").run(rows_of("wmata"))


def test_wmata_trips_have_ends_and_no_layover_is_a_departure(wmata):
    trips = wmata.trips_performed
    assert trips["actual_trip_end"].count() >= 80
    assert scores.early_starts(trips) <= 3
    parked = wmata.stop_visits.query("trip_id_scheduled == '22340100' and trip_stop_sequence == 1")
    assert parked["delay_s"].between(-120, 300).all()


@pytest.mark.parametrize(("without", "least"), [(NO_TRIPS, 0.95), ((*NO_TRIPS, "route_id"), 0.93)])
def test_wmata_without_trip_ids(wmata, without, least):
    found = agency("wmata").run(rows_of("wmata", without=without))
    assert scores.agreement(found.stop_visits, wmata.stop_visits) >= least
    assert set(found.trips_performed["trip_source"]) == {"inferred"}


def test_b63_against_its_labels():
    found = scores.against_labels(agency("b63").run(rows_of("b63")).pings, shared("b63"), "America/New_York")
    assert found["direction"] >= 0.93
    assert found["trip"] >= 0.65
    assert found["depot"] <= 0.02


def test_ktmb_is_timed_without_shapes_and_its_uncertainty_holds():
    rows = rows_of("ktmb", "positions/*").sort_by([("vehicle_id", "ascending"), ("time", "ascending")])
    full, half = (agency("ktmb").run(own).stop_visits for own in (rows, rows.take(np.arange(0, len(rows), 2))))
    timed, detours = scores.within_traces(full)
    assert timed >= 0.85
    assert detours <= 0.01
    assert full["delay_s"].abs().max() < 4 * 3600
    assert 0.85 <= scores.within_uncertainty(half, full, "date") <= 0.96


def test_caltrain_with_frozen_fixes_and_no_vehicle_ids():
    found = agency("caltrain").run(rows_of("caltrain"))
    assert (found.reasons == "jump").mean() <= 0.005
    assert scores.faster_than(found.stop_visits, 130) <= 0.01
    assert found.frozen_share > 0.1
    assert found.stop_visits["uncertainty_s"].min() > 60


def test_austin_is_an_hour_late_on_one_day_and_uncertain_when_thin():
    rows = rows_of("austin", "positions/*")
    usual, changed, thin = (agency("austin").run(rows, f"2015-03-{day}") for day in ("07", "08", "18"))
    assert (usual.clock_s, changed.clock_s) == pytest.approx((0, 3600), abs=200)
    assert scores.within_traces(thin.stop_visits)[0] > 0.9
    assert thin.stop_visits["uncertainty_s"].median() > 4 * usual.stop_visits["uncertainty_s"].median()


@pytest.mark.parametrize(("interval", "least"), [(5, 0.957), (15, 0.93), (30, 0.866), (60, 0.659)])
def test_stop_times_against_door_sensors_with_and_without_noise(interval, least):
    rows, truth = rows_of("door-truth", f"positions_{interval}s.csv.gz"), pd.read_csv(shared("door-truth/truth.csv"))
    exact = scores.against_doors(agency("door-truth").run(rows).stop_visits, truth)
    assert exact["within_10s"] >= least
    assert exact["coverage"] >= 0.98
    noisy = (pa.Table.from_pandas(scores.with_drift(rows.to_pandas(), seed), rows.schema) for seed in range(8))
    mean = pd.DataFrame(scores.against_doors(agency("door-truth").run(own).stop_visits, truth) for own in noisy).mean()
    assert mean["within_10s"] >= exact["within_10s"] - 0.03
    assert 0.85 <= exact["within_uncertainty"] <= 0.96
    assert 0.85 <= mean["within_uncertainty"] <= 0.96


@pytest.mark.parametrize("every_s", [120, 900])
def test_uncertainty_holds_at_terminals_and_between(wmata, every_s):
    rows = rows_of("wmata")
    feed = thinned(every_s, Feed(rows.to_pandas().sort_values(["vehicle_id", "time"])), np.random.default_rng(0))
    thin = agency("wmata").run(pa.Table.from_pandas(feed.pings, rows.schema, preserve_index=False)).stop_visits
    place = thin["trip_stop_sequence"]
    is_end = (place == 1) | (place == place.groupby(thin["trip_id_performed"]).transform("max"))
    for own in (thin[is_end], thin[~is_end]):
        assert 0.85 <= scores.within_uncertainty(own, wmata.stop_visits, "date") <= 0.96


def test_cincinnati_has_each_vehicle_on_one_trip_and_claims_no_dwell():
    buses = Agency(shared("cincinnati/gtfs-2026-08-16.zip"))
    found = buses.run(
        buses.read(*shared("cincinnati").glob("vehicle_positions/2026-08-[12][90].parquet")), "2026-08-19"
    )
    trips = found.trips_performed.dropna(subset="first_time").sort_values(["first_time", "last_time"])
    assert len(trips) > 2500
    assert not (trips["first_time"] < trips.groupby("vehicle_id")["last_time"].shift()).any()
    assert found.stop_visits["dwell"].isna().all()
    assert set(found.scheduled_trips.query("status == 'not_observed'")["trip_id"]).isdisjoint(
        found.pings["feed_trip_id"]
    )
