"""The launcher and its commands, as a user calls them."""

import csv
import io
import zipfile
from datetime import date

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.driving import dataset_file, wayline
from tests.shared_data import ROOT
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit


def export(pipeline, file, *arguments):
    result = pipeline.command("export", file, *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_text_that_a_spreadsheet_would_run_is_exported_as_text(pipeline, tmp_path):
    (tmp_path / "p.csv").write_text("vehicle_id,trip_id,time,lat,lon,=note,route_id\n-5,@t,1700000000,1,-1,=1+1,-a\n")
    source = {"path": "p.csv", "keep_columns": ["=note"]}
    file = dataset_file(tmp_path, name="formulas", kind="transit", timezone="UTC", source=source)
    pipeline.steps(file)
    [row] = csv.DictReader(io.StringIO(export(pipeline, file, "pings")))
    assert [row[name] for name in ("vehicle_id", "trip_id", "route_id", "'=note")] == ["-5", "'@t", "'-a", "'=1+1"]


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
