import gzip
import json

import pyarrow as pa
import pytest

from tests.reading.files import EXPECTED, chunks, positions, table
from wayline.errors import InputError
from wayline.reading.fields import ReadOptions
from wayline.reading.formats import json_records, lines
from wayline.reading.source import read_file
from wayline.transit.ingest.layout import FIELDS

ROWS = [
    {"vehicle_id": "Zoë", "timestamp": "2026-02-16 10:00:00", "lat": 38.9001, "lon": -77.03},
    {"lon": "-77.125", "lat": 38.95, "timestamp": 1771254030, "vehicle_id": "007", "tags": [{"a": 1}]},
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
FEED = {
    "header": {"gtfsRealtimeVersion": "2.0", "timestamp": "1771254030"},
    "entity": [
        {
            "id": "1",
            "vehicle": {
                "vehicle": {"id": "Zoë"},
                "timestamp": 1771254000,
                "position": {"latitude": 38.9001, "longitude": -77.03},
            },
        },
        {"id": "2", "vehicle": {"vehicle": {"id": "007"}, "position": {"latitude": 38.95, "longitude": -77.125}}},
    ],
}
FEATURES = [
    {
        "type": "Feature",
        "properties": {"vehicle_id": row["vehicle_id"], "timestamp": row["timestamp"]},
        "geometry": {"type": "Point", "coordinates": [float(row["lon"]), row["lat"]]},
    }
    for row in ROWS
]
FORMS = {
    "lines": LINES,
    "lines from Windows": ("\r\n" + LINES.replace("\n", "\r\n\r\n")).encode("utf-16"),
    "lines in Windows-1252": LINES.encode("cp1252"),
    "lines, gzipped": gzip.compress(LINES.encode()),
    "array": "\ufeff" + json.dumps(ROWS, ensure_ascii=False),
    "indented array": json.dumps(ROWS, indent=2),
    "indented objects": "".join(json.dumps(row, indent=2) for row in ROWS),
    "wrapped": json.dumps({"links": [{"next": 2}], "data": ROWS}),
    "GTFS-Realtime": json.dumps(FEED),
    "GeoJSON": json.dumps({"type": "FeatureCollection", "features": FEATURES}, indent=1),
}


@pytest.mark.parametrize("block_bytes", [7, 1 << 20])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(tmp_path, monkeypatch, form, block_bytes):
    monkeypatch.setattr(lines, "BLOCK_BYTES", block_bytes)
    assert positions(table(tmp_path / "a", FORMS[form])) == EXPECTED


def test_bytes_in_memory():
    found = read_file(LINES.encode(), FIELDS, ReadOptions("America/New_York"))
    assert positions(pa.Table.from_batches(chunk.batch for chunk in found)) == EXPECTED


def test_a_broken_line_costs_only_itself(tmp_path):
    rows = table(tmp_path / "a", '{"vehicle_id": "a", "la\n' + LINES + "\nnull\n" + LINES[:30])
    assert rows["source_row"].to_pylist() == [1, 2, 3, 5, 6]
    assert rows["malformed"].to_pylist() == [True, False, False, True, True]


def test_a_comment_above_the_lines_is_a_malformed_row(tmp_path):
    assert table(tmp_path / "a", "// exported today\n" + LINES)["malformed"].to_pylist() == [True, False, False]


def test_ids_keep_every_digit_and_can_be_stored(tmp_path):
    ids = ["123456789012345678901234", "36.0", '"a\\u0000b"', '"\\ud800"', "true"]
    text = "".join(f'{{"bus": {bus}, "time": 1771254000, "lat": 1, "lon": 2}}\n' for bus in ids)
    rows = table(tmp_path / "a", text)
    assert rows["vehicle_id"].to_pylist() == [ids[0], "36", None, "?", "true"]
    assert rows["malformed"].to_pylist() == [False, False, True, False, False]


@pytest.mark.parametrize("last", [{}, {"trip": "t"}, {"bus": "x"}, {"bus": 2**70}, {"position": None}])
def test_arrow_and_python_read_lines_alike(tmp_path, monkeypatch, last):
    row = {"bus": 7, "time": "2026-02-16T10:00:00+01:00", "position": {"latitude": 1.5, "longitude": 2}, "note": None}
    text = "".join(json.dumps(record) + "\n" for record in [*[row] * 150, row | last])
    quick = table(tmp_path / "a", text, keep_columns=["note"])
    assert quick["time"][0].as_py().hour == 9
    monkeypatch.setattr(json_records, "_uniform_table", lambda data, count: None)
    assert quick == table(tmp_path / "a", keep_columns=["note"])


def test_an_empty_snapshot_is_valid(tmp_path):
    assert chunks(tmp_path / "a", json.dumps(FEED | {"entity": []})) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[]", r"a\.json has no rows"),
        (json.dumps(ROWS)[:-1], r"a\.json is truncated"),
        (json.dumps(ROWS, indent=1).replace("38.95", "north"), r"a\.json .* on line 10, .*north"),
        ('{"error": "slow down"}', r"no column was recognised.*'error'"),
        ('{"a":' * 100_000, "nested too deeply"),
        (json.dumps({str(key): 1 for key in range(3000)}), "different keys"),
    ],
    ids=range(6),
)
def test_unusable_json(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        chunks(tmp_path / "a.json", text)
