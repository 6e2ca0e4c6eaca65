"""Carries bodies to the database, within the limits. Nothing waits in memory for a database that is away."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any

import psycopg
from psycopg_pool import ConnectionPool

from wayline.database.connection import Connection, options_of, prepare
from wayline.errors import WaylineError
from wayline.live.bodies import Refusal, decompressed
from wayline.live.feeds import Feed, Receipt
from wayline.live.metrics import Metrics
from wayline.live.settings import Limits

WORKERS = 3
CHECK_S = 3
CONNECT_S = 2
TEND_S = 3600
log = logging.getLogger(__name__)


class DatabaseThreads:
    """Threads that work on the database for the event loop, with as many connections."""

    def __init__(self, url: str, count: int) -> None:
        self._threads = ThreadPoolExecutor(count)
        settings: dict[str, Any] = {"configure": prepare, "check": ConnectionPool.check_connection, "open": True}
        self._pool = ConnectionPool(
            kwargs=options_of(url), min_size=0, max_size=count, timeout=CONNECT_S, reconnect_timeout=1, **settings
        )

    async def run[T](self, work: Callable[[Connection], T], timeout_s: float) -> T:
        """Work that has not begun when its time is up is dropped, so the queue is no longer than those who wait."""

        def connected() -> T:
            with self._pool.connection() as database:
                return work(database)

        try:
            return await asyncio.wait_for(asyncio.wrap_future(self._threads.submit(connected)), timeout_s)
        except (TimeoutError, psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction):
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "the database is away. Try again.") from None

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._pool.close()


class Collector:
    """Its methods run on the server's event loop."""

    def __init__(self, feeds: Sequence[Feed], database_url: str, limits: Limits) -> None:
        self.feeds, self.limits = feeds, limits
        self.metrics = Metrics(feed.name for feed in feeds)
        # Health has a thread of its own, so that a busy collector does not look like a broken one.
        self._storing, self._checking = DatabaseThreads(database_url, WORKERS), DatabaseThreads(database_url, 1)
        self._in_flight = 0
        self._allowance, self._allowed_at = float("inf"), time.monotonic()
        self.metrics.in_flight.set_function(lambda: self._in_flight)

    @contextmanager
    def admitting(self) -> Iterator[None]:
        """Refuses a request before its body is read."""
        now, rate = time.monotonic(), self.limits.requests_per_s
        self._allowance = min(max(rate, 1), self._allowance + (now - self._allowed_at) * rate)
        self._allowed_at = now
        if self._allowance < 1:
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, f"more than {rate:g} requests a second. Send fewer and larger.")
        if self._in_flight >= self.limits.in_flight:
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "too many requests are waiting. Try again.")
        self._allowance -= 1
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1

    async def run[T](self, work: Callable[[Connection], T]) -> T:
        try:
            return await self._storing.run(work, self.limits.wait_s)
        except WaylineError as error:
            raise Refusal(HTTPStatus.BAD_REQUEST, str(error)) from None

    async def store(self, feed: Feed, body: bytes) -> Receipt:
        """Returns once the rows are committed."""

        def work(database: Connection) -> Receipt:
            return feed.store(database, decompressed(body, self.limits.body_bytes))

        started = time.monotonic()
        receipt = await self.run(work)
        self.metrics.record(feed.name, receipt, time.monotonic() - started)
        return receipt

    async def database_is_up(self) -> bool:
        up = False
        with suppress(Refusal):
            up = await self._checking.run(lambda database: True, CHECK_S)
        self.metrics.database_up.set(up)
        return up

    async def keep_tending(self, tend: Callable[[Connection], None]) -> None:
        while True:
            try:
                await self._storing.run(tend, TEND_S)
            except (Refusal, psycopg.Error) as error:
                log.warning("Housekeeping is put off for an hour: %s", error)
            await asyncio.sleep(TEND_S)

    def close(self) -> None:
        self._storing.close()
        self._checking.close()
