"""Arrow columns as the integer arrays on which kernels group and sort."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline.geodesy import Flags, Floats, Ints, writable

type Column = pa.Array | pa.ChunkedArray

INSTANT = pa.timestamp("us", "UTC")
MICROSECONDS = 1_000_000


def ranks(column: Column) -> tuple[Ints, pa.Array]:
    """Each value's place among the distinct values, with -1 for null, and those values in order."""
    encoded = pc.dictionary_encode(column)
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    place = np.full(len(order) + 1, -1)
    place[order] = np.arange(len(order))
    return place[encoded.indices.fill_null(-1).to_numpy()], encoded.dictionary.take(order)


def integers(column: Column, null: int = -1) -> Ints:
    """Integers as they are, dates as days and instants as microseconds since 1970."""
    if pa.types.is_date32(column.type):
        column = column.cast(pa.int32())
    return writable(column.cast(pa.int64()).fill_null(null), np.int64)


def floats(column: Column) -> Floats:
    """Numbers, with NaN for null."""
    return writable(column.cast(pa.float64()).fill_null(np.nan), np.float64)


def flags(column: Column) -> Flags:
    return writable(column.fill_null(False), np.bool_)


def order_by(*keys: Ints) -> Ints:
    """The stable order by several keys, the first foremost."""
    if len(keys[0]) == 0:
        return np.empty(0, np.int64)
    packed, span = np.zeros(len(keys[0]), np.int64), 1
    for key in keys:
        low, width = int(key.min()), int(key.max()) - int(key.min()) + 1
        span *= width
        if span >= 2**63:
            return np.lexsort(keys[::-1])
        packed = packed * width + (key - low)
    return np.argsort(packed, kind="stable")


def bounds(*keys: Ints) -> Ints:
    """Where each run of equal keys starts, and then the length: run k is `bounds[k]:bounds[k + 1]`."""
    edge = np.zeros(len(keys[0]) + 1, bool)
    edge[[0, -1]] = True
    for key in keys:
        edge[1:-1] |= key[1:] != key[:-1]
    return np.flatnonzero(edge)


def run_numbers(edges: Ints) -> Ints:
    """For each row, the number of its run."""
    return np.repeat(np.arange(len(edges) - 1), np.diff(edges))


def labels(codes: Ints, names: pa.Array | list[str] | tuple[str, ...]) -> pa.Array:
    """The name of each code, and null for a negative one."""
    values = names if isinstance(names, pa.Array) else pa.array(names, pa.string())
    return values.take(pa.array(codes, mask=codes < 0))


def instants(microseconds: Ints, missing: Flags | None = None) -> pa.Array:
    return pa.array(microseconds, INSTANT, mask=missing)


def local_dates(time: Column, zone: str) -> Column:
    return pc.local_timestamp(time.cast(pa.timestamp("us", zone))).cast(pa.date32())
