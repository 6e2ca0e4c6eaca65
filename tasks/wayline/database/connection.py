"""Connections, with errors that never show a password."""

from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from wayline import addresses
from wayline.errors import ServiceError, SettingsError

type Connection = psycopg.Connection[tuple[Any, ...]]


def connect(url: str | None = None) -> Connection:
    """Each statement commits by itself, outside `connection.transaction()`."""
    url = url or addresses.database_url()
    try:
        parts = conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        raise SettingsError(f"{addresses.DATABASE} must look like postgresql://user:password@host:5432/name") from None
    try:
        timeout = int(parts.get("connect_timeout") or 15)
        connection = psycopg.connect(url, autocommit=True, connect_timeout=timeout, client_encoding="UTF8")
    except psycopg.OperationalError as error:
        raise ServiceError(f"cannot reach the database: {str(error).splitlines()[0]}") from None
    connection.execute("SET timezone = 'UTC'; SET datestyle = 'ISO'")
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
