import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import shapely

import wayline.trajectories as wt
from tests.trajectories.tables import wanderers
from wayline.errors import InputError, SettingsError


def flows_and_motifs(points, tiles):
    parts = wt.Category.from_spans("part", "hour", {"night": {"from": 22, "to": 6}, "day": "default"})
    stays = wt.Instants.from_points(points, timezone="Europe/Amsterdam", partitions=3).stays().tessellate(tiles)
    moves = stays.merge().moves()
    return stays, moves.od_flows(categories=[parts], min_objects=2), moves.motifs().ranking()


def test_spark_equals_memory(spark):
    points = wanderers()
    there, here = (flows_and_motifs(data, wt.H3(8)) for data in (spark.createDataFrame(points), points))
    for on_spark, in_memory in zip(there, here, strict=True):
        assert in_memory.count() > 5
        assert on_spark.to_arrow() == in_memory.to_arrow()
    assert there[0].move_counts() == here[0].move_counts()


def test_a_join_with_polygons_leaves_objects_whole_and_in_order(spark):
    boxes = shapely.to_wkb([shapely.box(5.07, 52, 5.11, 53), shapely.box(5.1, 52, 5.12, 53)])
    points, tiles = wanderers(), wt.Polygons.from_table(pa.table({"tile_id": [10, 9], "geom": boxes}))
    there, here = (flows_and_motifs(data, tiles)[0].moves() for data in (spark.createDataFrame(points), points))
    assert here.count() > 5
    assert there.to_arrow() == here.to_arrow()


def test_a_sedona_join_on_the_polygons_of_h3_gives_the_ids_of_h3(spark):
    lon, lat = np.random.default_rng(2).uniform(-0.05, 0.05, (2, 2000))
    lon = np.where(lon > 0, lon - 180, lon + 180)
    tiles = wt.Polygons.from_table(wt.H3(8).polygons(wt.H3(8).tile_ids(lon, lat)))
    borders = shapely.union_all(shapely.boundary(tiles.areas.geometry))
    corners = shapely.get_coordinates(borders)[:200]
    lon, lat = np.r_[lon, corners[:, 0], 0, np.nan], np.r_[lat, corners[:, 1], 0, np.nan]
    points = pa.table({"row": [*range(len(lon) + 1)], "x": [*lon, None], "y": [*lat, None]})

    frame = wt.H3(8).on_spark(spark.createDataFrame(points), "x", "y", "cell")
    found = tiles.on_spark(frame, "x", "y", "tile").toArrow().sort_by("row")
    assert found.column_names == ["row", "x", "y", "cell", "tile"]
    assert found["tile"].to_pylist() == tiles.tile_ids(points["x"], points["y"]).to_pylist()
    away = found[:2000].filter(shapely.distance(shapely.points(lon[:2000], lat[:2000]), borders) > 1e-6)
    assert len(away) > 1900
    assert away["tile"] == away["cell"]


def test_local_times_need_a_zone_before_any_job_runs(spark):
    frame = spark.sql("SELECT 1 AS uid, TIMESTAMP_NTZ '2024-06-03 02:00:00' AS time, 5.1 AS lon, 52.1 AS lat")
    with pytest.raises(InputError, match="without an offset"):
        wt.Instants.from_points(frame)
    (row,) = wt.Instants.from_points(frame, timezone="Europe/Amsterdam").to_arrow().to_pylist()
    assert (row["object_id"], row["time"].isoformat(), row["lon"]) == ("1", "2024-06-03T00:00:00+00:00", 5.1)


def test_many_rows_are_spread_over_partitions_of_whole_objects(spark):
    frame = spark.range(1_100_000).selectExpr(
        "id % 50 AS uid", "timestamp_seconds(id) AS time", "5 AS lon", "52 AS lat"
    )
    radii = wt.Instants.from_points(frame).radius_of_gyration().to_spark()
    found = radii.selectExpr("points", "spark_partition_id() AS partition").toArrow()
    assert found["points"].to_pylist() == [22_000] * 50
    assert len(found["partition"].unique()) > 1


@pytest.mark.parametrize("ids", [pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string()), pa.int64()])
def test_files_that_the_workers_read_and_write_equal_memory(spark, tmp_path, ids):
    points = wanderers().sort_by("time")
    numbers = pc.dictionary_encode(points["object_id"].combine_chunks()).indices
    owners = pc.if_else(np.arange(len(points)) % 97 == 0, None, numbers.cast(pa.string())).cast(ids)
    points = points.drop_columns("object_id").append_column("my phone", owners)
    for part in range(2):
        pq.write_table(points.take(np.arange(part, len(points), 2)), tmp_path / f"{part} [a].parquet", 500)
    options = {"columns": {"object_id": "my phone"}, "drop_invalid": True}
    wt.Instants.from_points(tmp_path, spark=spark, partitions=3, **options).stays().write_parquet(tmp_path / "there")
    (here := wt.Instants.from_points(points, **options).stays()).write_parquet(tmp_path / "here")
    assert here.count() > 50
    assert len(list((tmp_path / "there").iterdir())) == 3
    there = pq.read_table(tmp_path / "there").sort_by([("object_id", "ascending"), ("start_time", "ascending")])
    assert there == pq.read_table(tmp_path / "here") == here.to_arrow()


def test_an_object_of_many_parcels_and_pieces_arrives_whole(spark, tmp_path):
    row = np.arange(400_000)
    time = pa.array(row[::-1] + 10**9, pa.timestamp("s", "UTC"))
    points = pa.table({"object_id": np.where(row % 10, 0, row % 7), "time": time, "lon": row / 1e6, "lat": row / 1e7})
    pq.write_table(points, tmp_path / "points.parquet", 50_000)
    there = wt.Instants.from_points(tmp_path / "points.parquet", spark=spark)
    assert there.to_arrow() == wt.Instants.from_points(points).to_arrow()


def test_files_without_rows_give_a_file_with_the_columns(spark, tmp_path):
    pq.write_table(wanderers()[:0], tmp_path / "none.parquet")
    stays = wt.Instants.from_points(tmp_path / "none.parquet", spark=spark).stays()
    stays.write_parquet(tmp_path / "out")
    assert (pq.read_table(tmp_path / "out").column_names, stays.count()) == (list(stays.columns), 0)


def test_files_that_cannot_be_used_are_refused_before_any_job_runs(spark, tmp_path):
    (tmp_path / "points.csv").write_text("object_id,time,lon,lat\n")
    with pytest.raises(InputError, match="as Parquet"):
        wt.Instants.from_points(tmp_path / "points.csv", spark=spark)
    pq.write_table(wanderers(), tmp_path / "a.parquet")
    pq.write_table(wanderers().drop_columns("lat"), tmp_path / "b.parquet")
    with pytest.raises(InputError, match=r"b\.parquet lacks the column 'lat'"):
        wt.Instants.from_points(tmp_path / "*.parquet", spark=spark)
    with pytest.raises(TypeError, match="goes with a path"):
        wt.Instants.from_points(wanderers(), spark=spark)
    for taken in (tmp_path, tmp_path / "a.parquet"):
        with pytest.raises(SettingsError, match="is in use"):
            wt.Instants.from_points(tmp_path / "a.parquet", spark=spark).write_parquet(taken)


def test_devices_and_invented_fixes_are_as_in_memory(spark):
    points = wanderers()
    row = np.arange(len(points))
    points = points.append_column("device_id", pa.array(row % 2))
    points = points.append_column("invented", pa.array(np.where(row % 5, None, "visit"), pa.string()))
    there, here = (wt.Instants.from_points(data).clean().to_arrow() for data in (spark.createDataFrame(points), points))
    assert here.column_names == ["object_id", "time", "lon", "lat", "invented"]
    assert 0 < len(here) < 0.7 * len(points)
    assert there == here
