"""Large tables are dealt by object and sorted in blocks. The result is that of one plain sort."""

import numpy as np
import pyarrow as pa
import pytest

import wayline.trajectories as wt
from wayline import keys
from wayline.errors import InputError
from wayline.trajectories.library import dealing, ordering

ROWS = 3000


@pytest.fixture(autouse=True, params=[1, 3], ids="{} threads".format)
def small_blocks(request, monkeypatch):
    monkeypatch.setattr(pa, "cpu_count", lambda: request.param)
    for module in (dealing, ordering):
        monkeypatch.setattr(module, "BLOCK_ROWS", 128)


def fixes(objects, seconds=10**9):
    """In no order, with integer ids. The fewer the seconds, the more ties."""
    random = np.random.default_rng(objects)
    return pa.table(
        {
            "object_id": random.zipf(1.2, ROWS) % objects,
            "time": keys.instants(random.integers(-seconds, seconds, ROWS) * keys.MICROSECONDS),
            "lon": random.integers(-2, 3, ROWS) / 7,
            "lat": random.uniform(-90, 90, ROWS),
            "accuracy_m": pa.array(random.uniform(1, 50, ROWS), mask=random.random(ROWS) < 0.3),
        }
    )


def in_chunks(rows):
    """Of any size, also none."""
    cuts = np.sort(np.random.default_rng(0).integers(0, len(rows), 400))
    return pa.concat_tables(rows[first:stop] for first, stop in zip([0, *cuts], [*cuts, len(rows)], strict=True))


def plainly_sorted(rows, distinct):
    rows = keys.with_columns(rows, object_id=rows["object_id"].cast(pa.string()))
    rows = rows.sort_by([(name, "ascending") for name in rows.column_names])
    key = list(zip(rows["object_id"].to_pylist(), rows["time"].to_pylist(), strict=True))
    return rows.filter([not (distinct and i and key[i] == key[i - 1]) for i in range(len(key))])


@pytest.mark.parametrize("objects", [1, 3, 200, 10**6])
@pytest.mark.parametrize("seconds", [20, 10**9])
@pytest.mark.parametrize("order", [[], ["time"], ["object_id", "time"]], ids=["none", "by time", "by object"])
def test_points_come_out_as_from_a_plain_sort(objects, seconds, order):
    rows = fixes(objects, seconds)
    rows = rows.sort_by([(name, "ascending") for name in order]) if order else rows
    for given in (rows, in_chunks(rows), rows.drop_columns("accuracy_m")):
        assert wt.Instants.from_points(given).to_arrow() == plainly_sorted(given, distinct=True)


@pytest.mark.parametrize("distinct", [False, True])
def test_columns_of_any_type_go_with_their_rows_and_break_ties(distinct):
    rows, random = fixes(40, 20), np.random.default_rng(1)
    rows = pa.table(
        {
            "object_id": keys.labels(keys.integers(rows["object_id"]), ["", *("é" * k for k in range(1, 40))]),
            "time": rows["time"],
            "tile_id": keys.labels(random.integers(-1, 2, ROWS), ["p", "q"]),
            "linked": random.random(ROWS) < 0.5,
            "points": random.integers(-(2**62), 2**62, ROWS),
        }
    )
    assert ordering.in_order(in_chunks(rows), "time", distinct=distinct) == plainly_sorted(rows, distinct)


@pytest.mark.parametrize("name", ["object_id", "time", "lon"])
def test_rows_with_a_null_are_refused_or_left_out(name):
    rows, missing = fixes(200), np.arange(ROWS) % 500 == 499
    holed = in_chunks(keys.with_columns(rows, **{name: rows[name].take(pa.array(np.arange(ROWS), mask=missing))}))
    with pytest.raises(InputError, match=f"6 of {ROWS} rows have .*{name}.*such as: .*{name}=None"):
        wt.Instants.from_points(holed)
    kept = wt.Instants.from_points(holed, drop_invalid=True)
    assert kept.to_arrow() == plainly_sorted(rows.filter(~missing), distinct=True)
