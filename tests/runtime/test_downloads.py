import hashlib
import platform
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from wayline.errors import ServiceError, SettingsError
from wayline.machine.home import shipped
from wayline.runtime import downloads, programs
from wayline.runtime.installs import at_once, once
from wayline.runtime.progress import in_progress

BODY = bytes(range(256)) * 1000
SHA256 = hashlib.sha256(BODY).hexdigest()


@pytest.fixture
def server(monkeypatch):
    """Serves BODY, and breaks off its first answer halfway."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(start := int(re.sub(r"\D", "", self.headers.get("Range", "0"))))
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(BODY) - start))
            self.end_headers()
            self.wfile.write(BODY[start:] if len(asked) > 1 else BODY[:100_000])

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}/file", asked
        http.shutdown()


def test_a_broken_download_goes_on_where_it_stopped(server, tmp_path):
    url, asked = server
    assert downloads.download(url, SHA256, tmp_path / "file", "A_MIRROR").read_bytes() == BODY
    assert asked == [0, 100_000]


def test_a_wrong_checksum_leaves_no_file(server, tmp_path):
    with pytest.raises(ServiceError, match=f"its sha256 is {SHA256}.*A_MIRROR"):
        downloads.download(server[0], "0" * 64, tmp_path / "file", "A_MIRROR")
    assert not (tmp_path / "file").exists()


def test_an_interrupted_step_runs_again_and_a_finished_one_does_not(tmp_path):
    calls = []

    def install():
        (tmp_path / "tool").mkdir(exist_ok=True)
        calls.append(1)
        if len(calls) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        once(tmp_path / "tool/.complete", "a tool", install)
    for _ in range(2):
        once(tmp_path / "tool/.complete", "a tool", install)
    assert len(calls) == 2


@pytest.mark.parametrize(
    ("system", "machine", "message"),
    [("Windows", "AMD64", "WSL 2"), ("Darwin", "arm64", "no pinned runtimes for osx-arm64")],
)
def test_other_platforms_get_a_clear_message(monkeypatch, system, machine, message):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    with pytest.raises(SettingsError, match=message):
        programs.install_tools()


def test_every_record_has_a_checksum_and_names_no_host():
    lines = [line for lock in (shipped("config") / "locks").rglob("*.txt") for line in lock.read_text().splitlines()]
    records = [line for line in lines if not line.startswith("#")]
    assert len(records) > 300
    assert [line for line in records if "://" in line or not re.search(r"\b[0-9a-f]{64}$", line)] == []


def test_a_failed_installation_does_not_wait_for_the_others():
    def fail():
        raise ServiceError("no network")

    ended = threading.Event()
    with pytest.raises(ServiceError, match="no network"):
        at_once([fail, ended.wait])
    ended.set()


def test_a_terminal_gets_one_line_for_all_that_is_being_installed(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with in_progress("Java"), in_progress("PostGIS"), in_progress("Sedona"):
        pass
    text = capsys.readouterr().err
    assert "Installing Java, PostGIS\r" in text
    left_on_screen = [line.rpartition("\x1b[K")[2] for line in text.split("\n")]
    assert [line.partition(" (")[0] for line in left_on_screen] == [
        *("Installed Sedona", "Installed PostGIS", "Installed Java"),
        "",
    ]
