"""Work on several cores that holds the interpreter's lock, as OSRM's bindings and the simulator do."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

MAX_PROCESSES = 8


def cores() -> int:
    """How many processes can work side by side. A daemon may start none."""
    return 1 if multiprocessing.current_process().daemon else min(int(pa.cpu_count()), MAX_PROCESSES)


@contextmanager
def processes(frees_memory: bool = False) -> Iterator[Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]]:
    """A `map` on all cores. Its processes take seconds to start, and end with this one, however that ends.

    To free its memory, a process ends after one item.
    """
    if cores() < 2:
        yield map
        return
    context, items = multiprocessing.get_context("spawn"), 1 if frees_memory else None
    with ProcessPoolExecutor(cores(), context, _watch_parent, max_tasks_per_child=items) as pool:
        yield pool.map


def in_parts(function: Callable[..., np.ndarray], columns: Sequence[np.ndarray], rows: int) -> np.ndarray:
    """The function of whole columns, computed on the cores in parts of at most so many rows."""
    if len(columns[0]) <= rows:
        return function(*columns)
    count = cores() * -(-len(columns[0]) // (cores() * rows))
    parts = list(zip(*(np.array_split(column, count) for column in columns), strict=True))
    with processes() as mapped:
        return np.concatenate(list(mapped(partial(_applied, function), parts)))


def _applied(function: Callable[..., np.ndarray], arguments: Sequence[np.ndarray]) -> np.ndarray:
    return function(*arguments)


def _watch_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
