"""Where the services are. This is all that the pipeline knows of them, embedded or not."""

import os
import socket
from pathlib import Path
from urllib.parse import unquote, urlsplit

from wayline.errors import ServiceError, SettingsError
from wayline.machine.home import home_dir, private_folder, private_home

DATABASE = "WAYLINE_DATABASE_URL"
SPARK = "WAYLINE_SPARK_MASTER"
LAKE = "WAYLINE_LAKE"
OSRM = "WAYLINE_OSRM_URL"
SPARK_SECRET = "WAYLINE_SPARK_SECRET"
PSEUDONYM_KEY = "WAYLINE_PSEUDONYM_KEY"
SPARK_TOKEN = "SPARK_CONNECT_AUTHENTICATE_TOKEN"
SPARK_BELL = "WAYLINE_SPARK_BELL"
"""Where Spark starts only if it is needed, a file that a task makes to ask for it."""
SPARK_PORTS = {"sc": 15002, "spark": 7077}
SHARED_SESSION = "session_id=00000000-0000-4000-8000-000000000001"
"""With one session for all tasks, Spark's Python workers stay warm."""
PATIENCE_S = 120
"""How long a task waits for a service that may be starting again."""


def database_url() -> str:
    return _required(DATABASE, "a PostgreSQL URL")


def spark_url() -> str:
    return _required(SPARK, "the sc:// address of a Spark Connect server")


def reach_spark(url: str) -> str:
    """This machine's own address on the way to a Connect server, or to the first of the masters that answers."""
    scheme, _, rest = url.partition("://")
    places, problem = rest.partition(";")[0].rstrip("/"), ""
    for address in (urlsplit(f"//{place}") for place in places.split(",")):
        try:
            with socket.create_connection((address.hostname, address.port or SPARK_PORTS[scheme]), timeout=15) as way:
                return str(way.getsockname()[0])
        except ValueError:
            raise SettingsError(f"{SPARK} must look like {scheme}://host:{SPARK_PORTS[scheme]}") from None
        except OSError as error:
            problem = str(error)
    raise ServiceError(f"cannot reach Spark at {places}: {problem}")


def lake_uri() -> str:
    given = os.environ.get(LAKE) or str(home_dir() / "lake")
    return given.rstrip("/") if "://" in given else os.path.abspath(os.path.expanduser(given))  # noqa: PTH100, PTH111


def keep_private() -> None:
    """Close the home to other users, and the lake if it is a folder somewhere else."""
    home, lake = private_home(), lake_uri()
    if lake.startswith("file://"):
        lake = unquote(urlsplit(lake).path)
    if "://" not in lake and not (folder := Path(lake).resolve()).is_relative_to(home):
        private_folder(folder, LAKE, shareable=True)


def osrm_url() -> str | None:
    """None for the embedded engine."""
    return os.environ.get(OSRM) or None


def _required(variable: str, meaning: str) -> str:
    if value := os.environ.get(variable):
        return value
    raise SettingsError(f"{variable} is not set. Use the `wayline` command, which sets it, or set it to {meaning}.")
