"""From a posted body to the queue, on real PostgreSQL."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from wayline.database.connection import connect
from wayline.errors import InputError
from wayline.taxi.streaming import intake, messages, results


def post(database, dataset, stream, *records):
    body = json.dumps([{"time": round(time.time())} | record for record in records])
    return intake.store(dataset, "UTC", stream, database, body.encode())


def queued(database, dataset, after=0):
    last, _ = messages.next_end(database, dataset, after)
    return last, messages.between(database, dataset, after, last).to_pandas()


def test_a_bad_record_is_counted_and_the_rest_of_its_body_is_queued(database):
    pickup, dropoff = {"pickup_lon": 1, "pickup_lat": 2}, {"dropoff_longitude": 3, "dropoff_latitude": 4}
    bad = {
        "missing_time": pickup | {"time": "soon"},
        "future_time": pickup | {"time": round(time.time()) + 3600},
        "missing_id": pickup | {"request_id": None},
        "impossible_id": pickup | {"request_id": "x" * 5000},
        "missing_position": {"pickup_lon": 1},
        "impossible_position": {"pickup_lon": 1, "pickup_lat": 91},
        "impossible_party": {"passengers": 10**9},
        "no_values": {},
    }
    records = [{"request_id": "007"} | record for record in (*bad.values(), pickup, pickup | dropoff)]
    receipt = post(database, "bad", "requests", *records)
    assert (receipt.stored, receipt.rejected) == (2, dict.fromkeys(bad, 1))
    assert queued(database, "bad")[1][["id", "passengers"]].fillna(0).to_numpy().tolist() == [["007", 0], ["007", 1]]


def test_an_offset_never_passes_a_message_that_is_still_to_commit(database):
    with connect() as slow, connect() as quick, ThreadPoolExecutor() as pool:
        with slow.transaction():
            post(slow, "race", "taxis", {"taxi_id": "slow", "available": True})
            later = pool.submit(post, quick, "race", "taxis", {"taxi_id": "quick", "available": True})
            while not (later.done() or database.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount):
                time.sleep(0.01)
            offset, first = queued(database, "race")
        later.result()
    assert sorted([*first["id"], *queued(database, "race", offset)[1]["id"]]) == ["quick", "slow"]


def test_a_backlog_is_read_in_bounded_batches_at_the_time_of_its_arrival(database, monkeypatch):
    monkeypatch.setattr(messages, "MAX_BATCH_ROWS", 2)
    for name in "abc":
        post(database, "backlog", "taxis", {"taxi_id": name, "available": True})
    posted_s = time.time()
    (first, behind_s), (second, current_s) = (messages.next_end(database, "backlog", after) for after in (0, 2))
    assert (first, second) == (2, 3)
    assert behind_s < posted_s < current_s


def test_a_batch_takes_far_fewer_requests_than_positions(database, monkeypatch):
    monkeypatch.setattr(messages, "MAX_BATCH_ROWS", 20)
    for name in "ab":
        post(database, "flood", "requests", {"request_id": name, "passengers": 1})
    assert messages.next_end(database, "flood", 0)[0] == 1


@pytest.mark.parametrize("asked", [{"after": "-1"}, {"after": "9" * 30}, {"taxi": "1"}, {"taxi_id": "\0"}])
def test_a_wrong_question_is_refused(database, asked):
    with pytest.raises(InputError):
        results.tell_taxis("none", database, asked)
