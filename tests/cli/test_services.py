"""`up`, `status` and `down`, in a second home beside the tests' own."""

import re
from datetime import date

import httpx
import psutil
import pytest

from tests.driving import dataset_file
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit


def processes_of(home):
    found = []
    for process in psutil.process_iter(["environ", "cwd", "status"]):
        belongs = (process.info["environ"] or {}).get("WAYLINE_HOME") == str(home) or str(home) in str(
            process.info["cwd"]
        )
        if belongs and process.info["status"] != psutil.STATUS_ZOMBIE:
            found.append(process)
    return found


@pytest.fixture
def second(pipeline, tmp_path):
    home = tmp_path / "a second home"
    yield home, lambda *arguments: pipeline.command(*arguments, WAYLINE_HOME=str(home))
    pipeline.command("down", WAYLINE_HOME=str(home))


def test_up_runs_dags_through_the_scheduler_on_loopback_until_down(second, tmp_path):
    home, command = second
    base = write_transit(City(blocks=4), TransitPlan(date(2026, 3, 2), routes=1), tmp_path).dataset_file
    file = dataset_file(tmp_path, base, name="scheduled", streets=None)
    up = command("up", file)
    assert up.returncode == 0, up.stderr
    assert command("status").stdout == up.stdout
    url = re.search(r"http://\S+", up.stdout)[0]
    assert httpx.get(f"{url}/api/v2/dags", trust_env=False).status_code == 401

    result = command("run", file)
    assert "Published 2026-03-02" in result.stdout, result.stdout + result.stderr
    sockets = [socket for process in processes_of(home) for socket in process.net_connections()]
    assert {socket.laddr.ip.removeprefix("::ffff:") for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}

    command("down")
    assert processes_of(home) == []
    assert command("export", file, "row_counts").stdout.count("\n") > 3
    assert processes_of(home) == []
