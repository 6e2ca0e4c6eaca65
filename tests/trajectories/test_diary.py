"""The DAG and the library give the same diary, and the measures have their known values."""

from datetime import date, timedelta

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely

import wayline.trajectories as wt
from tests.driving import dataset_file
from tests.shared_data import shared
from tests.trajectories.journeys import phone
from wayline.synthetic.city import City
from wayline.synthetic.residents import ResidentsPlan, write_residents
from wayline.trajectories.library import interchange

ROBUST, ZONE = wt.StayRule(method="robust"), "America/New_York"
GRID = {"grid_m": 40_000, "home_grid_m": 90_000}


def results(points):
    stays = points.stays(ROBUST)
    return {
        "trips": points.trips(),
        "legs": points.legs(),
        "object_days": points.coverage(),
        "places": stays.places(),
        "visits": stays.visits(),
        "visit_frequency": stays.visits().frequency(),
        "mobility_measures": stays.visits().measures(),
        "tours": stays.visits().tours(),
        "uniqueness": stays.tessellate(wt.H3(8)).uniqueness(),
        "daily_motifs": points.daily_motifs(),
        "shared_trips": points.shared_trips(**GRID),
    }


def assert_same(ours, theirs, name):
    columns = [column for column in ours if column in theirs and column != "geom"]
    assert len(columns) >= len(ours.columns) - 1, name
    assert len(ours) > 2, name
    for rows in (ours, theirs):
        for column in (column for column in columns if column.endswith("time")):
            rows[column] = pd.to_datetime(rows[column], utc=True).dt.as_unit("us")
    ordered = (rows[columns].sort_values(columns[:10], ignore_index=True) for rows in (ours, theirs))
    pd.testing.assert_frame_equal(*ordered, check_dtype=False, atol=0.02, rtol=1e-7, obj=name)


@pytest.mark.long
def test_the_library_gives_the_tables_of_the_dag_in_memory_and_on_spark(pipeline, spark, tmp_path):
    plan = ResidentsPlan(date(2026, 3, 2), days=4, residents=24, interval_s=60)
    base = write_residents(City(blocks=16), plan, tmp_path).dataset_file
    more = {"stays": {"method": "robust"}, "tiles": {"h3": 8}, "time_slots": {"window": "1h"}, "min_objects": 1}
    pipeline.steps(dataset_file(tmp_path, base, name="diary", privacy=GRID, **more))
    points = wt.Instants.from_points(tmp_path / "phones", timezone=ZONE, drop_invalid=True).clean()
    kept = pipeline.table("points", "diary")[["object_id", "time", "lon", "lat", "accuracy_m"]]
    assert 0 <= points.count() - len(kept) < 50  # The pipeline also rejects rows by the dates in the names of files.
    points = wt.Instants.from_points(kept.astype({"accuracy_m": float}), timezone=ZONE)
    on_spark = results(wt.Instants.from_points(points.to_spark(spark), timezone=ZONE, partitions=2).clean())
    for name, table in results(points).items():
        assert_same(table.to_pandas(), pipeline.table(name, "diary"), name)
        assert_same(table.to_pandas(), on_spark[name].to_pandas(), name)
    split = pipeline.table("modal_split", "diary").groupby("mode")["distance_m"].sum()
    assert list(points.legs().modal_split().to_pandas()["distance_m"]) == pytest.approx(list(split))
    flows = pipeline.table("mode_flows", "diary")["trips"].sum()
    assert flows == pytest.approx(points.trips().mode_flows(wt.H3(8)).to_pandas()["trips"].sum(), rel=0.05)
    assert pipeline.table("motifs", "diary")["label"].mode()[0] == "ABA"
    assert pipeline.table("od_flows", "diary")["slot_start"].nunique() > 20


def test_an_impossible_move_is_flagged_and_counted(pipeline, tmp_path):
    phone([(3600, 0), (1, 1790), (3600, 0), (600, 9), (3600, 0)], 1).to_parquet(tmp_path / "a.parquet")
    run_id = pipeline.steps(
        dataset_file(tmp_path, name="leaps", kind="trajectories", timezone="UTC", source="a.parquet")
    )
    assert pipeline.rows("SELECT reason, moves FROM skipped_moves WHERE dataset = 'leaps'") == [("impossible", 1)]
    assert pipeline.rows("SELECT rows FROM row_counts WHERE (dataset, reason) = ('leaps', 'impossible')") == [(1,)]
    assert [len(pipeline.table(name, "leaps")) for name in ("moves", "trips")] == [1, 1]
    assert ("possible_moves",) in pipeline.rows(
        "SELECT check_name FROM quality_results WHERE run_id = %s AND NOT success", run_id
    )


def test_the_measures_of_a_known_sequence():
    """The real entropy is scikit-mobility's."""
    times = pd.date_range("2026-03-02", periods=8, freq="2h", tz="UTC")
    lat = np.array([0, 1, 0, 1, 0, 2, 0, 1]) * 1000 / 111_195
    rows = pd.DataFrame(
        {"object_id": "a", "start_time": times, "end_time": times.shift(1, "h"), "lon": 5.0, "lat": lat}
    )
    visits = wt.Stays.from_points(rows).visits()
    assert list(visits.to_pandas()["jump_m"][1:]) == pytest.approx([1000, 1000, 1000, 1000, 2000, 2000, 1000], abs=0.1)
    assert list(visits.to_pandas()["places_so_far"]) == [1, 2, 2, 2, 2, 3, 3, 3]
    assert visits.frequency().to_pandas()[["visits", "rank"]].to_numpy().tolist() == [[4, 1], [3, 2], [1, 3]]
    found = visits.measures().to_pandas().iloc[0, 3:].tolist()
    assert found == pytest.approx([695.97, 494.87, np.log2(3), 1.4056, 24 / 16], rel=1e-4)
    assert visits.tours().count() == 0  # One night makes no home.
    rows.loc[0, "start_time"] -= timedelta(2)
    assert list(wt.Stays.from_points(rows).visits().tours().to_pandas()["stops"]) == [1, 1, 1]


def test_geodataframes_go_in_and_come_out():
    rows = phone()
    frame = gpd.GeoDataFrame(
        rows[["object_id", "time"]], geometry=gpd.points_from_xy(rows["lon"], rows["lat"]), crs=4326
    )
    points = wt.Instants.from_points(frame.to_crs(28992))
    assert points.to_geopandas().geom_equals_exact(frame.geometry, 1e-7).all()
    assert set(points.legs().to_geopandas().geom_type) == set(points.stays().moves().to_geopandas().geom_type)
    assert list(points.to_trackintel()[["user_id", "tracked_at"]]) == ["user_id", "tracked_at"]
    again = wt.Stays.from_points(points.stays().to_trackintel()).to_arrow()
    assert again.equals(points.stays().to_arrow().select(again.column_names))
    assert set(points.trips().to_trackintel().geom_type) == {"MultiPoint"}


def test_the_modal_split_of_the_real_diaries():
    points = wt.Instants.from_points(shared("diaries"), timezone="Europe/Amsterdam").clean()
    split = points.legs().modal_split().to_pandas().set_index("mode")
    assert split["distance_share"].round(2).to_dict() == {"bike": 0.02, "motor": 0.83, "unknown": 0.09, "walk": 0.06}
    assert split["trips"].to_dict() == points.trips().to_pandas()["mode"].value_counts().to_dict()
    assert list(split[["distance_share", "duration_share", "trip_share"]].sum()) == pytest.approx([1, 1, 1])


def test_a_leg_that_never_moves_is_kept_from_trackintel():
    lines = shapely.to_wkb(shapely.linestrings([[(5, 52), (5, 52)], [(5, 52), (5, 53)]]))
    assert interchange.for_trackintel(pa.table({"object_id": ["a", "b"], "geom": lines}))["user_id"].tolist() == ["b"]
