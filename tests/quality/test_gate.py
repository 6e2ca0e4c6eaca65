import re
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pytest

from tests.driving import dataset_file
from wayline.datasets.files import load_dataset
from wayline.errors import SettingsError
from wayline.kinds import kind_named
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.quality.gate import gate
from wayline.quality.laws import Increase, NoOverlap
from wayline.runs import ledger
from wayline.runs.run import Run
from wayline.tables.conformance import ARROW_TYPES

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
    run_id = ledger.begin(dataset, None, "test")
    ledger.perform(run_id, "clean", lambda run: "The test writes its tables.")
    lake, contracts = Lake(addresses.lake_uri(), "gated"), kind_named("transit").contracts
    run = Run(run_id, "gate_clean", dataset, None, lake, database, contracts)
    run.add_days(days)
    return run


def write_pings(run, day, **columns):
    """Of one vehicle, a minute apart and standing still, unless the columns say otherwise."""
    count = len(next(iter(columns.values())))
    rows = {name: pa.nulls(count, ARROW_TYPES[own.type]) for name, own in run.contracts["clean_pings"].columns.items()}
    rows |= {"vehicle_id": ["bus"] * count, "time": [at(minute) for minute in range(count)], "source_row": range(count)}
    rows |= {"lon": [5.0] * count, "lat": [52.0] * count, "source_file_id": [1] * count}
    run.write("clean_pings", day, pa.table(rows | columns))


def at(minute):
    return datetime(2026, 1, 1, 8, minute, tzinfo=UTC)


def verdicts(run, check):
    query = "SELECT success, observed, detail FROM quality_results WHERE run_id = %s AND check_name = %s ORDER BY date"
    return run.database.execute(query, [run.id, check]).fetchall()


@pytest.mark.parametrize("in_memory_rows", [1000, 0], ids=["in memory", "on Spark"])
def test_laws_span_the_rows_of_one_key_and_date_and_show_those_that_break_them(
    database, tmp_path, monkeypatch, in_memory_rows
):
    monkeypatch.setattr("wayline.quality.rows.IN_MEMORY_ROWS", in_memory_rows)
    suite = """
meta: {gate: gate_clean, table: clean_pings}
expectations:
  - type: expect_speed_to_be_at_most
    meta: {name: speed}
    kwargs: {key: vehicle_id, max_value: 50, slack_m: 100}
  - type: expect_column_values_to_increase_within_key
    meta: {name: order}
    kwargs: {key: [vehicle_id], column: start_time, order_by: time}
"""
    run = open_run(database, tmp_path, days := [DAY, DAY + timedelta(1)], suite)
    buses, times = ["a", "b", "a", "b", "a"], [at(2), at(0), at(1), at(1), at(0)]
    write_pings(run, days[0], vehicle_id=buses, time=times, lat=[52.02, 9, 52.01, 9, 52], start_time=[7, 1, None, 1, 5])
    write_pings(run, days[1], vehicle_id=buses, time=times, lat=[52.1, 9, 52.0, 9, 52], start_time=[4, 1, None, 1, 5])
    gate(run, dict.fromkeys(days, GOOD))
    assert run.days() == [DAY]
    for check, measure in (("speed", "step_mps 183.6"), ("order", "fall 1.0")):
        [holds, (success, rows, detail)] = verdicts(run, check)
        assert (holds, success, rows) == ((True, 0, None), False, 1)
        assert re.search(rf"vehicle_id a, time 2026-01-01 \d\d:02.*source_row 0, {measure}", detail)


def test_a_span_overlaps_any_earlier_one_that_has_not_ended():
    spans = [("a", 0, 30), ("a", 5, 10), ("a", 20, 40), ("a", 40, 50), ("b", 1, 2), (None, 0, 9), (None, 1, 9)]
    rows = pa.Table.from_pylist([{"date": "d", "who": who, "from": at(a), "to": at(b)} for who, a, b in spans])
    found = NoOverlap(key="who", start="from", end="to").measured(rows)
    assert found["overlap_s"].to_pylist() == [None, 300, 600, 0, None, None, None]


def test_a_fall_of_a_few_metres_in_degrees_counts_and_the_key_may_name_the_date():
    rows = pa.table({"date": ["d", "d"], "who": ["a", "a"], "time": [at(0), at(1)], "lon": [5.1, 5.0996]})
    found = Increase(key=["date", "who"], column="lon", order_by="time").measured(rows)
    assert found["fall"].to_pylist() == [None, 0.0004]


def test_a_date_without_speeds_has_not_passed_their_check(database, tmp_path):
    run = open_run(database, tmp_path, days := [DAY, DAY + timedelta(1)])
    for day, speed in zip(days, (9.0, None), strict=True):
        write_pings(run, day, speed_mps=pa.array([None, speed], pa.float64()))
    gate(run, dict.fromkeys(days, GOOD))
    assert [success for success, *_ in verdicts(run, "reported_speeds")] == [True, None]


def test_a_shipped_suite_checks_the_cleaned_rows(database, tmp_path):
    run = open_run(database, tmp_path, days := [DAY + timedelta(number) for number in range(3)])
    for day, lat, speed in zip(days, (52.0, 52.0, 152.0), (9.0, -1.0, 9.0), strict=True):
        write_pings(run, day, lat=[52.0, lat], speed_mps=[None, speed])
    assert gate(run, dict.fromkeys(days, GOOD)).endswith("warnings: reported_speeds")
    assert run.days() == days[:2]
    assert [success for success, *_ in verdicts(run, "reported_speeds")] == [True, False, True]
    assert "lat at least -90 and at most 90 in every row" in ledger.problems(database, run.id)[0]


@pytest.mark.parametrize(
    ("table", "kwargs", "message"),
    [
        ("pings", "key: vehicle_id, max_value: 9", "no table 'pings' at gate_clean. Use one of: .*clean_pings"),
        ("clean_pings", "key: vehicle_id", "max_value: Field required"),
        ("clean_pings", "key: bus, max_value: 9", "has no column bus"),
        ("clean_pings", "key: vehicle_id, max_value: 9, time: block_id", "block_id holds neither numbers nor times"),
    ],
)
def test_a_law_that_cannot_be_judged_is_an_error(database, tmp_path, table, kwargs, message):
    law = f"{{type: expect_speed_to_be_at_most, kwargs: {{{kwargs}}}}}"
    run = open_run(database, tmp_path, [DAY], f"meta: {{gate: gate_clean, table: {table}}}\nexpectations: [{law}]")
    write_pings(run, DAY, lat=[52.0])
    with pytest.raises(SettingsError, match=message):
        gate(run, {DAY: GOOD})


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
        write_pings(run, day, speed_mps=pa.array(speed, pa.float64()))
    gate(run, dict.fromkeys(days, GOOD))
    assert run.days() == [DAY, *days[2:]]
    query = "SELECT outcome FROM quality_results WHERE run_id = %s AND check_name = 'speed' ORDER BY date"
    assert [row[0] for row in database.execute(query, [run.id])] == ["passed", "failed", *["not applicable"] * 2]
    assert re.search(
        "Unexpected rows: 1, such as vehicle_id bus.* speed_mps 99.0", ledger.problems(database, run.id)[0]
    )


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
