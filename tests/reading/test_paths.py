from datetime import date

import pytest

from wayline.errors import InputError
from wayline.reading.paths import find_files, period_in_name


@pytest.fixture
def base(tmp_path):
    for name in ("b.csv", "a [1].csv", "02/c.csv.gz", ".hidden", ".git/x.csv", "README.md", "LICENSE", "02/_SUCCESS"):
        path = tmp_path / ".work [x]" / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return tmp_path / ".work [x]"


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("in", ["02/c.csv.gz", "a [1].csv", "b.csv"]),
        ("in/**", ["02/c.csv.gz", "a [1].csv", "b.csv"]),
        ("in/a [1].csv", ["a [1].csv"]),
        ("in/*.csv", ["a [1].csv", "b.csv"]),
        ("in/**/*.gz", ["02/c.csv.gz"]),
        ("in/0?", ["02/c.csv.gz"]),
    ],
)
def test_files_folders_and_globs(base, pattern, names):
    assert find_files(pattern, base) == [(name, base / "in" / name) for name in names]


@pytest.mark.parametrize("pattern", ["out", "in/*.parquet", "in/READ*"])
def test_nothing_found(base, pattern):
    with pytest.raises(InputError, match=r"source\.path"):
        find_files(pattern, base)


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("2026-02-16.csv", "2026-02-16", None),
        ("positions_20260216.csv.gz", "2026-02-16", None),
        ("vp_20260216T103000Z.pb", "2026-02-16", None),
        ("vp-20260216103000.pb", "2026-02-16", None),
        ("2026/02/16/1771254000.pb", "2026-02-16", None),
        ("year=2026/month=2/day=16/part-0.parquet", "2026-02-16", None),
        ("2026-02/2026-02-16.csv", "2026-02-16", None),
        ("geodata-Utrecht12-2024-06-29.csv.gz", "2024-06-29", None),
        ("green_tripdata_2025-11.parquet", "2025-11-01", "2025-11-30"),
        ("2026-02-16_to_2026-02-20.csv", "2026-02-16", "2026-02-20"),
        ("20260216-20260220.csv", "2026-02-16", "2026-02-20"),
        ("2026-02-16T0400_2026-02-17T0400.csv", "2026-02-16", "2026-02-17"),
        ("2025-11-2026-01.csv", "2025-11-01", "2026-01-31"),
    ],
)
def test_periods_in_names(name, first, last):
    assert period_in_name(name) == (date.fromisoformat(first), date.fromisoformat(last or first))


@pytest.mark.parametrize(
    "name",
    [
        "positions.csv",
        "1771254000.pb",
        "2012011500.pb",
        "vehicle_20120115.csv",
        "a3f20260216b.csv",
        "202602.csv",
        "2026-02-30.csv",
        "2026-02-16-20.csv",
        "2026-2-6.csv",
        "2025-11_12.csv",
        "16-02-2026-05.csv",
        "2026-02-16_exported_2026-03-01.csv",
        "2026-03-01/2026-02-16.csv",
    ],
)
def test_doubtful_names_claim_no_period(name):
    assert period_in_name(name) is None
