from datetime import date

import pyarrow as pa
import pytest

from tests.reading.files import CLEAN, EXPECTED, HEADER, chunks, counts, positions, table
from tests.shared_data import shared
from wayline.errors import InputError, SettingsError
from wayline.reading.fields import batch_schema
from wayline.reading.formats import delimited, lines
from wayline.transit.ingest.layout import FIELDS


def at_times(*times):
    return HEADER + "".join(f"a,{time},38.9,-77.0\n" for time in times)


def first_row(tmp_path, **cells):
    return table(tmp_path / "a", ",".join(cells) + "\n" + ",".join(map(str, cells.values()))).to_pylist()[0]


def test_schema_and_notes(tmp_path):
    text = "Coach,time,lat,lon,Load,colour\n7,2026-03-08 02:30,north,NA, 036 ,red\n"
    [chunk] = chunks(tmp_path / "a", text, columns={"vehicle_id": "coach"}, keep_columns=["load"])
    assert chunk.batch.schema == batch_schema(FIELDS, ["load"])
    assert chunk.member == ""
    assert chunk.batch["keep_0"].to_pylist() == [" 036 "]
    assert chunk.batch["trip_id"].to_pylist() == [None]
    assert chunk.notes.columns == {"vehicle_id": "Coach", "time": "time", "lat": "lat", "lon": "lon"}
    assert chunk.notes.ignored_columns == ("colour",)
    assert chunk.notes.counts == {"skipped_hour": 1, "unreadable:lat": 1}
    assert not chunk.notes.absolute_times


def test_a_column_named_utc_is_in_utc(tmp_path):
    text = CLEAN.replace("timestamp", "Time (UTC)").replace(" 10:", " 15:")
    assert positions(table(tmp_path / "a", text)) == EXPECTED
    assert positions(table(tmp_path / "a", ignore_offset=True))[0][1] == "2026-02-16 20:00:00"


def test_an_unset_vehicle_time_takes_the_headers(tmp_path):
    rows = "".join(f"a,{time},1771254000,1,1\n" for time in ("1771253990", "", "0", "soon"))
    [chunk] = chunks(tmp_path / "a", "vehicle_id,vehicle.timestamp,header.timestamp,lat,lon\n" + rows)
    seconds = [time and time.timestamp() for time in chunk.batch["time"].to_pylist()]
    assert seconds == [1771253990, 1771254000, 1771254000, None]
    assert chunk.notes.counts == {"fallback:time": 2, "unreadable:time": 1}


@pytest.mark.parametrize(("last", "month"), [("13/04/2026", 4), ("03/14/2026", 3)])
def test_the_last_row_can_settle_the_order_of_day_and_month(tmp_path, monkeypatch, last, month):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 64)
    monkeypatch.setattr(delimited, "_HEAD_BYTES", 1)
    found = chunks(tmp_path / "a", at_times(*["03/04/2026 10:00"] * 5, f"{last} 10:00"))
    assert len(found) > 2
    assert found[0].batch["time"][0].as_py().month == month


@pytest.mark.parametrize("dates", [["03/04/2026"], ["13/04/2026", "04/13/2026"], ["26/02/16"]])
def test_day_and_month_that_cannot_be_told_apart(tmp_path, dates):
    text = at_times(*(f"{day} 10:00" for day in dates))
    with pytest.raises(InputError, match=rf"feed\.csv, column 'timestamp'.*{dates[0]}.*source\.day_first"):
        chunks(tmp_path / "feed.csv", text)
    assert table(tmp_path / "feed.csv", day_first=True)["time"][0].as_py().day == int(dates[0][:2])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"columns": {"trip_id": "run"}}, InputError, r"source\.columns\.trip_id.*'run'.*'vehicle_id'"),
        ({"keep_columns": ["lats"]}, InputError, r"source\.keep_columns.*Did you mean 'lat'"),
        ({"columns": {"vehicle": "lat"}}, SettingsError, "Did you mean 'vehicle_id'"),
        ({"timezone": "Eastern"}, SettingsError, "timezone 'Eastern'"),
        ({"encoding": "klingon"}, SettingsError, r"source\.encoding"),
        ({"delimiter": "::"}, SettingsError, r"source\.delimiter"),
        ({"decimal": "comma"}, SettingsError, r"source\.decimal"),
        ({"time_format": "yyyy-MM-dd"}, SettingsError, r"source\.time_format"),
    ],
)
def test_wrong_settings_are_named(tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        chunks(tmp_path / "a", CLEAN, **options)


def test_two_columns_of_one_name_must_agree(tmp_path):
    header = "vehicle_id,time,lat,lon,Lat\n"
    assert table(tmp_path / "a", header + "a,1771254000,1,2,1")["lat"].to_pylist() == [1]
    with pytest.raises(InputError, match=r"'lat' and 'Lat'.*source\.columns\.lat"):
        chunks(tmp_path / "a", header + "a,1771254000,1,2,3")
    assert table(tmp_path / "a", columns={"lat": "Lat"})["lat"].to_pylist() == [3]


def test_tides_vehicle_locations(tmp_path):
    row = first_row(
        tmp_path,
        location_ping_id=1,
        service_date="2026-02-15",
        event_timestamp="2026-02-16T01:00:00-05:00",
        trip_id_performed="p",
        trip_id_scheduled="s",
        device_id="d",
        vehicle_id="v",
        latitude=1,
        longitude=2,
        speed=3.5,
    )
    assert (row["vehicle_id"], row["trip_id"], row["speed_mps"]) == ("v", "s", 3.5)
    assert row["start_date"] == date(2026, 2, 15)


def test_the_17_field_record(tmp_path):
    names = (
        "vlr_id,route_id_vlr,route_name,route_id_rta,route_nickname,trip_id_br,transit_authority_service_time_id,"
        "trip_id_tta,trip_start,trip_finish,vehicle_id_vab,vehicle_id_vlr,vehicle_id_vlr_ta,bdescription"
    )
    row = first_row(tmp_path, **{name: name for name in names.split(",")}, lat=46, lng=-64, timestamp=1771254000)
    assert (row["vehicle_id"], row["trip_id"], row["route_id"]) == ("vehicle_id_vlr", "trip_id_tta", "route_id_rta")
    assert row["lon"] == -64


def test_a_speed_of_unknown_unit_is_ignored(tmp_path):
    assert first_row(tmp_path, bus=1, time=1771254000, lat=1, lon=2, speed=50)["speed_mps"] is None


@pytest.mark.parametrize(
    ("name", "rows", "fields"),
    [("wmata/positions.csv.gz", 20777, 11), ("m20/positions.csv", 89, 5), ("door-truth/positions_5s.csv.gz", 12984, 6)],
)
def test_real_feeds(name, rows, fields):
    [chunk] = chunks(shared(name))
    assert (len(chunk.batch), len(chunk.notes.columns), chunk.notes.counts) == (rows, fields, {})
    assert chunk.batch["source_row"][-1].as_py() == rows + 1
    assert not any(chunk.batch[field].null_count for field in ("vehicle_id", "time", "lat", "lon"))


def test_an_hour_of_mbta():
    found = [chunk for part in (0, 1) for chunk in chunks(shared(f"mbta/positions-{part}.parquet"))]
    rows = pa.Table.from_batches(chunk.batch for chunk in found)
    assert len(rows) == 824_291
    assert len(rows.group_by(["vehicle_id", "time"]).aggregate([])) == 132_409
    assert not counts(found)
