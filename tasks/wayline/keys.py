"""Arrow columns as the integer arrays on which kernels group and sort."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wayline.geodesy import Flags, Floats, Ints, writable
from wayline.machine.compiled import compiled
from wayline.machine.threads import side_by_side

type Column = pa.Array | pa.ChunkedArray

INSTANT = pa.timestamp("us", "UTC")
MICROSECONDS = 1_000_000
MANY_ROWS = 20_000
"""With fewer, the plain way costs less than preparing a quicker one."""


def ranks(column: Column) -> tuple[Ints, pa.Array]:
    """Each value's place among the distinct values, with -1 for null, and those values in order."""
    if len(column) >= MANY_ROWS and _comes_in_runs(column):
        runs = [pc.run_end_encode(chunk) for chunk in _chunks(column)]
        rank, values = _ranks(pa.concat_arrays([chunk.values for chunk in runs]))
        return np.repeat(rank, np.concatenate([np.diff(chunk.run_ends, prepend=0) for chunk in runs])), values
    return _ranks(column)


def _comes_in_runs(column: Column) -> bool:
    """Judged by a sample. Comparing with the neighbour is several times as quick as hashing."""
    if not pa.types.is_string(column.type):
        return False
    sample = column.slice(len(column) // 2, 1001)
    return bool(pc.sum(pc.equal(sample[1:], sample[:-1]), min_count=0).as_py() > 750)


def _ranks(column: Column) -> tuple[Ints, pa.Array]:
    size = max(-(-len(column) // pa.cpu_count()), 50 * MANY_ROWS)
    parts = side_by_side(pc.dictionary_encode, [column[at : at + size] for at in range(0, len(column) or 1, size)])
    chunks = [chunk for part in parts for chunk in _chunks(part)]
    encoded = chunks[0] if len(chunks) == 1 else pa.chunked_array(chunks, parts[0].type).combine_chunks()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    place = np.full(len(order) + 1, -1)
    place[order] = np.arange(len(order))
    return place[encoded.indices.fill_null(-1).to_numpy()], encoded.dictionary.take(order)


def integers(column: Column, null: int = -1) -> Ints:
    """Integers as they are, dates as days and instants as microseconds since 1970."""
    if pa.types.is_date32(column.type):
        column = column.cast(pa.int32())
    return _copied(column.cast(pa.int64()), null, np.int64)


def floats(column: Column) -> Floats:
    """Numbers, with NaN for null."""
    return _copied(column.cast(pa.float64()), np.nan, np.float64)


def _copied[T: np.generic](column: Column, null: float, dtype: type[T]) -> NDArray[T]:
    chunks = _chunks(column.fill_null(null) if column.null_count else column)
    return np.concatenate([np.empty(0, dtype), *(chunk.to_numpy() for chunk in chunks)])


def _chunks(column: Column) -> list[pa.Array]:
    return column.chunks if isinstance(column, pa.ChunkedArray) else [column]


def flags(column: Column) -> Flags:
    return writable(column.fill_null(False), np.bool_)


def order_by(*keys: Ints) -> Ints:
    """The stable order by several keys, the first foremost."""
    if len(keys[0]) == 0:
        return np.empty(0, np.int64)
    lows = [int(key.min()) for key in keys]
    widths = [int(key.max()) - low + 1 for key, low in zip(keys, lows, strict=True)]

    def packed(part: slice) -> Ints:
        (key, *others), (low, *other_lows) = keys[part], lows[part]
        if not others:
            return writable(key, np.int64) if part.start or not low else np.subtract(key, low, dtype=np.int64)
        result = np.subtract(key, low, dtype=np.int64)
        for key, low, width in zip(others, other_lows, widths[part][1:], strict=True):
            result *= width
            result += np.subtract(key, low, dtype=np.int64)
        return result

    # The leading keys that have no more combinations than there are rows can be sorted by counting.
    leading = sum(math.prod(widths[: i + 1]) <= len(keys[0]) for i in range(len(keys)))
    if len(keys[0]) >= MANY_ROWS and leading and math.prod(widths[leading:]) < 2**63:
        group = packed(slice(leading))
        rest = group if leading == len(keys) else packed(slice(leading, None))
        return _order_in_groups(group, math.prod(widths[:leading]), rest)
    return np.argsort(packed(slice(None)), kind="stable") if math.prod(widths) < 2**63 else np.lexsort(keys[::-1])


@compiled
def _order_in_groups(group: Ints, groups: int, rest: Ints) -> Ints:
    """A group whose rows came in order, as those of a feed do, needs no sorting."""
    place, latest = np.zeros(groups + 1, np.int64), np.full(groups, np.iinfo(np.int64).min)
    mixed = np.zeros(groups, np.bool_)
    for i in range(len(group)):
        place[group[i] + 1] += 1
        mixed[group[i]] |= rest[i] < latest[group[i]]
        latest[group[i]] = rest[i]
    for k in range(groups):
        place[k + 1] += place[k]
    order = np.empty(len(group), np.int64)
    for i in range(len(group)):
        order[place[group[i]]] = i
        place[group[i]] += 1
    for k in range(groups):
        if mixed[k]:
            own = order[place[k - 1] if k else 0 : place[k]]
            ordered = own[np.argsort(rest[own], kind="mergesort")]
            for i in range(len(own)):
                own[i] = ordered[i]
    return order


@compiled
def is_ordered(first: Ints, second: Ints, strictly: bool) -> bool:
    """Whether the rows are in order of two keys; if `strictly`, also that no two are equal."""
    for i in range(1, len(first)):
        if first[i] < first[i - 1] or (first[i] == first[i - 1] and second[i] < second[i - 1] + strictly):
            return False
    return True


def bounds(*keys: Ints | Flags) -> Ints:
    """Where each run of equal keys starts, and then the length: run k is `bounds[k]:bounds[k + 1]`."""
    edge = np.zeros(len(keys[0]) + 1, bool)
    edge[[0, -1]] = True
    for key in keys:
        edge[1:-1] |= key[1:] != key[:-1]
    return np.flatnonzero(edge)


def run_numbers(edges: Ints) -> Ints:
    """For each row, the number of its run."""
    return np.repeat(np.arange(len(edges) - 1), np.diff(edges))


def ranges(first: Ints, stop: Ints) -> tuple[Ints, Ints]:
    """The numbers in each of the ranges `first:stop`, one range after the other, and the range of each."""
    which = np.repeat(np.arange(len(first)), stop - first)
    return np.arange(len(which)) + (stop - (stop - first).cumsum())[which], which


def medians(values: Floats, group: Ints, count: int) -> Floats:
    """For each of the groups from 0 up to `count`. An empty one has NaN."""
    sizes, ordered = np.bincount(group, minlength=count), np.r_[values[np.lexsort((values, group))], np.nan]
    return ordered[np.where(sizes, sizes.cumsum() - sizes + (sizes - 1) // 2, -1)]


def labels(codes: Ints, names: pa.Array | list[str] | tuple[str, ...]) -> pa.Array:
    """The name of each code, and null for a negative one."""
    values = names if isinstance(names, pa.Array) else pa.array(names, pa.string())
    return values.take(pa.array(codes, mask=codes < 0))


def coded(codes: Ints, names: Column | tuple[str, ...]) -> pa.DictionaryArray:
    """Like `labels`, without a copy of the text for each row. The lake stores it as text."""
    encoded = pc.dictionary_encode(
        pa.chunked_array([names] if isinstance(names, tuple) else _chunks(names), pa.string()).combine_chunks()
    )
    indices = np.append(integers(encoded.indices), -1).astype(np.int32)[codes]
    return pa.DictionaryArray.from_arrays(pa.array(indices, mask=indices < 0), encoded.dictionary, safe=False)


def decoded(table: pa.Table) -> pa.Table:
    """With plain text in place of what is `coded`."""
    plain = (own.with_type(pa.string()) if pa.types.is_dictionary(own.type) else own for own in table.schema)
    return table.cast(pa.schema(plain))


def instants(microseconds: Ints, missing: Flags | None = None) -> pa.Array:
    return pa.array(microseconds, INSTANT, mask=missing)


def local_dates(time: Column, zone: str) -> Column:
    return pc.local_timestamp(time.cast(pa.timestamp("us", zone))).cast(pa.date32())


def with_columns(table: pa.Table, **columns: object) -> pa.Table:
    """Adds them, or puts them in the place of those that have their names."""
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def with_fields(rows: pa.Table, fields: pa.Schema) -> pa.Table:
    """Those that the rows lack are added as nulls."""
    lacking = (field for field in fields if field.name not in rows.column_names)
    return with_columns(rows, **{field.name: pa.nulls(len(rows), field.type) for field in lacking})
