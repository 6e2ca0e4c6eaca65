"""An agency's trip updates: how they are read, what they mean, and how they are scored."""

import numpy as np
import pyarrow as pa
import pytest
from google.protobuf.json_format import MessageToJson
from google.transit.gtfs_realtime_pb2 import FeedMessage

from tests.gtfs.synthetic import FREQUENCIES
from tests.predictions.replaying import DATE, ZERO_S, drive, write_line
from tests.transit.generated import raw_rows
from tests.transit.in_memory import Agency, run_day
from wayline import keys
from wayline.errors import InputError
from wayline.reading.fields import ReadOptions
from wayline.reading.source import read_file
from wayline.transit.prediction.scoring import Arrivals, Scores
from wayline.transit.settings import Predictions
from wayline.transit.trip_updates.layout import FIELDS
from wayline.transit.trip_updates.meaning import update_tables


def message(second, *updates):
    entities = [{"id": str(n), "trip_update": update} for n, update in enumerate(updates)]
    return FeedMessage(header={"gtfs_realtime_version": "2.0", "timestamp": ZERO_S + second}, entity=entities)


def update(trip_id, *stops, **trip):
    return {"trip": {"trip_id": trip_id, **trip}, "stop_time_update": stops}


def meaning(line, *bodies):
    files = (body if isinstance(body, bytes) else body.SerializeToString() for body in bodies)
    chunks = (chunk for file in files for chunk in read_file(file, FIELDS, ReadOptions("UTC", trip_updates=True)))
    rows = pa.Table.from_batches(chunk.batch for chunk in chunks).combine_chunks()
    rows = keys.with_columns(rows, stray=np.zeros(len(rows), bool))
    tables = update_tables(rows, line.network, line.day(DATE), Predictions(), True)
    assert sum(tables["update_counts"]["rows"].to_pylist()) == len(rows)
    return tables


def times(tables):
    rows = tables["predictions"].to_pylist()
    return {row["stop_id"]: row["predicted_time"].timestamp() - ZERO_S for row in rows}


def counts(tables):
    return dict(zip(*tables["update_counts"].to_pydict().values(), strict=True))


SAID = message(
    100,
    update(
        "out1", {"stop_id": "B", "arrival": {"time": ZERO_S + 260}}, {"stop_sequence": 40, "departure": {"delay": -20}}
    ),
)


@pytest.mark.parametrize(
    "body",
    [
        SAID,
        MessageToJson(SAID).encode(),
        f"snapshot_ts,trip_id,stop_id,stop_sequence,predicted_arrival,departure_delay\n"
        f"{ZERO_S + 100},out1,B,,{ZERO_S + 260},\n"
        f"{ZERO_S + 100},out1,,40,,-20\n".encode(),
        b"Predictions\n\nMade At;Trip ID;Stop;Arrival Time\n2026-03-02 08:01:40;out1;B;2026-03-02 08:04:20\n"
        b"2026-03-02 08:01:40;out1;D;2026-03-02 08:09:40\n",
        f"timestamp,trip_id,stop_id,arrival_time,predicted_arrival\n{ZERO_S + 98},out1,B,08:03:20,{ZERO_S + 260}\n"
        f"{ZERO_S + 100},out1,D,08:10:00,{ZERO_S + 580}\n".encode(),
        f"timestamp,trip_id,stop_id,delay\n{ZERO_S},out1,B,59.8\n{ZERO_S},out1,D,-20.4\n".encode(),
    ],
    ids=["protobuf", "json", "table", "spreadsheet", "logged beside the timetable", "decimals"],
)
def test_a_delay_holds_until_the_next_update(line, body):
    assert times(meaning(line, body)) == {"B": 260, "C": 460, "D": 580, "E": 780}


def test_a_delay_passes_a_skipped_stop_and_ends_at_no_data(line):
    stops = [{"stop_id": stop, "schedule_relationship": word} for stop, word in (("B", "SKIPPED"), ("D", "NO_DATA"))]
    tables = meaning(line, message(0, update("out1", {"stop_id": "A", "departure": {"delay": 30}}, *stops)))
    assert times(tables) == {"A": 30, "C": 430}
    assert tables["skipped_calls"]["place"].to_pylist() == [1]


def test_only_the_last_word_calls_off_a_trip_or_a_stop(line):
    skip, back = {"stop_id": "C", "schedule_relationship": "SKIPPED"}, {"stop_id": "B", "arrival": {"delay": 0}}
    first = message(
        0,
        *(update(trip, schedule_relationship="CANCELED") for trip in ("out2", "out3")),
        update("out1", skip),
        update("back1", skip),
    )
    last = message(5, update("out2", back), update("out1", back), update("back1", back))
    tables, ids = meaning(line, first, last), line.network.trips["trip_id"]
    assert ids.take(tables["cancelled_trips"]["trip"]).to_pylist() == ["out3"]
    # On the way back, B comes after C, so that update says nothing of C.
    assert ids.take(line.network.run_trip[tables["skipped_calls"]["run"]]).to_pylist() == ["back1"]


def test_every_row_is_accounted_for(line):
    stop = {"stop_id": "B", "arrival": {"delay": 0}}
    odd = update("nobody's", stop), update("x", stop, schedule_relationship="ADDED"), update("night", stop)
    odd += update("out2", {"stop_id": "Z", "arrival": {"delay": 0}}), update("out3", {"stop_id": "B"})
    found = counts(meaning(line, message(0, update("out1", stop), *odd), message(15, update("out1", stop))))
    reasons = ["kept", "unknown_trip", "added_trip", "beyond_horizon", "unknown_stop", "no_data", "between_samples"]
    assert found == dict.fromkeys(reasons, 1)


def test_positions_are_refused_with_the_cause():
    positions = FeedMessage(header={"gtfs_realtime_version": "2.0"}, entity=[{"id": "1", "vehicle": {"timestamp": 1}}])
    with pytest.raises(InputError, match="has vehicle positions but no trip updates"):
        list(read_file(positions.SerializeToString(), FIELDS, ReadOptions("UTC", trip_updates=True)))


@pytest.mark.parametrize(("uncertainty_s", "judged"), [(60, [1, 1, 1, 0]), (120, [0, 0, 1, 0])])
def test_the_limits_count_and_an_uncertain_arrival_judges_nothing(line, uncertainty_s, judged):
    rows = raw_rows(drive("out1", (0, 0), (800, 4000)))
    visits = run_day(rows, line.network, line.day(DATE)).tables["stop_visits"]
    exact = keys.instants((ZERO_S + 200 * np.arange(5)) * keys.MICROSECONDS)
    visits = keys.with_columns(visits, actual_arrival_time=exact, uncertainty_s=[uncertainty_s] * 5)
    # It comes 30 s early, which is within the limit, then 151 s late and 61 s early, which are not.
    stops = [
        {"stop_id": stop, "arrival": {"time": ZERO_S + at}} for stop, at in zip("BCD", (230, 249, 661), strict=True)
    ]
    said = message(200, update("out1", *stops, {"stop_id": "E", "schedule_relationship": "NO_DATA"}))
    scores = Scores("agency", Arrivals(visits, line.network, [rows]))
    scores.add(meaning(line, said)["predictions"])
    found = scores.table().to_pandas()
    assert list(found["predictions"]) == judged
    assert list(found["too_uncertain"] + found["predictions"]) == [1, 1, 1, 0]
    assert (list(found["accurate"]), list(found["missed"])) == ([judged[0], 0, 0, 0], [0, 0, 1, 0])
    assert list(found["error_s"]) == list(np.multiply(judged, [30, 151, 61, 0]))


@pytest.mark.parametrize("names", ["trip_schedule_relationship,schedule_relationship", "x,stop_schedule_relationship"])
def test_a_stops_numbers_mean_what_its_words_do(line, names):
    rows = [
        f"{ZERO_S},out1,{stop},{delay},0,{number}\n" for stop, delay, number in (("B", 5, 1), ("C", 5, 2), ("D", "", 3))
    ]
    tables = meaning(line, "".join([f"timestamp,trip_id,stop_id,delay,{names}\n", *rows]).encode())
    assert (times(tables), tables["skipped_calls"]["place"].to_pylist(), len(tables["cancelled_trips"])) == ({}, [1], 0)


def test_a_frequency_based_trip_is_scored_by_its_start(tmp_path):
    frequencies = FREQUENCIES + "out,08:00:00,10:00:00,300,1\n"
    agency = Agency(write_line(tmp_path / "gtfs.zip", {"out": (0, "")}, frequencies=frequencies))
    rows = raw_rows([row for at in (0, 300) for row in drive("out", (at, 0), (at + 800, 4000), vehicle=f"bus {at}")])
    visits = run_day(rows, agency.network, agency.day(DATE)).tables["stop_visits"]
    said = message(0, update("out", {"stop_id": "E", "arrival": {"delay": 290}}, start_time="08:00:00"))
    found = Arrivals(visits, agency.network, [rows]).samples(meaning(agency, said)["predictions"])
    assert list(found.error_s) == [pytest.approx(290, abs=10)]
