"""Predictions in the transit DAG's steps, on real Spark and PostGIS."""

from datetime import date, timedelta

import pandas as pd
import pytest

from tests.driving import dataset_file
from tests.predictions.replaying import DATE, ZERO_S, drive, write_line
from tests.predictions.test_trip_updates import message, update
from wayline.database.selection import Scope
from wayline.datasets.files import load_dataset
from wayline.errors import InputError, SettingsError
from wayline.reports.ranges import range_page

DAYS = [DATE, DATE + timedelta(1)]
NAME = "predicted"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """Each trip takes half as long again as its timetable. The agency predicts the timetable."""
    folder = tmp_path_factory.mktemp("line")
    trips = {f"out{n}": (1500 * n, "") for n in range(12)}
    write_line(folder / "gtfs.zip", trips)
    del trips["out11"]
    for name in ("positions", "updates"):
        (folder / name).mkdir()
    for days, day in enumerate(DAYS):
        starts = {trip: start + 86_400 * days for trip, (start, _) in trips.items()}
        pings = [
            row
            for trip, at in starts.items()
            for row in drive(trip, (at - 60, 0), (at, 0), (at + 1200, 4000), (at + 1230, 4000))
        ]
        pd.DataFrame(pings).to_csv(folder / f"positions/{day}.csv", index=False)
    rows = [
        (ZERO_S + start + 7 + made, trip, "A", 0) for trip, (start, _) in trips.items() for made in range(0, 1200, 60)
    ]
    pd.DataFrame(rows, columns=["snapshot_ts", "trip_id", "stop_id", "delay"]).to_csv(folder / "updates/table.csv")
    called_off = (
        update("out11", schedule_relationship="CANCELED"),
        update("out10", {"stop_id": "C", "schedule_relationship": "SKIPPED"}),
    )
    (folder / "updates/last.pb").write_bytes(message(16_400, *called_off).SerializeToString())
    settings = {"source": "positions", "gtfs": "gtfs.zip", "predictions": {"every_s": 60}, "trip_updates": "updates"}
    return dataset_file(folder, name=NAME, kind="transit", **settings)


@pytest.fixture(scope="module")
def published(pipeline, file):
    pipeline.steps(file)
    return pipeline.table("predictions", NAME)


def test_wayline_learns_what_the_agency_does_not(pipeline, published):
    query = """SELECT source, service_date, avg(accurate_share), avg(timetable_accurate_share) FROM prediction_accuracy
               WHERE dataset = %s GROUP BY 1, 2 ORDER BY 1, 2"""
    agency, first, second = pipeline.rows(query, NAME)
    assert agency[:2] == ("agency", DAYS[0])
    assert agency[2] < 0.5
    assert first[3] < 0.8 < first[2] < second[2]
    assert (published.query("source == 'wayline'")["made_at"].dt.second == 0).all()
    page = range_page(pipeline.database, Scope(NAME, tuple(DAYS)))
    assert "that both made for the same stop and moment" in page
    assert "Predictions by horizon" in page
    assert "Predictions by period" in page


def test_the_agencys_word_is_evidence_of_service(pipeline, published):
    query = "SELECT service_date, trip_id FROM scheduled_trips WHERE dataset = %s AND cancelled AND not_run"
    assert pipeline.rows(query, NAME) == [(DAYS[0], "out11")]
    query = """SELECT trip_id_scheduled, stop_id, missing_reason, actual_arrival_time FROM stop_visits
               WHERE dataset = %s AND schedule_relationship = 'Skipped'"""
    assert pipeline.rows(query, NAME) == [("out10", "C", "called_off", None)]
    query = """SELECT role, source_file FROM day_inputs WHERE dataset = %s AND role IN ('trip_updates', 'history')
               ORDER BY 1, 2"""
    history = "history", f"stop_visits of {DAYS[0]} to {DAYS[0]}"
    assert pipeline.rows(query, NAME) == [history, ("trip_updates", "last.pb"), ("trip_updates", "table.csv")]


def test_a_date_learns_the_same_from_the_database_as_from_its_own_run(pipeline, file, published):
    pipeline.steps(file, DAYS[1])
    pd.testing.assert_frame_equal(pipeline.table("predictions", NAME), published)
    pipeline.steps(file, force=False)
    assert set(pipeline.latest(NAME).days.values()) == {"unchanged"}


def scheduled(pipeline, file):
    pipeline.steps(file, DAYS[1], force=False, scheduled=True)
    return {date.fromisoformat(day): outcome for day, outcome in pipeline.latest(NAME).days.items()}


def test_archived_trip_updates_take_nothing_away(pipeline, file, published):
    (last := file.parent / "updates/last.pb").rename(moved := file.parent / "last.pb")
    try:
        assert scheduled(pipeline, file) == {DAYS[1]: "unchanged"}
        with pytest.raises(InputError, match=r"would lose the agency's trip updates: last\.pb is gone"):
            pipeline.steps(file, DAYS[0], force=False)
    finally:
        moved.rename(last)


def test_a_scheduled_run_takes_up_late_trip_updates(pipeline, file, published):
    said = message(16_410, update("out11", {"stop_id": "B", "arrival": {"delay": 0}}))
    (file.parent / "updates/late.pb").write_bytes(said.SerializeToString())
    assert scheduled(pipeline, file)[DAYS[0]] == "published"
    assert pipeline.rows("SELECT trip_id FROM scheduled_trips WHERE dataset = %s AND cancelled", NAME) == []
    assert scheduled(pipeline, file) == {DAYS[1]: "unchanged"}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"gtfs": None}, "need a gtfs"),
        ({"predictions": {"every_s": 1}}, "every_s"),
        ({"trip_updates": {"poll": "https://example.org/feed"}}, "only beside the positions"),
        ({"trip_updates": {}}, "give either path, or poll"),
    ],
)
def test_settings_that_cannot_work_are_refused(file, tmp_path, settings, cause):
    write_line(tmp_path / "gtfs.zip")
    with pytest.raises(SettingsError, match=cause):
        load_dataset(dataset_file(tmp_path, file, **settings))
