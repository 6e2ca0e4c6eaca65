import math

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wayline.reading.values import parse_integers, parse_numbers

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([" 1.5 ", "+2", "\u22123", "1e2", ".5", "1 234,5", "1,234.5"], [1.5, 2, -3, 100, 0.5, 1234.5, 1234.5]),
        (["\uff15\uff12\uff0e\uff15", "5\u00b2"], [52.5, None]),
        (["nan", "inf", "1e999"], [None] * 3),
        (["", "N/A", "1.2.3", "0x10", "12 km", "1 2", None], [None] * 7),
        (["52,370", "4,89"], [52.37, 4.89]),
        (["1,234", "4.89"], [1234, 4.89]),
        (["1,234", "7"], [None, 7]),
        (["52.370", "4,89"], [52.37, 4.89]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
    ],
)
def test_number_spellings(texts, expected):
    assert parse_numbers(pa.array(texts)).to_pylist() == expected


def test_the_decimal_mark_can_be_given_or_hinted():
    texts = pa.array(["1,234", "1.234"])
    assert parse_numbers(texts, ",").to_pylist() == [1.234, 1234]
    assert parse_numbers(texts, ".").to_pylist() == [1234, 1.234]
    assert parse_numbers(texts, comma_likely=True).to_pylist() == [1.234, 1.234]


def test_integers_are_never_rounded():
    texts = pa.array(["1.0", " 2", "1,0", "1.5", "9007199254740993", "1e30", None])
    assert parse_integers(texts).to_pylist() == [1, 2, 1, None, 9007199254740993, None, None]
    assert parse_integers(pa.array([1.0, 0.5, math.nan])).to_pylist() == [1, None, None]


@seeded
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=10))
def test_floats_survive_either_mark_and_either_path(numbers):
    texts = [repr(number) for number in numbers]
    assert parse_numbers(pa.array(texts)).to_pylist() == numbers
    assert parse_numbers(pa.array([*texts, "junk"])).to_pylist() == [*numbers, None]
    assert parse_numbers(pa.array([text.replace(".", ",") for text in texts]), comma_likely=True).to_pylist() == numbers


@seeded
@given(st.lists(st.text("0123456789.,-+e '", max_size=9), max_size=20), st.sampled_from([None, ".", ","]))
def test_noise_is_finite_or_null(noise, decimal):
    assert all(value is None or math.isfinite(value) for value in parse_numbers(pa.array(noise), decimal).to_pylist())
