"""Connections, with errors that never show a password.

A pooler may give each transaction another server process. So nothing is left on a session: no prepared statement, no
lock, and no setting but those of `SESSION`, which PgBouncer carries along or which harm no other client.
"""

import re
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from wayline.errors import ServiceError, SettingsError
from wayline.machine import addresses

type Connection = psycopg.Connection[tuple[Any, ...]]

# Either end notices within two minutes that the other's machine has gone, and the server then frees its locks.
KEEPALIVES = {"keepalives_idle": 60, "keepalives_interval": 10, "keepalives_count": 6}
SESSION = {"timezone": "UTC", "datestyle": "ISO", **{f"tcp_{name}": value for name, value in KEEPALIVES.items()}}
DAY_LOCKS = 64
# libpq gives no error code for a failed login, so these go by the words of PostgreSQL and PgBouncer.
BUSY = re.compile(r"too many (clients|connections)|remaining connection slots|no more connections allowed")
# The server answered, and waiting will not change its mind.
REFUSED = re.compile(
    r"FATAL: ++(?!the database system is|terminating connection|server login has been failing)|no password supplied"
)


def connect(url: str | None = None, patient: bool = False) -> Connection:
    """Each statement commits by itself, outside `connection.transaction()`.

    Every caller waits for a free connection. A task, which gives no `url`, also waits for a server that is down or
    recovering, and so does a `patient` caller.
    """
    deadline, options = time.monotonic() + addresses.PATIENCE_S, options_of(url or addresses.database_url())
    while True:
        try:
            return prepare(psycopg.connect(**options))
        except psycopg.OperationalError as error:
            is_passing = BUSY.search(str(error)) or ((patient or not url) and not REFUSED.search(str(error)))
            if not is_passing or time.monotonic() >= deadline:
                raise ServiceError(f"cannot reach the database: {str(error).splitlines()[0]}") from None
        time.sleep(0.5)


def spare_connection(url: str | None = None) -> Connection | None:
    """One that the caller can do without, if the server has it to give at once."""
    try:
        return prepare(psycopg.connect(**options_of(url or addresses.database_url())))
    except psycopg.OperationalError:
        return None


@contextmanager
def repeating(statement: str, values: Sequence[Any], every_s: float) -> Iterator[None]:
    """Run a statement every so often, on a connection that lasts no longer. A turn that finds none is left out."""
    url, done = addresses.database_url(), threading.Event()

    def repeat() -> None:
        while not done.wait(every_s):
            if connection := spare_connection(url):
                with suppress(psycopg.Error), connection:
                    connection.execute(statement, values)

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        done.set()


@contextmanager
def durably(connection: Connection) -> Iterator[None]:
    """A transaction that is on disk once it has committed, whatever the server's default."""
    with connection.transaction():
        connection.execute(
            "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
        )
        yield


def options_of(url: str) -> dict[str, Any]:
    try:
        given = conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        raise SettingsError(f"{addresses.DATABASE} must look like postgresql://user:password@host:5432/name") from None
    fixed = {"client_encoding": "UTF8", "autocommit": True, "prepare_threshold": None}
    return {"connect_timeout": 15, **KEEPALIVES, **given, **fixed}


def prepare(connection: Connection) -> Connection:
    connection.execute("; ".join(f"SET {name} = '{value}'" for name, value in SESSION.items()))
    return connection


def lock(connection: Connection, *key: str, shared: bool = False) -> None:
    """Wait for a named lock, which lasts to the end of the transaction."""
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    connection.execute(f"SELECT {function}(hashtextextended(%s, 0))", [_lock_name(key)])


def try_lock(connection: Connection, *key: str) -> bool:
    [(taken,)] = connection.execute("SELECT pg_try_advisory_xact_lock(hashtextextended(%s, 0))", [_lock_name(key)])
    return bool(taken)


def lock_days(connection: Connection, dataset: str, days: Iterable[date]) -> None:
    """Dates share `DAY_LOCKS` locks, since a server has room for only a few thousand."""
    for number in sorted({day.toordinal() % DAY_LOCKS for day in days}):
        lock(connection, "day", dataset, str(number))


def _lock_name(key: tuple[str, ...]) -> str:
    return "/".join(["wayline", *key])
