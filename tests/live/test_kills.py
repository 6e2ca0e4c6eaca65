"""`collect` and `replay` as commands, in a home of their own, with the collector and PostgreSQL each killed."""

import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import httpx
import pytest

from tests.driving import dataset_file
from tests.live.test_collector import NOON, csv
from tests.shared_data import ROOT
from wayline.database.connection import connect
from wayline.machine import addresses
from wayline.services import postgres, processes, stack

PINGS = [(f"bus {vehicle}", NOON + 5 * step) for vehicle in range(100) for step in range(100)]


@pytest.mark.services
@pytest.mark.long
def test_no_acknowledged_ping_is_lost_or_doubled(tmp_path, user_environment, monkeypatch):
    monkeypatch.setenv("WAYLINE_HOME", str(home := tmp_path / "home"))
    monkeypatch.delenv(addresses.DATABASE, raising=False)
    env = user_environment | {"WAYLINE_HOME": str(home), "WAYLINE_COLLECT_TOKEN": "t"}
    file = dataset_file(tmp_path, name="buses", kind="transit", timezone="UTC", source={"live": True})
    (tmp_path / "recorded.csv").write_text(csv(*PINGS))

    def start(*arguments):
        command = [sys.executable, ROOT / "wayline", *map(str, arguments)]
        process = cleanup.enter_context(subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True))
        cleanup.callback(process.kill)
        return process

    def stored():
        with connect(postgres.url("wayline")) as database:
            return database.execute("SELECT vehicle_id, extract(epoch FROM time) FROM collected_pings").fetchall()

    def let_more_in():
        enough, deadline = len(stored()) + 500, time.monotonic() + 120
        while len(stored()) < enough:
            assert time.monotonic() < deadline
            assert replay.poll() is None
            time.sleep(0.1)

    with stack.using(stack.Need.DATABASE), ExitStack() as cleanup:
        collector = start("collect", file, "--port", 0)
        url, port = re.search(r"(http://\S+:(\d+))", collector.stdout.readline()).groups()
        client = cleanup.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))
        # Each ping is sent until it is acknowledged and never again, so one that was lost after that stays lost.
        options = ["--url", url, "--shuffle", "--batch", 50, "--patience", 300]
        replay = start("replay", file, tmp_path / "recorded.csv", *options)

        let_more_in()
        collector.kill()
        collector.wait()
        collector = start("collect", file, "--port", port)
        let_more_in()

        server = processes.running(postgres.NAME)
        with stack.changing():  # Keeps the server from being restarted until the collector has had to do without it.
            processes.kill([server, *server.children()])
            refused = client.post("/positions", content=csv(("never", NOON)), headers={"authorization": "Bearer t"})
            assert (refused.status_code, client.get("/health").status_code) == (503, 503)

        assert "Sent 10,000 rows" in replay.communicate(timeout=300)[0]
        assert sorted(stored()) == sorted(PINGS)
        assert client.get("/health").status_code == 200
        collector.send_signal(signal.SIGTERM)
        assert collector.wait(60) == 0
