import json
from dataclasses import replace
from datetime import date, timedelta
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely
import yaml
from pyproj import Geod

from tests.synthetic.truth import true_points, true_residents, true_stays
from wayline import cleaning
from wayline.errors import SettingsError
from wayline.synthetic.city import City, crossing_positions, to_lon_lat
from wayline.synthetic.residents import ResidentsPlan, write_residents
from wayline.trajectories.stays.rule import StayRule
from wayline.trajectories.stays.scan import find_stays

CITY = City()
PLAN = ResidentsPlan(date(2026, 3, 4))  # The clocks go forward on the fifth day.


def metres(lon, lat, other_lon, other_lat):
    return Geod(ellps="WGS84").inv(lon, lat, other_lon, other_lat)[2]


def read_rows(folder):
    frames = []
    for path in sorted((folder / "phones").iterdir()):
        parquet = path.suffix == ".parquet"
        frame = pd.read_parquet(path) if parquet else pd.read_csv(path, float_precision="round_trip")
        frame["time"] = pd.to_datetime(frame.time, utc=True).dt.as_unit("us")
        frames.append(frame.assign(source_file=path.name, source_row=frame.index + (1 if parquet else 2)))
    return pd.concat(frames, ignore_index=True)


@pytest.fixture(scope="module", params=["csv.gz", "parquet"])
def truth(request, tmp_path_factory):
    return write_residents(CITY, replace(PLAN, file_format=request.param), tmp_path_factory.mktemp("residents"))


def test_files_hold_the_true_points_and_the_listed_faults(truth):
    rows = read_rows(truth.dataset_file.parent).merge(truth.faults, how="left")
    assert len(rows) == truth.rows
    assert (rows.time.dt.tz_convert(CITY.timezone).dt.strftime("%F") == rows.source_file.str[:10]).all()
    kept = rows[rows.reason.isna()].sort_values(["object_id", "time"], ignore_index=True)
    pd.testing.assert_frame_equal(kept[["object_id", "time", "lon", "lat"]], true_points(CITY, PLAN).to_pandas())
    assert yaml.safe_load(truth.dataset_file.read_text())["timezone"] == CITY.timezone


def test_cleaning_rejects_exactly_the_listed_faults(truth):
    rows = read_rows(truth.dataset_file.parent).merge(truth.faults, how="left")
    day = pd.to_datetime(rows.source_file.str[:10]).dt.date
    table = pa.Table.from_pandas(rows.assign(date=day, malformed=False, stray=False, of_other_date=False))
    faults = cleaning.row_faults(table, "object_id", cleaning.Reason.MISSING_OBJECT)
    reasons = cleaning.screen(table, faults, "object_id", ["source_row"], 70).reason
    assert np.array([*cleaning.REASON_NAMES, "kept"])[reasons].tolist() == rows.reason.fillna("kept").tolist()
    assert set(truth.faults.reason) == {"duplicate", "impossible_position", "jump"}


@pytest.mark.parametrize("changes", [{}, {"interval_s": 7200, "residents": 300}, {"days": 1, "interval_s": 10}])
def test_stay_detection_finds_the_true_stays(changes):
    plan = replace(PLAN, **changes)
    stays, found = (
        true_stays(CITY, plan),
        find_stays(true_points(CITY, plan), StayRule(100, 20, method="published")).to_pandas(),
    )
    assert found[["object_id", "start_time", "end_time"]].to_numpy().tolist() == stays.iloc[:, :3].to_numpy().tolist()
    assert metres(found.lon, found.lat, stays.lon, stays.lat).max() < 4 * plan.noise_m
    assert (stays.end - stays.start).min() >= timedelta(minutes=35)


def test_residents_keep_their_routines():
    stays = true_stays(CITY, PLAN).merge(true_residents(CITY, PLAN))
    start, end = (stays[column].dt.tz_convert(CITY.timezone) for column in ("start", "end"))
    overnight, at_work = start.dt.date < end.dt.date, stays.place == "work"
    assert set(stays.place[overnight & (stays.routine != "night_shift")]) == {"home"}
    assert set(stays.routine[overnight & at_work]) == {"night_shift"}
    assert start[at_work & (stays.routine == "day_shift")].dt.weekday.max() == 4
    assert (stays.lon == stays.work_lon).equals(at_work)
    assert ((stays.lon == stays.home_lon) & (stays.lat == stays.home_lat)).equals(stays.place == "home")
    assert (end - start).max() > timedelta(days=3)
    assert (stays.groupby("object_id").start.shift(-1) - stays.end > timedelta(hours=12)).sum() == 3


@pytest.mark.parametrize("city", [CITY, City(blocks=4), City(blocks=5, block_m=100)])
def test_a_residents_places_lie_apart(city):
    for _, own in true_stays(city, PLAN).drop_duplicates(["object_id", "place"]).groupby("object_id"):
        assert all(metres(a.lon, a.lat, b.lon, b.lat) >= 400 for a, b in combinations(own.itertuples(), 2))


def test_trips_follow_the_streets():
    points = true_points(CITY, replace(PLAN, days=1, noise_m=0, interval_s=30)).to_pandas()
    spots = shapely.points(points[["lon", "lat"]].drop_duplicates().to_numpy())
    grid = np.stack(to_lon_lat(CITY, crossing_positions(CITY)), axis=-1)
    assert len(spots) > 2 * (CITY.blocks + 1) ** 2
    assert shapely.distance(spots, shapely.MultiLineString([*grid, *grid.swapaxes(0, 1)])).max() < 1e-6


def test_every_stay_lies_in_one_district(truth):
    features = json.loads((truth.dataset_file.parent / "districts.geojson").read_text())["features"]
    shapes = {feature["properties"]["id"]: shapely.geometry.shape(feature["geometry"]) for feature in features}
    stays = true_stays(CITY, PLAN)
    inside = np.array([shapely.contains_xy(shape, stays.lon, stays.lat) for shape in shapes.values()])
    assert (inside.sum(axis=0) == 1).all()
    assert inside.any(axis=1).all()


def test_the_seed_decides_the_points():
    assert true_points(CITY, PLAN) == true_points(City(), PLAN) != true_points(City(seed=2), PLAN)


def test_a_plan_without_faults_has_none(tmp_path):
    plan = replace(PLAN, days=2, residents=1, faults=False)
    truth = write_residents(CITY, plan, tmp_path)
    assert truth.faults.empty
    assert len(read_rows(tmp_path)) == truth.rows == len(true_points(CITY, plan))
    with pytest.raises(SettingsError, match="not part of this plan"):
        write_residents(CITY, replace(plan, days=1), tmp_path)


def test_a_city_too_small_for_the_places_is_refused():
    with pytest.raises(SettingsError, match="blocks is 4"):
        true_stays(City(blocks=4, block_m=100), PLAN)
