"""Connections, with errors that never show a password."""

import re
import time
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from wayline import addresses
from wayline.errors import ServiceError, SettingsError

type Connection = psycopg.Connection[tuple[Any, ...]]

# Either end notices within two minutes that the other's machine has gone, and the server then frees its locks.
KEEPALIVES = {"keepalives_idle": 60, "keepalives_interval": 10, "keepalives_count": 6}
SESSION = {"timezone": "UTC", "datestyle": "ISO", **{f"tcp_{name}": value for name, value in KEEPALIVES.items()}}
# The server answered, and waiting will not change its mind. libpq gives no error code for a failed login.
REFUSED = re.compile(r"FATAL: ++(?!the database system is|terminating connection|sorry, too many)|no password supplied")


def connect(url: str | None = None, patient: bool = False) -> Connection:
    """Each statement commits by itself, outside `connection.transaction()`.

    A task, which gives no `url`, waits for a server that is down or recovering. So does a `patient` caller.
    """
    deadline = time.monotonic() + (addresses.PATIENCE_S if patient or not url else 0)
    options = options_of(url or addresses.database_url())
    while True:
        try:
            return prepare(psycopg.connect(**options))
        except psycopg.OperationalError as error:
            if REFUSED.search(str(error)) or time.monotonic() >= deadline:
                raise ServiceError(f"cannot reach the database: {str(error).splitlines()[0]}") from None
        time.sleep(0.5)


def options_of(url: str) -> dict[str, Any]:
    try:
        given = conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        raise SettingsError(f"{addresses.DATABASE} must look like postgresql://user:password@host:5432/name") from None
    return {"connect_timeout": 15, **KEEPALIVES, **given, "client_encoding": "UTF8", "autocommit": True}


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


def _lock_name(key: tuple[str, ...]) -> str:
    return "/".join(["wayline", *key])
