"""Fetches a feed's URL at intervals. Messages never show the address or the headers, which may hold keys."""

import asyncio
import logging
import os
import re
import time
from http import HTTPStatus

import httpx

from wayline.datasets import web
from wayline.errors import SettingsError
from wayline.live.bodies import Refusal, check_encoding, gathered
from wayline.live.collector import Collector
from wayline.live.feeds import Feed
from wayline.live.settings import VARIABLE, Poll
from wayline.runtime.downloads import retry_after_s

LONGEST_BACK_OFF_S = 300
MOST_REDIRECTS = 5
log = logging.getLogger(__name__)


class Poller:
    def __init__(self, collector: Collector, feed: Feed, poll: Poll) -> None:
        self._collector, self._feed, self._poll = collector, feed, poll
        try:
            self._url = httpx.URL(_filled(poll.url))
            self._headers = {name.encode("ascii"): _filled(text).encode("ascii") for name, text in poll.headers.items()}
        except (httpx.InvalidURL, UnicodeError):
            raise SettingsError("poll has a character that an address or a header cannot hold") from None
        self._version = web.Version()
        self._asked_to_wait_s = 0.0

    async def keep_polling(self) -> None:
        every_s = pause_s = self._poll.every_s
        async with web.client(httpx.AsyncClient, timeout_s=None) as client:
            client.headers["Accept-Encoding"] = "gzip"
            while True:
                started, self._asked_to_wait_s = time.monotonic(), 0.0
                try:
                    outcome, pause_s = await self._poll_once(client), every_s
                except Exception as error:  # Whatever one answer does, the next may be sound.
                    outcome, started = "failed", time.monotonic()
                    pause_s = max(min(2 * pause_s, LONGEST_BACK_OFF_S), every_s, self._asked_to_wait_s)
                    cause = str(error) if isinstance(error, Refusal) else type(error).__name__
                    log.warning("Polling for %s failed (%s). Next try in %g s.", self._feed.name, cause, pause_s)
                self._collector.metrics.polls.labels(self._feed.name, outcome).inc()
                await asyncio.sleep(started + pause_s - time.monotonic())

    async def _poll_once(self, client: httpx.AsyncClient) -> str:
        async with asyncio.timeout(self._poll.timeout_s):
            response, body = await self._fetch(client, self._url, MOST_REDIRECTS)
        if response.status_code == HTTPStatus.NOT_MODIFIED:
            return "unchanged"
        if not response.is_success:
            self._asked_to_wait_s = retry_after_s(response.headers.get("Retry-After", ""))
            raise Refusal(HTTPStatus.BAD_GATEWAY, f"HTTP {response.status_code}")
        await self._collector.store(self._feed, body)
        # Only now, so that a body which the database missed is fetched again.
        self._version = web.Version.of(response)
        return "fetched"

    async def _fetch(self, client: httpx.AsyncClient, url: httpx.URL, redirects: int) -> tuple[httpx.Response, bytes]:
        """A redirect to another server does not get the headers or the login."""
        is_own = url.netloc == self._url.netloc and url.scheme in {self._url.scheme, "https"}
        own, url = (self._headers, url.copy_with(userinfo=self._url.userinfo)) if is_own else ({}, url)
        async with client.stream("GET", url, headers=own | self._version.if_changed()) as response:
            if not (response.next_request and redirects):
                check_encoding(response.headers.get("content-encoding", ""))
                return response, await gathered(response.aiter_raw(), self._collector.limits.body_bytes)
        return await self._fetch(client, response.next_request.url, redirects - 1)


def _filled(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        if not (given := os.environ.get(found[1], "").strip()):
            raise SettingsError(f"poll needs the environment variable {found[1]}, which is not set")
        return given

    return VARIABLE.sub(value, text)
