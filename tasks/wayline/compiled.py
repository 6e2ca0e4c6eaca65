"""The one way in which kernels are compiled, and the one place that uses more of Numba than it documents."""

from collections.abc import Callable
from pathlib import Path
from typing import cast

import numba

from wayline.home import PACKAGE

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


def compiled[F: Callable[..., object]](function: F) -> F:
    """Compile with Numba on first use, and keep the machine code on disk for other processes."""
    return _compile(function, counts_references=True)


def compiled_lean[F: Callable[..., object]](function: F) -> F:
    """For a function that creates no array and is called for each row.

    Numba would count references to every array among its arguments, which can cost more than its work.
    """
    return _compile(function, counts_references=False)


def _compile[F: Callable[..., object]](function: F, counts_references: bool) -> F:
    if not IS_TRIED:
        return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    usual, numba.config.CACHE_LOCATOR_CLASSES = numba.config.CACHE_LOCATOR_CLASSES, LOCATORS
    try:
        return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=counts_references)(function))
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = usual
