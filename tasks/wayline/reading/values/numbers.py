"""Numbers, with a decimal point or a decimal comma."""

import pyarrow as pa
import pyarrow.compute as pc

from wayline.reading.values.arrays import matches, on_distinct, only, plain, try_cast
from wayline.reading.values.text import as_text

_FULL_WIDTH = r"[-+.,\d]*[\x{ff0b}-\x{ff19}][-+.,\d\x{ff0b}-\x{ff19}]*"
_GAPS = r"[ '\x{a0}\x{202f}\x{2019}]"


def parse_numbers(
    array: pa.Array | pa.ChunkedArray, decimal: str | None = None, *, comma_likely: bool = False
) -> pa.DoubleArray:
    """Finite numbers. `decimal` is the decimal mark; without it, each value is read the one way it can be.

    `1,234` can be read both ways. It follows the other values of the array, of which `1.5` and `987` make it a
    thousand. If they give no lead it is 1.234 when `comma_likely` and null otherwise. `1.234` is a thousand only
    beside values like `1.234,5`.
    """
    array = plain(array)
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
        numbers = array.cast(pa.float64(), safe=False)
    else:
        text = as_text(array)
        if not pa.types.is_string(array.type):
            decimal = "."
        numbers = None if decimal == "," else try_cast(text, pa.float64())
        if numbers is None:
            numbers = on_distinct(text, lambda values: _read_numbers(values, decimal, comma_likely))
    finite = pc.is_finite(numbers)
    return numbers if finite.false_count == 0 else only(numbers, finite)


def _read_numbers(text: pa.Array, decimal: str | None, comma_likely: bool) -> pa.Array:
    text = pc.replace_substring(text, "\u2212", "-")
    if (wide := matches(text, _FULL_WIDTH)).true_count:
        text = pc.if_else(wide, pc.utf8_normalize(text, "NFKC"), text)
    if decimal is not None:
        return _with_mark(text, decimal)
    point, comma = _with_mark(text, "."), _with_mark(text, ",")
    disputed = pc.not_equal(point, comma).fill_null(False)
    if disputed.true_count == 0:
        return pc.coalesce(point, comma)

    only_point, only_comma = text.filter(pc.is_null(comma)), text.filter(pc.is_null(point))
    points_seen = _with_mark(only_point, ".").null_count < len(only_point)
    commas_seen = _with_mark(only_comma, ",").null_count < len(only_comma)
    if commas_seen and not points_seen and matches(only_comma, r".*\.\d{3},\d+").true_count:
        return comma
    numbers = pc.coalesce(point, comma)
    hundreds_seen = not comma_likely and matches(text, r"[1-9]\d\d").true_count
    if (points_seen or hundreds_seen) and not commas_seen:
        return numbers
    doubtful = pc.and_(disputed, pc.match_substring(text, ","))
    if not points_seen and (commas_seen or comma_likely):
        return pc.if_else(doubtful, comma, numbers)
    return only(numbers, pc.invert(doubtful))


def _with_mark(text: pa.Array, mark: str) -> pa.Array:
    """The values that are well formed with this decimal mark, the other mark being for thousands."""
    thousands = f"(?:[{',' if mark == '.' else '.'}]|{_GAPS})"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+)"
    text = only(text, matches(text, rf"[-+]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d{{1,3}})?"))
    return pc.replace_substring(pc.replace_substring_regex(text, thousands, ""), ",", ".").cast(pa.float64())


def parse_integers(array: pa.Array | pa.ChunkedArray, decimal: str | None = None) -> pa.Int64Array:
    """Whole numbers, also when written `1.0`. A fraction is null, never rounded."""
    array = plain(array)
    if pa.types.is_signed_integer(array.type) or pa.types.is_boolean(array.type):
        return array.cast(pa.int64())
    if pa.types.is_floating(array.type):
        return _whole(parse_numbers(array))
    if not pa.types.is_string(array.type):
        decimal = "."

    def read(text: pa.Array) -> pa.Array:
        exact = only(text, matches(text, r"-?\d{1,18}")).cast(pa.int64())
        return pc.coalesce(exact, _whole(parse_numbers(text, decimal)))

    text = as_text(array)
    quick = try_cast(text, pa.int64()) if pc.ascii_is_decimal(text).false_count == 0 else None
    return on_distinct(text, read) if quick is None else quick


def _whole(numbers: pa.Array) -> pa.Array:
    exact = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**53))
    return only(numbers, exact).cast(pa.int64())
