"""After a removal, the tables are those of a dataset that never had the dates."""

from datetime import UTC, date, datetime, timedelta

import pytest

from tests.driving import dataset_file
from wayline.cli.upkeep import remove
from wayline.datasets.files import load_dataset
from wayline.errors import InputError, SettingsError
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.machine.home import home_dir
from wayline.reports.files import report_file
from wayline.reports.steps import report
from wayline.runs import ledger
from wayline.synthetic.city import City
from wayline.synthetic.residents import ResidentsPlan, write_residents
from wayline.synthetic.transit import TransitPlan, write_transit
from wayline.taxi.streaming.live import feeds
from wayline.transit.live.store import store
from wayline.upkeep.erasure import Erasure
from wayline.upkeep.removal import Removal

DAYS = [date(2026, 3, 2) + timedelta(days) for days in range(5)]
TABLES = ("points", "stays", "moves", "od_flow_parts", "tile_flow_parts", "motif_parts", "row_counts", "object_days")


@pytest.fixture(scope="module")
def phones(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phones")
    return write_residents(City(blocks=6), ResidentsPlan(DAYS[0], days=5, residents=5, interval_s=600), folder)


@pytest.mark.long
def test_the_neighbours_of_removed_dates_are_mended(pipeline, phones):
    whole, never = (
        dataset_file(phones.dataset_file.parent, phones.dataset_file, name=name, min_objects=1)
        for name in ("thinned", "never")
    )
    ledger.look_back(pipeline.steps(whole), "report", report)
    before, dataset = pipeline.table("stays", "thinned"), load_dataset(whole)
    pipeline.database.execute("CREATE TABLE an_analysts_copy AS SELECT * FROM stays WHERE dataset = 'thinned'")

    told = pipeline.command("remove", whole, "--date", DAYS[2])
    assert "would be mended. Add --yes" in told.stdout, told.stderr
    assert f"{(before['date'] == DAYS[2]).sum():,}  rows of stays" in told.stdout
    assert pipeline.table("stays", "thinned").equals(before)

    done = pipeline.command("remove", whole, "--date", DAYS[2], "--yes")
    assert "Removed. Mended 2026-03-0" in done.stdout, done.stderr
    for day in (DAYS[0], DAYS[-1]):
        assert Removal(pipeline.database, dataset, (day, day)).perform()
    for day in (DAYS[1], DAYS[3]):
        pipeline.steps(never, day)
    for table in TABLES:
        assert pipeline.table(table, "thinned").equals(pipeline.table(table, "never")), table
    assert not pipeline.table("stays", "never").equals(before[before["date"].isin(DAYS[1::2])].reset_index(drop=True))
    kept = {str(day) for day in DAYS[1::2]}
    assert {path.name for path in (home_dir() / "lake/thinned").glob("[!_]*/*")} == kept
    assert {path.stem for path in report_file("thinned", DAYS[0]).parent.iterdir()} == kept
    assert {
        day for (day,) in pipeline.rows("SELECT date::text FROM quality_calendar WHERE dataset = 'thinned'")
    } == kept

    pipeline.steps(whole, force=False)
    assert pipeline.table("stays", "thinned").equals(before)

    (everything := Removal(pipeline.database, dataset, None)).perform()
    assert (everything.rows(), everything.lake_sizes(), everything.reports()) == ({}, [], [])
    assert pipeline.rows("SELECT FROM runs WHERE dataset = 'thinned'") == []
    assert pipeline.rows("SELECT count(*) FROM an_analysts_copy") == [(len(before),)]
    assert len(pipeline.table("stays", "never"))
    pipeline.database.execute("DROP TABLE an_analysts_copy")


def test_a_run_in_a_queue_is_waited_for_or_else_loses_its_dates(pipeline, phones):
    file = dataset_file(phones.dataset_file.parent, phones.dataset_file, name="waited-for")
    run_id, database, dataset = pipeline.steps(file, until="ingest"), pipeline.database, load_dataset(file)

    def wait(minutes):
        values = {"by": timedelta(minutes=minutes), "id": run_id}
        for table, ended in (("runs", "alive_at"), ("run_tasks", "finished_at")):
            earlier = f"started_at = started_at - %(by)s, {ended} = {ended} - %(by)s"
            database.execute(f"UPDATE {table} SET {earlier} WHERE run_id = %(id)s", values)

    for minutes in (0, 10):
        wait(minutes)
        for change in (Removal(database, dataset, None), Erasure.of(database, dataset, "anybody")):
            with pytest.raises(SettingsError, match="at work"):
                change.perform()
    wait(10)
    Removal(database, dataset, (DAYS[0], DAYS[0])).perform()
    assert ledger.perform(run_id, "clean", lambda run: "cleaned") == "nothing to do"
    with pytest.raises(InputError, match="changed while this run waited"):
        ledger.finish(run_id)
    Removal(database, dataset, None).perform()
    with pytest.raises(InputError, match="has been removed since"):
        ledger.perform(run_id, "clean", lambda run: "cleaned")


def test_only_copies_stay_unless_they_are_named(pipeline, tmp_path, capsys):
    plan = TransitPlan(DAYS[0], routes=1, trips_per_route=3, file_format="csv")
    recording = write_transit(City(blocks=4), plan, tmp_path).dataset_file
    file = dataset_file(tmp_path, recording, name="heard", streets=None, source={"live": True})
    dataset, database, day = load_dataset(file), pipeline.database, str(DAYS[0])
    store(dataset, database, next((tmp_path / "positions").iterdir()).read_bytes())
    lake, versions = Lake(addresses.lake_uri(), "heard"), "_gtfs_downloads/a/0f"
    lake.write_json(versions, "a GTFS of last year")

    def counts():
        return [len(pipeline.table(table, "heard")) for table in ("pings", "collected_pings")]

    pipeline.steps(file)
    published, collected = counts()
    assert published > 0
    database.execute("UPDATE collected_counts SET expired = true WHERE dataset = 'heard'")
    for dates in ([day], []):
        with pytest.raises(SettingsError, match=f"{day} have expired, so the published rows are the only copy"):
            remove(file, *dates, yes=True)
    database.execute("UPDATE collected_counts SET expired = false WHERE dataset = 'heard'")

    remove(file, day, yes=True)
    assert counts() == [0, collected]
    assert "publishes them again, for as long as the collected pings are kept" in capsys.readouterr().out
    pipeline.steps(file, force=False)
    assert counts() == [published, collected]
    remove(file, yes=True)
    assert (counts(), lake.names("")) == ([0, collected], ["_gtfs_downloads"])
    remove(file, yes=True, collected=True)
    assert "no run can publish these dates again" in capsys.readouterr().out
    assert (counts(), lake.exists(versions)) == ([0, 0], True)
    remove(file, yes=True, gtfs_versions=True)
    assert not lake.exists("")


def test_retention_and_removal_reach_the_live_tables(database, tmp_path):
    now = datetime.now(UTC)
    for name, age in (("cabs", 0), ("cabs", 5), ("cabs", 40), ("cabs:trial", 40), ("other-cabs", 40)):
        row = {"name": name, "id": str(age), "time": now - timedelta(age), "line": "SRID=4326;LINESTRING(0 0,1 1)"}
        for statement in (
            "live_requests VALUES (%(name)s, %(id)s, 1, 'assigned', NULL, 1, %(time)s)",
            "live_assignments VALUES (%(name)s, %(id)s, 1, 't', %(time)s, %(time)s, %(time)s, %(line)s)",
            "live_plans VALUES (%(name)s, %(id)s, DEFAULT, 0, %(time)s, '[]', ST_Force3DM(%(line)s::geometry))",
            "live_batches VALUES (%(name)s, %(id)s, 1, 's', 'index', %(time)s, 1, 1, 1, 1, 0)",
        ):
            database.execute(f"INSERT INTO {statement}", row)

    def left():
        query = "SELECT array_agg(dataset ORDER BY dataset) FROM live_{} WHERE dataset LIKE '%cabs%'"
        tables = ("requests", "assignments", "plans", "batches")
        [names] = {tuple(database.execute(query.format(table)).fetchone()[0]) for table in tables}
        return names

    file = dataset_file(tmp_path, name="cabs", kind="taxi", timezone="UTC", source={"live": True}, retention_days=30)
    for feed in feeds(dataset := load_dataset(file)):
        feed.tend(database)
    assert left() == ("cabs", "cabs", "other-cabs")
    Removal(database, dataset, None).perform()
    assert left() == ("cabs", "cabs", "other-cabs")
    Removal(database, dataset, ((now - timedelta(5)).date(),) * 2, collected=True).perform()
    assert left() == ("cabs", "other-cabs")
