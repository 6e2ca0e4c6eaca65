"""Work on several cores that holds the interpreter's lock, as OSRM's bindings and the simulator do."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection

import pyarrow as pa

MAX_PROCESSES = 8


def cores() -> int:
    """How many processes can work side by side. A daemon may start none."""
    return 1 if multiprocessing.current_process().daemon else min(int(pa.cpu_count()), MAX_PROCESSES)


def in_processes[T, R](function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """The results in order. Starting the processes takes seconds, and they end with this one, however that ends."""
    if (count := min(cores(), len(items))) < 2:
        yield from map(function, items)
        return
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _watch_parent) as pool:
        yield from pool.map(function, items)


class Assistant[T, R]:
    """A process for jobs of a few milliseconds. A pool's threads would wait longer than that for the lock."""

    def __init__(self, prepare: Callable[[], Callable[[T], R]]) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        context.Process(target=_assist, args=(prepare, theirs), daemon=True).start()
        theirs.close()

    def ask(self, job: T) -> None:
        self._pipe.send(job)

    def answer(self) -> R:
        answer: R | Exception = self._pipe.recv()
        if isinstance(answer, Exception):
            raise answer
        return answer


def _assist[T, R](prepare: Callable[[], Callable[[T], R]], pipe: Connection) -> None:
    work = prepare()
    with suppress(EOFError, ConnectionError):
        while True:
            job = pipe.recv()
            try:
                pipe.send(work(job))
            except Exception as error:
                pipe.send(error)


def _watch_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
