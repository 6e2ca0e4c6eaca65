"""The trajectories DAG on real Airflow, Spark, Sedona and PostGIS."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.driving import dataset_file
from tests.shared_data import ROOT, shared
from tests.synthetic.truth import true_residents
from wayline import keys
from wayline.flows.motifs import motif_labels
from wayline.flows.slots import TimeDivision
from wayline.geodesy import distance_m
from wayline.synthetic.city import City
from wayline.synthetic.residents import ResidentsPlan, write_residents

NAME = "residents"
PLAN = ResidentsPlan(date(2026, 3, 2), residents=20)


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    return write_residents(City(), PLAN, tmp_path_factory.mktemp("residents"))


@pytest.fixture(scope="module")
def published(pipeline, truth):
    settings = {
        "tiles": {"path": "districts.geojson", "id_column": "id"},
        "time_slots": {"window": "1w"},
        "categories": {"day": {"of": "weekday", "spans": {"weekend": ["sat", "sun"], "weekday": "default"}}},
        "min_objects": 3,
    }
    return pipeline.publish(dataset_file(truth.dataset_file.parent, truth.dataset_file, name=NAME, **settings))


def test_planted_faults_are_found(pipeline, truth, published):
    counts = pipeline.table("row_counts", NAME).query("stage == 'clean'")
    assert counts.groupby("reason")["rows"].sum().to_dict() == truth.faults["reason"].value_counts().to_dict()
    assert counts.query("outcome == 'read'")["rows"].sum() == truth.rows


def test_homes_and_workplaces_are_the_true_ones(pipeline, published):
    residents = true_residents(City(), PLAN)
    places = pipeline.table("places", NAME).merge(residents, on="object_id")
    homes, works = (places[places["role"] == role] for role in ("home", "work"))
    assert len(homes) == len(residents)
    assert len(works) >= 0.9 * residents["work_lon"].count()
    for role, found in (("home", homes), ("work", works)):
        assert distance_m(found["lon"], found["lat"], found[f"{role}_lon"], found[f"{role}_lat"]).max(skipna=False) < 50


def test_small_flows_are_withheld_after_the_week_is_added_up(pipeline, published):
    moves, rows = pipeline.table("moves", NAME), []
    for side, column in (("outflow", "departure_time"), ("inflow", "arrival_time")):
        weekend = moves[column].dt.tz_convert(City().timezone).dt.weekday >= 5
        rows.append(moves.assign(category=np.where(weekend, "weekend", "weekday"), **{side: 1}))
    sums = {"outflow": "sum", "inflow": "sum", "object_id": "nunique"}
    expected = pd.concat(rows).groupby(["category", "origin", "destination"]).agg(sums)
    shown = expected[expected["object_id"] >= 3]
    assert 0 < len(shown) < len(expected)
    flows = pipeline.table("od_flows", NAME).set_index(["category", "origin", "destination"])
    assert flows[["outflow", "inflow"]].to_dict() == shown[["outflow", "inflow"]].to_dict()
    assert flows["geom"].notna().all()


def test_the_radius_of_gyration_adds_up_over_days(pipeline, published):
    points = pipeline.table("points", NAME)
    centre = points.groupby("object_id")[["lon", "lat"]].transform("mean")
    squares = distance_m(points["lon"], points["lat"], centre["lon"], centre["lat"]) ** 2
    expected = squares.groupby(points["object_id"]).mean() ** 0.5
    np.testing.assert_allclose(pipeline.table("objects", NAME)["radius_of_gyration_m"], expected, atol=0.05)


def test_the_label_in_sql_is_the_kernels(pipeline):
    random = np.random.default_rng(1)
    for places in (2, 4, 60):
        origins, destinations = random.integers(places, size=(2, 80)).astype(str)
        origins[1::2] = destinations[::2]
        time = keys.instants(np.arange(80))
        moves = pa.table(
            {
                "object_id": ["a"] * 80,
                "departure_time": time,
                "arrival_time": time,
                "origin": origins,
                "destination": destinations,
            }
        )
        [(label,)] = pipeline.rows(
            "SELECT wayline_internal.motif_label(%s, %s)", origins.tolist(), destinations.tolist()
        )
        assert [label] == motif_labels(moves, TimeDivision("UTC", None))["label"].to_pylist()


def test_moves_enter_further_down_and_count_within_one_tile(pipeline, tmp_path):
    (tmp_path / "moves.csv").write_text(
        "start_time,end_time,start_lat,start_lng,end_lat,end_lng\n"
        "2024-01-01 23:50,2024-01-02 00:10,52,5,52.1,5\n2024-01-01 10:00,2024-01-01 10:05,52,5,52,5\n"
        "2024-01-01 11:00,2024-01-01 10:05,52,5,52,5\n"
    )
    source = {"path": "moves.csv", "view": "moves"}
    file = dataset_file(tmp_path, name="bikes", kind="trajectories", timezone="UTC", source=source)
    with file.open("a") as text:
        text.write("categories: {zz: {of: month, spans: {winter: [1], any: [1]}}, a: {of: day, spans: {d: default}}}")
    pipeline.steps(file)
    flows = pipeline.table("tile_flows", "bikes")
    assert set(flows["category"]) == {"winter/d"}
    assert flows[["date", "outflow", "inflow"]].to_numpy().tolist() == [
        [date(2024, 1, 1), 2, 1],
        [date(2024, 1, 2), 0, 1],
    ]
    assert list(pipeline.table("rejects", "bikes")["reason"]) == ["ends_before_start"]


@pytest.mark.parametrize(
    ("tiles", "words"),
    [({"id_column": "zip"}, "tiles.id_column"), ({"crs": "EPSG:0"}, "tiles.crs"), ({}, "in_tiles is 0, expected")],
    ids=["no id column", "unknown CRS", "most points outside"],
)
def test_bad_tiles_name_their_cause_and_publish_nothing(pipeline, truth, tiles, words):
    folder, (x, y) = truth.dataset_file.parent, (City().lon + 0.2, City().lat)
    square = {"type": "Polygon", "coordinates": [[[x, y], [x + 0.01, y], [x, y + 0.01], [x, y]]]}
    (folder / "far.geojson").write_text(json.dumps({"type": "Feature", "properties": {"id": 1}, "geometry": square}))
    file = dataset_file(
        folder, truth.dataset_file, name="untiled", tiles={"path": "far.geojson", "id_column": "id"} | tiles
    )
    with pytest.raises(Exception, match=words):
        pipeline.steps(file, date(2026, 3, 3))
    assert pipeline.table("published_days", "untiled").empty


@pytest.mark.long
def test_diaries(pipeline):
    shared("diaries")
    pipeline.steps(ROOT / "tests/real_sets/diaries.yaml")
    counts = pipeline.table("row_counts", "diaries").query("stage == 'clean'").groupby("outcome")["rows"].sum()
    assert counts["read"] == 331_039 == counts["kept"] + counts["rejected"]
    assert len(pipeline.table("objects", "diaries")) == 5
    flows = pipeline.table("tile_flows", "diaries")
    assert flows["outflow"].sum() == flows["inflow"].sum() == len(pipeline.table("moves", "diaries")) > 0
    assert flows["geom"].notna().all()


def test_a_days_file_that_runs_on_past_midnight_keeps_its_rows(pipeline):
    pipeline.steps(shared("../cases/daily-file-past-midnight/dataset.yaml"))
    name = "daily-file-past-midnight"
    assert pipeline.table("points", name).groupby("object_id").size().tolist() == [611, 611]
    assert pipeline.table("rejects", name).empty
    trips = pipeline.table("trips", name)
    drives = trips[trips["date"] == date(2026, 3, 11)].groupby("object_id").first()
    for column, time in (("start_time", "02:30"), ("end_time", "02:40")):
        off = pd.to_datetime(drives[column], utc=True) - pd.Timestamp(f"2026-03-11T{time}+01:00")
        assert (off.abs() <= pd.Timedelta(minutes=1)).tolist() == [True, True]
