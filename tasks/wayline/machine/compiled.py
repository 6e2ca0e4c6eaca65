"""The one way in which kernels are compiled, and the one place that uses more of Numba than it documents."""

import fcntl
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import cast

import numba
import numpy as np

from wayline.machine.home import PACKAGE

IS_TRIED = numba.__version__.startswith("0.68.")
"""With any other Numba, only its public interface is used. Results are the same, and come more slowly."""
LOCATORS = f"{__name__}.Portable,InTreeCacheLocator,UserWideCacheLocator"

if IS_TRIED:
    from numba.core.caching import UserProvidedCacheLocator
    from numba.core.compiler_lock import global_compiler_lock

    class Portable(UserProvidedCacheLocator):
        """Numba names a cache after the source's absolute path, and each Spark executor unpacks it somewhere new."""

        @classmethod
        def get_suitable_cache_subpath(cls, py_file: str) -> str:
            return "_".join(Path(py_file).resolve().parent.relative_to(PACKAGE.parent).parts)


def _compile_alone(compile_for: Callable[[object], object], lock: Path, signature: object) -> object:
    """A process waits while another compiles the same kernel, and then finds it in the cache.

    A cache that cannot be locked is merely filled twice.
    """
    with global_compiler_lock, ExitStack() as held:
        with suppress(OSError):
            lock.parent.mkdir(parents=True, exist_ok=True)
            fcntl.flock(held.enter_context(lock.open("a")), fcntl.LOCK_EX)
        return compile_for(signature)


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
        kernel = numba.njit(**options, _nrt=counts_references, no_cfunc_wrapper=True)(function)
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = usual
    if (cache := os.environ.get("NUMBA_CACHE_DIR")) and kernel is not function:
        lock = Path(cache, "locks", f"{function.__module__}.{function.__name__}")
        kernel.compile = partial(_compile_alone, kernel.compile, lock)
    return cast(F, kernel)


YES, NO, ZERO = cast(bool, np.True_), cast(bool, np.False_), cast(int, np.int64(0))
"""Numba compiles a function again for each literal that it is called with. These are none."""
