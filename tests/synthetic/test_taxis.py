from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
import shapely
import yaml
from pyproj import Proj

from wayline.errors import SettingsError
from wayline.synthetic.city import MAIN_SPEED_LIMIT_KMH, SPEED_LIMIT_KMH, City, crossing_positions
from wayline.synthetic.taxis import FACTORS, FAULTS, DemandPlan, write_demand
from wayline.taxi.settings import Scenario

CITY = City()
PLAN = DemandPlan(date(2026, 3, 7), days=2, trips=1500)  # The clocks go forward on the second day.
PLANE = Proj(proj="aeqd", lon_0=CITY.lon, lat_0=CITY.lat, ellps="WGS84")
GRID = crossing_positions(CITY)
STREETS = shapely.MultiLineString([*GRID, *GRID.swapaxes(0, 1)])


def read_rows(truth):
    frames = []
    for path in sorted((truth.dataset_file.parent / "trips").iterdir()):
        parquet = path.suffix == ".parquet"
        frame = pd.read_parquet(path) if parquet else pd.read_csv(path, parse_dates=[0, 1])
        frames.append(frame.assign(source_file=path.name, source_row=frame.index + (1 if parquet else 2)))
    return pd.concat(frames, ignore_index=True)


def metres(rows, end):
    return np.column_stack(PLANE(rows[f"{end}_longitude"].to_numpy(), rows[f"{end}_latitude"].to_numpy()))


@pytest.fixture(scope="module", params=["csv.gz", "parquet"])
def truth(request, tmp_path_factory):
    return write_demand(CITY, replace(PLAN, file_format=request.param), tmp_path_factory.mktemp("demand"))


@pytest.fixture(scope="module")
def whole_day(tmp_path_factory):
    plan = DemandPlan(date(2026, 3, 4), trips=12_000, first_hour=0, hours=24, faults=False, file_format="parquet")
    return write_demand(CITY, plan, tmp_path_factory.mktemp("day"))


def test_the_listed_faults_are_the_only_ones(truth):
    rows = read_rows(truth)
    placed = rows.fillna({"dropoff_longitude": CITY.lon, "dropoff_latitude": CITY.lat})
    away_m = np.max(
        [shapely.distance(shapely.points(metres(placed, end)), STREETS) for end in ("pickup", "dropoff")], 0
    )
    found = {
        "missing_time": rows.tpep_pickup_datetime.isna(),
        "missing_position": rows.dropoff_longitude.isna(),
        "impossible_position": rows.pickup_latitude == 0,
        "outside_period": rows.tpep_pickup_datetime.dt.strftime("%F") != rows.source_file.str[:10],
        "off_network": away_m >= 500,
    }
    rows["reason"] = np.select(list(found.values()), list(found), "")
    good = rows.reason == ""
    assert rows.loc[~good, list(truth.faults)].to_numpy().tolist() == truth.faults.to_numpy().tolist()
    assert set(truth.faults.reason) == set(FAULTS)
    assert (len(rows), good.sum()) == (truth.rows, PLAN.days * PLAN.trips)
    assert away_m[good].max() < 20
    assert set(rows[good].tpep_pickup_datetime.dt.hour) == {8}
    assert (rows.tpep_dropoff_datetime > rows.tpep_pickup_datetime)[good].all()


def test_parties_come_in_every_size_and_some_are_not_counted(truth):
    assert set(read_rows(truth).passenger_count.fillna(-1)) == set(range(-1, 7))


def test_the_dataset_file_compares_the_policies_on_one_fleet(truth):
    dataset = yaml.safe_load(truth.dataset_file.read_text())
    optimal, greedy = (Scenario(**scenario) for scenario in dataset["scenarios"])
    assert (optimal.name, optimal.policy) == ("optimal", "optimal")
    assert greedy == optimal.model_copy(update={"name": "greedy", "policy": "greedy"})
    assert (truth.dataset_file.parent / dataset["roads"]).is_file()


def test_durations_follow_the_speed_limits_and_each_hours_factor(whole_day):
    rows = read_rows(whole_day)
    hour = rows.tpep_pickup_datetime.dt.hour
    seconds = (rows.tpep_dropoff_datetime - rows.tpep_pickup_datetime).dt.total_seconds()
    grid_m = np.abs(metres(rows, "dropoff") - metres(rows, "pickup")).sum(axis=1)
    kmh = (3.6 * grid_m / seconds * np.take(FACTORS, hour)).groupby(hour).median()
    assert len(kmh) == 24
    assert kmh.between(SPEED_LIMIT_KMH, MAIN_SPEED_LIMIT_KMH).all()
    assert kmh.max() / kmh.min() < 1.05
    assert whole_day.faults.empty


def test_demand_carries_taxis_away_from_where_it_starts(whole_day):
    rows = read_rows(whole_day)
    assert (metres(rows, "pickup")[:, 0] < 0).mean() > 0.7
    assert (metres(rows, "dropoff")[:, 0] < 0).mean() < 0.3


def test_a_date_depends_on_the_seed_and_not_on_the_other_dates(truth, tmp_path):
    written = sorted((truth.dataset_file.parent / "trips").iterdir())[1]
    plan = replace(PLAN, first_date=PLAN.dates[1], days=1, file_format=written.name[11:])
    for seed, same in ((CITY.seed, True), (2, False)):
        write_demand(replace(CITY, seed=seed), plan, tmp_path)
        assert ((tmp_path / "trips" / written.name).read_bytes() == written.read_bytes()) == same


def test_files_of_another_plan_are_refused(truth):
    with pytest.raises(SettingsError, match="not part of this plan"):
        write_demand(CITY, replace(PLAN, days=1), truth.dataset_file.parent)
