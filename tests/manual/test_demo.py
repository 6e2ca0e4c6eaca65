"""What `demo` prints and publishes."""

import csv
import hashlib
import io
import json
import re

import psycopg
import pyarrow.parquet as pq
import shapely


def test_demo_prints_results_and_is_in_airflows_history(demo, clone):
    assert all(
        word in demo[0]
        for word in ["synthetic", "stopover", "10-15 min", "ABA", "greedy", "Published 2026-03-02", "Data Docs"]
    )
    with psycopg.connect(clone.database_url().rpartition("/")[0] + "/airflow") as airflow:
        query = "SELECT state FROM dag_run WHERE dag_id = 'transit_synthetic_transit' ORDER BY id DESC LIMIT 1"
        assert airflow.execute(query).fetchall() == [("success",)]


def test_the_three_formats_hold_the_same_pings(clone, demo, tmp_path):
    file, day = demo[1] / "transit.yaml", ["--date", "2026-03-02"]
    rows = list(csv.DictReader(io.StringIO(clone.export(file, "pings", *day))))
    features = json.loads(clone.export(file, "pings", *day, "--format", "geojson"))["features"]
    clone.export(file, "pings", *day, "-o", tmp_path / "pings.parquet")
    table = pq.read_table(tmp_path / "pings.parquet")
    assert len(rows) == len(features) == len(table) > 1000
    assert rows[0]["time"] == features[0]["properties"]["time"]
    assert rows[0]["time"].endswith("-05:00")
    assert {row["stop_id"] for row in rows if row["motion_class"] == "running"} == {""}
    place = [float(rows[0]["lon"]), float(rows[0]["lat"])]
    assert features[0]["geometry"]["coordinates"] == place == list(shapely.from_wkb(table["geom"][0].as_py()).coords[0])


def test_lineage_walks_from_a_view_to_the_hash_of_each_input(clone, demo):
    result = clone.command("lineage", demo[1] / "transit.yaml", "od_flows", "--date", "2026-03-02")
    sha256 = hashlib.sha256((demo[1] / "positions/2026-03-02.csv.gz").read_bytes()).hexdigest()
    assert all(text in result.stdout for text in ["in od_flow_parts, by flows", "contextualize", sha256]), result.stderr


def test_lineage_names_the_neighbours_that_a_dates_stays_join_up_with(clone, demo):
    result = clone.command("lineage", demo[1] / "trajectories.yaml", "stays", "--date", "2026-03-04")
    assert re.findall(r"neighbour .* on (\S+), sha256", result.stdout)[:2] == ["2026-03-03", "2026-03-05"], (
        result.stderr
    )


def test_the_demo_says_why_it_has_more_requests_than_trips(demo):
    assert "of 630 requests (600 trips, and 30 more requests from parties too large" in demo[0]


def test_export_says_what_there_is(clone, demo):
    file = demo[1] / "transit.yaml"
    unknown, unpublished = (
        clone.command("export", file, *rest) for rest in (["ping"], ["pings", "--date", "2001-01-01"])
    )
    assert (unknown.returncode, unknown.stderr) == (2, "Error: there is no table 'ping'. Did you mean pings?\n")
    assert unpublished.returncode == 1
    assert "Its dates run from 2026-03-02" in unpublished.stderr
