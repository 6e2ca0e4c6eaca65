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


@pytest.mark.parametrize("groups", [1, 40, 10**9])
@pytest.mark.parametrize("largest", [5, 2**40, 2**62])
def test_many_rows_sort_as_few_do(groups, largest):
    random = np.random.default_rng(0)
    columns = [random.integers(-size, size, 2 * keys.MANY_ROWS) for size in (groups, 3, largest)]
    for count in (1, 2, 3):
        assert np.array_equal(keys.order_by(*columns[:count]), np.lexsort(columns[:count][::-1]))


@pytest.mark.parametrize("run", [1, 50])
def test_many_rows_rank_as_few_do(run):
    numbers = np.repeat(np.random.default_rng(0).integers(0, 900, 1_200_000 // run), run)
    text = pa.array(numbers + 100, mask=numbers == 0).cast(pa.string())
    found, names = keys.ranks(pa.chunked_array([text[:777], text[:0], text[777:]]))
    assert names.to_pylist() == [str(number) for number in range(101, 1000)]
    assert np.array_equal(found, numbers - 1)


@pytest.mark.parametrize(
    ("first", "second", "loosely", "strictly"),
    [([1, 1, 2], [5, 6, 0], True, True), ([1, 1], [5, 5], True, False), ([2, 1], [0, 1], False, False)],
)
def test_order_is_recognised(first, second, loosely, strictly):
    assert [keys.is_ordered(np.array(first), np.array(second), flag) for flag in (False, True)] == [loosely, strictly]
