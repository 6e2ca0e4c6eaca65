"""The launcher and its commands, as a user calls them."""

import csv
import hashlib
import io
import json
import re
import zipfile
from datetime import date

import psycopg
import pyarrow.parquet as pq
import pytest
import shapely
from hatchling.builders.wheel import WheelBuilder

from tests.driving import dataset_file, wayline
from tests.shared_data import ROOT
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit


@pytest.fixture(scope="module")
def demo(pipeline, home):
    result = pipeline.command("demo", TZ="Asia/Kathmandu")
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout, home / "demo"


def export(pipeline, file, *arguments):
    result = pipeline.command("export", file, *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_demo_prints_results_and_is_in_airflows_history(demo, services):
    assert all(
        word in demo[0] for word in ["synthetic", "stopover", "ABA", "greedy", "Published 2026-03-02", "Data Docs"]
    )
    with psycopg.connect(services["WAYLINE_DATABASE_URL"].rpartition("/")[0] + "/airflow") as airflow:
        query = "SELECT state FROM dag_run WHERE dag_id = 'transit_synthetic_transit' ORDER BY id DESC LIMIT 1"
        assert airflow.execute(query).fetchall() == [("success",)]


def test_the_three_formats_hold_the_same_pings(pipeline, demo, tmp_path):
    file, day = demo[1] / "transit.yaml", ["--date", "2026-03-02"]
    rows = list(csv.DictReader(io.StringIO(export(pipeline, file, "pings", *day))))
    features = json.loads(export(pipeline, file, "pings", *day, "--format", "geojson"))["features"]
    export(pipeline, file, "pings", *day, "-o", tmp_path / "pings.parquet")
    table = pq.read_table(tmp_path / "pings.parquet")
    assert len(rows) == len(features) == len(table) > 1000
    assert rows[0]["time"] == features[0]["properties"]["time"]
    assert rows[0]["time"].endswith("-05:00")
    assert {row["stop_id"] for row in rows if row["motion_class"] == "running"} == {""}
    place = [float(rows[0]["lon"]), float(rows[0]["lat"])]
    assert features[0]["geometry"]["coordinates"] == place == list(shapely.from_wkb(table["geom"][0].as_py()).coords[0])


def test_text_that_a_spreadsheet_would_run_is_exported_as_text(pipeline, tmp_path):
    (tmp_path / "p.csv").write_text("vehicle_id,trip_id,time,lat,lon,=note,route_id\n-5,@t,1700000000,1,-1,=1+1,-a\n")
    source = {"path": "p.csv", "keep_columns": ["=note"]}
    file = dataset_file(tmp_path, name="formulas", kind="transit", timezone="UTC", source=source)
    pipeline.steps(file)
    [row] = csv.DictReader(io.StringIO(export(pipeline, file, "pings")))
    assert [row[name] for name in ("vehicle_id", "trip_id", "route_id", "'=note")] == ["-5", "'@t", "'-a", "'=1+1"]


def test_lineage_walks_from_a_view_to_the_hash_of_each_input(pipeline, demo):
    result = pipeline.command("lineage", demo[1] / "transit.yaml", "od_flows", "--date", "2026-03-02")
    sha256 = hashlib.sha256((demo[1] / "positions/2026-03-02.csv.gz").read_bytes()).hexdigest()
    assert all(text in result.stdout for text in ["in od_flow_parts, by flows", "contextualize", sha256]), result.stderr


def test_lineage_names_the_neighbours_that_a_dates_stays_join_up_with(pipeline, demo):
    result = pipeline.command("lineage", demo[1] / "trajectories.yaml", "stays", "--date", "2026-03-04")
    assert re.findall(r"neighbour .* on (\S+), sha256", result.stdout)[:2] == ["2026-03-03", "2026-03-05"], (
        result.stderr
    )


def test_the_demo_says_why_it_has_more_requests_than_trips(demo):
    assert "of 630 requests (600 trips, and 30 more requests from parties too large" in demo[0]


def test_export_says_what_there_is(pipeline, demo):
    file = demo[1] / "transit.yaml"
    unknown, unpublished = (
        pipeline.command("export", file, *rest) for rest in (["ping"], ["pings", "--date", "2001-01-01"])
    )
    assert (unknown.returncode, unknown.stderr) == (2, "Error: there is no table 'ping'. Did you mean pings?\n")
    assert unpublished.returncode == 1
    assert "Its dates run from 2026-03-02" in unpublished.stderr


def test_a_blocked_run_exits_1_with_the_cause(pipeline, tmp_path):
    base = write_transit(City(blocks=4), TransitPlan(date(2026, 3, 2), routes=1), tmp_path).dataset_file
    strict = {"checks": {"reject_share": {"max_value": 0}}}
    result = pipeline.command("run", dataset_file(tmp_path, base, name="strict", streets=None, quality=strict))
    assert result.returncode == 1
    assert "2026-03-02: blocked by gate_clean: reject_share is 0.0" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "absent.yaml"], "cannot read"),
        (["run", "absent.yaml", "--date", "16/02/2026"], "--date is '16/02/2026'"),
        (["run", "absent.yaml", "--from", "2026-02-16"], "give --from and --to together"),
        (["launch"], "No such command"),
    ],
)
def test_a_wrong_call_exits_2_without_a_traceback(arguments, message):
    result = wayline(*arguments)
    assert result.returncode == 2
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_the_wheel_ships_what_the_package_reads(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    shipped = {
        f"wayline/shipped/{path.relative_to(ROOT)}"
        for folder in ("config", "dags", "expectations", "sql")
        for path in (ROOT / folder).rglob("*.*")
        if "__pycache__" not in path.parts
    }
    assert shipped | {"wayline/launcher.py"} <= set(zipfile.ZipFile(wheel).namelist())
