from datetime import date, datetime, time, timedelta

import pyarrow as pa
import pytest

from wayline.reading.values import parse_clocks, parse_dates

DAY = date(2026, 2, 16)


@pytest.mark.parametrize(
    "value", ["20260216", "20260216.0", 20260216, 20260216.0, "2026-02-16", "16/2/2026", DAY, datetime(2026, 2, 16)]
)
def test_date_spellings(value):
    assert parse_dates(pa.array([value, None])).to_pylist() == [DAY, None]


@pytest.mark.parametrize("value", ["20260230", "00000000", "", "1771254000", "2026-02-15T23:00:00Z", "2026216", None])
def test_doubtful_dates_are_null(value):
    assert parse_dates(pa.array([value])).to_pylist() == [None]


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("9:59:00", 35940),
        (" 24:05:00", 86700),
        ("25:30:00", 91800),
        ("09:59", 35940),
        ("12:05 am", 300),
        (time(9, 59), 35940),
        (timedelta(hours=25), 90000),
        ("", None),
        ("9:75:00", None),
        (930, None),
    ],
)
def test_clocks(value, seconds):
    assert parse_clocks(pa.array([value])).to_pylist() == [seconds]
