"""The Arrow idioms that keep the converters fast."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SPACES = " \t\r\n\u00a0\u202f\u200b\ufeff"
_PROBE_ROWS = 64


def plain(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One contiguous array, without dictionary encoding and with only one type of string."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if pa.types.is_dictionary(array.type):
        array = plain(array.dictionary).take(array.indices)
    if array.type in (pa.large_string(), pa.string_view(), pa.null()):
        return array.cast(pa.string())
    return array


def try_cast(text: pa.Array, to: pa.DataType) -> pa.Array | None:
    """Cast, or return None. Arrow is slow to fail on many values, so a few are tried first."""
    try:
        text.slice(0, _PROBE_ROWS).cast(to)
        return text.cast(to)
    except pa.ArrowInvalid:
        return None


def distinct(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The distinct strings, trimmed, and the indices that spread them back over the rows."""
    encoded = pc.dictionary_encode(text)
    return pc.utf8_trim(encoded.dictionary, SPACES), encoded.indices


def on_distinct(text: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Apply a costly conversion once to each distinct string, trimmed."""
    values, indices = distinct(text)
    return convert(values).take(indices)


def only(array: pa.Array, keep: pa.Array | np.ndarray) -> pa.Array:
    """Null wherever `keep` is not true."""
    return pc.if_else(keep, array, pa.scalar(None, array.type))


def matches(text: pa.Array, pattern: str) -> pa.Array:
    """Whether each whole string fits the pattern."""
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def mask(flags: pa.Array) -> np.ndarray:
    """Booleans for NumPy, with null as false."""
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def group(found: pa.StructArray, name: str) -> pa.Array:
    """One group of `extract_regex`, null where it matched nothing."""
    text = pc.struct_field(found, name)
    return only(text, pc.not_equal(text, ""))


def digits(text: pa.Array) -> np.ndarray:
    """Strings of digits as integers, with 0 for null."""
    return text.cast(pa.int64()).fill_null(0).to_numpy()
