"""Starts Spark's own daemon of Python workers, from the installed PySpark.

Spark puts its archives before that. Every task would read their indexes again, for a quarter of a second.
"""

import runpy
import sys
from importlib.machinery import PathFinder

if __name__ == "__main__":
    folders = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    if all(PathFinder.find_spec(name, folders) for name in ("pyspark", "py4j")):
        sys.path[:] = folders
        sys.path_importer_cache.clear()
    runpy.run_module("pyspark.daemon", run_name="__main__", alter_sys=True)
