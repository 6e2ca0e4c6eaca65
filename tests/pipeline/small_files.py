"""Folders of small files, usual and odd, as {name: content}."""

import gzip
import io
import json
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
from google.protobuf.json_format import MessageToJson
from google.transit.gtfs_realtime_pb2 import FeedMessage

NOON = 1771261200
"""Of 2026-02-16, in New York."""
DAY = 86_400
HEADER = "vehicle_id,time,lat,lon,note\n"


def message(entities, time):
    return FeedMessage(header={"gtfs_realtime_version": "2.0", "timestamp": time}, entity=entities).SerializeToString()


def bus(number, time, **more):
    place = {"latitude": 38.9 + number / 1000, "longitude": -77.0 - (time or 0) % 977 / 1e5}
    vehicle = {"vehicle": {"id": f"bus {number}"}, "position": place, "timestamp": time, "trip": {"trip_id": "t"}}
    return {"id": f"e{number}", "vehicle": vehicle | more}


def snapshot(time, *more):
    return message([*(bus(number, time - number) for number in range(6)), *more], time)


def update(trip, time, stops=2, /, **more):
    calls = [{"stop_sequence": n, "arrival": {"time": time + 60 * n}, "departure": {"delay": -n}} for n in range(stops)]
    return {"id": trip, "trip_update": {"trip": {"trip_id": trip}, "stop_time_update": calls} | more}


def table(*lines, header=HEADER):
    return (header + "".join(f"{line}\n" for line in lines)).encode()


def usual_lines(time):
    return [f"bus {number},{time + number},38.9{number},-77.0{number},n{number % 2}" for number in range(6)]


def as_json(content):
    return MessageToJson(FeedMessage.FromString(content)).encode()


def as_parquet(**columns):
    pq.write_table(pa.table(columns), sink := io.BytesIO())
    return sink.getvalue()


def zipped(files):
    with zipfile.ZipFile(sink := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return sink.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(sink := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            (entry := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return sink.getvalue()


def snapshots():
    """Those whose names have `broken` cannot be read."""
    far = [bus(n, NOON + n, position={"latitude": 4000.0 + n, "longitude": 3000.0 * n + 500}) for n in range(8)]
    return {f"2026-02-16/{n:02}.pb": snapshot(NOON + 30 * n) for n in range(20)} | {
        "2026-02-16/03 broken, empty.pb": b"",
        "2026-02-16/05 broken, cut.pb": snapshot(NOON)[:-3],
        "2026-02-16/05 broken, updates.pb": message([update("t", NOON)], NOON),
        "2026-02-16/06 no vehicles.pb": message([], NOON),
        "2026-02-16/06 alerts.pb": message([{"id": "a", "alert": {}}], NOON),
        "2026-02-16/07 other columns.pb": snapshot(NOON, bus(7, NOON, stop_id="s", occupancy_status="FULL")),
        "2026-02-16/08 stray.pb": snapshot(NOON, bus(7, NOON - 400 * DAY), bus(8, NOON - DAY)),
        "2026-02-16/08 runs on.pb": snapshot(NOON, *(bus(7 + n, NOON + DAY + n) for n in range(3))),
        "2026-02-16/08 all undated.pb": message([bus(1, None)], None),
        "2026-02-16/09 by utc.pb": snapshot(NOON - 14 * 3600),
        "2026-02-16/09 misnamed.pb": snapshot(NOON + 9 * DAY),
        "2026-02-16/10 unset.pb": snapshot(NOON, bus(7, 0, vehicle={"id": " "}), {"id": "e", "vehicle": {}}),
        "2026-02-16/10 deleted.pb": snapshot(NOON, bus(7, NOON, stop_id="s") | {"is_deleted": True}, bus(8, NOON)),
        "2026-02-16/11 unreadable.pb": snapshot(NOON, bus(7, 2**64 - 1, trip={"start_date": "soon"})),
        "2026-02-16/11 modified.pb": snapshot(NOON, bus(7, NOON, trip={"modified_trip": {"affected_trip_id": "m"}})),
        "2026-02-16/12 not utf-8.pb": snapshot(NOON).replace(b"bus 3", b"bus\xe93"),
        "2026-02-16/12 metres.pb": message(far, NOON),
        "2026-02-16/13.pb.gz": gzip.compress(snapshot(NOON + 1)),
        "2026-02-16/14.json": as_json(snapshot(NOON + 2)),
        "2026-02-16/15.json": as_json(snapshot(NOON + 3, bus(7, None))),
        "2026-02-16/16.json": as_json(snapshot(NOON + 4)),
        "2026-02-17/00.pb": snapshot(NOON + DAY, bus(7, NOON)),
        "undated.pb": snapshot(NOON, bus(7, NOON - 400 * DAY)),
        "undated, broken.pb": message([bus(1, None)], None),
    }


def tables():
    """Some have values that would be read otherwise beside those of another."""
    timed = "vehicle_id,date,time,lat,lon,note\n"
    return {f"{n:02}.csv": table(*usual_lines(NOON + 30 * n)) for n in range(20)} | {
        "01 broken, no rows.csv": table(),
        "02 broken, no column.csv": table("a,1", header="vehicle_id,lat\n"),
        "02 broken, no time.csv": table("a,soon,38.9,-77,n0"),
        "02 twins.csv": table(f"a,{NOON},38.9,-77,n0,a", header=HEADER.replace("\n", ",vehicle_id\n")),
        "02 twins, broken.csv": table(f"a,{NOON},38.9,-77,n0,b", header=HEADER.replace("\n", ",vehicle_id\n")),
        "03 malformed.csv": table(*usual_lines(NOON), "", "a,b", f"a,{NOON},north,-77,n0"),
        "04 thousands.csv": table(f'a,{NOON},"38,901",-77,n0'),
        "05 rounded, broken.csv": table("a,1.77126E+09,38.9,-77,n0"),
        "05 fractions.csv": table(f"a,{NOON}.5,38.9,-77,n0"),
        "06 local 2026-02-17.csv": table(*["a,2026-02-17 12:00,38.9,-77,n0"] * 2, "a,2026-02-16 22:00,38.9,-77,n0"),
        "06 utc 2026-02-17.csv": table(*["a,2026-02-17T17:00Z,38.9,-77,n0"] * 2, "a,2026-02-17T03:00Z,38.9,-77,n0"),
        "07 repeated hour.csv": table(*(f"a,2025-11-02 01:{m},38.9,-77,n0" for m in ("40", "55", "05", "20"))),
        "07 skipped hour.csv": table("a,2026-03-08 02:30,38.9,-77,n0"),
        "08 day first.csv": table("a,16/02/2026 12:00,38.9,-77,n0"),
        "08 either.csv": table("a,03/02/2026 12:00,38.9,-77,n0"),
        "09 two columns.csv": table("a,2026-02-16,12:00,38.9,-77,n0", header=timed),
        "09 one column.csv": table("a,2026-02-16,2026-02-16 12:00,38.9,-77,n0", header=timed),
        "10 semicolons.csv": table(f"a;{NOON};38,901;-77,002;n0", header=HEADER.replace(",", ";")),
        "11.jsonl": json.dumps({"vehicle_id": "a", "time": NOON, "lat": 38.9, "lon": -77, "note": "n0"}).encode(),
        "12.parquet": as_parquet(vehicle_id=[1], time=[NOON], lat=[38.9], lon=[-77.0], note=["n0"]),
        "13.parquet": as_parquet(vehicle_id=[2], time=[NOON], lat=[38.9], lon=[-77.0], note=["n1"]),
        "14 large.csv.gz": gzip.compress(table(*usual_lines(NOON) * 6000)),
        "15.zip": zipped({"a.csv": table(*usual_lines(NOON)), "b.csv": table(*usual_lines(NOON)), "README.md": "a"}),
        "16 broken.zip": zipped({"a.csv": table(*usual_lines(NOON)), "b.csv": table(), "c.csv": b""}),
    }


def trip_updates():
    cancelled = update("c", NOON, 0, trip={"trip_id": "c", "schedule_relationship": "CANCELED"}, delay=-5)
    return {f"{n:02}.pb": message([update("a", NOON + n), update("b", NOON, 3)], NOON + n) for n in range(20)} | {
        "01 no stops.pb": message([update("a", NOON), cancelled, update("b", 0), bus(1, NOON)], NOON),
        "02 none.pb": message([], NOON),
        "03 broken, positions.pb": snapshot(NOON),
        "04 own time.pb": message([update("a", NOON, timestamp=NOON - 9, vehicle={"id": "v"})], None),
        "05 deleted.pb": message([update("a", NOON) | {"is_deleted": True}, update("b", NOON)], NOON),
        "06.json": as_json(message([update("a", NOON), cancelled], NOON)),
        "07 broken.json": b'{"header": 3}',
    }
