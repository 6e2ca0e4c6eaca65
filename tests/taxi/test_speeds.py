"""Scenarios on speeds that are fitted to trips, or measured."""

import numpy as np
import pandas as pd
import pytest

from tests.driving import dataset_file
from tests.roads.maps import STEP, grid, write_ways
from wayline.datasets.files import load_dataset
from wayline.errors import InputError
from wayline.geodesy import DEGREE_M
from wayline.roads.matching.road_map import Roads
from wayline.taxi.routing.calibration import median_error_pct
from wayline.taxi.speeds.measured import measured_link_times_s, read_speeds
from wayline.taxi.streaming.job import live_context

LINES, WEST_MPS, EAST_MPS = 9, 3.0, 9.0
ALONG_THE_SOUTH = np.array([[0.5 * STEP, 0], [4.5 * STEP, 0]]), np.array([[3.5 * STEP, 0], [7.5 * STEP, 0]])


def write_trips(folder, name, count, **settings):
    """Trips along the rows of a town whose western half is three times as slow as its eastern."""
    random = np.random.default_rng(0)
    (start, end), row = random.uniform(0, LINES - 1, (2, count)), random.integers(LINES, size=count)
    west, east = (np.abs(np.clip(start, *half) - np.clip(end, *half)) for half in ((0, 4), (4, 8)))
    took_s = STEP * DEGREE_M * (west / WEST_MPS + east / EAST_MPS)
    left = pd.Timestamp("2026-03-02 08:00") + pd.to_timedelta(random.integers(12 * 3600, size=count), "s")
    places = {"pickup_lon": start, "pickup_lat": row, "dropoff_lon": end, "dropoff_lat": row}
    trips = (pd.DataFrame(places) * STEP).assign(pickup_time=left)
    trips["dropoff_time"] = left + pd.to_timedelta((took_s * random.lognormal(0, 0.05, count)).round(), "s")
    trips[took_s > 30].to_csv(folder / "trips.csv", index=False)
    write_ways(folder / "town.osm", grid(lines=LINES))
    scenarios = [{"name": "few", "taxis": 2, "capacity": 1, "batch_s": 120}]
    return dataset_file(
        folder,
        name=name,
        kind="taxi",
        timezone="UTC",
        source="trips.csv",
        roads="town.osm",
        scenarios=scenarios,
        **settings,
    )


def live_times_s(file):
    dataset = load_dataset(file)
    context = live_context(dataset, dataset.scenario(None))
    return context.router.pairs(*ALONG_THE_SOUTH)[0] * context.factors.by_hour[10]


def test_speeds_are_fitted_by_area_and_driven_at(pipeline, tmp_path):
    pipeline.steps(file := write_trips(tmp_path, "uneven-town", 3600))
    assert not pipeline.latest(file.stem).problems
    assert median_error_pct(pipeline.table("travel_time_factors", file.stem).to_dict("records")) < 8
    assert live_times_s(file) == pytest.approx(3 * STEP * DEGREE_M / np.array([WEST_MPS, EAST_MPS]), rel=0.15)
    rides = pipeline.table("rides", file.stem)
    pace = rides["direct_s"] / (rides["dropoff_lon"] - rides["pickup_lon"]).abs()
    farthest, nearest = (rides[["pickup_lon", "dropoff_lon"]].agg(how, axis=1) for how in ("max", "min"))
    assert pace[farthest < 4 * STEP].median() / pace[nearest > 4 * STEP].median() == pytest.approx(3, rel=0.15)


def test_measured_speeds_are_driven_at(pipeline, tmp_path):
    file = write_trips(tmp_path, "measured-town", 40, street_speeds="speeds.csv", travel_time_factor=1)
    (tmp_path / "speeds.csv").write_text(
        "WAY_ID;Speed_MPS\n" + "".join(f"{way};4\n" for way in range(1, 2 * LINES + 1))
    )
    pipeline.steps(file)
    assert not pipeline.latest(file.stem).problems
    assert set(pipeline.table("driving_speeds", file.stem)["speed_mps"]) == {4}
    assert "street_speeds" in set(pipeline.table("day_inputs", file.stem)["role"])
    assert live_times_s(file) == pytest.approx([3 * STEP * DEGREE_M / 4] * 2, rel=0.02)


def test_a_link_takes_its_day_types_mean_time_and_others_that_of_their_class(tmp_path):
    roads, file = Roads.read(write_ways(tmp_path / "town.osm", grid())), tmp_path / "speeds.csv"
    file.write_text("link_id,day_type,passes,speed_mps\n1:1:2,weekday,30,2\n1:1:2,weekday,10,6\n1:1:2,sunday,5,10\n")
    for day_type, speed_mps in {"weekday": 2.4, "sunday": 10}.items():
        link_s = measured_link_times_s(roads, read_speeds(file), day_type)
        assert link_s == pytest.approx(STEP * DEGREE_M / speed_mps, rel=0.001)
    file.write_text("link_id,way_id,speed_mps\n1:7:7,1,2\n,2,10\n,3,10\n")
    assert measured_link_times_s(roads, read_speeds(file), None)[0] == pytest.approx(STEP * DEGREE_M / 2, rel=0.01)
    file.write_text("link_id,speed_mps\n7:7:7,5\n")
    with pytest.raises(InputError, match="names no link"):
        measured_link_times_s(roads, read_speeds(file), None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("way_id,speed_mps\n1,5\n2,90\n", "row 3 .* no speed_mps"),
        ("way_id,km_h\n1,5\n", "must be a table"),
        ("speed_mps,x\n5,1\n", "neither"),
    ],
)
def test_a_wrong_table_names_its_fault(tmp_path, text, cause):
    (file := tmp_path / "speeds.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_speeds(file)
