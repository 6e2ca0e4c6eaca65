"""docker/, as far as it can be checked without a Docker engine."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import typer

from tests.shared_data import ROOT
from wayline.cli.commands import COMMANDS, build
from wayline.machine.home import cache_dir
from wayline.runtime.programs import install_prefix

SECRETS = {"POSTGRES_PASSWORD": "one", "WAYLINE_SPARK_SECRET": "two", "WAYLINE_AIRFLOW_PASSWORD": "three"}


@pytest.fixture
def config(tmp_path):
    """Runs `docker-compose config` on the example's variables, with these filled in."""
    program = install_prefix("compose", "docker-compose", cache_dir()) / "bin" / "docker-compose"

    def run(**given):
        lines = [f"{name}={value}" for name, value in {"WAYLINE_DATASETS": tmp_path, **given}.items()]
        (tmp_path / "env").write_text("\n".join([(ROOT / "docker/.env.example").read_text(), *lines]))
        command = [
            program,
            "-f",
            ROOT / "docker/compose.yaml",
            "--env-file",
            tmp_path / "env",
            "config",
            "--format=json",
        ]
        env = {"PATH": os.defpath, "HOME": str(tmp_path)}
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)

    return run


def test_the_compose_file_is_valid_and_its_commands_are_waylines(config):
    result = config(**SECRETS, COMPOSE_PROFILES="osrm", WAYLINE_ROADS="city.osm.pbf")
    assert (result.returncode, result.stderr) == (0, "")
    services = json.loads(result.stdout)["services"]
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", ())] == ["127.0.0.1"] * 2
    assert services["airflow-scheduler"]["environment"]["WAYLINE_OSRM_URL"] == "http://osrm:5000"
    assert {service["platform"] for service in services.values()} == {"linux/amd64"}
    mounts = {name: {own["target"]: own for own in service["volumes"]} for name, service in services.items()}
    assert Path(mounts["spark-driver"]["/var/lib/wayline/spark.conf"]["source"]).is_file()
    assert {mounts[name]["/var/cache/wayline/graphs"]["type"] for name in ("osrm", "airflow-scheduler")} == {"volume"}
    del services["postgis"]
    assert len(services) == 8
    serve = typer.main.get_command(build(COMMANDS)).commands["serve"]
    for name, service in services.items():
        assert service["command"][0] == "serve"
        assert serve.make_context("serve", service["command"][1:]).params["role"] == name


def test_the_pseudonym_key_and_the_keys_for_s3_reach_the_tasks(config):
    given = {"WAYLINE_PSEUDONYM_KEY": "four", "AWS_ACCESS_KEY_ID": "five", "AWS_SECRET_ACCESS_KEY": "six"}
    services = json.loads(config(**SECRETS, **given).stdout)["services"]
    variables = services["airflow-scheduler"]["environment"]
    assert given.items() <= variables.items()
    assert variables["AWS_ENDPOINT_URL"] is None  # An empty one would be taken for an address.
    assert not given.keys() & services["spark-worker"]["environment"].keys()


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(config, missing):
    result = config(**{name: value for name, value in SECRETS.items() if name != missing})
    assert result.returncode != 0
    assert missing in result.stderr


def test_the_image_copies_files_that_exist():
    copies = re.findall(r"^COPY (.+) \S+$", (ROOT / "docker/Dockerfile").read_text(), re.MULTILINE)
    sources = " ".join(copies).split()
    assert {"wayline", "tasks", "config", "dags", "expectations", "sql"} <= set(sources)
    assert [source for source in sources if not (ROOT / source).exists()] == []
