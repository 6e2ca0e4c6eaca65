"""A download streams, and neither an error nor a browser that leaves goes unnoticed."""

import threading

import anyio
import pytest
from starlette.requests import ClientDisconnect

from wayline.database.formats import Format
from wayline.errors import SettingsError
from wayline.orchestration.sending import CHUNK_BYTES, Download


def send(download, receiver):
    anyio.run(download, {"type": "http", "asgi": {"spec_version": "2.4"}}, None, receiver)


def test_an_endless_file_starts_at_once_and_its_writer_ends_when_the_browser_leaves():
    ended = threading.Event()

    def endless(stream, give_name):
        give_name("endless")
        try:
            while True:
                stream.write(b"row\n" * 1000)
        finally:
            ended.set()

    async def leaves(message):
        if message.get("body", b"").startswith(b"row\n"):
            raise OSError("the browser has left")

    with pytest.raises(ClientDisconnect):
        send(Download(endless, Format.CSV), leaves)
    assert ended.wait(600)


@pytest.mark.parametrize("size", [10, 3 * CHUNK_BYTES])
def test_a_file_that_fails_never_ends_as_if_it_were_whole(size):
    messages = []

    def failing(stream, give_name):
        give_name("failing")
        stream.write(b"x" * size)
        raise SettingsError("too many rows")

    async def keeps(message):
        messages.append(message)

    with pytest.raises(SettingsError):
        send(Download(failing, Format.CSV), keeps)
    assert bool(messages) == (size > CHUNK_BYTES)
    assert all(message.get("more_body", True) for message in messages)
