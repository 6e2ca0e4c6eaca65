import pickle
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc
import pytest
import yaml
from pydantic import ValidationError

from tests.trajectories.tables import times
from wayline import keys
from wayline.errors import SettingsError
from wayline.flows.categories import Category
from wayline.flows.settings import CategorySettings, Tiles, TimeSlots
from wayline.flows.slots import TimeDivision

ZONE = "Europe/Amsterdam"


@pytest.mark.parametrize(
    ("window", "offset", "time", "start"),
    [
        ("1d", "0h", "2024-10-27T23:59+01:00", "2024-10-27T00:00+02:00"),
        ("1d", "0h", "2024-03-31T23:59+02:00", "2024-03-31T00:00+01:00"),
        ("1d", "4h", "2024-06-04T03:59+02:00", "2024-06-03T04:00+02:00"),
        ("1d", "-2h", "2024-06-04T22:00+02:00", "2024-06-04T22:00+02:00"),
        ("1w", "0h", "2024-10-27T23:59+01:00", "2024-10-21T00:00+02:00"),
        ("1h", "0h", "2024-10-27T02:50+02:00", "2024-10-27T02:00+02:00"),
        ("1h", "0h", "2024-10-27T02:10+01:00", "2024-10-27T02:00+01:00"),
        ("1d", "2h30m", "2024-10-27T02:10+01:00", "2024-10-27T02:30+02:00"),
        ("1d", "2h30m", "2024-03-31T12:00+02:00", "2024-03-31T03:00+02:00"),
        ("1d", "0h", "2050-07-01T12:00+02:00", "2050-07-01T00:00+02:00"),
        ("none", "0h", "2024-06-04T03:59+02:00", None),
    ],
)
def test_slots_follow_the_wall_clock(window, offset, time, start):
    division = TimeDivision.of(ZONE, TimeSlots(window=window, offset=offset), {})
    assert division.slot_starts(times(time, None)) == times(start, None)


@pytest.mark.parametrize("minutes", [(15, 0), (45, 0), (60, 30), (120, 0), (180, 150), (1440, 0), (1440, 135)])
@pytest.mark.parametrize(
    ("zone", "day"),
    [
        *((ZONE, day) for day in ("2024-03-29", "2024-10-25")),
        *(("Australia/Lord_Howe", day) for day in ("2024-04-04", "2024-10-03")),
        *(("America/Havana", day) for day in ("2024-03-08", "2024-11-01")),
        ("Pacific/Apia", "2011-12-28"),
    ],
)
def test_slots_equal_a_walk_along_the_clock(zone, day, minutes):
    window, offset = (timedelta(minutes=value) for value in minutes)
    moments = [datetime.fromisoformat(day).replace(tzinfo=UTC) + timedelta(minutes=15 * i) for i in range(400)]
    expected, reached, start = [], None, None
    for moment in moments:
        number, rest = divmod(
            moment.astimezone(ZoneInfo(zone)).replace(tzinfo=None) - datetime(1970, 1, 5) - offset, window
        )
        if (not rest) if minutes[0] <= 60 else (reached is not None and number > reached):
            start = moment
        reached = max(number, reached or number)
        expected.append(start)
    found = TimeDivision(zone, minutes[0] * 60, minutes[1] * 60).slot_starts(pa.array(moments, keys.INSTANT))
    assert found.to_pylist()[100:] == expected[100:]


def test_categories_from_a_dataset_file():
    written = yaml.safe_load("""
        week: {of: weekday, spans: {weekend: [sat, 7], weekday: default}}
        part: {of: time, spans: {night: {from: 22:00, to: 06:00}, early: {from: 05:00, to: "12:00"}}}
        season: {of: month, spans: {winter: {from: dec, to: mar}, rest: default}}
        holiday: {of: date, spans: {christmas: [2024-12-25]}}
    """)
    settings = {name: CategorySettings(**section) for name, section in written.items()}
    assert all(
        CategorySettings(**one.model_dump(mode="json")).intervals() == one.intervals() for one in settings.values()
    )
    division = pickle.loads(pickle.dumps(TimeDivision.of(ZONE, TimeSlots(), settings)))
    moments = times("2024-12-25T00:30+01:00", "2024-06-08T05:59+02:00", "2024-06-09T06:00+02:00", None)
    assert division.labels(moments).to_pylist() == [
        "weekday/night/winter/christmas",
        "weekend/night/rest/other",
        "weekend/early/rest/other",
        None,
    ]
    assert TimeDivision(ZONE, None).labels(moments).null_count == 4


def test_a_category_from_a_function_sees_local_time():
    late = Category("late", lambda local: pc.if_else(pc.greater_equal(pc.hour(local), 23), "late", None))
    moments = times("2024-06-03T21:00Z", "2024-06-03T23:00Z")
    assert TimeDivision(ZONE, None, categories=(late,)).labels(moments).to_pylist() == ["late", "other"]
    with pytest.raises(SettingsError, match="one label for each"):
        TimeDivision(ZONE, None, categories=(Category("bad", lambda local: "x"),)).labels(moments)


@pytest.mark.parametrize(
    ("section", "given", "message"),
    [
        (Tiles, {}, "either `h3` or `path`"),
        (Tiles, {"h3": 8, "path": "a.zip"}, "either `h3` or `path`"),
        (Tiles, {"path": "a.zip"}, "tiles.id_column"),
        (TimeSlots, {"window": "1 month"}, "not a duration"),
        (TimeSlots, {"window": "0h"}, "above 0"),
        (CategorySettings, {"of": "hour", "spans": {"a/b": [1]}}, "contains '/'"),
        (CategorySettings, {"of": "hour", "spans": {"a": [24]}}, "an hour from 0 to 23"),
        (CategorySettings, {"of": "day", "spans": {"a": {"from": 3, "to": 3}}}, "is empty"),
        (CategorySettings, {"of": "day", "spans": {"a": "default", "b": "default"}}, "only one"),
        (CategorySettings, {"of": "weekday", "spans": {"a": "sat"}}, "Use a list"),
    ],
)
def test_wrong_settings_are_explained(section, given, message):
    with pytest.raises(ValidationError, match=message):
        section(**given)
