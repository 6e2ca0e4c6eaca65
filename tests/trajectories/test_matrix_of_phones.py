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


def case(pipeline, tmp_path, folder):
    base, name = shared(f"../cases/{folder}/dataset.yaml"), f"matrix-{folder}"
    publish_points(pipeline.database, dataset_file(tmp_path, base, name=name), base.with_name("points.csv"))
    return lambda table: pipeline.table(table, name)


def test_days_at_home_are_motifs_and_trips_within_a_tile_count(pipeline, tmp_path):
    table = case(pipeline, tmp_path, "motifs-miss-home-days")
    assert table("daily_motif_ranks").set_index("label")["share"].to_dict() == {"A": 0.5, "ABA": 0.5}
    rows = table("od_matrix")
    assert [rows["trips"].sum(), rows.query("origin == destination")["trips"].sum()] == pytest.approx([4, 2])


def test_silent_nights_make_a_home(pipeline, tmp_path):
    table = case(pipeline, tmp_path, "long-night-no-home")
    assert list(table("daily_motifs")["label"]) == ["ABA"] * 5
    assert table("places").query("role == 'home'")[["lat", "lon", "nights"]].to_numpy().tolist() == [[52.09, 5.12, 4]]
    assert set(table("od_matrix")["purpose"]) == {"home_work"}


def test_a_drive_between_two_pings_is_spread_over_their_hours(pipeline, tmp_path):
    hours = case(pipeline, tmp_path, "sparse-pings-hour")("od_matrix").set_index("period")["trips"]
    assert list(hours.index) == ["07", "08", "09", "16", "17", "18", "19"]
    assert (hours.sum(), hours.max() < 0.5) == (pytest.approx(2), True)


def test_trips_that_touch_neither_stay_are_shared_and_have_their_moves(pipeline, tmp_path):
    """The drive home is seen at 23:00 and 03:00, so it lies on the date after its move's."""
    hours = {"02T03": 52.0, "02T07": 52.0, "02T10": 52.1, "02T14": 52.1, "02T18": 52.1, "02T23": 52.1, "03T03": 52.0}
    rows = [f"{who},2026-03-{time}:00Z,{lat},5" for who in "abcde" for time, lat in (hours | {"03T07": 52.0}).items()]
    (tmp_path / "a.csv").write_text("\n".join(["object_id,time,lat,lon", *rows]))
    pipeline.steps(dataset_file(tmp_path, name="untouched", kind="trajectories", timezone="UTC", source="a.csv"))
    assert list(pipeline.table("mode_flows", "untouched")["trips"]) == [5, 5]
    shown = pipeline.table("shared_trips", "untouched")[["hour", "origin_cell_m", "destination_cell_m", "trips"]]
    assert shown.to_numpy().tolist() == [[0, 500, 2000, 5], [8, 2000, 500, 5]]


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
