from datetime import date, timedelta

import pyarrow as pa
import pytest

from tests.driving import dataset_file
from wayline import addresses
from wayline.datasets.files import load_dataset
from wayline.errors import SettingsError
from wayline.lake import Lake
from wayline.quality.gate import gate
from wayline.runs import ledger
from wayline.runs.run import Run

DAY = date(2026, 1, 1)
GOOD = {"rows_unaccounted": 0, "rows_kept": 500, "reject_share": 0.0, "trips_in_gtfs_share": None}
GOOD |= {"longest_silence_s": None, "edge_reject_share": None}
GOOD |= {"broken_schedule_share": 0, "broken_schedule_rows": 0, "frozen_fix_share": 0}


def open_run(database, tmp_path, days, own_suite=None):
    quality = {}
    if own_suite:
        (tmp_path / "own.yaml").write_text(own_suite)
        quality = {"suites": "own.yaml"}
    file = dataset_file(tmp_path, name="gated", kind="transit", timezone="UTC", source="p.csv", quality=quality)
    dataset = load_dataset(file)
    run = Run(
        ledger.begin(dataset, None, "test"), "gate_clean", dataset, None, Lake(addresses.lake_uri(), "gated"), database
    )
    run.add_days(days)
    return run


def test_each_date_of_a_long_range_gets_its_own_verdict(database, tmp_path):
    shares = {DAY + timedelta(i): [0.9, 0.9, 0.2, 0.9, 0.0][i % 5] for i in range(365)}
    run = open_run(database, tmp_path, shares)
    summary = gate(run, {day: GOOD | {"reject_share": share} for day, share in shares.items()})
    assert run.days() == [day for day, share in shares.items() if share < 0.5]
    assert summary.endswith("warnings: usual_reject_share")
    assert "reject_share is 0.9, expected at most 0.5" in ledger.problems(database, run.id)[0]


def test_a_users_suite_checks_rows_on_spark(database, tmp_path):
    suite = """
meta: {gate: gate_clean, table: clean_pings}
expectations:
  - {type: expect_column_values_to_be_between, kwargs: {column: speed_mps, max_value: 40}, meta: {name: speed}}
"""
    days = [DAY + timedelta(number) for number in range(4)]
    run = open_run(database, tmp_path, days, suite)
    for day, speed in zip(days, ([5, 12], [5, 99], [None]), strict=False):
        run.write("clean_pings", day, pa.table({"speed_mps": pa.array(speed, pa.float64())}))
    gate(run, dict.fromkeys(days, GOOD))
    assert run.days() == [DAY, *days[2:]]
    query = "SELECT outcome FROM quality_results WHERE run_id = %s AND check_name = 'speed' ORDER BY date"
    assert [row[0] for row in database.execute(query, [run.id])] == ["passed", "failed", *["not applicable"] * 2]
    assert "Unexpected rows: 1, such as speed_mps 99.0." in ledger.problems(database, run.id)[0]


@pytest.mark.parametrize(
    ("expectation", "message"),
    [
        (
            "{type: expect_column_values_to_not_be_null, kwargs: {column: nothing}}",
            "own_1 cannot be evaluated.*nothing",
        ),
        ("{type: expect_miracles, kwargs: {}}", "own.yaml.*expect_miracles"),
    ],
)
def test_a_broken_expectation_is_an_error_and_not_a_verdict(database, tmp_path, expectation, message):
    run = open_run(database, tmp_path, [DAY], f"meta: {{gate: gate_clean}}\nexpectations: [{expectation}]")
    with pytest.raises(SettingsError, match=message):
        gate(run, {DAY: GOOD})


def test_a_run_id_whose_end_looks_like_an_offset_is_only_a_name(tmp_path):
    import pandas as pd

    from wayline.quality.suites import Suite
    from wayline.quality.validation import Validator

    check = {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "a"}, "meta": {"name": "given"}}
    suite = Suite(tmp_path / "suite.yaml", "suite", "gate_clean", "measures", [check])
    validator = Validator("20260302T120000-6136ad", tmp_path / "dataset" / "run" / "gate")
    [result] = validator.validate(suite, "measures", pd.DataFrame({"a": [1]}), {"result_format": "BASIC"})
    assert result.success
