from datetime import date, datetime, time, timedelta

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reading.values.test_numbers import seeded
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


@seeded
@given(
    st.lists(st.dates(date(1900, 1, 1), date(2099, 12, 31)), min_size=1, max_size=6),
    st.sampled_from(["%Y%m%d", "%Y%m%d.0", "%Y-%m-%d 00:00:00", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%A, %B %d, %Y"]),
)
def test_any_date_survives_any_spelling(days, form):
    assert parse_dates(pa.array([day.strftime(form) for day in days]), form.startswith("%d")).to_pylist() == days


@seeded
@given(
    st.lists(st.integers(0, 100 * 3600), min_size=1, max_size=6),
    st.sampled_from(["{}:{:02}:{:02}", " {:02}:{:02}:{:02} "]),
)
def test_any_gtfs_clock_is_read_to_the_second(seconds, form):
    assert (
        parse_clocks(pa.array([form.format(s // 3600, s // 60 % 60, s % 60) for s in seconds])).to_pylist() == seconds
    )


@seeded
@given(st.lists(st.text("0123456789-/:. APMé", max_size=12), max_size=20))
def test_noise_is_a_possible_value_or_null(noise):
    assert all(day is None or day.year >= 1900 for day in parse_dates(pa.array(noise, "string"), True).to_pylist())
    assert all(clock is None or clock >= 0 for clock in parse_clocks(pa.array(noise, "string")).to_pylist())
