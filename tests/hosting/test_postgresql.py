"""A server that others run: few rights, few connections, few locks, and a pooler."""

import threading
import uuid
from contextlib import ExitStack
from datetime import UTC, date, datetime, timedelta

import psycopg
import pyarrow as pa
import pytest

from tests.driving import dataset_file
from tests.homes import transit_rows, until
from tests.plain_postgres import PGBOUNCER, PlainPostgres
from wayline.database import server as requirements
from wayline.database.catalog import describe
from wayline.database.connection import connect
from wayline.database.days import DayWriter, make_room
from wayline.database.migrations import migrate
from wayline.database.readers import OPEN
from wayline.datasets.files import load_dataset
from wayline.errors import SettingsError
from wayline.machine import addresses
from wayline.reports.steps import report
from wayline.runs import ledger
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit
from wayline.transit.live.store import store
from wayline.upkeep import restore
from wayline.upkeep.backup import write_backup
from wayline.upkeep.removal import Removal

pytestmark = pytest.mark.services
DAY = date(2026, 3, 2)


@pytest.fixture(scope="module")
def server():
    """It has room for a fifth of the locks that default settings give."""
    with PlainPostgres(max_connections=20) as running:
        yield running


@pytest.fixture(scope="module")
def buses(pipeline, tmp_path_factory):
    """A dataset file, and the rows of its two dates in the embedded database."""
    folder, plan = tmp_path_factory.mktemp("buses"), TransitPlan(DAY, days=2, routes=2, trips_per_route=4)
    file = dataset_file(folder, write_transit(City(blocks=6), plan, folder).dataset_file, name="hosted", streets=None)
    pipeline.steps(file)
    return file, transit_rows("hosted")


def new_owner(server, options=""):
    """A role that may only log in, and its database, which belongs to the administrator and has PostGIS."""
    name = f"owner_{uuid.uuid4().hex[:8]}"
    with connect(server.url(), patient=True) as admin:
        admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{name}' {options}")
        admin.execute(f"CREATE DATABASE {name}")
    with connect(server.url(database=name)) as admin, connect(server.url(name, name)) as owner:
        admin.execute("CREATE EXTENSION postgis; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
        with pytest.raises(SettingsError, match="Have its administrator run") as error:
            migrate(owner)
        admin.execute("".join(line for line in str(error.value).splitlines() if line.endswith(";")))
        rights = "SELECT current_setting('is_superuser'), has_database_privilege(current_database(), 'CREATE')"
        assert owner.execute(rights).fetchall() == [("off", False)]
    return name


@pytest.mark.long
def test_an_owner_without_rights_publishes_and_a_reader_sees_later_dates(pipeline, server, buses, monkeypatch):
    owner = new_owner(server)
    monkeypatch.setenv(addresses.DATABASE, url := server.url(owner, owner))
    pipeline.steps(buses[0], DAY)
    assert "CREATE ROLE" in pipeline.command("grant", "qgis", **{addresses.DATABASE: url}).stderr
    with connect(server.url()) as admin:
        admin.execute("CREATE ROLE qgis LOGIN PASSWORD 'qgis'")
    assert pipeline.command("grant", "qgis", **{addresses.DATABASE: url}).returncode == 0
    pipeline.steps(buses[0], DAY + timedelta(1))
    assert transit_rows("hosted") == buses[1]
    with connect(server.url("qgis", owner)) as reader, connect(url) as own:
        for table in OPEN:
            counts = (role.execute(f"SELECT count(*) FROM {owner}.{table}").fetchall() for role in (reader, own))
            assert next(counts) == next(counts), table
        assert (
            reader.execute("SELECT FROM pg_class WHERE relispartition AND has_table_privilege(oid, 'SELECT')").rowcount
            == 0
        )
        assert reader.execute("SELECT FROM geometry_columns WHERE f_table_name = 'pings'").rowcount == 1
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            reader.execute(f"DELETE FROM {owner}.pings")


@pytest.mark.skipif(not PGBOUNCER, reason="needs pgbouncer")
def test_everything_passes_through_pgbouncer_in_transaction_mode(pipeline, server, buses, monkeypatch, tmp_path):
    owner = new_owner(server)
    live = load_dataset(dataset_file(tmp_path, name="pooled", kind="transit", timezone="UTC", source={"live": True}))
    with server.pooled(owner, 4) as port, connect(url := server.url(owner, owner, port)) as database:
        monkeypatch.setenv(addresses.DATABASE, url)
        ledger.look_back(pipeline.steps(buses[0]), "report", report)
        assert transit_rows("hosted") == buses[1]
        for second in range(12):  # Past the number at which psycopg would prepare the statements.
            assert store(
                live, database, f"vehicle_id,time,lat,lon\n1,2026-03-02T10:00:{second:02}Z,52,5".encode()
            ).stored
        assert write_backup(url, tmp_path / "backup.zip").datasets == ["hosted", "pooled"]
        assert database.execute("SELECT FROM pg_locks WHERE locktype = 'advisory'").rowcount == 0


def test_a_run_waits_for_a_connection_and_needs_only_two(pipeline, server, buses, monkeypatch):
    owner = new_owner(server, "CONNECTION LIMIT 2")
    monkeypatch.setenv(addresses.DATABASE, url := server.url(owner, owner))
    with ExitStack() as others:
        for _ in range(2):
            others.enter_context(connect(url))
        refusals = (server.folder / "log").read_text().count("too many connections")

        def leave_after_a_refusal():
            until(lambda: (server.folder / "log").read_text().count("too many connections") > refusals, "a refusal")
            others.close()

        (leaving := threading.Thread(target=leave_after_a_refusal)).start()
        pipeline.steps(buses[0])
        leaving.join()
    assert transit_rows("hosted") == buses[1]


@pytest.mark.parametrize("program", requirements.OLDEST)
def test_an_old_server_is_refused_by_name(server, monkeypatch, program):
    owner = new_owner(server)
    monkeypatch.setitem(requirements.OLDEST, program, (99,))
    with connect(server.url(owner, owner)) as database, pytest.raises(SettingsError, match=rf"has {program} \d.*99 or"):
        migrate(database)


@pytest.mark.long
def test_more_dates_than_locks_are_published_read_restored_and_removed(server, tmp_path, monkeypatch):
    monkeypatch.setenv(addresses.LAKE, str(tmp_path / "lake"))
    days, urls = [DAY + timedelta(days) for days in range(900)], [server.url(*[new_owner(server)] * 2) for _ in "ab"]
    point = {"object_id": "a", "time": datetime.now(UTC), "lon": 5.0, "lat": 52.0, "source_file_id": 1, "source_row": 2}
    rows = pa.RecordBatch.from_pylist([point | {"accuracy_m": 5.0, "extra": "{}", "invented": "path"}])
    totals = "SELECT count(*), count(DISTINCT date) FROM points"
    with connect(urls[0]) as database, connect(urls[1]) as other:
        migrate(database)
        table = describe(database, "points")
        assert table.is_partitioned
        for day in [*days[::2], *days[:200]]:
            make_room(database, [table], "years", [day])
            with database.transaction():
                (writer := DayWriter(database, "years", "run")).replace(table, day, [rows])
                writer.attach()
        assert database.execute(totals).fetchall() == [(550, 550)]
        write_backup(urls[0], tmp_path / "backup.zip")
        with restore.opened(tmp_path / "backup.zip") as opened:
            restore.restore(other, *opened)
        assert other.execute(totals).fetchall() == [(550, 550)]
        dataset = load_dataset(dataset_file(tmp_path, name="years", kind="taxi", timezone="UTC", source="a.csv"))
        Removal(database, dataset, (days[10], days[-11])).perform()
        assert database.execute(totals).fetchall() == [(15, 15)]
