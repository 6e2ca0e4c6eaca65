"""Real runs, in a home of their own, whose tasks, Spark and PostgreSQL get SIGKILL. The tests follow on each other."""

import re
import subprocess
import sys
from contextlib import closing

import httpx
import psutil
import pytest
import yaml

from tests.driving import dataset_file
from tests.faults.locks import is_rewriting_pings, lock_table, waiting
from tests.homes import Home, has_ended, task_processes, transit_rows, until
from wayline.database.connection import connect

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def shaken(user_environment, tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("faults") / "a second home", user_environment)
    with home.holding() as home.holder:
        yield home
    home.command("down")


def file_for(home, version):
    """The home's one dataset file, set to read the inputs of this version."""
    folder = version.file.parent
    source = yaml.safe_load(version.file.read_text())["source"]
    source["path"] = str(folder / source["path"])
    return dataset_file(home.folder.parent, version.file, source=source, gtfs=str(folder / "gtfs.zip"))


def query(home, text):
    with connect(home.database_url(), patient=True) as database:
        return database.execute(text).fetchall()


def published(home):
    return transit_rows("shaken", home.database_url())


def kill_task(home, name):
    """Airflow hides its tasks' sockets and variables from users other than root, so its database gives the pid."""
    with connect(home.database_url().rpartition("/")[0] + "/airflow") as airflow:
        [(pid,)] = airflow.execute("SELECT pid FROM task_instance WHERE task_id = %s AND state = 'running'", [name])
    psutil.Process(pid).kill()


def spark_has_a_client(home):
    port = home.recall("spark.port")
    return any(
        (item.laddr.port, item.status) == (port, "ESTABLISHED") for item in home.service("spark").net_connections()
    )


def is_python(process):
    try:
        return process.name().startswith("python")
    except psutil.NoSuchProcess:
        return False


def hold_in_compute(home, gate):
    """Stop Spark's Python workers while the run waits at `gate`, so that `match_trips` cannot end, and let it in.

    Returns the workers, once the task has called Spark.
    """
    waiting(gate)
    # Spark's other children, such as chmod, end at any moment.
    workers = [child for child in home.service("spark").children(recursive=True) if is_python(child)]
    assert workers
    for worker in workers:
        worker.suspend()
    gate.close()
    until(lambda: query(home, "SELECT FROM run_tasks WHERE (task, state) = ('match_trips', 'running')"), "compute")
    until(lambda: spark_has_a_client(home), "Spark")
    return workers


def kill(home, service):
    (process := home.service(service)).kill()
    until(lambda: has_ended(process), f"the end of {service}")


def test_a_run_by_itself_outlives_postgresql_and_spark_dying_during_compute(shaken, versions, tmp_path):
    url, log = shaken.database_url(), tmp_path / "run.log"
    with closing(lock_table(url, "run_days")) as lock, shaken.started(log, "run", file_for(shaken, versions[0])) as run:
        waiting(lock)
        kill(shaken, "postgres")
        with closing(lock_table(url, "quality_results")) as gate:
            workers = hold_in_compute(shaken, gate)
        kill(shaken, "spark")
        assert query(shaken, "SELECT count(*) FROM pings") == [(0,)]
        assert run.wait(300) == 0, log.read_text()
    assert published(shaken) == versions[0].rows
    assert all(map(has_ended, workers))
    # Whether the run starts anew, or only its task does, depends on how soon the database is back.
    assert query(shaken, "SELECT state FROM runs ORDER BY started_at") in ([("failed",), ("success",)], [("success",)])
    assert query(shaken, "SELECT task FROM run_tasks WHERE state = 'running'") == []


def test_spark_starts_only_once_a_task_needs_it(shaken, versions, tmp_path):
    stop = "from wayline.services import spark; spark.stop()"
    subprocess.run([sys.executable, "-c", stop], env=shaken.env, check=True)
    unchanged = shaken.command("run", file_for(shaken, versions[0]))
    assert "Unchanged, so skipped" in unchanged.stdout, unchanged.stderr
    assert not (shaken.folder / "services" / "spark.process.json").exists()
    with (
        closing(lock_table(shaken.database_url(), "quality_results")) as gate,
        shaken.started(log := tmp_path / "run.log", "run", file_for(shaken, versions[1])),
    ):
        waiting(gate)
    assert "Starting Spark" in log.read_text()
    assert query(shaken, "SELECT state FROM run_tasks WHERE task = 'clean' ORDER BY started_at")[-1] == ("success",)


def test_the_task_ends_with_a_command_that_is_killed(shaken, versions, tmp_path):
    with (
        closing(lock_table(shaken.database_url(), "run_days")) as lock,
        shaken.started(tmp_path / "run.log", "run", file_for(shaken, versions[1])) as run,
    ):
        waiting(lock)
        [task] = task_processes(run)
        run.kill()
        until(lambda: has_ended(task), "the end of the task", 60)
    assert published(shaken) == versions[0].rows


def test_under_the_scheduler_every_kill_leaves_the_day_whole_and_retries_complete_it(shaken, versions, tmp_path):
    (old, new), url, log = versions, shaken.database_url(), tmp_path / "run.log"
    up = shaken.command("up", file := file_for(shaken, new))
    assert up.returncode == 0, up.stderr
    shaken.holder.stdin.close()
    assert published(shaken) == old.rows
    with (
        closing(lock_table(url, "quality_results")) as gate,
        closing(lock_table(url, "day_inputs")) as half_way,
        shaken.started(log, "run", file) as run,
    ):
        workers = hold_in_compute(shaken, gate)
        kill_task(shaken, "match_trips")
        for worker in workers:
            worker.resume()
        assert published(shaken) == old.rows

        backend, _ = waiting(half_way)
        assert is_rewriting_pings(half_way, backend)
        kill_task(shaken, "publish")
        backend, _ = waiting(half_way, other_than=backend)
        assert is_rewriting_pings(half_way, backend)
        assert published(shaken) == old.rows
        kill(shaken, "spark")
        kill(shaken, "postgres")
        assert published(shaken) in (old.rows, new.rows)
        assert run.wait(900) == 0, log.read_text()
    assert published(shaken) == new.rows
    attempts = dict(query(shaken, "SELECT task, attempts FROM run_tasks JOIN published_days USING (run_id)"))
    assert (attempts["match_trips"], attempts["publish"]) == (2, 3)

    until(lambda: shaken.command("status").stdout == up.stdout, "every service to be back at its address")
    assert httpx.get(re.search(r"http://\S+", up.stdout)[0] + "/api/v2/dags", trust_env=False).status_code == 401
    assert shaken.listens_on() == {"127.0.0.1"}
    shaken.command("down")
    assert shaken.processes() == []
    assert shaken.command("export", file, "row_counts").stdout.count("\n") > 3
    assert shaken.processes() == []
