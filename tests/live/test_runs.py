"""The transit DAG on collected pings."""

from datetime import UTC, date, datetime

import pandas as pd
import pytest

from tests.driving import dataset_file, perform_named
from tests.shared_data import shared
from wayline.datasets.files import load_dataset
from wayline.errors import InputError
from wayline.machine.home import home_dir
from wayline.runs import ledger
from wayline.transit.ingest import open_days
from wayline.transit.live.store import expire

DAY = date(2026, 2, 16)
NOW = "2026-02-16 13:00-05:00"


@pytest.fixture
def set_clock(monkeypatch):
    return lambda instant: monkeypatch.setattr(open_days, "time", datetime.fromisoformat(instant).timestamp)


@pytest.mark.long
def test_a_day_from_before_its_first_trip_until_it_equals_the_run_from_the_file(
    pipeline, collecting, set_clock, tmp_path
):
    settings = {"gtfs": str(shared("wmata/gtfs.zip")), "timezone": "America/New_York"}
    kept, recording = {"keep_columns": ["vehicle.stop_id"]}, shared("wmata/positions.csv.gz")
    recorded = dataset_file(
        tmp_path, name="recorded", kind="transit", source={"path": str(recording), **kept}, **settings
    )
    collector = collecting(source=kept, **settings)
    name = collector.name

    def run_at(instant):
        set_clock(instant)
        run_id = pipeline.steps(collector.file, DAY, force=False)
        return dict(pipeline.rows("SELECT date, state FROM run_days WHERE run_id = %s", run_id))

    assert run_at("2026-02-16 00:01-05:00") == {DAY: "no_service"}

    rows = pd.read_csv(recording, dtype=str)
    collector.send(rows[rows["vehicle.timestamp"].astype(int) < datetime.fromisoformat(NOW).timestamp()].to_csv())
    assert run_at(NOW) == {DAY: "published"}
    trips, scheduled = pipeline.table("trips_performed", name), pipeline.table("scheduled_trips", name)
    under_way = trips[trips["under_way"]]
    assert 10 < len(under_way) == under_way["vehicle_id"].nunique() < len(trips)
    assert not under_way["incomplete"].any()
    assert set(scheduled.loc[scheduled["schedule_trip_end"] > NOW, "status"]) == {"observed", "outside_coverage"}

    with pytest.raises(InputError, match="feed_alive is 1,200, expected at most 900"):
        run_at("2026-02-16 13:20-05:00")

    collector.replay(recorded, shuffle=True, repeat=2)
    assert run_at("2026-02-17 12:00-05:00") == {DAY: "published"}
    pipeline.steps(recorded)
    for table in ("pings", "stop_visits", "trips_performed", "scheduled_trips"):
        ours, theirs = (
            pipeline.table(table, dataset).drop(columns=["source_file_id", "source_row"], errors="ignore")
            for dataset in (name, "recorded")
        )
        assert len(ours) > 100
        pd.testing.assert_frame_equal(ours, theirs)

    counts = pipeline.table("row_counts", name).fillna("").set_index(["stage", "outcome", "reason"])["rows"]
    [(received,)] = pipeline.rows("SELECT sum(rows) FROM collected_requests WHERE dataset = %s", name)
    assert counts["collect", "read", ""] == received > 2 * len(rows)
    assert (
        counts["collect", "kept", ""] == counts["clean", "read", ""] == received - counts["collect", "rejected"].sum()
    )
    warned = "SELECT success FROM quality_results JOIN published_days USING (dataset, date, run_id) WHERE dataset = %s"
    assert pipeline.rows(f"{warned} AND check_name = 'feed_gaps'", name) == [(False,)]


def test_a_scheduled_run_takes_up_the_open_dates_and_those_with_late_pings(pipeline, collecting, set_clock, tmp_path):
    collector = collecting()

    def send(*pings):
        lines = (f"a,2026-03-{time}Z,38.5,-77.25,T,202603{day}\n" for time, day in pings)
        collector.send("vehicle_id,timestamp,lat,lon,trip_id,start_date\n" + "".join(lines))

    def taken_up(instant):
        today = datetime.fromisoformat(instant).date()
        run_id = ledger.begin(load_dataset(collector.file), (today, today), "test", scheduled=True)
        set_clock(instant)
        perform_named(run_id, "transit", "load_reference", "ingest")
        query = "SELECT extract(day FROM date) FROM run_days WHERE run_id = %s AND state = 'running'"
        return {int(day) for (day,) in pipeline.rows(query, run_id)}

    def files():
        folder = home_dir() / "collected" / collector.name
        return {str(path.relative_to(folder)): path.stat().st_ino for path in folder.glob("*/*")}

    send(("10T09:00:00", 10), ("10T12:00:00", 10))
    assert taken_up("2026-03-10 12:01Z") == {10}
    send(("11T08:00:00", 11))
    assert taken_up("2026-03-11 08:01Z") == {10, 11}
    before = files()
    send(("10T09:00:00", 10))
    assert taken_up("2026-03-11 08:06Z") == {11}
    assert files() == before
    send(("11T01:00:00", 10))
    assert taken_up("2026-03-11 08:11Z") == {10, 11}
    assert [name for name, _ in files().items() - before.items()] == ["2026-03-10/hour+25.parquet"]

    # The ping past midnight outlives its service date, and must not replace all that was published of it.
    days_since = (datetime.now(UTC).date() - date(2026, 3, 11)).days
    expiring = dataset_file(tmp_path, collector.file, source={"live": True, "keep_days": days_since})
    expire(load_dataset(expiring), pipeline.database)
    assert taken_up("2026-03-11 08:16Z") == {11}
    assert sorted(files()) == ["2026-03-10/hour+25.parquet", "2026-03-11/hour+08.parquet"]
