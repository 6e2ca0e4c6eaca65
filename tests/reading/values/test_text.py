import pyarrow as pa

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
