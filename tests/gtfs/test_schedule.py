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


def test_a_version_without_trips_on_a_date_does_not_win_it(tmp_path):
    old = load_feed(write_feed(tmp_path / "old.zip"))
    new = load_feed(write_feed(tmp_path / "new.zip", calendar=CALENDAR + "daily,1,1,1,1,1,0,0,20260301,20261231\n"))
    assert [Schedule([old, new]).require_feed(date(2026, 3, day)).name for day in (6, 7)] == ["new.zip", "old.zip"]
    assert not Schedule([new]).require_feed(date(2026, 3, 7)).has_trips_on(date(2026, 3, 7))


def test_bus_and_rail_both_count_even_with_the_same_ids(tmp_path):
    bus = load_feed(write_feed(tmp_path / "bus.zip"))
    rail = load_feed(write_feed(tmp_path / "rail.zip", routes="route_id,route_short_name,route_type\nR,1,2\n"))
    trips = Schedule([bus, rail]).require_feed(date(2026, 3, 6)).trips_on(date(2026, 3, 6))
    assert trips[["trip_id", "route_id", "given_id"]].to_numpy().tolist() == [
        ["T", "R", "T"],
        ["rail.zip:T", "rail.zip:R", "T"],
    ]


def test_zones_that_agree_only_in_winter_are_not_one(tmp_path):
    zones = ("America/Denver", "America/Phoenix")
    feeds = [
        load_feed(write_feed(tmp_path / f"{n}.zip", agency=f"agency_timezone\n{zone}\n"))
        for n, zone in enumerate(zones)
    ]
    with pytest.raises(InputError, match=r"America/Denver, and 1\.zip in America/Phoenix"):
        Schedule(feeds, [0, 1]).feed_on(date(2026, 7, 1))
