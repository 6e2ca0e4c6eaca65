"""Rounded times, centres of zones, durations and files that overlap."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely

from tests.taxi.dispatch.road import EIGHT, Road
from wayline import keys
from wayline.datasets.settings import Dataset
from wayline.lake.files import Lake
from wayline.pipeline.raw import InputFile, Layout, parse_file
from wayline.taxi.cleaning.rules import CleanKernel
from wayline.taxi.ingest.layout import FIELDS, with_request_time
from wayline.taxi.routing.calibration import fit_factors, likely_scales
from wayline.taxi.routing.centres import areas_behind
from wayline.taxi.routing.durations import likely_durations
from wayline.taxi.routing.rounding import known_times

DAY = date(2026, 3, 4)
NO_ZONES = pa.schema({"zone": "string", "lon": "double", "lat": "double"}).empty_table()
PLAIN = "pickup_time,pickup_lat,pickup_lon,dropoff_lat,dropoff_lon"


def cleaned(folder, **files):
    dataset, lake, parts = Dataset(name="d", kind="taxi", timezone="UTC", source="."), Lake(str(folder), "lake"), []
    layout = Layout(FIELDS, "request_time", ("pickup_lon", "pickup_lat"), prepare=with_request_time)
    for name, lines in files.items():
        (file := folder / f"{name}.csv").write_text("\n".join(lines) + "\n")
        parse_file(lake, f"{name}.parquet", InputFile(file.name, file, ""), dataset, layout)
        parts.append(lake.read(f"{name}.parquet"))
    names = {part["source_file_id"][0].as_py(): name for name, part in zip(files, parts, strict=True)}
    rows = pa.concat_tables(parts)
    return CleanKernel(NO_ZONES, names)(DAY, rows.append_column("of_other_date", pa.repeat(False, len(rows))))


@pytest.mark.parametrize(("column", "parties"), [("passenger_count", [1, 1, 2, 6]), ("other", [1, 1, 1, 1])])
def test_a_passenger_count_that_is_absent_null_or_zero_is_one(tmp_path, column, parties):
    lines = [f"{DAY} 10:00,1,1,2,2,{count}" for count in ("", "0", "2.0", "6")]
    assert cleaned(tmp_path, a=[f"{PLAIN},{column}", *lines])["clean_trips"]["passengers"].to_pylist() == parties


def test_chicago_s_layout_is_read(tmp_path):
    header = (
        "Trip ID,Trip Start Timestamp,Trip End Timestamp,Trip Seconds,Pickup Community Area,Dropoff Community Area,"
        "Pickup Centroid Latitude,Pickup Centroid Longitude,Dropoff Centroid Latitude,Dropoff Centroid Longitude"
    )
    lines = [
        'a,03/14/2026 05:00:00 PM,03/14/2026 05:30:00 PM,"1,505",8,32,41.9,-87.63,41.88,-87.62',
        "b,03/14/2026 12:15:00 AM,,420,8,32,41.9,-87.63,41.88,-87.62",
        "c,03/14/2026 12:15:00 AM,03/14/2026 12:45:00 AM,900,8,,41.9,-87.63,,",
    ]
    tables = cleaned(tmp_path, chicago=[header, *lines])
    trips = tables["clean_trips"].to_pandas()
    assert list(trips["duration_s"]) == [1505, 420]
    assert list(trips["dropoff_time"].dt.strftime("%H:%M")) == ["17:30", "00:22"]
    assert list(trips["pickup_lat"]) == [41.9, 41.9]
    assert tables["rejects"]["reason"].to_pylist() == ["missing_position"]


@pytest.mark.parametrize(
    ("clock", "a", "b", "kept", "copies"),
    [
        ("10:00:07", "112", "1234", "11234", 2),
        ("10:00:07", "123", "1456", "123456", 1),
        ("10:15:00", "123", "1456", "1123456", 0),
        ("10:15:00", "1123", "112", "1123", 3),
    ],
    ids=["twins in one file", "exact", "rounded, alike by chance", "rounded, overlapping"],
)
def test_a_trip_that_another_file_has_is_a_duplicate(tmp_path, clock, a, b, kept, copies):
    files = {name: [PLAIN, *(f"{DAY} {clock},1,1,2,{lon}" for lon in own)] for name, own in {"a": a, "b": b}.items()}
    tables = cleaned(tmp_path, **files)
    assert sorted(tables["clean_trips"]["dropoff_lon"].to_pylist()) == list(map(float, kept))
    assert (len(tables["duplicates"]), len(tables["links"]), len(tables["rejects"])) == (copies, 0, 0)


@pytest.mark.parametrize(("clock", "lon"), [("10:01:07", "2.12345679"), ("10:01:07", "2.1235"), ("10:01", "2.12345")])
def test_a_copy_is_found_in_a_file_that_lost_decimals_or_seconds(tmp_path, clock, lon):
    exact = [f"{DAY} 10:01:07,1,1,2,{own}" for own in ("2.123456789", "2.1237")]
    tables = cleaned(tmp_path, a=[PLAIN, f"{DAY} {clock},1,1,2,{lon}"], b=[PLAIN, *exact])
    assert tables["clean_trips"]["dropoff_lon"].to_pylist() == [2.123456789, 2.1237]


def times_of(left_s, arrived_s, duration_s=np.nan, zone="UTC"):
    left, arrived = (pa.array((own * 1e6).astype(np.int64), keys.INSTANT) for own in (left_s, arrived_s))
    columns = {"request_time": left, "pickup_time": left, "dropoff_time": arrived}
    rows = pa.table(columns | {"duration_s": duration_s + 0 * left_s, "source_file_id": np.ones(len(left), np.int64)})
    return known_times(rows, DAY, zone)


def to_step(seconds, step):
    return np.round(seconds / step) * step


@pytest.fixture
def exact():
    random = np.random.default_rng(1)
    left_s = (EIGHT + random.uniform(-8 * 3600, 4 * 3600, 900)).round()
    return left_s, random.uniform(200, 1500, 900).round()


@pytest.mark.parametrize(("step", "found"), [(1, 0), (60, 0), (300, 300), (600, 600), (900, 900), (3600, 3600)])
def test_the_step_is_found_and_the_bounds_hold_the_true_time(exact, step, found):
    left_s, duration_s = exact
    rounded = to_step(left_s, step), to_step(left_s + duration_s, step)
    wide, narrow = times_of(*rounded), times_of(*rounded, duration_s)
    assert set(wide.step_s) == set(wide.duration_step_s) == {found}
    assert (list(narrow.duration_s), narrow.duration_step_s.max()) == (list(duration_s), 0)
    for times in (wide, narrow) if found else ():
        assert ((times.earliest_s <= left_s) & (left_s <= times.latest_s)).all()
        assert times.earliest_s.min() >= EIGHT - 8 * 3600
    assert (narrow.latest_s - narrow.earliest_s).mean() <= 0.8 * found


def test_only_the_trips_of_a_source_that_rounds_are_spread(exact):
    left_s, duration_s = exact
    mixed = np.where(np.arange(900) < 500, to_step(left_s, 900), to_step(left_s, 60))
    step_s = times_of(mixed, mixed + duration_s).step_s
    assert (set(step_s[:500]), (step_s[500:] == 0).mean() > 0.85) == ({900}, True)


@pytest.mark.parametrize("left_s", [np.arange(11) * 3600, np.arange(60) * 600, np.zeros(60)])
def test_a_few_round_times_or_a_timetable_are_taken_as_they_are(left_s):
    assert not times_of(EIGHT + left_s, EIGHT + left_s + 600).step_s.any()


@pytest.mark.parametrize(("trips", "hours", "step"), [(400, 2, 3600), (400, 0.4, 3600), (20, 10, 900), (400, 0.1, 900)])
def test_rounding_is_found_in_a_short_or_small_file(exact, trips, hours, step):
    left_s, duration_s = EIGHT + np.linspace(0, hours * 3600, trips).round(), exact[1][:trips] / 2
    times = times_of(to_step(left_s, step), to_step(left_s + duration_s, step))
    assert set(times.step_s) == set(times.duration_step_s) == {step}


def test_piles_on_a_few_hours_are_found_without_an_end(exact):
    left_s = to_step(EIGHT + np.linspace(0, 7200, 900), 3600)
    assert set(times_of(left_s, left_s + exact[1], exact[1]).step_s) == {3600}


def test_durations_in_minutes_are_not_believed(exact):
    left_s, duration_s = exact
    assert list(times_of(left_s, left_s + duration_s, duration_s / 60).duration_s) == list(duration_s)


@pytest.mark.parametrize("step", [300, 900])
def test_the_ratios_of_each_hour_are_recovered_from_rounded_times(step):
    random = np.random.default_rng(2)
    free_flow_s, hour, left_s = random.uniform(100, 600, 4000), np.arange(4000) % 2, random.uniform(0, 3600, 4000)
    duration_s = free_flow_s * np.array([1.4, 2.4])[hour] * random.lognormal(0, 0.25, 4000)
    between_s = to_step(left_s + duration_s, step) - to_step(left_s, step)
    found = likely_durations(between_s, np.full(4000, step), free_flow_s, hour, random.random(4000))
    assert list(pd.Series(found / free_flow_s).groupby(hour).median()) == pytest.approx([1.4, 2.4], rel=0.06)


@pytest.mark.parametrize("step", [300, 900, 1800])
def test_the_likely_times_from_rounded_trips_hold_those_from_exact_ones(step):
    random = np.random.default_rng(4)
    free_flow_s, left_s = random.uniform(100, 600, 8000), EIGHT + random.uniform(0, 3600, 8000)
    duration_s = free_flow_s * (1.3 + random.lognormal(-0.5, 0.9, 8000))
    between_s = to_step(left_s + duration_s, step) - to_step(left_s, step)
    drawn_s = likely_durations(between_s, np.full(8000, step), free_flow_s, np.zeros(8000, int), random.random(8000))
    exact, blurred = (fit_factors(left_s, own, free_flow_s, "UTC").factors for own in (duration_s, drawn_s))
    low, high = likely_scales(blurred, left_s, drawn_s, free_flow_s, step)
    assert low < exact.at(EIGHT) / blurred.at(EIGHT) < high


def test_centres_get_the_areas_around_them_and_real_places_do_not():
    places = np.random.default_rng(3).uniform(-0.02, 0.02, (600, 2))
    areas, rows = areas_behind(places.round(2), Road())
    assert len(areas) == 25
    assert shapely.contains_xy(shapely.from_wkb(areas["geom"].to_numpy())[rows], places).mean() > 0.98
    ranks = np.column_stack([places[:, 0].round(3) * 5, np.zeros(600)])
    assert areas_behind(places, Road()) is areas_behind(ranks, Road()) is None
