"""All that wayline uses of PySpark beyond its public interface. pyproject.toml pins the version.

As a program, it starts Spark's own daemon of Python workers from the installed PySpark. Spark puts its archives before
that, and every task would read their indexes again, for a quarter of a second.
"""

import atexit
import logging
import runpy
import sys
from importlib.machinery import PathFinder
from typing import Any

TRIED_WITH = "4.1.4"


def adjust_client(spark: Any, is_shared: bool) -> None:
    """The client would try a lost server for ten minutes, and end at exit a session that others use."""
    from pyspark.sql.connect.client.retries import DefaultPolicy

    spark.client.set_retry_policies([DefaultPolicy(max_retries=5, max_backoff=4000)])
    spark.release_session_on_close = not is_shared
    atexit.register(_leave_quietly, spark.client)


def spark_schema(arrow: Any) -> Any:
    from pyspark.sql.pandas.types import from_arrow_schema

    return from_arrow_schema(arrow)


def arrow_schema(spark: Any) -> Any:
    from pyspark.sql.pandas.types import to_arrow_schema

    return to_arrow_schema(spark)


def _leave_quietly(client: Any) -> None:
    """At exit the client calls the server about a cache that we never use. The server may have gone by then."""
    client.set_retry_policies([])
    logging.getLogger("pyspark.sql.connect.logging").disabled = True


if __name__ == "__main__":
    folders = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    if all(PathFinder.find_spec(name, folders) for name in ("pyspark", "py4j")):
        sys.path[:] = folders
        sys.path_importer_cache.clear()
    runpy.run_module("pyspark.daemon", run_name="__main__", alter_sys=True)
