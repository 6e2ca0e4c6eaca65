"""The addresses of the services, from Airflow's Connections. A variable that is set takes the place of one."""

import os
import re
from dataclasses import replace
from urllib.parse import quote, urlencode

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException
from psycopg.pq import Conninfo

from wayline.errors import ServiceError, SettingsError
from wayline.lake.files import Lake
from wayline.lake.s3 import Store, is_s3
from wayline.machine import addresses

DATABASE, SPARK, LAKE, OSRM = "wayline_database", "wayline_spark", "wayline_lake", "wayline_osrm"
PSEUDONYMS, KEY = "wayline_pseudonyms", addresses.PSEUDONYM_KEY
OTHER_IDENTITIES = ("role_arn", "assume_role_method", "profile_name", "aws_access_key_id", "aws_secret_access_key")
"""Extras of Airflow's connections to AWS. To ignore one would be to use the lake as someone else."""


def database_url() -> str:
    if url := os.environ.get(addresses.DATABASE):
        return url
    found = _required(DATABASE, addresses.DATABASE)
    known = {option.keyword.decode() for option in Conninfo.get_defaults()}
    options = urlencode({name: value for name, value in found.extra_dejson.items() if name in known}, quote_via=quote)
    places = ",".join(_place(host.strip(), found.port or 5432) for host in _host(found).split(","))
    return f"postgresql://{_login(found)}{places}/{quote(found.schema or '', safe='')}?{options}".rstrip("?")


def use_connections() -> None:
    """Set this task's variables. The lake has no default, since tasks may run on different machines."""
    os.environ[addresses.DATABASE] = database_url()
    if not os.environ.get(addresses.SPARK):
        spark = _required(SPARK, addresses.SPARK)
        tls = ";use_ssl=true" if str(spark.extra_dejson.get("use_ssl")).lower() == "true" else ""
        os.environ[addresses.SPARK] = (
            f"sc://{_place(_host(spark).rstrip('/'), spark.port or 15002)}/;{addresses.SHARED_SESSION}{tls}"
        )
        os.environ[addresses.SPARK_SECRET] = spark.password or ""
    if not os.environ.get(addresses.LAKE):
        os.environ[addresses.LAKE] = _lake_uri(_required(LAKE, addresses.LAKE))
    addresses.keep_private()
    if not os.environ.get(KEY) and (key := _optional(PSEUDONYMS)):
        os.environ[KEY] = key.password or ""
    if not os.environ.get(addresses.OSRM) and (osrm := _optional(OSRM)) and (osrm.host or osrm.port):
        scheme = (osrm.host or "").rpartition("://")[0] or osrm.schema or "http"
        host, slash, path = _host(osrm).rstrip("/").partition("/")
        os.environ[addresses.OSRM] = f"{scheme}://{_login(osrm)}{_place(host, osrm.port)}{slash}{path}"


def _lake_uri(found: Connection) -> str:
    """The fields are those of Airflow's connections to AWS, and `path`."""
    extra = found.extra_dejson
    if not (path := extra.get("path")):
        raise SettingsError(f'the Connection {LAKE} needs the extra {{"path": "s3://bucket/prefix"}}')
    if not is_s3(path):
        return str(path)
    if unsupported := [name for name in OTHER_IDENTITIES if extra.get(name)]:
        raise SettingsError(
            f"the Connection {LAKE} has the extra {unsupported[0]}, which wayline does not support. Give keys as its "
            "login and password, or leave those empty and give the role to Airflow's and Spark's machines."
        )
    given = {"endpoint": extra.get("endpoint_url"), "region": extra.get("region_name")}
    store = replace(Store.of(path), **{name: value for name, value in given.items() if value})
    if found.login:
        store = replace(store, key=found.login, secret=found.password or "", token=extra.get("aws_session_token", ""))
    return store.uri


def _login(found: Connection) -> str:
    parts = [found.login or "", *filter(None, [found.password])]
    return ":".join(quote(part, safe="") for part in parts) + "@" if any(parts) else ""


def _host(found: Connection) -> str:
    return str(found.host or "localhost").rpartition("://")[2]


def _place(host: str, port: int | None) -> str:
    """As a URL holds it. `host` is a name or an address, either perhaps with a port, or the folder of a socket."""
    if host.startswith(("/", "@")):
        host = quote(host, safe="")
    elif host.count(":") > 1 and not host.startswith("["):
        host = f"[{quote(host, safe=':')}]"
    host = host.rstrip("/")
    return f"{host}:{port}" if port and not re.search(r":\d+$", host) else host


def _required(name: str, variable: str) -> Connection:
    if found := _found(name):
        return found
    raise ServiceError(
        f"Airflow has no Connection {name}, or its secrets backend did not answer, and {variable} is not set. "
        "See docs/tasks/hosting.md."
    )


def _optional(name: str) -> Connection | None:
    """The lake records that the Connection has been used, so that no later task goes on without it."""
    lake, record = Lake(addresses.lake_uri(), "_checks"), f"connection-{name}.json"
    if lake.store:
        lake.store.reach()
    found, was_used = _found(name), lake.exists(record)
    if found and not was_used:
        lake.write_json(record, True)
    if was_used and not found:
        raise ServiceError(
            f"Airflow gave the Connection {name} before, but not now. Its secrets backend may be failing. "
            "To do without the Connection, keep it with its fields empty."
        )
    return found


def _found(name: str) -> Connection | None:
    """Airflow answers the same for a Connection that is absent and for a secrets backend that has failed."""
    try:
        return Connection.get(name)
    except AirflowNotFoundException:
        return None
