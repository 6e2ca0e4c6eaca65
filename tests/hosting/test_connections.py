"""Airflow's Connections as addresses, from a secrets backend that may fail."""

import json
import os
from unittest.mock import patch

import pytest
from psycopg.conninfo import conninfo_to_dict

from wayline.errors import ServiceError, SettingsError
from wayline.machine import addresses

VARIABLES = (addresses.DATABASE, addresses.SPARK, addresses.LAKE, addresses.OSRM, addresses.PSEUDONYM_KEY)


@pytest.fixture
def task(tmp_path):
    """Starts a task with these Connections, and gives its variables. The backend fails on one that is None."""

    def start(**given):
        with patch.dict(os.environ, {"WAYLINE_HOME": str(tmp_path / "home")}):
            os.environ.setdefault("AIRFLOW_HOME", str(tmp_path / "airflow"))
            from wayline.orchestration.connections import use_connections

            for name in VARIABLES:
                os.environ.pop(name, None)
            lake = {"extra": {"path": str(tmp_path / "lake")}}
            for name, fields in (
                {"database": {"host": "db"}, "spark": {"host": "spark"}, "lake": lake} | given
            ).items():
                text = "{cut short" if fields is None else json.dumps({"conn_type": "generic", **fields})
                os.environ[f"AIRFLOW_CONN_WAYLINE_{name.upper()}"] = text
            use_connections()
            return {name: os.environ.get(name) for name in VARIABLES}

    return start


def test_a_connection_that_the_backend_failed_to_give_is_asked_for_again(task):
    with pytest.raises(ServiceError, match="no Connection wayline_database, or its secrets backend"):
        task(database=None)


@pytest.mark.parametrize(
    ("name", "fields", "variable"),
    [("osrm", {"host": "osrm"}, addresses.OSRM), ("pseudonyms", {"password": "a key"}, addresses.PSEUDONYM_KEY)],
)
def test_no_task_goes_on_without_a_connection_that_earlier_ones_had(task, name, fields, variable):
    assert not task()[variable]
    assert task(**{name: fields})[variable]
    with pytest.raises(ServiceError, match=f"gave the Connection wayline_{name} before"):
        task(**{name: None})
    assert not task(**{name: {}})[variable]


@pytest.mark.parametrize(
    ("host", "hosts", "ports"),
    [
        ("/var/run/postgresql", "/var/run/postgresql", "6432"),
        ("2001:db8::1", "2001:db8::1", "6432"),
        ("[::1]:5433", "::1", "5433"),
        ("one,two:5433", "one,two", "6432,5433"),
    ],
)
def test_any_host_reaches_libpq_as_it_was_given(task, host, hosts, ports):
    fields = {"host": host, "port": 6432, "login": "a@b", "password": "c/d", "schema": "geo"}
    found = conninfo_to_dict(task(database=fields)[addresses.DATABASE])
    assert found == {"host": hosts, "port": ports, "user": "a@b", "password": "c/d", "dbname": "geo"}


def test_spark_and_osrm_take_ipv6_and_osrm_a_path_and_a_login(task):
    found = task(
        spark={"host": "::1"}, osrm={"host": "https://maps/osrm/", "port": 8443, "login": "a", "password": "b"}
    )
    assert found[addresses.SPARK].startswith("sc://[::1]:15002/")
    assert found[addresses.OSRM] == "https://a:b@maps:8443/osrm"
    assert task(osrm={"host": "::1", "port": 5000})[addresses.OSRM] == "http://[::1]:5000"


def test_a_role_is_refused_rather_than_ignored(task):
    extra = {"path": "s3://bucket/lake", "endpoint_url": "http://127.0.0.1:9", "role_arn": "arn:aws:iam::1:role/a"}
    with pytest.raises(SettingsError, match="role_arn, which wayline does not support"):
        task(lake={"login": "made", "password": "up", "extra": extra})


def test_a_task_closes_its_home_and_its_lake(task, tmp_path):
    folders = [tmp_path / "home", tmp_path / "lake"]
    for folder in folders:
        folder.mkdir(0o755)
    task()
    assert [folder.stat().st_mode & 0o077 for folder in folders] == [0, 0]
