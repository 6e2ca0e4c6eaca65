"""From fixes to the matrix, homes and daily motifs, for phones that are seldom heard from."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

import wayline.trajectories as wt
from tests.driving import dataset_file
from tests.shared_data import shared
from tests.synthetic.truth import true_points, true_stays
from tests.trajectories.publishing import publish_points
from wayline.synthetic.city import City
from wayline.synthetic.routines import ResidentsPlan

CITY, PLAN = City(), ResidentsPlan(date(2026, 3, 2), days=5, residents=200)


def case(pipeline, folder):
    file = shared(f"../cases/{folder}/dataset.yaml")
    name = publish_points(pipeline.database, file, file.with_name("points.csv")).name
    return lambda table: pipeline.table(table, name)


def test_days_at_home_are_motifs_and_trips_within_a_tile_count(pipeline):
    table = case(pipeline, "motifs-miss-home-days")
    assert table("daily_motif_ranks").set_index("label")["share"].to_dict() == {"A": 0.5, "ABA": 0.5}
    rows = table("od_matrix")
    assert [rows["trips"].sum(), rows.query("origin == destination")["trips"].sum()] == pytest.approx([4, 2])


def test_silent_nights_make_a_home(pipeline):
    table = case(pipeline, "long-night-no-home")
    assert list(table("daily_motifs")["label"]) == ["ABA"] * 5
    assert table("places").query("role == 'home'")[["lat", "lon", "nights"]].to_numpy().tolist() == [[52.09, 5.12, 4]]
    assert set(table("od_matrix")["purpose"]) == {"home_work"}


def test_a_drive_between_two_pings_is_spread_over_their_hours(pipeline):
    hours = case(pipeline, "sparse-pings-hour")("od_matrix").set_index("period")["trips"]
    assert list(hours.index) == ["07", "08", "09", "16", "17", "18", "19"]
    assert (hours.sum(), hours.max() < 0.5) == (pytest.approx(2), True)


@pytest.mark.parametrize("timing", ["regular", "random"])
def test_the_matrix_of_residents_who_are_seen_15_times_a_day(pipeline, tmp_path, timing):
    fixes, random = true_points(CITY, PLAN).to_pandas(), np.random.default_rng(1)
    shape = PLAN.residents, 15 * PLAN.days
    turns = (
        np.arange(shape[1]) + random.random((shape[0], 1)) if timing == "regular" else shape[1] * random.random(shape)
    )
    time = (fixes["time"].min() + pd.to_timedelta(turns.ravel() / 15, "D")).as_unit("us")
    asked = pd.DataFrame({"object_id": fixes["object_id"].unique().repeat(shape[1]), "time": time}).sort_values("time")
    within = {"direction": "nearest", "tolerance": timedelta(minutes=5)}
    seen = pd.merge_asof(asked, fixes.sort_values("time"), on="time", by="object_id", **within).dropna()
    settings = {"kind": "trajectories", "timezone": CITY.timezone, "source": "a.csv"}
    publish_points(pipeline.database, dataset_file(tmp_path, name=timing, **settings), seen)
    found = pipeline.table("od_matrix", timing).groupby(["origin", "destination"])["trips"].sum()

    stays = true_stays(CITY, PLAN)
    stays["destination"] = wt.H3(8).tile_ids(stays["lon"].to_numpy(), stays["lat"].to_numpy()).to_pylist()
    stays["origin"] = stays.groupby("object_id")["destination"].shift()
    trips = stays[stays["start"] - stays["end"].shift() < timedelta(hours=1)]
    true = trips.groupby(["origin", "destination"]).size() / PLAN.days
    both = pd.concat([found, true], axis=1).fillna(0)
    assert both.corr().iloc[0, 1] >= 0.9
    assert found.sum() == pytest.approx(true.sum(), rel=0.15)
