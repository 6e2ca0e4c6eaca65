"""Where the services are. This is all that the pipeline knows of them, embedded or not."""

import os

from wayline.errors import SettingsError
from wayline.home import home_dir

DATABASE = "WAYLINE_DATABASE_URL"
SPARK = "WAYLINE_SPARK_MASTER"
LAKE = "WAYLINE_LAKE"
OSRM = "WAYLINE_OSRM_URL"


def database_url() -> str:
    return _required(DATABASE, "a PostgreSQL URL")


def spark_url() -> str:
    return _required(SPARK, "the sc:// address of a Spark Connect server")


def lake_uri() -> str:
    given = os.environ.get(LAKE) or str(home_dir() / "lake")
    return given.rstrip("/") if "://" in given else os.path.abspath(os.path.expanduser(given))  # noqa: PTH100, PTH111


def osrm_url() -> str | None:
    """None for the embedded engine."""
    return os.environ.get(OSRM) or None


def _required(variable: str, meaning: str) -> str:
    if value := os.environ.get(variable):
        return value
    raise SettingsError(f"{variable} is not set. Use the `wayline` command, which sets it, or set it to {meaning}.")
