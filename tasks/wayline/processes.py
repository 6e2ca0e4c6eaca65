"""Work on several cores that holds the interpreter's lock, as OSRM's bindings and the simulator do."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor

import pyarrow as pa

MAX_PROCESSES = 8


def in_processes[T, R](function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """The results in order. Starting the processes takes seconds, and they end with this one, however that ends."""
    if (count := min(pa.cpu_count(), MAX_PROCESSES, len(items))) < 2 or multiprocessing.current_process().daemon:
        yield from map(function, items)
        return
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _watch_parent) as pool:
        yield from pool.map(function, items)


def _watch_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
