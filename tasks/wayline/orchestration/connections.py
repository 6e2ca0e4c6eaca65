"""The addresses of the services, from Airflow's Connections. A variable that is set takes the place of one."""

import os
from dataclasses import replace
from urllib.parse import quote, urlencode

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException
from psycopg.pq import Conninfo

from wayline import addresses
from wayline.errors import SettingsError
from wayline.s3 import Store, is_s3

DATABASE, SPARK, LAKE, OSRM = "wayline_database", "wayline_spark", "wayline_lake", "wayline_osrm"
PSEUDONYMS, KEY = "wayline_pseudonyms", addresses.PSEUDONYM_KEY


def database_url() -> str:
    if url := os.environ.get(addresses.DATABASE):
        return url
    found = _required(DATABASE, addresses.DATABASE)
    login = ":".join(quote(part, safe="") for part in (found.login or "", found.password) if part is not None)
    known = {option.keyword.decode() for option in Conninfo.get_defaults()}
    options = urlencode({name: value for name, value in found.extra_dejson.items() if name in known}, quote_via=quote)
    return f"postgresql://{login}@{_place(found, 5432)}/{quote(found.schema or '', safe='')}?{options}".rstrip("?")


def use_connections() -> None:
    """Set this task's variables. The lake has no default, since tasks may run on different machines."""
    os.environ[addresses.DATABASE] = database_url()
    if not os.environ.get(addresses.SPARK):
        spark = _required(SPARK, addresses.SPARK)
        tls = ";use_ssl=true" if str(spark.extra_dejson.get("use_ssl")).lower() == "true" else ""
        os.environ[addresses.SPARK] = f"sc://{_place(spark, 15002)}/;{addresses.SHARED_SESSION}{tls}"
        os.environ[addresses.SPARK_SECRET] = spark.password or ""
    if not os.environ.get(addresses.LAKE):
        os.environ[addresses.LAKE] = _lake_uri(_required(LAKE, addresses.LAKE))
    if not os.environ.get(KEY) and (key := _optional(PSEUDONYMS)):
        os.environ[KEY] = key.password or ""
    if not os.environ.get(addresses.OSRM) and (osrm := _optional(OSRM)):
        scheme = (osrm.host or "").rpartition("://")[0] or osrm.schema or "http"
        os.environ[addresses.OSRM] = f"{scheme}://{_place(osrm)}"


def _lake_uri(found: Connection) -> str:
    """The fields are those of Airflow's connections to AWS, and `path`."""
    extra = found.extra_dejson
    if not (path := extra.get("path")):
        raise SettingsError(f'the Connection {LAKE} needs the extra {{"path": "s3://bucket/prefix"}}')
    if not is_s3(path):
        return str(path)
    given = {"endpoint": extra.get("endpoint_url"), "region": extra.get("region_name")}
    store = replace(Store.of(path), **{name: value for name, value in given.items() if value})
    if found.login:
        store = replace(store, key=found.login, secret=found.password or "", token=extra.get("aws_session_token", ""))
    return store.uri


def _place(found: Connection, port: int | None = None) -> str:
    host, port = (found.host or "localhost").rpartition("://")[2].rstrip("/"), found.port or port
    return f"{host}:{port}" if port and not host.rpartition(":")[2].isdigit() else host


def _required(name: str, variable: str) -> Connection:
    if found := _optional(name):
        return found
    raise SettingsError(f"Airflow has no Connection {name}, and {variable} is not set. See docs/own-airflow.md.")


def _optional(name: str) -> Connection | None:
    try:
        return Connection.get(name)
    except AirflowNotFoundException:
        return None
