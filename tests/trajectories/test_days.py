"""Days join up: a range, and single days in any order, end in the same tables.

These call the DAG's own steps without Airflow, since they make dozens of runs.
"""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import wayline.trajectories as wt
from tests.driving import dataset_file
from tests.trajectories.journeys import phone
from tests.trajectories.test_scan import wandering
from wayline.datasets.files import load_dataset
from wayline.errors import InputError
from wayline.runs import ledger, locking
from wayline.trajectories.stays import days as joining
from wayline.trajectories.stays.rule import StayRule
from wayline.trajectories.stays.scan import find_stays

ZONE = "Europe/Amsterdam"
DAYS = [date(2024, 10, 24) + timedelta(n) for n in range(6)]  # The clocks go back on the 27th.
WEEKLY = {"time_slots": {"window": "1w"}, "min_objects": 2, "tiles": {"h3": 6}}
TABLES = [
    "stays",
    "moves",
    "od_flows",
    "tile_flows",
    "motifs",
    "tiles",
    "row_counts",
    "places",
    "objects",
    "merged_stays",
    "trips",
    "legs",
    "od_matrix",
    "tracked_days",
    "daily_motifs",
]


def fixes(seed):
    """Wanderers with silences of all lengths, and a sensor that never moves."""
    points = wandering(seed, objects=5, fixes=300).to_pandas()
    still = pd.DataFrame(
        {"object_id": "still", "time": pd.date_range("1970", periods=40, freq="5h", tz="UTC"), "lon": 5.0, "lat": 52.0}
    )
    points = pd.concat([points, still])
    points["time"] = pd.to_datetime(points["time"], utc=True)
    points["time"] += pd.Timestamp(DAYS[0], tz=ZONE) - pd.Timestamp(0, tz="UTC")
    return points[points["time"] < pd.Timestamp(DAYS[-1] + timedelta(1), tz=ZONE)]


def same_tables(pipeline, one, other):
    for table in TABLES:
        pd.testing.assert_frame_equal(pipeline.table(table, one), pipeline.table(table, other), obj=table)


@pytest.mark.parametrize(
    ("label", "order", "settings"),
    [
        pytest.param("forwards", [0, 1, 2, 3, 4, 5], WEEKLY, marks=pytest.mark.long),
        pytest.param(
            "backwards", [5, 4, 3, 2, 1, 0], {"time_slots": {"window": "1d", "offset": "4h"}}, marks=pytest.mark.long
        ),
        ("robust", [3, 1, 2, 5, 0, 4], {"stays": {"method": "robust"}}),
        pytest.param(
            "scattered",
            [4, 0, 2, 5, 1],
            WEEKLY | {"stays": {"max_gap_minutes": 3000, "convention": "scikit-mobility"}},
            marks=pytest.mark.long,
        ),
    ],
)
def test_single_days_equal_the_range(pipeline, tmp_path, monkeypatch, label, order, settings):
    points = fixes(len(label))
    points = points[points["time"].dt.tz_convert(ZONE).dt.date.isin([DAYS[n] for n in order])]
    points.to_parquet(tmp_path / "points.parquet")
    settings = {"kind": "trajectories", "timezone": ZONE, "source": "points.parquet", "tiles": {"h3": 9}} | settings
    daily, whole = (dataset_file(tmp_path, name=f"{label}-{way}", **settings) for way in ("daily", "whole"))
    for n in order:
        pipeline.steps(daily, DAYS[n])
    monkeypatch.setattr(joining, "BATCH_ROWS", len(points) // 2)
    pipeline.steps(whole)
    same_tables(pipeline, daily.stem, whole.stem)

    kept = pa.Table.from_pandas(pipeline.table("points", whole.stem)[["object_id", "time", "lon", "lat"]])
    kept = kept.set_column(1, "time", kept["time"].cast(pa.timestamp("us", "UTC")))
    expected = find_stays(kept, StayRule(**settings.get("stays", {}))).to_pandas()
    stays = pipeline.table("stays", daily.stem).sort_values(["object_id", "start_time"])
    for column in ("object_id", "start_time", "end_time", "lon", "points", "linked"):
        assert list(stays[column]) == list(expected[column])
    assert stays[stays["object_id"] == "still"]["provisional"].tolist() == [True]
    assert len(pipeline.table("moves", daily.stem)) > 10


def test_a_changed_day_changes_its_neighbours_and_no_others(pipeline, tmp_path):
    hours = np.arange(24 * len(DAYS))
    points = pd.DataFrame(
        {"object_id": "a", "time": pd.Timestamp(DAYS[0], tz="UTC") + pd.to_timedelta(hours, "h"), "lat": 52.0}
    )
    points["lon"] = np.where((hours % 24 > 7) & (hours % 24 < 22), 5.1, 5.0)
    settings = {"kind": "trajectories", "timezone": "UTC", "source": "points.csv"}
    changed, fresh = (dataset_file(tmp_path, name=name, **settings) for name in ("changed", "fresh"))
    points.to_csv(tmp_path / "points.csv", index=False)
    pipeline.steps(changed)
    nights = pipeline.table("stays", "changed").query("lon < 5.05")
    assert list(nights["end_time"] - nights["start_time"])[1:-1] == [pd.Timedelta(hours=9)] * 5
    assert list(nights["provisional"]) == [False] * 6 + [True]

    points.loc[hours // 24 == 2, "lon"] = 5.0
    points.to_csv(tmp_path / "points.csv", index=False)
    run_id = pipeline.steps(changed, DAYS[2])
    pipeline.steps(fresh)
    same_tables(pipeline, "changed", "fresh")
    touched = pipeline.rows("SELECT date FROM published_days WHERE run_id = %s ORDER BY 1", run_id)
    assert touched == [(DAYS[1],), (DAYS[2],), (DAYS[3],)]


def test_a_blocked_date_keeps_its_published_fixes_and_still_joins_up(pipeline, tmp_path):
    times = pd.date_range(DAYS[0], periods=48, freq="h", tz="UTC")
    points = pd.DataFrame({"object_id": "a", "time": times, "lat": 52.0, "lon": 5.0})
    file = dataset_file(tmp_path, name="spoilt", kind="trajectories", timezone="UTC", source="points.csv")
    points.to_csv(tmp_path / "points.csv", index=False)
    pipeline.steps(file, DAYS[0])
    points.loc[:20, "lat"] = 999
    points.to_csv(tmp_path / "points.csv", index=False)
    with pytest.raises(InputError, match="2024-10-24: blocked by gate_clean"):
        pipeline.steps(file)
    assert list(pipeline.table("stays", "spoilt")["points"]) == [48]
    assert list(pipeline.table("row_counts", "spoilt").query("stage == 'clean' and outcome == 'kept'")["rows"]) == [
        24,
        24,
    ]


def test_given_stays_in_tiles_join_up_across_dates_without_rows(pipeline, tmp_path):
    (tmp_path / "stays.csv").write_text(
        "user_id,started_at,finished_at,tile\n"
        "1,2024-10-24 08:00,2024-10-24 09:00,1.0\n1,2024-10-24 10:00,2024-10-27 23:00,2\n"
        "1,2024-10-24 11:00,2024-10-24 12:00,3\n1,2024-10-28 01:00,2024-10-28 02:00,1\n"
        "2,2024-10-26 08:00,2024-10-26 09:00,3\n2,2024-10-26 10:00,2024-10-26 11:00,4\n"
    )
    settings = {"kind": "trajectories", "timezone": "UTC", "source": {"path": "stays.csv", "view": "stays"}}
    daily, whole = (
        dataset_file(tmp_path, name=name, time_slots={"window": "none"}, **settings)
        for name in ("given", "given-whole")
    )
    for n in (4, 0, 2):
        pipeline.steps(daily, DAYS[n])
    pipeline.steps(whole)
    same_tables(pipeline, "given", "given-whole")
    flows = pipeline.table("od_flows", "given")[["origin", "destination", "outflow", "inflow"]]
    assert flows.to_numpy().tolist() == [["1", "2", 1, 1], ["2", "1", 1, 1], ["3", "4", 1, 1]]
    assert list(pipeline.table("motifs", "given")["label"]) == ["ABA", "AB"]
    assert list(pipeline.table("rejects", "given")["reason"]) == ["overlap"]


def test_runs_take_turns_and_a_dead_one_loses_its_turn(database, tmp_path):
    dataset = load_dataset(dataset_file(tmp_path, name="turns", kind="trajectories", timezone="UTC", source="p.csv"))
    first, second = (ledger.begin(dataset, None, name) for name in "ab")
    assert [locking.take_turn(first), locking.take_turn(second)] == [True, False]
    database.execute(
        "UPDATE runs SET turn_at = turn_at - interval '1 hour', alive_at = now() WHERE run_id = %s", [first]
    )
    assert not locking.take_turn(second)
    database.execute("UPDATE runs SET alive_at = turn_at WHERE run_id = %s", [first])
    assert locking.take_turn(second)


@pytest.mark.parametrize("method", [pytest.param("published", marks=pytest.mark.long), "robust"])
def test_a_long_stay_that_ends_at_midnight_has_its_move_and_a_changed_path_its_trip(pipeline, tmp_path, method):
    points = phone([(2 * 86400 + 64200, 0), (1500, 12), (7200, 0)], 60)
    settings = {"kind": "trajectories", "timezone": "UTC", "source": "points.csv", "stays": {"method": method}}
    file, days = dataset_file(tmp_path, name=f"midnight-{method}", **settings), points["time"].dt.date.unique()
    for detour in (0, 0.002):
        points.loc[points["time"] == "2026-03-04 23:54Z", "lon"] += detour
        points.to_csv(tmp_path / "points.csv", index=False)
        for day in days[2:3] if detour else days:
            pipeline.steps(file, day)
        [expected] = wt.Instants.from_points(points).trips(StayRule(method=method)).to_pandas()["distance_m"]
        assert pipeline.table("trips", file.stem)[["date", "distance_m"]].to_numpy().tolist() == [[days[2], expected]]
        assert list(pipeline.table("moves", file.stem)["date"]) == [days[2]]


def test_a_date_that_is_left_out_is_no_silence_but_one_without_rows_is(pipeline, tmp_path):
    points = phone([(3 * 86400 + 7200, 0)], 600, start="2026-03-02 12:00")
    points[points["time"].dt.day != 3].to_csv(tmp_path / "points.csv", index=False)
    file = dataset_file(tmp_path, name="left-out", kind="trajectories", timezone="UTC", source="points.csv")
    pipeline.steps(file, date(2026, 3, 5))
    pipeline.steps(file, date(2026, 3, 2))
    assert list(pipeline.table("stays", "left-out")["provisional"]) == [True, True]
    pipeline.steps(file, date(2026, 3, 4))
    assert list(pipeline.table("stays", "left-out")["gap_s"]) == [86400 + 600]
