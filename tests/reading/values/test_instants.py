import time
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wayline.reading.values import parse_instants

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
moments = st.datetimes(datetime(1981, 1, 1), datetime(2099, 1, 1))
THEN = datetime(2026, 2, 16, 20, 30, tzinfo=UTC)


def read(values, zone="America/New_York", **options):
    return parse_instants(pa.array(values), zone, **options).times.to_pylist()


@pytest.mark.parametrize(
    "text",
    [
        "2026-02-16 15:30",
        " 2026-02-16t15:30:00.000000000 ",
        "2026-02-16T20:30:00Z",
        "2026-02-16 20:30:00 +00:00",
        "2026-02-16 20:30:00 UTC",
        "2026-02-16 15:30:00 EST",
        "2026-02-17T02:00:00+0530",
        "2026-02-16T21:30+01:00[Europe/Paris]",
        "2026/2/16  3:30 pm",
        "20260216T203000Z",
        "20260216153000",
        "202602161530",
        "20260216 15:30",
        "16.02.2026, 15:30:00,0",
        "2/16/26 3:30:00\u202fPM",
        "16-FEB-26 03.30.00 PM",
        "16/Feb/2026:20:30:00 +0000",
        "February 16th, 2026 at 3:30 p.m.",
        "Mon, 16 Feb 2026 20:30:00 GMT",
        "Mon Feb 16 20:30:00 UTC 2026",
        "Mon Feb 16 2026 15:30:00 GMT-0500 (Eastern Standard Time)",
        "1771273800",
        "1771273800.0",
        "1771273800,0",
        "1.771273800e9",
    ],
)
def test_spellings_of_one_instant(text):
    assert read([text]) == [THEN]
    assert read([None, "junk", text, ""]) == [None, None, THEN, None]


@pytest.mark.parametrize(
    "value",
    [
        *(0, -1, 0.0, 12345, 4294967295, 20260216, float("nan"), float("inf"), True),
        *("0", "now", "15:30:00", "2026-02-16", "1970-01-01T00:00:00Z", "0001-01-01 00:00:00", "9999-12-31 23:59:59"),
        *("2026-02-30 10:00:00", "2026-02-16 25:00", "2026-02-16 13:00 AM", "2026-02-16 10:00 PST", "1.77127E+09"),
        *("2026-07-16 10:00 EST", "9" * 19, "9" * 40),
    ],
)
def test_placeholders_and_doubtful_values_are_null(value):
    assert read([value]) == [None]


def test_float32_is_too_coarse_for_an_epoch():
    assert read(pa.array([1771273800.0], pa.float32())) == [None]


@pytest.mark.parametrize("spell", [int, float, str])
def test_seconds_and_milliseconds_in_one_column(spell):
    first, second, compact = read([spell(1700000000), spell(1700000030000), spell(20260216153000)])
    assert (second - first, compact) == (timedelta(seconds=30), THEN)


def test_offsets_order_the_repeated_hour():
    first, second = read(["2024-10-27T02:50+02:00", "2024-10-27T02:10+01:00"], "Europe/Amsterdam")
    assert second - first == timedelta(minutes=20)


def test_repeated_and_skipped_hours_take_the_earlier_offset_and_are_counted():
    local = pa.array(["2024-10-27 02:30", "2024-10-27 02:30", "2024-03-31 02:30", "2024-03-31 03:00"])
    result = parse_instants(local, "Europe/Amsterdam")
    assert [f"{moment:%H:%M}" for moment in result.times.to_pylist()] == ["00:30", "00:30", "01:30", "01:00"]
    assert (result.repeated_hour, result.skipped_hour, result.absolute) == (2, 1, False)


@pytest.mark.parametrize(
    "value", ["2026-02-16 15:30:00 +00:00", "2026-02-16T15:30:00Z", THEN - timedelta(hours=5), 1771273800]
)
def test_ignore_offset(value):
    assert read([value], ignore_offset=True) == [THEN]


def test_time_format():
    assert read(["047 2026 15h30.0", "now"], time_format="%j %Y %Hh%M.%f") == [THEN, None]
    assert read(["26/02/16 2130 +0100"], time_format="%y/%m/%d %H%M %z") == [THEN]
    assert read(["26/02/16 1530 +0100"], time_format="%y/%m/%d %H%M %z", ignore_offset=True) == [THEN]
    assert read(["2026-02-16 20:30Z"], time_format="%Y-%m-%d %H:%MZ") == [THEN]
    assert read([None], time_format="%Y") == [None]
    assert read(["46069,6458333333", "12", "1e30"], time_format="spreadsheet") == [THEN, None, None]
    assert read(["46069.6458333333"]) == [None]


def test_the_machines_zone_does_not_matter(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        found = read(["2026-02-16 15:30", "1771273800"])
    time.tzset()
    assert found == [THEN, THEN]


@seeded
@given(st.lists(st.tuples(moments, st.sampled_from([0, 3, 6, 9])), max_size=6), st.sampled_from([int, str]))
def test_epochs_of_any_unit(cases, spell):
    start = datetime(1970, 1, 1)
    ticks = [(moment - start) // timedelta(microseconds=1) * 10**places // 10**6 for moment, places in cases]
    micros = [tick * 10**6 // 10**places for tick, (_, places) in zip(ticks, cases, strict=True)]
    expected = [start.replace(tzinfo=UTC) + timedelta(microseconds=value) for value in micros]
    assert read([spell(tick) for tick in ticks]) == expected


@seeded
@given(moments, st.integers(-14 * 60, 14 * 60))
def test_the_fast_and_the_tolerant_path_agree_on_iso(moment, minutes):
    moment = moment.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    assert read([moment.isoformat()]) == read([moment.isoformat(), "junk"])[:1] == [moment]


@seeded
@given(
    st.lists(moments | st.datetimes(datetime(2024, 10, 5), datetime(2024, 10, 7)), min_size=1, max_size=6),
    st.sampled_from(["America/New_York", "Australia/Lord_Howe", "America/Santiago", "Europe/Dublin"]),
    st.sampled_from(["%Y-%m-%d %H:%M:%S.%f", "%d/%m/%Y %I:%M:%S.%f %p", "%a %d %B %Y %H:%M:%S,%f"]),
)
def test_local_times_agree_with_zoneinfo(local, zone, form):
    expected = [moment.replace(tzinfo=ZoneInfo(zone), fold=0).astimezone(UTC) for moment in local]
    assert read([moment.strftime(form) for moment in local], zone, day_first=True) == expected


@seeded
@given(st.lists(st.text("0123456789-/:. TZ+eé", max_size=24), max_size=20))
def test_noise_never_raises_or_gives_1970(noise):
    assert all(moment is None or moment.year > 1970 for moment in read(noise, day_first=True))
