"""Several devices under one id, what a Timeline states, and a Google Takeout. All files are synthetic."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import wayline.trajectories as wt
from tests.reading.test_containers import zipped
from tests.shared_data import DATA
from wayline.cli.init import init
from wayline.datasets.settings import Dataset
from wayline.errors import InputError
from wayline.geodesy import distance_m
from wayline.pipeline.skipped import skipped_in_folders, skipped_note
from wayline.reading.fields import ReadOptions
from wayline.reading.formats.path_times import even_times
from wayline.reading.source import read_file
from wayline.trajectories.ingest.layout import FIELDS

MIDNIGHT = datetime(2026, 3, 10, tzinfo=UTC)


def case(name):
    if not (path := DATA.parent / "cases" / name).exists():
        pytest.skip(f"../shared/cases/{name} is absent")
    return path


def points(data, **options):
    return wt.Instants.from_points(data, timezone="UTC", **options).to_pandas()


def device(name, hours, km, form=None):
    """A fix every 10 minutes, on a line through the places `km`."""
    at = np.arange(hours[0] * 6, hours[1] * 6) / 6
    north = np.interp(at, np.linspace(*hours, len(km)), km) / 111
    times = [MIDNIGHT + timedelta(hours=own) for own in at]
    columns = {"user_id": "ann", "device_id": name, "form_factor": form, "time": times, "lat": 52 + north, "lon": 5.0}
    return pd.DataFrame(columns)


@pytest.mark.parametrize(
    ("kept", "left"),
    [
        ([device("phone", (8, 18), [0, 9, 0])], [device("tablet", (0, 24), [0])]),
        ([device("b", (8, 10), [50], "PHONE")], [device("a", (0, 24), [0], "TABLET")]),
        ([device("b", (8, 10), [0, 9], "PHONE")], [device("a", (22, 23), [0], "TABLET")]),
        ([device("tablet", (8, 18), [0, 9], "TABLET")], [device("phone", (0, 24), [0], "PHONE")]),
        ([device("old", (0, 12), [0]), device("new", (12, 24), [0, 9])], []),
        ([device("old", (0, 12), [3, 0]), device("new", (12, 24), [0, 30])], [device("old", (12, 13), [0])]),
        ([device("phone", (8, 18), [0, 9]), device(None, (8.05, 18), [0])], []),
        ([device("phone", (8, 18), [0, 9]), device("tablet", (24, 30), [0])], []),
    ],
    ids=["at home", "in a hotel", "later", "phone forgotten", "replaced", "handed over", "no device", "next date"],
)
def test_the_carried_device_is_kept(kept, left):
    expected = points(pd.concat(kept).drop(columns=["device_id", "form_factor"]))
    pd.testing.assert_frame_equal(points(pd.concat([*left, *kept])), expected)


def test_a_tablet_in_records_changes_nothing():
    both, alone = (points(path) for path in sorted(case("tablet-at-home/people").glob("*/Records.json")))
    pd.testing.assert_frame_equal(both, alone)
    assert "invented" not in both


def at(clock):
    return f"2026-03-10T{clock}+00:00"


def visit(start, end, lat, level=0):
    place = {"hierarchyLevel": level, "topCandidate": {"placeLocation": {"latLng": f"{lat}°, 5.0°"}}}
    return {"startTime": at(start), "endTime": at(end), "visit": place}


def path(*stops):
    return {"timelinePath": [{"point": f"{lat}°, 5.0°", "time": at(clock)} for clock, lat in stops]}


def timeline(folder, *segments, raw=()):
    signals = [{"position": {"LatLng": f"{lat}°, 5.0°", "timestamp": at(clock)}} for clock, lat in raw]
    (folder / "Timeline.json").write_text(json.dumps({"semanticSegments": segments, "rawSignals": signals}))
    found = wt.Instants.from_points(folder / "Timeline.json").clean().to_arrow().to_pylist()
    return [(f"{row['time']:%H:%M:%S}", row["lat"], row["invented"]) for row in found]


def test_visits_keep_their_ends_and_nothing_invented_lies_within_them(tmp_path):
    ride = {"startTime": at("08:10"), "endTime": at("08:30"), "activity": {"start": "51.9, 5", "end": "52.2, 5"}}
    segments = [visit("07:00", "08:10", 52), visit("07:10", "07:20", 52.001, 1), ride, path(("07:30", 52.002))]
    assert timeline(tmp_path, *segments, raw=[("08:10", 51.99), ("08:30", 52.21)]) == [
        ("07:00:00", 52, "visit"),
        ("08:00:00", 52, "visit"),
        ("08:10:00", 52, "visit"),
        ("08:30:00", 52.21, None),
    ]


def test_visits_that_touch_are_both_kept(tmp_path):
    found = timeline(
        tmp_path, visit("07:00", "07:30", 52), visit("07:30", "07:40", 52.1), visit("09:00", "09:05", 52, 1)
    )
    assert [lat for _, lat, _ in found] == [52, 52, 52.1, 52.1, 52, 52]


def test_a_path_gets_even_speeds_and_gives_way_to_recorded_fixes(tmp_path):
    ride = path(("08:01", 52.002), ("08:01", 52.004), ("08:03", 52.008), ("09:00", 52.1))
    found = timeline(
        tmp_path, visit("08:00", "08:00", 52), ride, visit("08:04", "08:04", 52.012), raw=[("09:02", 52.1)]
    )
    assert [time[:7] for time, _, invented in found if invented == "path"] == ["08:00:4", "08:01:2", "08:02:4"]
    assert found[-1] == ("09:02:00", 52.1, None)


def test_the_evening_ride_has_a_bicycles_speed_in_each_form_of_a_timeline():
    found = points(case("timeline-minute-paths/people"))
    for _, ride in found[found["time"].between(at("18:00"), at("18:12"))].groupby("object_id"):
        lon, lat = ride["lon"].to_numpy(), ride["lat"].to_numpy()
        speed = distance_m(lon[1:], lat[1:], lon[:-1], lat[:-1]) / ride["time"].diff().dt.total_seconds()[1:]
        assert speed.quantile(0.1) > 4.4
        assert speed.max() < 6


@given(st.lists(st.tuples(st.floats(1, 900), st.floats(1, 90)), min_size=1, max_size=30))
def test_even_times_keep_their_windows_and_their_order_and_are_no_less_even_than_the_truth(steps):
    along, true = np.cumsum([(0, 0), *steps], axis=0).T
    earliest, latest = true // 60 * 60, true // 60 * 60 + 60
    earliest[[0, -1]] = latest[[0, -1]] = true[[0, -1]]
    times = np.array(even_times(along.tolist(), earliest.tolist(), latest.tolist()))
    assert ((times >= earliest - 1e-6) & (times <= latest + 1e-6)).all()
    assert (np.diff(times) > 0).all()
    assert (np.diff(times) ** 2 / np.diff(along)).sum() <= (np.diff(true) ** 2 / np.diff(along)).sum() * (1 + 1e-9)


HOME = {"latitudeE7": 520900000, "longitudeE7": 51200000}
STAY = {"location": HOME, "duration": {"startTimestamp": at("07:00"), "endTimestampMs": "1773127800000"}}
HISTORY = {
    "Standortverlauf/Records.json": json.dumps({"locations": [HOME | {"timestamp": at("06:00"), "deviceTag": 7}]}),
    "Standortverlauf/Semantic Location History/2026/2026_APRIL.json": '{"timelineObjects": []}',
    "Standortverlauf/Semantic Location History/2026/2026_MARCH.json": json.dumps(
        {"timelineObjects": [{"placeVisit": STAY}]}
    ),
    "Zeitachse/Timeline.json": json.dumps({"semanticSegments": [visit("09:00", "09:30", 52.09)]}),
}
OTHERS = {
    "archive_browser.html": "<html>",
    "Standortverlauf/Einstellungen.json": '{"deviceSettings": []}',
    "Standortverlauf/Timeline Edits.json": '{"timelineEdits": []}',
    "Maps/ann's places.geojson": "{}",
    "Drive/ann.csv": "id,time,lat,lon\nb,2026-03-10T07:00Z,1,1\n",
}


def takeout(place, files):
    files = {f"Takeout/{name}": text for name, text in files.items()}
    for name, data in {"": zipped(files)}.items() if place.suffix == ".zip" else files.items():
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        (place / name).write_bytes(data if isinstance(data, bytes) else data.encode())


@pytest.mark.parametrize(
    ("place", "source", "rule", "owner"),
    [
        ("in/ann.zip", "in/ann.zip", None, "ann"),
        ("in/ann", "in", None, "ann"),
        ("in/ann", "in/ann/Takeout", None, "Takeout"),
        ("in/ann", "in/ann/Takeout", "folder", "ann"),
        ("in/ann/takeout-20260401T101010Z-001.zip", "in", None, "ann/takeout-20260401T101010Z"),
        ("in/ann/takeout-20260401T101010Z-001.zip", "in", "folder", "ann"),
    ],
)
def test_a_takeout_is_one_person(tmp_path, monkeypatch, place, source, rule, owner):
    monkeypatch.chdir(tmp_path)
    takeout(tmp_path / place, HISTORY | OTHERS)
    dataset = Dataset(name="d", kind="trajectories", timezone="UTC", source={"path": source, "id_from_path": rule})
    skipped, options = skipped_in_folders(dataset), ReadOptions("UTC", id_from_path=rule)
    rows = [
        (row["object_id"], f"{row['time']:%H:%M}")
        for name, file in dataset.inputs.source_files(dataset.source)
        for chunk in read_file(file, FIELDS["points"], options, name=name, skipped=skipped)
        for row in chunk.batch.to_pylist()
    ]
    assert rows == [(owner, time) for time in ("06:00", "07:00", "07:30", "09:00", "09:30")]
    assert len(skipped) == len(OTHERS)
    assert "ann" not in skipped_note(skipped, discreet=True)
    init([source], Path("out.yaml"))
    assert yaml.safe_load(text := Path("out.yaml").read_text())["stays"]["min_minutes"] == 20
    assert "ids: 1," in text
    assert "FILL_IN" not in text


@pytest.mark.parametrize("place", ["ann.zip", "ann"])
def test_a_takeout_without_history_says_where_that_is(tmp_path, place):
    takeout(tmp_path / place, OTHERS)
    with pytest.raises(InputError, match=r"without location history.*on the phone"):
        points(tmp_path / place)


def test_a_folder_of_tables_may_be_called_takeout(tmp_path):
    takeout(tmp_path, {"Drive/ann.csv": OTHERS["Drive/ann.csv"]})
    assert len(points(tmp_path)) == len(points(tmp_path / "Takeout")) == 1


def test_devices_can_be_kept_together(tmp_path):
    both = pd.concat([device("phone", (8, 18), [0, 9]), device("tablet", (8.05, 18), [0])])
    both.to_csv(tmp_path / "a.csv", index=False)
    for data in (both, tmp_path / "a.csv"):
        assert len(points(data, columns={"object_id": "user_id", "device": "user_id"})) == len(both) > len(points(data))
