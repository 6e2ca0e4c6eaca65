"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import cast

import numba


def compiled[F: Callable[..., object]](function: F) -> F:
    """Compile with Numba on first use, and keep the machine code on disk for other processes."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
