from datetime import date

import pytest

from wayline.datasets.settings import Dataset
from wayline.errors import InputError
from wayline.keyed.passes import plan_partitions
from wayline.lake.files import Lake
from wayline.pipeline.area import Area
from wayline.pipeline.raw import InputFile, Layout, parse_file, read_options
from wayline.reading.source import SourceOrder
from wayline.transit.ingest.layout import FIELDS


def parse(tmp_path, name, times, beside=(), **source):
    (tmp_path / name).write_text("vehicle_id,lat,lon,time\n" + "".join(f"v,1,1,{time}\n" for time in times))
    dataset = Dataset(name="d", kind="transit", timezone="America/New_York", source={"path": name, **source})
    lake = Lake(str(tmp_path), "lake")
    among = SourceOrder([(own, tmp_path / own) for own in (name, *beside)], FIELDS, read_options(dataset))
    [member] = parse_file(lake, "raw.parquet", InputFile(name, tmp_path / name, ""), dataset, Layout(FIELDS), among)[
        "members"
    ]
    rows = lake.read("raw.parquet").sort_by("source_row")
    return {day: span[0] for day, span in member["days"].items()}, rows["stray"].to_pylist()


def test_rows_outside_the_period_in_the_name_count_against_the_file(tmp_path):
    times = ["2025-11-01 10:00", "2025-11-02 10:00", "2025-11-02 11:00", "2025-10-31 23:50", "soon"]
    assert parse(tmp_path, "trips_2025-11.csv", times) == ({"2025-11-01": 1, "2025-11-02": 4}, [0, 0, 0, 1, 1])


def minutes(day, count):
    return [f"{day} {minute // 60:02}:{minute % 60:02}" for minute in range(count)]


@pytest.mark.parametrize(
    ("later", "beside", "days"),
    [
        (minutes("2025-11-06", 3), [], {"2025-11-05": 500, "2025-11-06": 3}),
        (minutes("2025-11-06", 1), ["2025-11-06.csv"], {"2025-11-05": 500, "2025-11-06": 1}),
        (minutes("2025-11-06", 1), [], {"2025-11-05": 501}),
        (minutes("2025-11-04", 1) * 100, [], {"2025-11-05": 600}),
        (minutes("2025-10-01", 200), [], {"2025-10-01": 200, "2025-11-05": 500}),
        (minutes("2006-03-22", 200), [], {"2025-11-05": 700}),
    ],
    ids=["runs on", "joins the next file", "one slip", "a clock that stands", "an earlier wave", "GPS week rollover"],
)
def test_a_days_file_may_hold_more_than_its_day(tmp_path, later, beside, days):
    assert parse(tmp_path, "2025-11-05.csv", minutes("2025-11-05", 500) + later, beside)[0] == days


def test_a_clock_that_stands_makes_no_date(tmp_path):
    times = minutes("2025-11-05", 500) + ["2019-06-01 12:00"] * 100
    assert parse(tmp_path, "a.csv", times)[0] == {"2025-11-05": 600}


def test_a_file_named_for_a_utc_date_keeps_the_local_evening_before(tmp_path):
    times = ["2025-11-05T01:00Z", "2025-11-05T12:00Z", "2025-11-05T13:00Z"]
    assert parse(tmp_path, "2025-11-05.csv", times) == ({"2025-11-04": 1, "2025-11-05": 2}, [0, 0, 0])


def test_a_name_that_most_rows_contradict_is_no_period(tmp_path):
    assert parse(tmp_path, "export_2026-01-20.csv", ["2025-11-05 10:00"]) == ({"2025-11-05": 1}, [0])


def test_a_stated_period_always_holds(tmp_path):
    times = ["2025-11-05 10:00", "2025-11-05 11:00", "2025-11-06 10:00"]
    assert parse(tmp_path, "a.csv", times, period="2025-11-06") == ({"2025-11-06": 3}, [1, 1, 0])


def test_a_file_without_one_readable_time_is_an_error(tmp_path):
    with pytest.raises(
        InputError, match=r"a\.csv: no row has a readable time in column 'time'.*row 2.*'soon'.*time_format"
    ):
        parse(tmp_path, "a.csv", ["soon", "later"])


@pytest.mark.parametrize(
    ("lon", "lat", "words"),
    [(34.1, -118.2, "swapped"), (118.2, 34.1, "longitudes have the wrong sign"), (-118.2, -34.1, "latitudes")],
)
def test_a_misplaced_file_is_explained(lon, lat, words):
    area = Area("stops", -118.5, 33.8, -118.0, 34.3)
    assert words in area.misplaced("a.csv", lon, lat)
    assert area.misplaced("a.csv", -118.9, 34.0) is None


def test_small_dates_share_a_partition_and_a_large_one_is_spread():
    rows = {date(2026, 1, day): size for day, size in enumerate([40, 50, 20, 250, 10], 1)}
    assert list(plan_partitions(rows, 100)[0].values()) == [(0, 1), (0, 1), (1, 1), (2, 3), (5, 1)]
