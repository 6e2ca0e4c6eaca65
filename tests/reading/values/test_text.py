import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from tests.reading.values.test_numbers import seeded
from wayline.reading.values import parse_flags, parse_ids, parse_text


def test_ids_that_look_like_numbers_stay_distinct():
    ids = pa.chunked_array([["007", "7", "NA", "1E2", "1.10"], ["36.0", " 36 ", " ", None]])
    assert parse_ids(ids).to_pylist() == ["007", "7", "NA", "1E2", "1.10", "36", "36", None, None]


def test_numeric_ids_are_text_without_a_fraction():
    assert parse_ids(pa.array([1, 2, None])).to_pylist() == ["1", "2", None]
    assert parse_ids(pa.array([36.0, 1.5, float("nan"), 2.0**60])).to_pylist() == ["36", "1.5", None, None]


def test_text_gets_single_spaces():
    assert parse_text(pa.array([" Main \u00a0 St\t", ""])).to_pylist() == ["Main St", None]


def test_flags():
    flags = pa.array(["TRUE", "n", "1.0", "0", "2", None])
    assert parse_flags(flags).to_pylist() == [True, False, True, False, None, None]
    assert parse_flags(pa.array([True, None])).to_pylist() == [True, None]


def test_ids_that_look_the_same_are_the_same():
    ids = parse_ids(pa.array(["Zo\u00eb 1", "Zoe\u0308 1", "Zo\u00eb\u00a01", "Zo\u00eb\u00a0 1"]))
    assert set(ids.to_pylist()) == {"Zoë 1"}


@seeded
@given(st.lists(st.none() | st.text("a7.0 \u00a0é\0", max_size=3), max_size=6), st.integers(0, 2))
def test_the_fast_and_the_tolerant_path_agree_on_ids(ids, skipped):
    tolerant = parse_ids(pa.array([*ids, " "], "string")).to_pylist()[:-1]
    assert parse_ids(pa.array(ids, "string")[skipped:]).to_pylist() == tolerant[skipped:]


def test_a_nul_does_not_merge_two_ids():
    assert parse_ids(pa.array(["ab", "a\0b", "ab\0"])).to_pylist() == ["ab", None, None]
