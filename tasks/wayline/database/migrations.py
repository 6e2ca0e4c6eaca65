"""Brings a database up to the numbered files in sql/, and its views to those in sql/views/."""

import hashlib
import re
from collections.abc import Mapping
from graphlib import TopologicalSorter
from pathlib import Path

import psycopg

from wayline.database.connection import Connection, lock
from wayline.database.readers import renew_grants
from wayline.database.server import SEE, check_server, has_schema
from wayline.database.thresholds import discard_unprotected_pages
from wayline.errors import SettingsError
from wayline.machine.home import shipped

CREATE_SCHEMA = b"CREATE SCHEMA IF NOT EXISTS wayline_internal;"
THRESHOLDS = "017_readers.sql"
LEDGER = """
CREATE TABLE IF NOT EXISTS wayline_migrations (
    name text PRIMARY KEY,
    sha256 text NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT now()
)"""
RECORD = """
    INSERT INTO wayline_migrations (name, sha256) VALUES (%s, %s)
    ON CONFLICT (name) DO UPDATE SET (sha256, applied_at) = (excluded.sha256, now())"""
VIEWS = "views/"
"""Each file there replaces its view in place, which keeps its grants and the views on top of it."""


def migrate(connection: Connection, folder: Path | None = None, last: str | None = None) -> list[str]:
    """Apply what is missing, all or nothing, and return its names. With `last`, the later ones and the views wait."""
    folder = folder or shipped("sql")
    files = {path.name: path.read_bytes() for path in sorted(folder.glob("[0-9]*.sql"))}
    views = {f"{VIEWS}{path.name}": path.read_bytes() for path in sorted((folder / VIEWS).glob("*.sql"))}
    hashes = {name: hashlib.sha256(text).hexdigest() for name, text in (files | views).items()}
    with connection.transaction():
        lock(connection, "migrations")
        [(ledger,)] = connection.execute("SELECT to_regclass('wayline_migrations')")
        rows = connection.execute("SELECT name, sha256 FROM wayline_migrations").fetchall() if ledger else []
        applied: dict[str, str] = dict(rows)
        if unknown := sorted(set(applied) - set(hashes)):
            raise SettingsError(f"the database is newer than this wayline: it has {unknown[-1]}. Upgrade wayline.")
        if edited := [name for name in files if applied.get(name, hashes[name]) != hashes[name]]:
            raise SettingsError(f"sql/{edited[0]} has changed since it was applied. Restore it, and add a new file.")
        missing = [name for name in files if name not in applied and name <= (last or name)]
        if not last and (missing or any(applied.get(name) != hashes[name] for name in views)):
            # A view's * is expanded when it is made, so all are made again whenever a table or a view changes.
            missing += _in_order(views)
        needless = b""
        if missing:
            check_server(connection)
            # Even where the schema exists, the statement would need the right to create it.
            needless = CREATE_SCHEMA if has_schema(connection) else b""
        for name in missing:
            try:
                connection.execute(LEDGER)
                connection.execute((files | views)[name].replace(needless, b""))
            except (psycopg.ProgrammingError, psycopg.NotSupportedError) as error:
                raise SettingsError(f"cannot apply sql/{name}: {error.diag.message_primary}. {SEE}") from None
            connection.execute(RECORD, [name, hashes[name]])
        if missing:
            renew_grants(connection)
        if THRESHOLDS in missing:
            discard_unprotected_pages(connection)
    return missing


def _in_order(views: Mapping[str, bytes]) -> list[str]:
    """Each after those that it reads."""
    files = {Path(name).stem: name for name in views}
    read = {name: re.findall(r"(?:FROM|JOIN) (?:\w+\.)?(\w+)", text.decode()) for name, text in views.items()}
    needs = {name: [files[other] for other in read[name] if files.get(other, name) != name] for name in views}
    return list(TopologicalSorter(needs).static_order())
