from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from wayline import keys
from wayline.lake.files import Lake
from wayline.pipeline import key_order

KEY = ["vehicle_id", "time"]
START = datetime(2026, 3, 2, tzinfo=UTC)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(keys, "MANY_ROWS", 10)
    monkeypatch.setattr(key_order, "MERGED_ROWS", 16)
    monkeypatch.setattr(key_order, "BATCH_ROWS", 100)
    monkeypatch.setattr(key_order, "MOST_SORTED_ROWS", 500)


def pings(count, vehicles, seed):
    random = np.random.default_rng(seed)
    names = [f"{random.choice(['bus', 'Bus', 'é'])}{number}" for number in random.integers(vehicles, size=count)]
    times = pa.array([START + timedelta(seconds=int(second)) for second in random.permutation(count)], keys.INSTANT)
    return pa.table({"vehicle_id": names, "time": times, "row": range(count)})


def published(folder, parts):
    lake, paths = Lake(str(folder), "buses"), [f"{number}.parquet" for number in range(len(parts))]
    for path, part in zip(paths, parts, strict=True):
        lake.write(path, part)
    return pa.Table.from_batches(list(key_order.in_key_order(lake, paths, KEY)))


def in_order(rows):
    return rows.sort_by([(name, "ascending") for name in KEY])


def test_few_rows_are_sorted_whatever_their_order(tmp_path):
    rows = pings(400, 9, seed=1)
    assert published(tmp_path, [rows[:150], rows[150:]]).equals(in_order(rows))


@pytest.mark.parametrize("seed", range(5))
def test_sorted_parts_that_share_vehicles_are_merged(tmp_path, seed):
    rows = pings(3000, 20, seed)
    parts = [in_order(part) for part in (rows[:1500], rows[1500:1501], rows[:0], rows[1501:2600], rows[2600:])]
    assert published(tmp_path, parts).equals(in_order(rows))


@pytest.mark.parametrize(("vehicles", "prepare"), [(1, in_order), (1, pa.table), (40, pa.table)])
def test_parts_that_cannot_be_merged_lose_no_row(tmp_path, vehicles, prepare):
    rows = pings(3000, vehicles, seed=2)
    parts = [prepare(rows[at : at + 1000]) for at in range(0, 3000, 1000)]
    assert published(tmp_path, parts).sort_by("row").equals(rows)
