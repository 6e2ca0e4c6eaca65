"""A small process beside the embedded services that starts again any that dies.

It also stops them when the last command that held them was killed, and closes the record of runs that were.
"""

import os
import time
from contextlib import suppress
from datetime import UTC, datetime

import psycopg

from wayline.database.connection import connect
from wayline.errors import WaylineError
from wayline.machine import addresses
from wayline.runs.locking import give_up_dead_runs
from wayline.runtime.installs import say
from wayline.services import airflow, postgres, processes, spark, stack, state

POLL_S = 1
SWEEP_S = 60
LONGEST_PAUSE_S = 60


class Restarts:
    """A service that keeps dying is started again ever more slowly."""

    def __init__(self, name: str) -> None:
        self.name, self._last, self._pause_s = name, float("-inf"), 1

    def attend(self) -> None:
        since = time.monotonic() - self._last
        if since < self._pause_s or not processes.has_died(self.name):
            return
        self._last = time.monotonic()
        self._pause_s = 1 if since > 5 * LONGEST_PAUSE_S else min(2 * self._pause_s, LONGEST_PAUSE_S)
        _note(f"{self.name} has died. Starting it again.")
        try:
            _launch(self.name)
        except (WaylineError, OSError) as error:
            _note(f"Cannot start {self.name}: {error}")


def keep() -> None:
    services, swept = [Restarts(name) for name in stack.SERVICES], time.monotonic()
    while True:
        time.sleep(POLL_S)
        if state.recall(f"{stack.WATCHDOG}.process") is None:  # The home has been deleted.
            return
        with stack.changing():
            if stack.is_deserted():
                _note("The last command was killed. Stopping the services.")
                stack.stop_services()
                state.forget(f"{stack.WATCHDOG}.process")
                return
            for service in services:
                service.attend()
        if time.monotonic() - swept > SWEEP_S:
            swept = time.monotonic()
            with suppress(WaylineError, psycopg.Error), connect(addresses.database_url()) as database:
                give_up_dead_runs(database)


def _launch(name: str) -> None:
    if name == postgres.NAME:
        postgres.launch()
    elif name == spark.NAME:
        spark.launch(spark.master())
    else:
        airflow.launch(name, os.environ | airflow.environment())


def _note(message: str) -> None:
    with suppress(OSError):  # A full disk may be why a service died.
        say(f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} {message}")


if __name__ == "__main__":
    keep()
