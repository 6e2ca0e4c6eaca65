"""Ids, free text and flags."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline.reading.values.arrays import on_distinct, only, plain

_MISSING = pa.array(["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "-", "\\n"])
_TRUE = pa.array(["1", "true", "t", "yes", "y"])
_FALSE = pa.array(["0", "false", "f", "no", "n"])


def as_text(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Any column as strings, otherwise untouched. Whole floats lose their `.0`; lists and structs become JSON."""
    array = plain(array)
    if pa.types.is_string(array.type):
        return array
    if pa.types.is_floating(array.type):
        wide = array.cast(pa.float64())
        whole = only(wide, pc.and_(pc.equal(pc.floor(wide), wide), pc.less(pc.abs(wide), 2.0**63)))
        text = pc.coalesce(whole.cast(pa.int64()).cast(pa.string()), array.cast(pa.string()))
        return only(text, pc.invert(pc.is_nan(wide)))
    if not pa.types.is_fixed_size_binary(array.type) and not isinstance(array.type, pa.BaseExtensionType):
        try:
            return array.cast(pa.string())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pass
    return pa.array([_spell(value) for value in array.to_pylist()], pa.string())


def _spell(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode() if value.isascii() and value.decode().isprintable() else value.hex()
    if isinstance(value, list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return None if value is None else str(value)


def is_missing(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Whether each value is null, blank or a usual word for "no value". Not for ids, where `NA` is an id."""
    return on_distinct(as_text(array), lambda text: pc.is_in(pc.utf8_lower(text), _MISSING)).fill_null(True)


def parse_ids(array: pa.Array | pa.ChunkedArray) -> pa.StringArray:
    """Ids as text: trimmed, `36.0` as `36`, empty as null, and with no visible change otherwise.

    A float too large to hold every integer has already lost its last digits, so it is null. So is an id with a NUL,
    which PostgreSQL cannot store.
    """
    array = plain(array)
    if pa.types.is_integer(array.type):
        return array.cast(pa.string())
    if pa.types.is_floating(array.type):
        exact_up_to = 2.0**53 if array.type == pa.float64() else 2.0**24
        return as_text(only(array, pc.less(pc.abs(array.cast(pa.float64())), exact_up_to)))
    text = as_text(array)
    return text if _is_tidy(text) else on_distinct(text, _tidy_ids)


def has_nul(array: pa.Array) -> pa.BooleanArray:
    return pc.match_substring(as_text(array), "\0").fill_null(False)


def _is_tidy(text: pa.Array) -> bool:
    """The fast path: one look at all the bytes shows that no id is empty or has a space, a dot or an accent."""
    if text.null_count == len(text):
        return True
    _, offsets, data = text.buffers()
    ends = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    characters = np.frombuffer(data, np.int8)[ends[0] : ends[-1]]
    shortest = pc.min(pc.binary_length(text)).as_py()
    return bool(shortest and characters.min() > ord(" ") and not (characters == ord(".")).any())


def _tidy_ids(text: pa.Array) -> pa.Array:
    if not pc.all(pc.ascii_is_printable(text)).as_py():
        # Ids that look the same are the same.
        text = pc.utf8_normalize(only(text, pc.invert(has_nul(text))), "NFC")
        text = pc.replace_substring_regex(text, r" *[\x{a0}\x{202f}][ \x{a0}\x{202f}]*", " ")
    text = pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")
    return only(text, pc.not_equal(text, ""))


def parse_text(array: pa.Array | pa.ChunkedArray) -> pa.StringArray:
    """Free text, trimmed, with single spaces. Empty is null."""

    def tidy(text: pa.Array) -> pa.Array:
        return only(pc.replace_substring_regex(text, r"[\s\x00\p{Zs}]+", " "), pc.not_equal(text, ""))

    return on_distinct(as_text(array), tidy)


def parse_flags(array: pa.Array | pa.ChunkedArray) -> pa.BooleanArray:
    """true/false, t/f, yes/no, y/n and 1/0, in any letter case."""

    def read(text: pa.Array) -> pa.Array:
        words = pc.utf8_lower(_tidy_ids(text))
        true = pc.is_in(words, _TRUE)
        return only(true, pc.or_(true, pc.is_in(words, _FALSE)))

    return on_distinct(as_text(array), read)
