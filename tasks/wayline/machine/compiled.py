"""The one way in which kernels are compiled, and the one place that uses more of Numba than it documents."""

import fcntl
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import cast

import numba
import numpy as np
from numba.core import event

from wayline.machine.home import PACKAGE

IS_TRIED = numba.__version__.startswith("0.68.")
"""With any other Numba, only its public interface is used. Results are the same, and come more slowly."""
LOCATORS = f"{__name__}.Portable,InTreeCacheLocator,UserWideCacheLocator"

if IS_TRIED:
    from numba.core.caching import UserProvidedCacheLocator

    class Portable(UserProvidedCacheLocator):
        """Numba names a cache after the source's absolute path, and each Spark executor unpacks it somewhere new."""

        @classmethod
        def get_suitable_cache_subpath(cls, py_file: str) -> str:
            return "_".join(Path(py_file).resolve().parent.relative_to(PACKAGE.parent).parts)


class _OneCompilerAtATime(event.Listener):
    """A process waits while another compiles for the same cache, and then finds the kernels there.

    A cache that cannot be locked is merely filled twice.
    """

    def __init__(self, cache: Path) -> None:
        self._cache, self._threads = cache, threading.RLock()
        self._depth, self._held = 0, list[int]()

    def on_start(self, started: event.Event) -> None:
        self._threads.acquire()
        self._depth += 1
        with suppress(OSError):
            if self._depth == 1:
                self._cache.mkdir(parents=True, exist_ok=True)
                self._held.append(os.open(self._cache, os.O_RDONLY))
                fcntl.flock(self._held[0], fcntl.LOCK_SH)
            elif started.kind == "numba:compile" and self._held:
                fcntl.flock(self._held[0], fcntl.LOCK_EX)

    def on_end(self, ended: event.Event) -> None:
        self._depth -= 1
        if self._held and not self._depth:
            os.close(self._held.pop())
        self._threads.release()


if _cache := os.environ.get("NUMBA_CACHE_DIR"):
    event.register("numba:compiler_lock", _listener := _OneCompilerAtATime(Path(_cache)))
    event.register("numba:compile", _listener)


def compiled[F: Callable[..., object]](function: F) -> F:
    """Compile with Numba on first use, and keep the machine code on disk for other processes."""
    return _compile(function, counts_references=True)


def compiled_lean[F: Callable[..., object]](function: F) -> F:
    """For a function that creates no array and is called for each row.

    Numba would count references to every array among its arguments, which can cost more than its work.
    """
    return _compile(function, counts_references=False)


def compiled_inline[F: Callable[..., object]](function: F) -> F:
    """For a lean function that is so short that passing its arrays would cost more than its work."""
    return _compile(function, counts_references=False, forceinline=True)


def _compile[F: Callable[..., object]](function: F, counts_references: bool, forceinline: bool = False) -> F:
    options = {"cache": True, "nogil": True, "error_model": "numpy", "forceinline": forceinline}
    if not IS_TRIED:
        return cast(F, numba.njit(**options)(function))
    usual, numba.config.CACHE_LOCATOR_CLASSES = numba.config.CACHE_LOCATOR_CLASSES, LOCATORS
    try:
        return cast(F, numba.njit(**options, _nrt=counts_references)(function))
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = usual


YES, NO, ZERO = cast(bool, np.True_), cast(bool, np.False_), cast(int, np.int64(0))
"""Numba compiles a function again for each literal that it is called with. These are none."""
