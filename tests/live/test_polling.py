"""Polling a GTFS-Realtime address, on a server of the test's own."""

import gzip
import queue
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.driving import dataset_file
from tests.live.test_collector import NOON, snapshot
from wayline.datasets.files import load_dataset
from wayline.errors import SettingsError
from wayline.live.sender import retry_after_s
from wayline.live.settings import Limits

KEY = "k3y-for-the-feed"


@pytest.fixture
def agency():
    """Starts servers that give the listed answers in turn. After the last they keep silent."""
    servers, over = [], threading.Event()

    def start(*answers):
        asked, answers = queue.Queue(), list(answers)

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                asked.put((self.path, self.headers))
                if not answers:
                    over.wait()
                    return
                status, headers, body = answers.pop(0)
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        return f"http://127.0.0.1:{server.server_port}", asked

    yield start
    over.set()
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.services
def test_polling_asks_for_changes_backs_off_and_keeps_its_key_to_itself(collecting, rows, agency, monkeypatch, caplog):
    monkeypatch.setenv("FEED_KEY", KEY)
    mirror, asked_mirror = agency((200, {"ETag": '"3"'}, snapshot(("a", NOON), ("b", NOON))))
    url, asked = agency(
        (200, {"ETag": '"1"', "Content-Encoding": "gzip"}, gzip.compress(snapshot(("a", NOON)))),
        (304, {}, b""),
        (500, {}, b""),
        (200, {"ETag": '"2"'}, b"<html>Closed for works</html>"),
        (200, {"ETag": '"2"'}, gzip.compress(b" " * 100_000)),
        (302, {"Location": f"/?key={KEY}"}, b""),
        (302, {"Location": mirror}, b""),
    )
    poll = {"url": url + "/?key=${FEED_KEY}", "headers": {"api_key": "${FEED_KEY}"}, "every_s": 0.05, "timeout_s": 3}
    collector = collecting(Limits(body_mb=0.01), {"poll": poll})
    requests = [asked.get(timeout=120) for _ in range(9)]

    assert {(path, headers["api_key"]) for path, headers in requests} == {(f"/?key={KEY}", KEY)}
    assert [headers["If-None-Match"] for _, headers in requests] == [None, *['"1"'] * 6, '"3"', '"3"']
    assert asked_mirror.get_nowait()[1]["api_key"] is None
    assert rows("SELECT vehicle_id FROM collected_pings WHERE dataset = %s", collector.name) == [("a",), ("b",)]
    assert [message.rpartition(" in ")[2] for message in caplog.messages[:4]] == [
        "0.1 s.",
        "0.2 s.",
        "0.4 s.",
        "0.1 s.",
    ]
    assert "TimeoutError" in caplog.messages[3]
    assert KEY not in caplog.text + load_dataset(collector.file).model_dump_json()
    assert collector.metrics()['polls_total{feed="positions",outcome="unchanged"}'] == 1

    monkeypatch.delenv("FEED_KEY")
    with pytest.raises(SettingsError, match="needs the environment variable FEED_KEY"):
        collecting(source={"poll": poll})


def test_retry_after_may_be_a_date():
    later = format_datetime(datetime.now(UTC) + timedelta(minutes=10), usegmt=True)
    pauses = [retry_after_s(httpx.Response(429, headers={"Retry-After": text})) for text in (later, "7", "soon")]
    assert [round(pauses[0] / 600), *pauses[1:]] == [1, 7, 0]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"live": True, "poll": {"url": "http://127.0.0.1/", "headers": {"X-Api-Key": KEY}}}, "write X-Api-Key as"),
        ({"live": True, "poll": f"http://127.0.0.1/?api_key={KEY}"}, "write api_key as"),
        ({"live": True, "poll": f"http://me:{KEY}@127.0.0.1/"}, "write password as"),
        ({"live": True, "poll": f"ftp://127.0.0.1/{KEY}"}, "starts http"),
        ({"path": "a.csv", "poll": "http://127.0.0.1/"}, "need live: true"),
        ({"path": "a.csv", "live": True}, "either path, or live"),
    ],
)
def test_wrong_settings_are_refused_without_showing_a_key(tmp_path, source, message):
    with pytest.raises(SettingsError, match=message) as error:
        load_dataset(dataset_file(tmp_path, name="a", kind="transit", timezone="UTC", source=source))
    assert KEY not in str(error.value)
