"""The wheel in a stock Airflow of its own, which knows the services through Connections alone."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import ExitStack

import httpx
import psutil
import pytest

from tests.driving import Pipeline, dataset_file
from tests.homes import Home, transit_rows, until
from tests.plain_postgres import PlainPostgres
from tests.roads.server import free_port
from tests.s3_server import KEY, SECRET
from tests.shared_data import ROOT, shared
from wayline.database.connection import connect
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.machine.home import cache_dir
from wayline.runtime.programs import install_tools
from wayline.services import processes, state

# Each task reads the DAG file anew, and so gets a home of its own.
DAG_FILE = """
import os, tempfile
os.environ["WAYLINE_HOME"] = tempfile.mkdtemp(dir={homes!r})

from wayline.airflow import add_dags

add_dags(__file__, "datasets")
"""
PARSE = """
import sys
from airflow.dag_processing.dagbag import DagBag

def forbid(event, arguments):
    assert event not in {"socket.connect", "socket.getaddrinfo", "subprocess.Popen", "os.fork"}, (event, arguments)

sys.addaudithook(forbid)
bag = DagBag(sys.argv[1])
assert not bag.import_errors, bag.import_errors
simulate = bag.dags["taxi_cabs"].get_task("simulate").unmap({"index": 0})
print(*sorted(bag.dags), simulate._pre_execute_hook is not None, simulate.queue)
"""


def test_parsing_starts_nothing_and_asks_no_server(user_environment, tmp_path):
    (folder := tmp_path / "dags" / "datasets").mkdir(parents=True)
    (folder.parent / "team.py").write_text(
        'from wayline.airflow import add_dags\nadd_dags(__file__, "datasets", queue="q")'
    )
    nobody = f"127.0.0.1:{free_port()}"
    dataset_file(folder, name="far", kind="transit", source="s3://bucket/*.csv", gtfs=f"http://{nobody}/gtfs.zip")
    dataset_file(folder, name="cabs", kind="taxi", source="a.csv", timezone="UTC")
    dataset_file(folder, name="mistyped", kind="taxis")
    env = user_environment | {"AIRFLOW_HOME": str(tmp_path), "WAYLINE_HOME": str(tmp_path / "home")}
    parsed = subprocess.run([sys.executable, "-c", PARSE, folder.parent], env=env, capture_output=True, text=True)
    assert parsed.stdout.splitlines()[-1:] == ["taxi_cabs team_unreadable transit_far True q"], parsed.stderr
    assert not (tmp_path / "home").exists()


def install(folder):
    """Airflow first. All that it brought is then a constraint, so that wayline can change none of it."""
    tools, python = install_tools() / "bin", folder / "venv/bin/python"
    env = os.environ | {"UV_CACHE_DIR": str(cache_dir() / "uv"), "UV_SYSTEM_CERTS": "1"}
    env |= {"UV_DEFAULT_INDEX": env["PIP_INDEX_URL"]} if "PIP_INDEX_URL" in env else {}

    def uv(*arguments):
        return subprocess.check_output([tools / "uv", *arguments], env=env, cwd=folder, text=True)

    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    uv("venv", "--python", tools / "python", "venv")
    uv("pip", "install", "--python", python, "apache-airflow==3.3.2")
    (folder / "constraints.txt").write_text(uv("pip", "freeze", "--python", python))
    wheel = f"{next(folder.glob('*.whl'))}[pipeline]"
    uv("pip", "install", "--compile-bytecode", "--python", python, "--constraint", "constraints.txt", wheel)
    return python.with_name("airflow")


@pytest.mark.long
def test_a_stock_airflow_publishes_wmata_through_connections_onto_s3(pipeline, s3, tmp_path):
    data, bucket, secret = shared("wmata"), s3.bucket(), secrets.token_hex(16)
    (folder := tmp_path / "airflow/dags/datasets").mkdir(parents=True)
    (tmp_path / "homes").mkdir()
    (folder.parent / "pipelines.py").write_text(DAG_FILE.format(homes=str(tmp_path / "homes")))
    inputs = {"source": str(data / "positions.csv.gz"), "gtfs": str(data / "gtfs.zip")}
    streets = {"path": str(data / "streets.zip"), "name_column": "FULLNAME"}
    file = dataset_file(folder, name="teams", kind="transit", streets=streets, **inputs)
    pipeline.steps(file)
    airflow, port, spark_port = install(tmp_path), free_port(), free_port()
    url = f"http://127.0.0.1:{port}"
    env = {
        "PATH": f"{airflow.parent}:{os.defpath}",
        "HOME": str(tmp_path),
        "AWS_EC2_METADATA_DISABLED": "true",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__PARALLELISM": "2",
        "AIRFLOW__API__BASE_URL": url,
    }
    spark = Home(tmp_path / "spark", pipeline.user_environment, **{addresses.SPARK: "local[*]"})
    spark.env[addresses.SPARK_SECRET] = secret

    with ExitStack() as running, httpx.Client(base_url=url, trust_env=False, timeout=300) as api:
        server = running.enter_context(PlainPostgres())
        running.enter_context(spark.started(tmp_path / "spark.log", "serve", "spark-driver", "--port", spark_port))
        subprocess.run([airflow, "db", "migrate"], env=env, capture_output=True, check=True)
        listening = ["api-server", "--host", "127.0.0.1", "--port", str(port)]
        for part in (listening, ["scheduler", "--skip-serve-logs"], ["dag-processor"]):
            log = running.enter_context((tmp_path / f"{part[0]}.log").open("w"))
            process = psutil.Popen([airflow, *part], env=env, stdout=log, stderr=log)
            running.callback(lambda own=process: processes.kill([own, *own.children(recursive=True)]))
        until(lambda: state.accepts(port), "Airflow")
        api.get("/api/v2/monitor/health")
        login = json.loads((tmp_path / "airflow/simple_auth_manager_passwords.json.generated").read_text())
        token = api.post("/auth/token", json={"username": "admin", "password": login["admin"]}).json()["access_token"]
        api.headers["Authorization"] = f"Bearer {token}"
        assert "no Connection wayline_database" in api.get("/wayline/").text
        database = {
            "host": server.host,
            "port": server.port,
            "login": "admin",
            "password": "admin",
            "schema": "postgres",
        }
        lake = {"path": f"s3://{bucket}/lake", "endpoint_url": s3.endpoint}
        for name, fields in {
            "wayline_database": {"conn_type": "postgres", **database},
            "wayline_spark": {"conn_type": "generic", "host": "127.0.0.1", "port": spark_port, "password": secret},
            "wayline_lake": {"conn_type": "aws", "login": KEY, "password": SECRET, "extra": json.dumps(lake)},
        }.items():
            api.post("/api/v2/connections", json={"connection_id": name, **fields}).raise_for_status()

        dag = "/api/v2/dags/transit_teams"
        until(lambda: api.patch(dag, json={"is_paused": False}).is_success, "the DAG")
        api.post(f"{dag}/dagRuns", json={"dag_run_id": "first", "logical_date": None}).raise_for_status()
        ended = until(
            lambda: {api.get(f"{dag}/dagRuns/first").json()["state"]} - {"queued", "running"}, "the run", 1200, 2
        )
        page = api.get("/wayline/transit_teams/run", params={"id": "first"}).text
        assert (ended, "<h1>Published" in page) == ({"success"}, True), page[-3000:]
        assert transit_rows("teams", server.url()) == transit_rows("teams")
        with connect(server.url()) as theirs:
            for (table,) in pipeline.rows(
                "SELECT DISTINCT table_name FROM day_tables WHERE dataset = 'teams' AND NOT lake_only"
            ):
                assert Pipeline(theirs, {}).table(table, "teams").equals(pipeline.table(table, "teams")), table
        assert "range" in api.get(f"{dag}/details").json()["params"]
    assert Lake(s3.uri(f"{bucket}/lake"), "teams").names("pings")
    assert list(tmp_path.glob("homes/*/lake")) == []
    logs = [*tmp_path.glob("*.log"), *tmp_path.glob("airflow/logs/**/*.log")]
    assert [log for log in logs if secret in (text := log.read_text()) or "signs" in text] == []
