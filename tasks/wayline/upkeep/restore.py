"""Restores a backup into an empty database and lake. The rows appear last, in one transaction."""

import json
import os
import shutil
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from psycopg import sql
from pydantic import ValidationError

from wayline.database.catalog import describe
from wayline.database.connection import Connection, durably, lock
from wayline.database.creating import create_if_absent
from wayline.database.days import day_partition, make_room
from wayline.database.migrations import migrate
from wayline.database.own_tables import RESTORES, named, own_tables
from wayline.errors import InputError, SettingsError
from wayline.kinds import kind_named
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.machine.home import home_dir, shipped
from wayline.runs.erasures import RECORD, Erased
from wayline.runs.lake_migrations import migrate_lake
from wayline.upkeep import archive
from wayline.upkeep.archive import BLOCK_BYTES, Manifest
from wayline.upkeep.erasure import Erasure
from wayline.upkeep.remains import overwrite_server_files
from wayline.upkeep.whole_file import whole_file

UNDER_WAY = "restoring.json"
"""In a dataset's part of the lake, it lets the same restore go on after it was cut short."""
ELSEWHERE = "Restore into a new WAYLINE_HOME, or into an empty database and lake."


@contextmanager
def opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    """All of it is checked before anything is restored."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Name one that `wayline backup` wrote.")
    try:
        with zipfile.ZipFile(path) as backup:
            if archive.MANIFEST not in backup.namelist():
                raise InputError(f"{path} is not a backup of wayline")
            manifest = Manifest.model_validate_json(backup.read(archive.MANIFEST))
            if manifest.format > archive.FORMAT or not (shipped("sql") / manifest.last_migration).exists():
                raise InputError(f"{path} is from a newer wayline, {manifest.code_version}. Upgrade wayline.")
            names = [*backup.namelist(), *manifest.links, *manifest.datasets, *manifest.removed]
            if any({"", ".", ".."} & set(name.split("/")) for name in names):
                raise InputError(f"{path} has a name that leads out of its folder, so wayline did not write it")
            if damaged := backup.testzip():
                raise zipfile.BadZipFile(f"{damaged} does not match its checksum")
            yield backup, manifest
    except (zipfile.BadZipFile, zlib.error, EOFError, ValidationError) as error:
        raise InputError(f"{path} is damaged, or is not a backup of wayline: {str(error).splitlines()[0]}") from None


def behind_on_erasures(backup: zipfile.ZipFile, manifest: Manifest, lake_uri: str) -> list[str]:
    """The datasets from which somebody was erased after the backup was made."""
    found = []
    for name in manifest.datasets:
        record, erased = zipfile.Path(backup, f"{archive.LAKE}/{name}/{RECORD}"), Erased.of(Lake(lake_uri, name))
        if not erased.marks <= Erased.read(record.read_bytes() if record.exists() else b"[]").marks:
            found.append(name)
    return found


def restore(database: Connection, backup: zipfile.ZipFile, manifest: Manifest, is_embedded: bool = False) -> list[str]:
    """Returns the datasets from which people were erased again, which takes Spark."""
    migrate(database, last=manifest.last_migration)
    lakes = [Lake(addresses.lake_uri(), name) for name in (*manifest.datasets, *manifest.removed)]
    behind = behind_on_erasures(backup, manifest, addresses.lake_uri())
    if not _has_committed(database, manifest):
        _require_empty(database)
        later = "SELECT FROM wayline_migrations WHERE name ~ '^[0-9]' AND name > %s"
        if database.execute(later, [manifest.last_migration]).rowcount:
            raise SettingsError(f"this database was set up by a later version than the backup's. {ELSEWHERE}")
        _restore_lakes(backup, lakes, manifest.made_at.isoformat())
        for lake in lakes:
            migrate_lake(database, lake)
        _restore_home(backup, manifest)
        _make_tables(database, manifest)
        with durably(database):
            database.execute("SET LOCAL statement_timeout = 0")
            lock(database, "migrations")
            _require_empty(database)
            _load(database, backup, manifest)
            migrate(database)
            database.execute(f"DELETE FROM {RESTORES}")
            database.execute(f"INSERT INTO {RESTORES} VALUES (%s)", [manifest.made_at])
    for lake in (lake for lake in lakes if lake.exists(UNDER_WAY)):
        lake.remove(UNDER_WAY)
    erasures = [own for name in behind if (own := Erasure.again(database, name))]
    for erasure in erasures:
        erasure.take_out()
    if erasures and is_embedded:
        overwrite_server_files(database)
    for table in manifest.tables:
        if table.rows:
            database.execute(sql.SQL("ANALYZE {}").format(named(table.name)))
    database.execute(f"DELETE FROM {RESTORES}")
    return [erasure.dataset.name for erasure in erasures if erasure.ids]


def _has_committed(database: Connection, manifest: Manifest) -> bool:
    """Whether an earlier attempt at this backup was cut short after its rows had appeared."""
    return bool(
        database.execute("SELECT WHERE to_regclass(%s) IS NOT NULL", [RESTORES]).rowcount
        and database.execute(f"SELECT FROM {RESTORES} WHERE made_at = %s", [manifest.made_at]).rowcount
        and _table_with_rows(database)
    )


def _table_with_rows(database: Connection) -> str | None:
    first_row = sql.SQL("SELECT FROM {} LIMIT 1")
    return next((own for own in own_tables(database) if database.execute(first_row.format(named(own))).rowcount), None)


def _require_empty(database: Connection) -> None:
    if table := _table_with_rows(database):
        raise SettingsError(f"the database already has data, in {table}. {ELSEWHERE}")


def _restore_lakes(backup: zipfile.ZipFile, lakes: Sequence[Lake], mark: str) -> None:
    """What a removal has left of a dataset is joined with the backup's."""
    for lake in lakes:
        others = set(lake.names("")) - {path.partition("/")[0] for path in archive.OUTLASTING}
        if others and not (lake.exists(UNDER_WAY) and lake.read_json(UNDER_WAY) == mark):
            raise SettingsError(f"the lake at {lake} already has files of {lake.dataset}. {ELSEWHERE}")
    for lake in lakes:
        Erased.of(lake).save(lake)
        lake.write_json(UNDER_WAY, mark)
        for name, member in _members(backup, f"{archive.LAKE}/{lake.dataset}/"):
            if name.startswith(archive.OUTLASTING) and name.endswith(".json") and lake.exists(name):
                earlier = json.loads(backup.read(member))  # Both kinds of file are lists that only grow.
                lake.write_json(name, earlier + [item for item in lake.read_json(name) if item not in earlier])
            else:
                with backup.open(member) as source, lake.creating(name) as target:
                    shutil.copyfileobj(source, target, BLOCK_BYTES)
        Erased.of(lake).save(lake)


def _members(backup: zipfile.ZipFile, folder: str) -> list[tuple[str, zipfile.ZipInfo]]:
    return [
        (item.filename.removeprefix(folder), item) for item in backup.infolist() if item.filename.startswith(folder)
    ]


def _restore_home(backup: zipfile.ZipFile, manifest: Manifest) -> None:
    """A file that the home has already stays as it is, and so does a folder that is mounted for reading only."""
    fixed = {name for name in archive.HOME_FILES if (top := home_dir() / name).exists() and not os.access(top, os.W_OK)}
    for name, member in _members(backup, f"{archive.HOME}/"):
        if name.partition("/")[0] in {*archive.HOME_FILES} - fixed and not (path := home_dir() / name).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with backup.open(member) as source, whole_file(path, 0o600) as target:
                shutil.copyfileobj(source, target, BLOCK_BYTES)
    for name, file in manifest.links.items() if "datasets" not in fixed else ():
        if Path(file).is_file() and not (link := home_dir() / "datasets" / name).exists(follow_symlinks=False):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file)


def _make_tables(database: Connection, manifest: Manifest) -> None:
    """Those of the user's own kinds, and the partitions."""
    # A table that the backup lacks may be one that a later migration makes.
    kept = {stored.name for stored in manifest.tables}
    for contract in (table for kind in manifest.kinds for table in kind_named(kind).tables if table.name in kept):
        if contract.stored != "lake":
            create_if_absent(database, contract)
    needed: dict[str, dict[str, list[date]]] = defaultdict(dict)
    for stored in manifest.tables:
        for dataset, days in stored.dates.items():
            needed[dataset][stored.name] = days
    for dataset, of_table in needed.items():
        tables = [describe(database, name) for name in of_table]
        make_room(database, tables, dataset, sorted(set().union(*of_table.values())))
        for table in tables:
            for day in of_table[table.name]:
                day_partition(database, table, dataset, day)


def _load(database: Connection, backup: zipfile.ZipFile, manifest: Manifest) -> None:
    for table in manifest.tables:
        columns = sql.SQL(", ").join(map(sql.Identifier, table.columns))
        with backup.open(f"{archive.TABLES}/{table.name}") as file, database.cursor() as cursor:
            with cursor.copy(sql.SQL("COPY {} ({}) FROM STDIN").format(named(table.name), columns)) as copy:
                while block := file.read(BLOCK_BYTES):
                    copy.write(block)
            if cursor.rowcount != table.rows:
                raise InputError(f"the backup has {cursor.rowcount:,} of the {table.rows:,} rows of {table.name}")
    for name, value in manifest.sequences.items():
        database.execute("SELECT setval(%s, %s)", [name, value])
    # What was at work when the backup was made does not go on here.
    database.execute("UPDATE runs SET state = 'failed' WHERE state = 'running'")
    database.execute("UPDATE run_tasks SET state = 'failed', message = 'restored midway' WHERE state = 'running'")
