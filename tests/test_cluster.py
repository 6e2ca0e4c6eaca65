"""A real Spark standalone master with two workers on loopback, and a database that the home does not own."""

import gc
import secrets
import weakref
from contextlib import ExitStack
from datetime import date

import pytest

from tests.driving import dataset_file
from tests.homes import Home, transit_rows, until
from tests.roads.server import free_port
from wayline.errors import SettingsError
from wayline.keyed import workers
from wayline.keyed.spark import session
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.services import state
from wayline.synthetic.city import City
from wayline.synthetic.residents import write_districts
from wayline.synthetic.transit import TransitPlan, write_transit


@pytest.mark.long
def test_a_cluster_and_an_external_database_give_the_local_results(pipeline, empty_database, tmp_path):
    city, port, secret = City(blocks=6), free_port(), secrets.token_hex(16)
    base = write_transit(city, TransitPlan(date(2026, 3, 2), routes=2, trips_per_route=4), tmp_path).dataset_file
    write_districts(city, tmp_path / "districts.geojson")
    file = dataset_file(tmp_path, base, name="clustered", tiles={"path": "districts.geojson", "id_column": "id"})

    cluster = {addresses.SPARK: f"spark://127.0.0.1:{port}", "WAYLINE_SPARK_SECRET": secret}
    external = {addresses.DATABASE: empty_database, addresses.LAKE: str(tmp_path / "lake")}
    master, *machines = (
        Home(tmp_path / name, pipeline.user_environment, SPARK_WORKER_CORES="1", **cluster)
        for name in ("master", "worker-1", "worker-2")
    )
    home = Home(tmp_path / "home", pipeline.user_environment, **cluster, **external)
    refused = home.command("run", file)
    assert (refused.returncode, f"cannot reach Spark at 127.0.0.1:{port}" in refused.stderr) == (1, True)

    with ExitStack() as running:
        running.enter_context(master.started(tmp_path / "master.log", "serve", "spark-master", "--port", port))
        until(lambda: state.accepts(port), "the master")
        for machine in machines:
            running.enter_context(machine.started(machine.folder.with_suffix(".log"), "serve", "spark-worker"))
        result = home.command("run", file)
        assert result.returncode == 0, result.stdout + result.stderr
        assert [machine.listens_on() for machine in (master, *machines)] == [{"127.0.0.1"}] * 3

    for machine in machines:
        [log] = machine.folder.glob("spark-work/*/*/stderr")
        assert "Finished task" in log.read_text()
        assert (log.parent / "wayline-code" / "wayline" / "keys.py").exists()
    logs = [*tmp_path.glob("*.log"), *tmp_path.glob("*/spark-work/*/*/std*"), *home.folder.glob("logs/*")]
    assert [log for log in logs if secret in log.read_text()] == []
    pipeline.steps(file)
    local = transit_rows("clustered")
    assert transit_rows("clustered", empty_database) == local
    assert "northwest" in local["od_flow_parts"]


def test_a_worker_that_lacks_something_is_named_with_the_reason(spark, tmp_path, monkeypatch):
    """The workers here are the embedded server's, and it is the task's side that differs."""
    releases = {"numba": "0.1.0", "no-such-package": "1.0"}
    monkeypatch.setattr(workers, "releases", lambda: releases)
    monkeypatch.setattr(workers, "code_version", lambda: "0.0.1")
    with pytest.raises(SettingsError) as error:
        workers.inspect(spark, Lake(str(tmp_path), "_checks"), "seen-by-no-worker.parquet", 2)
    lines = str(error.value).splitlines()
    reasons = ("cannot use the lake", "instead of 0.1", "instead of 0.0.1", "lacks no-such-package")
    assert [reason in line for reason, line in zip(reasons, lines, strict=True)] == [True] * 4, lines


def test_a_replaced_session_is_never_left_to_the_garbage_collector(services, monkeypatch):
    monkeypatch.setenv(addresses.SPARK, f"{services[addresses.SPARK]};user_agent=replaced")
    first = weakref.ref(session())
    first().stop()
    assert session().range(3).count() == 3
    gc.collect()
    assert first() not in (None, session())


def test_the_cores_are_counted(spark):
    assert workers.cores(spark) == spark.range(1 << 20).selectExpr("spark_partition_id()").distinct().count()
