"""Serves what a kind makes of its collected rows. That work has a process of its own, and gives way to collecting."""

import asyncio
import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from http import HTTPStatus
from typing import Any

import psycopg

from wayline.database.connection import Connection, connect
from wayline.errors import WaylineError
from wayline.live.bodies import Refusal
from wayline.live.feeds import Broadcast, Maker

TICK_S = 1.0
RETRY_S = 5.0
NICENESS = 10
log = logging.getLogger(__name__)


class Broadcaster:
    """Its methods run on the server's event loop. The process reads the database, so a new one loses nothing."""

    def __init__(self, broadcast: Broadcast, database_url: str, wait_s: float) -> None:
        self.broadcast, self._url, self._wait_s = broadcast, database_url, wait_s
        self.problem: str | None = "starting"
        self._pool: ProcessPoolExecutor | None = None
        self._asked: dict[tuple[str, bool], asyncio.Future[bytes]] = {}

    async def keep_up(self) -> None:
        try:
            while True:
                started = time.monotonic()
                try:
                    await self._call(_tick)
                    self.problem = None
                except Refusal as refusal:
                    if str(refusal) != self.problem:
                        log.warning("Nothing is served for now: %s", refusal)
                    self.problem = str(refusal)
                await asyncio.sleep(started + (RETRY_S if self.problem else TICK_S) - time.monotonic())
        finally:
            self._stop()

    async def answer(self, name: str, as_json: bool) -> bytes:
        """Those who ask for the same while it is being made share it."""
        key = name, as_json
        if key not in self._asked or self._asked[key].done():
            self._asked[key] = asyncio.ensure_future(self._call(_answer, *key))
            self._asked[key].add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            return await asyncio.wait_for(asyncio.shield(self._asked[key]), self._wait_s)
        except TimeoutError:
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "it is still being made. Try again.") from None

    async def _call[T](self, work: Callable[..., T], *arguments: Any) -> T:
        if not self._pool:
            context = multiprocessing.get_context("spawn")
            lifeline, self._lifeline = context.Pipe(duplex=False)
            self._pool = ProcessPoolExecutor(1, context, _begin, (self.broadcast.open, self._url, lifeline))
        pool = self._pool
        try:
            return await asyncio.wrap_future(pool.submit(work, *arguments))
        except BrokenExecutor:
            self._pool = None if self._pool is pool else self._pool
            problem = "its process has ended, and is started again."
        except psycopg.OperationalError:
            problem = "the database is away. Try again."
        except WaylineError as error:
            problem = str(error)
        except Exception as error:
            log.exception("Making what is served has failed.")
            problem = f"it has failed with {type(error).__name__}. The collector's log has the cause."
        raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, problem)

    def _stop(self) -> None:
        """The process may be in the middle of long work, of which nothing need be kept."""
        if self._pool:
            self._lifeline.close()
            self._pool.shutdown(wait=False, cancel_futures=True)


class _Process:
    """The state of the process that makes the answers."""

    open: Callable[[], Maker]
    url: str
    maker: Maker | None = None
    database: Connection | None = None


def _begin(open_maker: Callable[[], Maker], url: str, lifeline: Any) -> None:
    """Nothing comes through `lifeline`. It closes when the collector stops or is killed."""

    def end_with_parent() -> None:
        lifeline.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(NICENESS)
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.WARNING)
    threading.Thread(target=end_with_parent, daemon=True).start()
    _Process.open, _Process.url = open_maker, url


def _working[T](work: Callable[[Maker, Connection], T]) -> T:
    """After any failure it starts afresh from the database."""
    maker, _Process.maker = _Process.maker or _Process.open(), None
    if not _Process.database or _Process.database.closed:
        _Process.database = connect(_Process.url)
    result = work(maker, _Process.database)
    _Process.maker = maker
    return result


def _tick() -> None:
    _working(lambda maker, database: maker.tick(database))


def _answer(name: str, as_json: bool) -> bytes:
    return _working(lambda maker, database: maker.answer(database, name, as_json))
