"""Every way of starting a run gives the local dates that were meant."""

from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace

import pytest

from wayline.errors import SettingsError
from wayline.orchestration.dates import period_of_run

ZONES = ["America/Los_Angeles", "UTC", "Asia/Kathmandu", "Pacific/Auckland", "America/Santiago"]
NOW = "2026-06-10T09:30:00Z"


def at(text):
    return text and datetime.fromisoformat(text)


def period(zone, run_type="manual", logical=None, interval=None, **params):
    start, end = interval or (at(logical),) * 2
    run = SimpleNamespace(
        run_type=run_type, logical_date=at(logical), run_after=at(NOW), data_interval_start=start, data_interval_end=end
    )
    found = period_of_run(run, params, zone)
    return found and tuple(map(str, found))


@pytest.fixture(scope="module")
def timetables(services):
    from wayline.orchestration.timetable import LocalDays

    return LocalDays


def backfill(timetable, first, last):
    from airflow.timetables.base import TimeRestriction

    runs, restriction = [None], TimeRestriction(at(first), at(last), catchup=True)
    while run := timetable.next_dagrun_info_v2(last_dagrun_info=runs[-1], restriction=restriction):
        runs.append(run)
    return [period(timetable.zone, "backfill", interval=run.data_interval, date="1999-01-01") for run in runs[1:]]


@pytest.mark.parametrize("zone", ZONES)
def test_a_manual_run_takes_the_form_then_a_chosen_logical_date_then_every_date(zone):
    assert period(zone, logical=NOW, date="2026-01-20") == ("2026-01-20",) * 2
    assert period(zone, **{"from": "2026-01-20", "to": "2026-01-22"}) == ("2026-01-20", "2026-01-22")
    assert period(zone, logical="2026-01-20T00:00:00Z") == ("2026-01-20",) * 2
    assert period(zone, logical="2026-06-10T09:15:00Z") is None
    assert period(zone) is None
    assert period(zone, "asset_triggered") is None


def test_a_logical_date_that_is_no_midnight_is_read_in_the_datasets_zone():
    assert period("America/Los_Angeles", logical="2026-01-20T03:17:12Z") == ("2026-01-19",) * 2


@pytest.mark.parametrize("clock", ["00:15", "08:00", "14:00", "23:45"])
def test_a_logical_date_on_the_hour_is_that_local_date(clock):
    logical = at(f"2026-01-20T{clock}-05:00").astimezone(UTC).isoformat()
    assert period("America/New_York", logical=logical) == ("2026-01-20",) * 2


def test_a_data_interval_given_by_hand_excludes_its_end():
    interval = at("2026-01-20T00:00:00Z"), at("2026-01-23T00:00:00Z")
    assert period("America/Los_Angeles", logical=NOW, interval=interval) == ("2026-01-20", "2026-01-22")


def test_a_date_and_a_range_together_are_refused():
    with pytest.raises(SettingsError, match="not both"):
        period("UTC", date="2026-01-20", to="2026-01-22")


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize(
    ("first", "last"),
    [
        ("2026-09-04T00:00:00Z", "2026-09-08T00:00:00Z"),  # the command line
        ("2026-09-04T00:00:00+13:00", "2026-09-08T00:00:00+13:00"),
        ("2026-09-03T22:00:00Z", "2026-09-08T21:59:59.999Z"),  # a browser in Paris
        ("2026-09-04T07:00:00Z", "2026-09-09T06:59:00Z"),  # and in Seattle
    ],
)
def test_a_backfill_has_one_run_for_each_date_picked(timetables, zone, first, last):
    """Santiago has no midnight on 6 September."""
    assert backfill(timetables(zone), first, last) == [(f"2026-09-0{day}",) * 2 for day in range(4, 9)]


def test_a_daily_schedule_runs_a_date_after_its_end_and_makes_up_for_missed_ones(timetables):
    daily = timetables("America/New_York", daily=True, delay_minutes=60)

    def following(last, now):
        run = daily.next_run(at(last), at(now))
        return period(daily.zone, "scheduled", interval=run.data_interval)[0], run.run_after

    assert following(None, "2026-03-09T04:30:00Z") == ("2026-03-07", at("2026-03-08T06:00:00Z"))
    assert following("2026-03-07T05:00:00Z", "2026-03-08T06:00:00Z") == ("2026-03-08", at("2026-03-09T05:00:00Z"))
    assert following("2026-03-07T05:00:00Z", "2026-03-12T12:00:00Z")[0] == "2026-03-08"
    assert following("2024-03-07T05:00:00Z", "2026-03-12T12:00:00Z")[0] == "2026-03-11"
    assert timetables("UTC").next_run(None, at(NOW)) is None


def test_a_refresh_is_for_the_current_local_date_and_never_catches_up(timetables):
    refresh, now = timetables("America/Los_Angeles", refresh_minutes=5), at("2026-06-10T03:02:00Z")
    first = refresh.next_run(now - timedelta(3), now)
    second = refresh.next_run(first.logical_date, now)
    assert now - timedelta(minutes=5) < first.run_after <= now < second.run_after == first.run_after + timedelta(0, 300)
    assert period(refresh.zone, "scheduled", str(second.logical_date)) == (str(date(2026, 6, 9)),) * 2


@pytest.mark.parametrize("zone", ["Pacific/Auckland", "Pacific/Fiji", "Pacific/Tongatapu", "UTC"])
@pytest.mark.parametrize("offset", ["+12:00", "+12:45", "+13:00"])
def test_a_backfill_from_beside_the_date_line_has_the_dates_picked(timetables, zone, offset):
    first, last = (at(f"2026-09-0{text}{offset}").astimezone(UTC).isoformat() for text in ("4T00:00", "5T23:59:59"))
    assert backfill(timetables(zone), first, last) == [("2026-09-04",) * 2, ("2026-09-05",) * 2]


@pytest.mark.parametrize("text", ["2026-01-20 to 2026-01-22", " 2026-01-20 - 2026-01-22", "2026-01-20:2026-01-22"])
def test_the_form_takes_a_range_as_text(text):
    assert period("UTC", range=text) == ("2026-01-20", "2026-01-22")
    with pytest.raises(SettingsError, match="Write it as"):
        period("UTC", range="last week")


@pytest.mark.parametrize("zone", [*ZONES, "Europe/Amsterdam", "Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_airflows_calendar_shows_a_backfills_run_on_its_date_in_utc_and_in_the_datasets_zone(timetables, zone):
    from airflow.timetables.base import TimeRestriction

    asked = TimeRestriction(at("2024-06-27T00:00:00Z"), at("2024-06-27T23:59:00Z"), catchup=True)
    run = timetables(zone).next_dagrun_info_v2(last_dagrun_info=None, restriction=asked)
    assert {run.logical_date.in_timezone(own).date() for own in (zone, "UTC")} == {date(2024, 6, 27)}
    assert period(zone, "backfill", interval=run.data_interval) == ("2024-06-27",) * 2
