"""Google's exports, and both coordinates in one column. The files are synthetic."""

import json

import pytest

from wayline.errors import InputError
from wayline.reading.fields import ReadOptions
from wayline.reading.source import read_file
from wayline.trajectories.ingest.layout import FIELDS

SPAN = {"startTime": "2026-03-02T08:00:00.000+01:00", "endTime": "2026-03-02T10:30:00.000+01:00"}


def fixes(content, name="anna/Timeline.json", **options):
    data = (content if isinstance(content, str) else json.dumps(content, indent=2)).encode()
    rows = [
        row
        for chunk in read_file(data, FIELDS["points"], ReadOptions("UTC", **options), name=name)
        for row in chunk.batch.to_pylist()
    ]
    return sorted((row["object_id"], f"{row['time']:%H:%M}", row["lat"], row["lon"], row["accuracy_m"]) for row in rows)


def test_android_has_raw_signals_and_visits_and_no_path_within_a_visit():
    path = {"timelinePath": [{"point": "52.1°, -5.2°", "time": "2026-03-02T08:02:00.000+01:00"}]}
    visit = {"visit": {"hierarchyLevel": 0, "topCandidate": {"placeLocation": {"latLng": "52.3°, -5.4°"}}}}
    position = {"LatLng": "52.5°, -5.6°", "accuracyMeters": 12, "timestamp": "2026-03-02T09:00:00.000+01:00"}
    found = fixes(
        {"semanticSegments": [SPAN | path, SPAN | visit], "rawSignals": [{"wifiScan": {}}, {"position": position}]}
    )
    assert {row[0] for row in found} == {"anna/Timeline"}
    assert [row[1:] for row in found] == [
        ("07:00", 52.3, -5.4, None),
        ("08:00", 52.3, -5.4, None),
        ("08:00", 52.5, -5.6, 12),
        ("09:00", 52.3, -5.4, None),
        ("09:30", 52.3, -5.4, None),
    ]


def test_ios_counts_minutes_and_writes_geo_uris():
    path = {"timelinePath": [{"point": "geo:52.1,5.2", "durationMinutesOffsetFromStartTime": "45"}]}
    activity = {"activity": {"start": "geo:52.0,5.0", "end": "geo:52.2,5.4"}}
    found = fixes([SPAN | activity, SPAN | path], id_from_path="folder")
    assert [row[:4] for row in found] == [
        ("anna", "07:00", 52, 5),
        ("anna", "07:45", 52.1, 5.2),
        ("anna", "09:30", 52.2, 5.4),
    ]


def test_records_have_whole_numbers_and_two_forms_of_time():
    new = {"latitudeE7": 521000000, "longitudeE7": -52000000, "accuracy": 9, "timestamp": "2026-03-02T07:00:00Z"}
    old = {"timestampMs": "1772438400000", "latitudeE7": 3955967296, "longitudeE7": 52000000, "activity": [{"a": []}]}
    assert [row[1:] for row in fixes({"locations": [new, old]})] == [
        ("07:00", 52.1, -5.2, 9),
        ("08:00", -33.9, 5.2, None),
    ]


@pytest.mark.parametrize(("segments", "message"), [([], "has no positions"), ([1], "but is not")])
def test_an_export_without_positions_says_so(segments, message):
    with pytest.raises(InputError, match=message):
        fixes({"semanticSegments": segments})


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("location", "52.1, 5.2"),
        ("Lat/Lng", "(52.1 5.2)"),
        ("lon_lat", "5.2;52.1"),
        ("wkt", "POINT (5.2 52.1)"),
        ("geo", "geo:52.1,5.2"),
    ],
)
def test_both_coordinates_in_one_column(column, value):
    text = f'id,time,{column}\na,2026-03-02T07:00Z,"{value}"\nb,2026-03-02T07:00Z,52.1\n'
    expected = [("a", "07:00", 52.1, 5.2, None), ("b", "07:00", None, None, None)]
    assert fixes(text, "a.csv") == expected
    if column == "location":
        assert fixes(text.replace(column, "waar"), "a.csv", columns={"lat": "waar", "lon": "waar"}) == expected
