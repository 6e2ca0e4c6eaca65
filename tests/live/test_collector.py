"""POST /positions: formats, cleaning at the edge, limits, health and metrics."""

import bz2
import gzip
import hashlib
import io
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from google.transit.gtfs_realtime_pb2 import FeedMessage

from tests.driving import dataset_file
from tests.live.conftest import TOKEN
from tests.shared_data import shared
from wayline.cleaning import Reason, row_faults, screen
from wayline.database.connection import connect, lock
from wayline.datasets.files import load_dataset
from wayline.errors import InputError, SettingsError
from wayline.live.sender import Sender
from wayline.live.settings import Limits
from wayline.pipeline.raw import read_options, with_extra
from wayline.reading.source import read_file
from wayline.transit.cleaning.pings import PREFERENCE
from wayline.transit.ingest.layout import FIELDS, with_gtfs_trip_ids
from wayline.transit.live.store import expire

pytestmark = pytest.mark.services
NOON = 1_771_243_200  # 2026-02-16 12:00 UTC
HEADER = "vehicle_id,timestamp,lat,lon,trip_id\n"


def csv(*pings):
    return HEADER + "".join(f"{vehicle},{second},38.5,-77.25,T1\n" for vehicle, second in pings)


def snapshot(*pings):
    message = FeedMessage(header={"gtfs_realtime_version": "2.0"})
    for vehicle, second in pings:
        position = {"position": {"latitude": 38.5, "longitude": -77.25}, "trip": {"trip_id": "T1"}}
        message.entity.add(id=vehicle, vehicle={"vehicle": {"id": vehicle}, "timestamp": second, **position})
    return message.SerializeToString()


def counts(rows, name):
    return dict(rows("SELECT outcome, sum(rows)::int FROM collected_counts WHERE dataset = %s GROUP BY 1", name))


def test_every_format_gives_the_same_ping_and_a_late_one_its_own_window(collecting, rows):
    collector = collecting()
    record = {"vehicle_id": "007", "timestamp": "2026-02-16T07:00:07-05:00", "lat": 38.5, "lng": -77.25, "trip": "T1"}
    first, text = json.dumps([record]), csv(("007", NOON + 7))
    assert collector.send(first) == {"received": 1, "stored": 1, "duplicates": 0, "rejected": 0, "reasons": {}}
    for body in (json.dumps(record | {"\0\ud800": 1}), text, gzip.compress(text.encode()), snapshot(("007", NOON + 7))):
        assert collector.send(body)["duplicates"] == 1
    assert [collector.send(empty)["received"] for empty in ("[]", snapshot())] == [0, 0]
    collector.send(late := csv(("007", NOON + 9), ("007", NOON - 86_401)))

    found = rows(
        "SELECT vehicle_id, extract(epoch FROM window_start) - %s, p.date::text, lon, sha256, source_row FROM"
        " collected_pings p JOIN collected_requests USING (dataset, request_id) WHERE dataset = %s ORDER BY time",
        *(NOON, collector.name),
    )
    first, late = (hashlib.sha256(body.encode()).hexdigest() for body in (first, late))
    assert found == [
        ("007", -86_405, "2026-02-15", -77.25, late, 3),
        ("007", 5, "2026-02-16", -77.25, first, 1),
        ("007", 5, "2026-02-16", -77.25, late, 2),
    ]


def test_bad_rows_are_rejects_and_the_rest_of_their_body_is_stored(collecting, rows):
    collector, now = collecting(), int(time.time())
    lines = {
        f"a,{now - 60},38.5,-77.25,'); DROP TABLE runs; --": None,
        f"a,{now - 60},38.5,-77.25,": None,
        "b,1,2": "malformed_row",
        f"{'x' * 5000},{now},38.5,-77.25,T": "malformed_row",
        "b,soon,38.5,-77.25,T": "missing_time",
        "b,1999-08-22T00:00:00Z,38.5,-77.25,T": "outside_period",
        f"b,{now + 86_400},38.5,-77.25,T": "outside_period",
        f",{now},38.5,-77.25,T": "missing_vehicle",
        f"b,{now},inf,-77.25,T": "missing_position",
        f"b,{now},0,0,T": "impossible_position",
    }
    answer = collector.send(HEADER + "\n".join(lines))
    assert (answer["received"], answer["stored"], answer["duplicates"], answer["rejected"]) == (10, 1, 1, 8)
    listed = rows("SELECT source_row, reason FROM collected_rejects WHERE dataset = %s ORDER BY 1", collector.name)
    assert listed == [(row, reason) for row, reason in enumerate(lines.values(), 2) if reason]
    assert counts(rows, collector.name) == {"stored": 1, "duplicate": 1, **answer["reasons"]}

    metrics = collector.metrics()
    by_outcome = [
        metrics[f'rows_total{{feed="positions",outcome="{o}"}}'] for o in ("stored", "duplicates", "rejected")
    ]
    assert by_outcome == [1, 1, 8]
    assert metrics['lag_seconds_sum{feed="positions"}'] >= 60
    assert metrics['last_row_age_seconds{feed="positions"}'] >= 60
    assert collector.client.get("/health").json()["status"] == "ok"


def test_the_survivor_is_that_of_the_daily_cleaning_in_any_order_of_arrival(collecting, rows):
    chance = random.Random(1)
    choices = [
        ["", "z_1", "a_2", "b"],
        ["", "R", "r", "é"],
        ["", "0", "1"],
        ["", "0", "38.5", "38.25"],
        ["", "2", "10"],
    ]
    lines = [
        f"v{chance.randrange(8)},{NOON + chance.randrange(5)},0,{','.join(map(chance.choice, choices))}\n"
        for _ in range(400)
    ]
    header = "bus,timestamp,lon,trip_id,route_id,direction_id,lat,load\n"
    source = {"columns": {"vehicle_id": "bus"}, "keep_columns": ["load"], "trip_id_pattern": "._(.*)"}
    for _ in range(2):
        collector = collecting(source=source)
        chance.shuffle(lines)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(collector.send, (header + "".join(lines[at : at + 40]) for at in range(0, 400, 40))))

        [chunk] = read_file((header + "".join(lines)).encode(), FIELDS, read_options(load_dataset(collector.file)))
        daily = with_extra(pa.table(chunk.batch), ["load"])
        for name in ("stray", "of_other_date", "date"):
            daily = daily.append_column(name, pa.array(np.zeros(len(daily), bool)))
        faults = row_faults(daily, "vehicle_id", Reason.MISSING_VEHICLE)
        screened = screen(with_gtfs_trip_ids(daily, "._(.*)"), faults, "vehicle_id", PREFERENCE, None)
        columns = ["vehicle_id", "time", "trip_id", "route_id", "direction_id", "lat", "extra"]
        query = f"SELECT {', '.join(columns)} FROM collected_pings WHERE dataset = %s ORDER BY 1, 2"
        assert rows(query, collector.name) == [
            tuple(row.values()) for row in daily.select(columns).take(screened.kept).to_pylist()
        ]
        counted = counts(rows, collector.name)
        assert (counted["stored"], counted["duplicate"]) == (40, (screened.reason == Reason.DUPLICATE).sum())


def test_an_hour_of_the_mbta_feed_leaves_its_distinct_pings(collecting, rows, tmp_path):
    collector = collecting(timezone="America/New_York")
    totals = collector.replay(collector.file, path=str(shared("mbta")), batch=20_000)
    assert (totals["received"], totals["stored"]) == (824_291, 132_409)
    assert rows("SELECT count(*) FROM collected_pings WHERE dataset = %s", collector.name) == [(132_409,)]


def test_replay_reads_with_its_own_settings_and_keeps_to_its_dates_and_pace(collecting, rows, tmp_path):
    lines = [f"b;{day}.02.2026 23:00:{second:02};38,5;-77,25;25:10:00\n" for day in (15, 16) for second in (9, 0, 30)]
    (tmp_path / "a.csv").write_text("wagen;zeit;lat;lon;start_time\n" + "".join(lines))
    source = {"path": "a.csv", "columns": {"vehicle_id": "wagen", "time": "zeit"}}
    file = dataset_file(tmp_path, name="paced", kind="transit", timezone="America/New_York", source=source)
    collector = collecting(source={"columns": {"vehicle_id": "other"}, "ignore_offset": True}, timezone="Asia/Tokyo")
    assert collector.replay(file, period=(date(2026, 2, 16),) * 2, speed=40)["stored"] == 3
    query = (
        "SELECT time, start_time, request_id FROM collected_pings WHERE dataset = %s ORDER BY request_id, source_row"
    )
    times, starts, requests = zip(*rows(query, collector.name), strict=True)
    assert times == tuple(datetime(2026, 2, 17, 4, 0, second, tzinfo=UTC) for second in (0, 9, 30))
    assert set(starts) == {25 * 3600 + 600}
    assert requests[0] == requests[1] < requests[2]
    with pytest.raises(InputError, match="no rows on those dates"):
        collector.replay(file, period=(date(2026, 3, 1),) * 2)


def test_what_is_refused_stores_nothing(collecting, rows):
    collector, good = collecting(Limits(body_mb=0.01)), csv(("a", NOON)).encode()
    large = good + good[len(HEADER) :] * 1000
    pq.write_table(
        pa.table({"vehicle_id": ["a"], "timestamp": [NOON], "lat": [1], "lon": [1]}), parquet := io.BytesIO()
    )
    refusals = [
        (401, collector.post(good, authorization="")),
        (401, collector.post(good, authorization=f"Bearer {TOKEN}x")),
        (413, collector.post(large)),
        (413, collector.post(iter([large[:5000], large[5000:]]))),
        (413, collector.post(gzip.compress(large), content_encoding="gzip")),
        (415, collector.post(good, content_encoding="br")),
        (415, collector.post(gzip.compress(gzip.compress(large)))),
        (415, collector.post(bz2.compress(large))),
        (415, collector.post(parquet.getvalue())),
        (400, collector.post(gzip.compress(good)[:-9])),
        (400, collector.post(snapshot(("a", NOON))[:-3])),
        (400, collector.post('[{"vehicle_id": "a", ')),
        (400, collector.post("")),
        (400, collector.post("a,b\n1,2\n")),
    ]
    assert [response.status_code for _, response in refusals] == [status for status, _ in refusals]
    assert "no column was recognised as vehicle_id" in refusals[-1][1].json()["error"]
    assert rows("SELECT FROM collected_requests WHERE dataset = %s", collector.name) == []
    assert collector.metrics()['requests_total{feed="positions",status="413"}'] == 3
    with Sender(collector.url, "another") as sender, pytest.raises(SettingsError, match="another token"):
        sender.send("positions", good)


def test_requests_past_the_rate_are_refused(collecting):
    collector = collecting(Limits(requests_per_s=0.001))
    first, second = (collector.post(csv(("a", NOON))) for _ in range(2))
    assert (first.status_code, second.status_code, second.headers["retry-after"]) == (200, 429, "1")


def test_no_answer_comes_before_the_commit_and_few_requests_wait_for_it(collecting, rows, store_url):
    collector = collecting(Limits(in_flight=2))
    with connect(store_url) as other, ThreadPoolExecutor(2) as pool:
        with other.transaction():
            lock(other, "collect", collector.name)
            waiting = [pool.submit(collector.send, csv((vehicle, NOON))) for vehicle in "ab"]
            while rows("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted") < [(2,)]:
                assert not any(request.done() for request in waiting)
                time.sleep(0.05)
            assert collector.post(csv(("c", NOON))).status_code == 503
            assert collector.client.get("/health").status_code == 200
        assert [request.result()["stored"] for request in waiting] == [1, 1]


def test_old_dates_expire_and_take_no_more_pings(collecting, rows, store_url):
    now = datetime.now(UTC)
    old, recent = (int((now - timedelta(days)).timestamp()) for days in (10, 1))
    first = collecting()
    first.send(csv(("a", old), ("a", recent), ("", old)))
    later = collecting(name=first.name, source={"keep_days": 3})
    with connect(store_url) as database:
        expire(load_dataset(later.file), database)
    assert later.send(csv(("b", old)))["reasons"] == {"outside_period": 1}
    assert rows("SELECT extract(epoch FROM time) FROM collected_pings WHERE dataset = %s", first.name) == [(recent,)]
    assert rows("SELECT reason FROM collected_rejects WHERE dataset = %s", first.name) == [("outside_period",)]
    assert rows("SELECT count(*) FROM collected_hours WHERE dataset = %s", first.name) == [(1,)]
    assert counts(rows, first.name)["stored"] == 2


def test_one_copy_in_a_large_body_is_found_wherever_it_stands(collecting, rows):
    collector, fleet = collecting(), [(f"bus{number}", NOON) for number in range(2000)]
    collector.send(csv(fleet[1]).replace("T1", ""))
    answer = collector.send(csv(*fleet))
    assert (answer["stored"], answer["duplicates"]) == (1999, 1)
    assert collector.send(csv(*((bus, NOON + 1) for bus, _ in fleet)))["stored"] == 2000
    assert rows("SELECT count(*), count(trip_id) FROM collected_pings WHERE dataset = %s", collector.name) == [
        (4000, 4000)
    ]
    assert counts(rows, collector.name) == {"stored": 4000, "duplicate": 1}
