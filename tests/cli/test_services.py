"""Embedded services heal, and leave nothing behind. These need only PostgreSQL; tests/faults has Spark and Airflow."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import psycopg
import pytest

from tests.homes import Home, has_ended, until
from wayline.database.connection import connect

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def second(user_environment, tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("services") / "a second home", user_environment)
    yield home
    home.command("down")


def test_a_killed_database_comes_back_on_its_port_though_a_busy_backend_survived_it(second):
    with second.holding(), connect(url := second.database_url()) as busy, ThreadPoolExecutor() as pool:
        busy.execute("CREATE TABLE kept AS SELECT 7 AS n")
        backend = psutil.Process(busy.info.backend_pid)
        spinning = pool.submit(busy.execute, "DO $$ BEGIN WHILE true LOOP END LOOP; END $$")
        until(lambda: "DO" in " ".join(backend.cmdline()).split(), "the loop")
        second.service("postgres").kill()
        assert isinstance(spinning.exception(300), psycopg.OperationalError)
        with connect(url, patient=True) as database:
            assert database.execute("SELECT n FROM kept").fetchall() == [(7,)]
    assert second.processes() == []


def test_the_services_of_a_killed_command_stop(second):
    with second.holding() as command:
        assert second.listens_on() == {"127.0.0.1"}
        command.kill()
    until(lambda: not second.processes(), "the services to stop")
    assert "PostGIS  stopped" in second.command("status").stdout


def test_stale_pid_and_lock_files_heal_and_a_stranger_with_their_pid_is_left_alone(second):
    with second.holding() as command:
        everything = [second.service("watchdog"), command, *second.processes()]
        for process in everything:  # As a power cut would.
            if not has_ended(process):
                process.kill()
    until(lambda: all(map(has_ended, everything)), "the processes to end")
    services, pid_file = second.folder / "services", second.folder / "postgres" / "data" / "postmaster.pid"
    assert {"users.lock", "change.lock"} <= {path.name for path in services.iterdir()}

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        pid_file.write_text(f"{stranger.pid}\n{pid_file.read_text().partition('\n')[2]}")
        for name in ("postgres", "watchdog", "spark", "airflow-scheduler"):
            (services / f"{name}.process.json").write_text(
                json.dumps({"pid": stranger.pid, "started": 1, "mark": name})
            )
        (services / "up.json").write_text("{}")
        with second.holding(), connect(second.database_url()) as database:
            assert database.execute("SELECT count(*) FROM runs").fetchall() == [(0,)]
            assert sorted(path.name for path in services.glob("*.process.json")) == [
                "postgres.process.json",
                "watchdog.process.json",
            ]
        assert stranger.poll() is None
    assert second.processes() == []


def test_a_new_home_copies_airflows_database_from_one_with_the_same_settings(user_environment, tmp_path):
    start = """
from wayline.database.connection import connect
from wayline.services import postgres, stack

with stack.using(stack.Need.PIPELINE, spark_later=True), connect(postgres.url("airflow")) as database:
    print(*database.execute("SELECT slots, version_num FROM slot_pool, alembic_version").fetchone())
"""

    def new_home(name, **variables):
        home = Home(tmp_path / name, user_environment, **variables)
        return subprocess.check_output([sys.executable, "-c", start], env=home.env, text=True).split()

    usual_slots, version = new_home("usual")
    assert usual_slots != "77"
    for name in ("first", "second"):
        assert new_home(name, AIRFLOW__CORE__DEFAULT_POOL_TASK_SLOT_COUNT="77") == ["77", version]
    assert not (tmp_path / "second/logs/airflow-migrate.log").exists()
