from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

from tests.gtfs.synthetic import CALENDAR, ZONE, timetable, write_feed
from wayline.gtfs.feed import load_feed
from wayline.gtfs.schedule import Schedule
from wayline.gtfs.service_day import assign_service_dates, day_origin

TIME = pa.timestamp("us", "UTC")

# Trip, stated date, local time of the ping, service date. 2026-03-06 is a Friday.
CASES = {
    "daytime": ("morning", None, "2026-03-04 08:10", "2026-03-04"),
    "after midnight": ("owl", None, "2026-03-07 01:31", "2026-03-06"),
    "before three": ("night", None, "2026-03-05 02:55", "2026-03-04"),
    "after three": ("night", None, "2026-03-05 03:05", "2026-03-04"),
    "early for a trip at midnight": ("first", None, "2026-03-04 23:55", "2026-03-05"),
    "third day of a long trip": ("sleeper", None, "2026-03-09 01:00", "2026-03-06"),
    "running date beats a nearer one": ("long", None, "2026-03-07 05:30", "2026-03-06"),
    "running date is too far": ("owl", None, "2026-03-08 01:31", "2026-03-07"),
    "clocks go forward": ("night", None, "2026-03-08 03:55", "2026-03-07"),
    "clocks go back": ("night", None, "2026-11-01 01:55", "2026-10-31"),
    "stated and plausible": ("long", "2026-03-07", "2026-03-07 05:30", "2026-03-07"),
    "stated calendar date": ("owl", "2026-03-07", "2026-03-07 01:31", "2026-03-06"),
    "stated stale": ("morning", "2026-03-03", "2026-03-04 08:10", "2026-03-04"),
    "stated absurd": ("owl", "1970-01-01", "2026-03-07 01:31", "2026-03-06"),
    "unknown trip": ("extra", None, "2026-03-06 23:30", "2026-03-06"),
    "unknown trip, stated near": ("extra", "2026-03-06", "2026-03-07 01:31", "2026-03-06"),
    "unknown trip, stated far": ("extra", "9999-12-31", "2026-03-07 01:31", "2026-03-07"),
    "no trip": (None, None, "2026-03-07 01:31", "2026-03-07"),
    "no time": ("morning", "2026-03-04", None, None),
    "last night of a version": ("night", None, "2027-01-01 02:55", "2026-12-31"),
    "same trip id in the next version": ("owl", None, "2027-01-08 01:31", "2027-01-08"),
    "past every version": ("owl", None, "2027-02-01 01:31", "2027-02-01"),
}


@pytest.fixture(scope="module")
def schedule(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    old = timetable(
        morning=("daily", "08:00:00", "08:30:00"),
        first=("daily", "00:02:00", "00:30:00"),
        night=("daily", "26:50:00", "27:10:00"),
        owl=("friday", "25:30:00", "25:50:00"),
        long=("friday", "05:00:00", "28:00:00"),
        sleeper=("friday", "14:00:00", "74:00:00"),
    )
    new = timetable(owl=("daily", "01:30:00", "01:50:00"))
    new["calendar"] = CALENDAR + "daily,1,1,1,1,1,1,1,20270101,20270131\n"
    return Schedule([load_feed(write_feed(folder / "old", **old)), load_feed(write_feed(folder / "new", **new))])


def columns(cases):
    return (
        pa.array([trip for trip, *_ in cases], pa.string()),
        pa.array([stated for _, stated, *_ in cases], pa.string()).cast(pa.date32()),
        pa.array([time and datetime.fromisoformat(time).replace(tzinfo=ZoneInfo(ZONE)) for *_, time, _ in cases], TIME),
    )


@pytest.mark.parametrize(("day", "hour"), [(date(2026, 3, 8), 15), (date(2026, 11, 1), 16)])
def test_times_count_from_noon_minus_twelve_hours(day, hour):
    assert day_origin(day, ZONE) + 8 * 3600 == datetime(day.year, day.month, day.day, hour, tzinfo=UTC).timestamp()


def test_ping_after_midnight_is_a_minute_late_on_friday(schedule):
    friday = date(2026, 3, 6)
    due_s = schedule.require_feed(friday).trips_on(friday).set_index("trip_id").loc["owl", "start_s"]
    assert datetime(2026, 3, 7, 1, 31, tzinfo=ZoneInfo(ZONE)).timestamp() - day_origin(friday, ZONE) - due_s == 60


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_service_date(schedule, case):
    assert assign_service_dates(schedule, ZONE, *columns([case])).cast(pa.string()).to_pylist() == [case[-1]]


@pytest.mark.parametrize("cases", [list(CASES.values()), list(CASES.values())[::-2], []])
def test_rows_do_not_affect_each_other(schedule, cases):
    chunked = [pa.chunked_array([column[:3], column[3:]]) for column in columns(cases)]
    dates = assign_service_dates(schedule, ZONE, *chunked)
    assert dates.type == pa.date32()
    assert dates.cast(pa.string()).to_pylist() == [case[-1] for case in cases]


def test_times_far_outside_any_schedule_get_their_calendar_date(schedule):
    times = pa.array([datetime(1, 6, 1, 20, tzinfo=UTC), datetime(9999, 12, 31, 20, tzinfo=UTC)], TIME)
    dates = assign_service_dates(schedule, ZONE, pa.array(["owl"] * 2), pa.nulls(2, pa.date32()), times)
    assert dates.to_pylist() == [date(1, 6, 1), date(9999, 12, 31)]
