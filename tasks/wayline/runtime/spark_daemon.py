"""Starts Spark's Python workers on the installed PySpark, without the archives that Spark puts before it on the path.

Every task makes Python read the index of each archive again, once for each package in it, which takes a quarter second.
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
