"""The one way in which kernels are compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import cast

import numba
from numba.core.caching import UserProvidedCacheLocator

from wayline.home import PACKAGE

LOCATORS = f"{__name__}.Portable,InTreeCacheLocator,UserWideCacheLocator"


class Portable(UserProvidedCacheLocator):
    """Numba names a cache after the absolute path of the source, and each Spark executor unpacks it somewhere new."""

    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        return "_".join(Path(py_file).resolve().parent.relative_to(PACKAGE.parent).parts)


def compiled[F: Callable[..., object]](function: F) -> F:
    """Compile with Numba on first use, and keep the machine code on disk for other processes."""
    usual, numba.config.CACHE_LOCATOR_CLASSES = numba.config.CACHE_LOCATOR_CLASSES, LOCATORS
    try:
        return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = usual
