"""Starts Spark's Python workers, without two costs that each task would otherwise pay."""

import gc
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder


def _leave_out_archives() -> None:
    """Spark puts its own before the installed PySpark. Every task reads their indexes again, for a quarter second."""
    folders = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    if all(PathFinder.find_spec(name, folders) for name in ("pyspark", "py4j")):
        sys.path[:] = folders
        sys.path_importer_cache.clear()


def _sparing_imports(task: Callable[..., int]) -> Callable[..., int]:
    """Spark collects garbage after every task. Searching all that has been imported would take a tenth of a second."""
    modules = 0

    def run(*arguments: object) -> int:
        nonlocal modules
        result = task(*arguments)
        if len(sys.modules) > modules:
            modules = len(sys.modules)
            gc.collect()
            gc.freeze()
        return result

    return run


if __name__ == "__main__":
    _leave_out_archives()
    from pyspark import daemon

    daemon.worker = _sparing_imports(daemon.worker)
    daemon.manager()
