"""The collector's predictions, on a real PostgreSQL and in their own process."""

import io
import multiprocessing
import time
from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from google.protobuf.json_format import MessageToDict, Parse
from google.transit.gtfs_realtime_pb2 import FeedMessage

from tests.gtfs.synthetic import FREQUENCIES
from tests.live.conftest import TOKEN, collecting, rows, store_url  # noqa: F401
from tests.predictions.replaying import DATE, TRIPS, ZERO_S, drive, replay, write_line
from tests.predictions.test_real_feeds import FROM_S, WMATA, wmata
from tests.predictions.test_trip_updates import message, update
from tests.predictions.validator import Gtfs, broken_rules
from tests.shared_data import shared
from tests.transit.generated import raw_rows
from tests.transit.small_town import ping
from tests.transit.test_real_feeds import agency
from wayline import keys
from wayline.database.connection import connect
from wayline.database.formats import Format, writer
from wayline.errors import InputError
from wayline.reports.links import Address
from wayline.reports.live import live_view
from wayline.transit.live.playback import as_csv

pytestmark = pytest.mark.services
NAMES = "trip-updates", "vehicle-positions"


def get(collector, name, token=TOKEN, **parameters):
    return collector.client.get(f"/{name}", params=parameters, headers={"authorization": f"Bearer {token}"})


def eventually(check):
    deadline = time.monotonic() + 180
    while not (found := check()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def feeds(collector, since_s=0):
    """Both, as of one second that is after the last ping's."""

    def of_one_second():
        answers = [get(collector, name) for name in NAMES]
        found = [FeedMessage.FromString(own.content) for own in answers if own.status_code == 200]
        return len(found) == 2 and found[0].header.timestamp == found[1].header.timestamp > since_s and found

    return eventually(of_one_second)


def send(collector, pings):
    collector.send(as_csv(pings if isinstance(pings, pa.Table) else raw_rows(pings), []))


def stops_of(updates):
    """For each trip, what is said of each stop."""
    trips = (MessageToDict(entity.trip_update) for entity in updates.entity)
    return {
        own["trip"]["tripId"]: {stop["stopId"]: stop["scheduleRelationship"] for stop in own.get("stopTimeUpdate", ())}
        for own in trips
    }


def assert_as_replayed(updates, pings, most_s):
    now_s = updates.header.timestamp
    served = {
        (own.vehicle.id, own.trip.trip_id, stop.stop_sequence): (stop.arrival.time, stop.arrival.uncertainty)
        for own in (entity.trip_update for entity in updates.entity)
        for stop in own.stop_time_update
        if stop.arrival.HasField("uncertainty")
    }
    replayed = {
        (row["vehicle_id"], row["trip_id"], row["stop_sequence"]): (
            row["predicted_time"].timestamp(),
            max((row["latest_time"] - row["earliest_time"]).total_seconds() // 2, 1),
        )
        for row in replay(agency("wmata"), pings, WMATA, [now_s], horizon_s=most_s).to_pylist()
    }
    assert len(replayed) > 1500
    assert served == replayed


def test_live_predictions_are_the_replayed_ones_also_after_a_kill(collecting):  # noqa: F811
    before, gtfs = set(multiprocessing.active_children()), Gtfs(shared("wmata/gtfs.zip"))
    collector = collecting(gtfs=str(shared("wmata/gtfs.zip")), timezone=None, predictions=True)
    pings = wmata()[0].filter(pc.field("time") <= pa.scalar(FROM_S * keys.MICROSECONDS, keys.INSTANT)).sort_by("time")
    for first in range(0, len(pings), 700):
        send(collector, pings[first : first + 700])
    updates, positions = feeds(collector, FROM_S)
    assert_as_replayed(updates, pings, 86_400)
    assert broken_rules(updates, positions, gtfs) == []
    assert sum(entity.vehicle.HasField("trip") for entity in positions.entity) >= 0.8 * len(positions.entity) > 15

    [predictor] = set(multiprocessing.active_children()) - before
    predictor.kill()
    send(collector, pings[-1:])
    again, positions = feeds(collector, updates.header.timestamp)
    assert_as_replayed(again, pings, 86_400)
    assert broken_rules(again, positions, gtfs, updates) == []

    # The rules can fail.
    first = again.entity[0].trip_update
    first.stop_time_update.reverse()
    first.trip.route_id, again.header.timestamp = "none", updates.header.timestamp
    assert {"E002 and E036", "E022", "E004 and E035", "E017"} <= set(broken_rules(again, positions, gtfs, updates))


def test_a_morning_and_a_night_on_the_line(collecting, store_url, tmp_path):  # noqa: F811
    trips = TRIPS | {"out4": (1800, ""), "shuttle": (0, ""), "exact": (0, "")}
    frequencies = FREQUENCIES + "shuttle,08:00:00,10:00:00,600,0\nexact,08:01:00,10:00:00,600,1\n"
    path = write_line(tmp_path / "gtfs.zip", trips, frequencies=frequencies)
    collector, gtfs = collecting(gtfs=str(path), predictions=True, trip_updates={"live": True}), Gtfs(path)
    assert [len(own.entity) for own in feeds(collector)] == [0, 0]

    odd = 'bus "1" <b>\\é'
    detour = [ping(second, 5 * second, 400, trip_id="out1", vehicle_id=odd) for second in range(110, 300, 10)]
    pings = [
        *drive("out1", (0, 0), (100, 500), vehicle=odd),
        *detour,
        *drive("out1", (300, 1500), (700, 3400), vehicle=odd),
    ]
    pings += drive("out2", (550, 0), (560, 0), (700, 1300), vehicle="early")
    pings += drive("shuttle", (400, 0), (700, 1500), vehicle="shuttle")
    pings += drive("exact", (60, 0), (300, 1200), vehicle="silent")
    send(collector, sorted(pings, key=lambda own: own["time"]))
    called_off = (
        update("out3", schedule_relationship="CANCELED"),
        update("out2", {"stop_id": "D", "schedule_relationship": "SKIPPED"}),
        update("out4", {"stop_id": "D", "schedule_relationship": "SKIPPED"}),
    )
    for stored in (3, 0):
        body = message(690, *called_off).SerializeToString()
        answer = collector.client.post(
            "/agency-trip-updates", content=body, headers={"authorization": f"Bearer {TOKEN}"}
        )
        assert answer.json()["stored"] == stored
    updates, positions = eventually(
        lambda: (
            (found := feeds(collector))[0].header.timestamp < ZERO_S + 3600 and "out3" in stops_of(found[0]) and found
        )
    )
    assert broken_rules(updates, positions, gtfs) == []
    assert stops_of(updates) == {
        "out1": {"B": "SKIPPED", "E": "SCHEDULED"},
        "back1": dict.fromkeys("EDCBA", "SCHEDULED"),
        "out2": {"B": "SCHEDULED", "C": "SCHEDULED", "D": "SKIPPED", "E": "SCHEDULED"},  # It left B before its time.
        "shuttle": dict.fromkeys("CDE", "UNSCHEDULED"),
        "exact": {"C": "NO_DATA"},
        "out3": {},
        "out4": {"D": "SKIPPED"},
    }
    matched = {
        own.vehicle.id: (own.trip.trip_id, own.stop_id) for own in (entity.vehicle for entity in positions.entity)
    }
    assert matched == {odd: ("out1", "E"), "early": ("out2", "C"), "shuttle": ("shuttle", "C")}
    for name in NAMES:

        def in_both_forms(name=name):
            found = (
                Parse(get(collector, name, format="json").text, FeedMessage()),
                FeedMessage.FromString(get(collector, name).content),
            )
            return found[0].header == found[1].header and found

        as_json, as_protobuf = eventually(in_both_forms)
        assert as_json == as_protobuf

    def page(route="", stop=""):
        with connect(store_url) as database, live_view(database, collector.name, route, stop) as view:
            return view.page(Address("live"))

    shown = eventually(lambda: "early" in page() and page(stop="E", route="R"))
    assert "Next at Stop E" in shown
    assert "&lt;b&gt;" in shown
    assert odd not in shown
    with pytest.raises(InputError, match="has no stop 'Z'"):
        page(stop="Z")
    with connect(store_url) as database, live_view(database, collector.name, "", "") as view:
        writer(Format.GPKG)(database, view.selection("where_they_are", True), file := io.BytesIO())
    assert file.getvalue().startswith(b"SQLite")

    collector.client.post(
        "/agency-trip-updates", content=message(700).SerializeToString(), headers={"authorization": f"Bearer {TOKEN}"}
    )
    assert (
        eventually(lambda: "out3" not in (said := stops_of(feeds(collector)[0])) and said)["out2"]["D"] == "SCHEDULED"
    )

    send(collector, drive(None, (57_300, 0), (57_800, 2500), vehicle="owl"))
    updates, positions = feeds(collector, ZERO_S + 57_799)
    assert broken_rules(updates, positions, gtfs) == []
    [trip] = [entity.trip_update.trip for entity in updates.entity]
    assert (trip.trip_id, trip.start_date) == ("night", f"{DATE:%Y%m%d}")
    assert updates.header.timestamp - ZERO_S + 8 * 3600 > timedelta(1).total_seconds()


def test_a_reader_cannot_send_and_a_broken_gtfs_stops_no_sender(collecting, tmp_path):  # noqa: F811
    (tmp_path / "gtfs.zip").write_text("not a zip")
    collector = collecting(gtfs="gtfs.zip", predictions=True)
    assert get(collector, "trip-updates", "wrong").status_code == 401
    assert collector.post(b"[]", authorization="Bearer a token for readers").status_code == 401
    assert get(collector, "trip-updates", "a token for readers", format="xml").status_code == 400
    refused = get(collector, "trip-updates", "a token for readers")
    assert refused.status_code == 503
    assert "gtfs.zip" in refused.json()["error"]
    send(collector, drive("out1", (0, 0), (100, 500)))
    assert collector.metrics()['rows_total{feed="positions",outcome="stored"}'] == 11
