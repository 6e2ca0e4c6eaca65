import pytest
from google.protobuf.json_format import MessageToJson
from google.transit.gtfs_realtime_pb2 import FeedMessage

from tests.reading.files import chunks, counts, table
from tests.shared_data import shared
from wayline.errors import InputError

PLACE = {"latitude": 38.5, "longitude": -77.25}


def feed(*entities, timestamp=1771254000):
    header = {"gtfs_realtime_version": "2.0", "timestamp": timestamp}
    return FeedMessage(header=header, entity=entities).SerializeToString()


def test_unset_values_fall_back_or_stay_null(tmp_path):
    content = feed(
        {"id": "e1", "vehicle": {"vehicle": {"id": "a", "label": "x"}, "timestamp": 1771253990, "position": PLACE}},
        {"id": "e2", "alert": {}},
        {"id": "e3", "vehicle": {"vehicle": {"id": "", "label": "b"}, "timestamp": 0, "trip": {"direction_id": 0}}},
        {"id": "e4", "vehicle": {"position": PLACE, "occupancy_status": "FULL"}},
        {"id": "e5", "is_deleted": True, "vehicle": {"position": PLACE}},
    )
    rows = table(tmp_path / "a", content, keep_columns=["vehicle.occupancy_status"]).to_pydict()
    assert rows["vehicle_id"] == ["a", "e3", "e4"]
    assert [time.timestamp() for time in rows["time"]] == [1771253990, 1771254000, 1771254000]
    assert rows["lat"] == [38.5, None, 38.5]
    assert rows["direction_id"] == [None, 0, None]
    assert rows["source_row"] == [1, 3, 4]
    assert rows["keep_0"] == [None, None, "FULL"]


def test_a_snapshot_reads_the_same_as_json_and_may_name_a_modified_trip(tmp_path):
    trip = {"modified_trip": {"affected_trip_id": "T"}, "schedule_relationship": "ADDED"}
    content = feed({"id": "e1", "alert": {}}, {"id": "e2", "vehicle": {"position": PLACE, "trip": trip}})
    as_json = MessageToJson(FeedMessage.FromString(content)).encode()
    binary, text = (
        table(tmp_path / name, own).drop_columns("source_row") for name, own in (("a", content), ("b", as_json))
    )
    assert binary.to_pylist() == text.to_pylist()
    assert (binary["trip_id"].to_pylist(), binary["vehicle_id"].to_pylist()) == (["T"], ["e2"])


def test_alerts_alone_are_no_rows(tmp_path):
    assert sum(len(chunk.batch) for chunk in chunks(tmp_path / "a", feed({"id": "e", "alert": {}}))) == 0


def test_no_time_at_all_is_null(tmp_path):
    rows = table(tmp_path / "a", feed({"id": "e", "vehicle": {"position": PLACE}}, timestamp=None))
    assert rows["time"].to_pylist() == [None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (feed({"id": "e", "vehicle": {"position": PLACE}})[:-3], "truncated"),
        (feed({"id": "e", "trip_update": {"trip": {"trip_id": "t"}}}), "no vehicle positions"),
    ],
)
def test_unusable_messages_are_named(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"feed\.pb.*{message}"):
        chunks(tmp_path / "feed.pb", content)


@pytest.mark.parametrize(
    ("name", "vehicles"),
    [
        ("bullrunner.pb", 10),
        ("caltrain.pb", 14),
        ("hart_empty.pb", 0),
        ("louisville.pb.bz2", 78),
        ("nyc.pb.bz2", 3018),
        ("raba.pb", 22),
        ("unitrans.pb", 8),
    ],
)
def test_real_snapshots(name, vehicles):
    found = chunks(shared(f"gtfs-realtime/{name}"))
    assert sum(len(chunk.batch) for chunk in found) == vehicles
    assert not any(chunk.batch[field].null_count for chunk in found for field in ("vehicle_id", "time"))
    assert not counts(found)
