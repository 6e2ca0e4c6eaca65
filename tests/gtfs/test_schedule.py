from datetime import date

import pytest

from tests.gtfs.synthetic import CALENDAR, write_feed
from wayline.errors import InputError
from wayline.gtfs.feed import load_feed
from wayline.gtfs.schedule import Schedule


@pytest.fixture(scope="module")
def schedule(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    ranges = {"spring.zip": "20260301,20260531", "year.zip": "20260101,20261231", "fix.zip": "20260301,20260331"}
    return Schedule(
        [
            load_feed(write_feed(folder / name, calendar=CALENDAR + f"daily,1,1,1,1,1,1,1,{dates}\n"))
            for name, dates in ranges.items()
        ]
    )


def test_latest_start_wins_and_then_the_later_in_the_list(schedule):
    days = [date(2026, 1, 1), date(2026, 3, 1), date(2026, 5, 31), date(2026, 6, 1)]
    assert [schedule.require_feed(day).name for day in days] == ["year.zip", "fix.zip", "spring.zip", "year.zip"]


def test_uncovered_date_names_the_ranges(schedule):
    assert schedule.feed_on(date(2027, 1, 1)) is None
    with pytest.raises(InputError, match=r"covers 2027-01-01: .*year\.zip covers 2026-01-01 to 2026-12-31"):
        schedule.require_feed(date(2027, 1, 1))
