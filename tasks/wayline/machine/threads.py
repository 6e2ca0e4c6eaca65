"""Work on several cores of one process. Arrow, NumPy and the kernels release the interpreter's lock."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

MAX_THREADS = 4
"""For work in which each thread holds much: a file's rows, or a connection."""


def side_by_side[T, R](function: Callable[[T], R], items: Sequence[T], at_most: int | None = None) -> list[R]:
    """The results in order. It takes as many threads as Arrow does, which in a Spark worker is one."""
    if (threads := min(pa.cpu_count(), at_most or len(items), len(items))) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))
