from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from wayline import keys


@pytest.mark.parametrize(
    ("chunks", "ranks", "values"),
    [
        ([["7", None], [], ["007", "NA", "7"]], [1, -1, 0, 2, 1], ["007", "7", "NA"]),
        ([[None, None]], [-1, -1], []),
        ([[]], [], []),
        ([], [], []),
    ],
)
def test_ranks_span_chunks_and_labels_undo_them(chunks, ranks, values):
    column = pa.chunked_array(chunks, pa.string())
    found, names = keys.ranks(column)
    assert (list(found), names.to_pylist()) == (ranks, values)
    assert keys.labels(found, names).to_pylist() == column.to_pylist()


@pytest.mark.parametrize("largest", [3, 2**20, 2**40, 2**62])
def test_order_is_that_of_a_stable_sort_however_wide_the_keys(largest):
    columns = np.random.default_rng(0).choice([-largest, -1, 0, largest], (3, 300))
    assert list(keys.order_by(*columns)) == sorted(range(300), key=lambda row: tuple(columns[:, row]))


@pytest.mark.parametrize(
    ("first", "second", "edges", "numbers"),
    [([1, 1, 1, 2], [5, 5, 6, 6], [0, 2, 3, 4], [0, 0, 1, 2]), ([1], [1], [0, 1], [0]), ([], [], [0], [])],
)
def test_a_run_ends_where_any_key_changes(first, second, edges, numbers):
    found = keys.bounds(np.array(first), np.array(second))
    assert (list(found), list(keys.run_numbers(found))) == (edges, numbers)


def test_columns_become_arrays_with_a_value_for_null():
    assert list(keys.integers(pa.array([date(1970, 1, 3), None]))) == [2, -1]
    assert list(keys.integers(keys.instants(np.array([2**60 + 1, 5]), np.array([False, True])), 0)) == [2**60 + 1, 0]
    assert list(keys.flags(pa.array([True, None]))) == [True, False]
    np.testing.assert_array_equal(keys.floats(pa.array([3, None])), [3, np.nan])
