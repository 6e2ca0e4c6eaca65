"""A collector in this process, on a real PostgreSQL."""

import uuid
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from tests.driving import dataset_file
from wayline.database.connection import connect
from wayline.database.migrations import migrate
from wayline.datasets.files import load_dataset
from wayline.live.feeds import Playback
from wayline.live.sender import Sender
from wayline.live.server import serving
from wayline.machine import addresses
from wayline.services import stack
from wayline.transit import live

TOKEN = "a token for tests"


@dataclass
class Collecting:
    name: str
    file: Path
    url: str
    client: httpx.Client

    def post(self, body, **headers):
        headers = {"authorization": f"Bearer {TOKEN}"} | {name.replace("_", "-"): headers[name] for name in headers}
        return self.client.post("/positions", content=body, headers=headers)

    def send(self, body):
        response = self.post(body)
        assert response.status_code == 200, response.text
        return response.json()

    def replay(self, file, **playback):
        with Sender(self.url, TOKEN) as sender:
            live.replay(load_dataset(file), sender, Playback(**playback))
        return sender.totals

    def metrics(self):
        lines = (line.rsplit(" ", 1) for line in self.client.get("/metrics").text.splitlines() if line[0] != "#")
        return {name.removeprefix("wayline_collect_"): float(value) for name, value in lines}


@pytest.fixture(scope="module")
def store_url(user_environment):
    """The home's database, without waiting for Spark and Airflow."""
    with stack.using(stack.Need.DATABASE) as env:
        yield env[addresses.DATABASE]


@pytest.fixture(scope="module")
def rows(store_url):
    with connect(store_url) as database:
        migrate(database)
        yield lambda query, *parameters: database.execute(query, parameters or None).fetchall()


@pytest.fixture
def collecting(store_url, rows, tmp_path):
    with ExitStack() as running:

        def start(limits=None, source=None, **settings):
            settings = {"name": f"live-{uuid.uuid4().hex[:8]}", "kind": "transit", "timezone": "UTC"} | settings
            file = dataset_file(tmp_path, source={"live": True, **(source or {})}, **settings)
            url = running.enter_context(
                serving(live.feeds(load_dataset(file)), store_url, TOKEN, 0, limits, "a token for readers")
            )
            client = running.enter_context(httpx.Client(base_url=url, timeout=120, trust_env=False))
            return Collecting(settings["name"], file, url, client)

        yield start
