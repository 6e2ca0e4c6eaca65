"""Restores a backup into an empty database and lake. The rows appear last, in one transaction."""

import shutil
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from psycopg import sql
from pydantic import ValidationError

from wayline import addresses
from wayline.database.catalog import describe
from wayline.database.connection import Connection, durably, lock
from wayline.database.creating import create_if_absent
from wayline.database.days import day_partition, make_room
from wayline.database.migrations import migrate
from wayline.database.own_tables import named, own_tables
from wayline.errors import InputError, SettingsError
from wayline.home import home_dir, shipped
from wayline.kinds import kind_named
from wayline.lake import Lake
from wayline.upkeep import archive
from wayline.upkeep.archive import BLOCK_BYTES, Manifest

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
            names = [*backup.namelist(), *manifest.links, *manifest.datasets]
            if any({"", ".", ".."} & set(name.split("/")) for name in names):
                raise InputError(f"{path} has a name that leads out of its folder, so wayline did not write it")
            if damaged := backup.testzip():
                raise zipfile.BadZipFile(f"{damaged} does not match its checksum")
            yield backup, manifest
    except (zipfile.BadZipFile, zlib.error, EOFError, ValidationError) as error:
        raise InputError(f"{path} is damaged, or is not a backup of wayline: {str(error).splitlines()[0]}") from None


def restore(database: Connection, backup: zipfile.ZipFile, manifest: Manifest) -> None:
    migrate(database, last=manifest.last_migration)
    _require_empty(database)
    if database.execute("SELECT FROM wayline_migrations WHERE name > %s", [manifest.last_migration]).rowcount:
        raise SettingsError(f"this database was set up by a later version than the backup's. {ELSEWHERE}")
    lakes, mark = [Lake(addresses.lake_uri(), name) for name in manifest.datasets], manifest.made_at.isoformat()
    for lake in lakes:
        if lake.names("") and not (lake.exists(UNDER_WAY) and lake.read_json(UNDER_WAY) == mark):
            raise SettingsError(f"the lake at {lake} already has files of {lake.dataset}. {ELSEWHERE}")
    for lake in lakes:
        lake.write_json(UNDER_WAY, mark)
        for name, member in _members(backup, f"{archive.LAKE}/{lake.dataset}/"):
            with backup.open(member) as source, lake.creating(name) as target:
                shutil.copyfileobj(source, target, BLOCK_BYTES)
    _restore_home(backup, manifest)
    _make_tables(database, manifest)
    with durably(database):
        database.execute("SET LOCAL statement_timeout = 0")
        lock(database, "migrations")
        _require_empty(database)
        _load(database, backup, manifest)
    migrate(database)
    for lake in lakes:
        lake.remove(UNDER_WAY)
    for table in manifest.tables:
        if table.rows:
            database.execute(sql.SQL("ANALYZE {}").format(named(table.name)))


def _require_empty(database: Connection) -> None:
    for table in own_tables(database):
        if database.execute(sql.SQL("SELECT FROM {} LIMIT 1").format(named(table))).rowcount:
            raise SettingsError(f"the database already has data, in {table}. {ELSEWHERE}")


def _members(backup: zipfile.ZipFile, folder: str) -> list[tuple[str, zipfile.ZipInfo]]:
    return [
        (item.filename.removeprefix(folder), item) for item in backup.infolist() if item.filename.startswith(folder)
    ]


def _restore_home(backup: zipfile.ZipFile, manifest: Manifest) -> None:
    """A file that the home has already stays as it is."""
    for name, member in _members(backup, f"{archive.HOME}/"):
        if name.partition("/")[0] in archive.HOME_FILES and not (path := home_dir() / name).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            (draft := path.with_name(f".{path.name}")).touch(0o600)
            draft.write_bytes(backup.read(member))
            draft.replace(path)
    for name, target in manifest.links.items():
        if Path(target).is_file() and not (link := home_dir() / "datasets" / name).exists(follow_symlinks=False):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target)


def _make_tables(database: Connection, manifest: Manifest) -> None:
    """Those of the user's own kinds, and the partitions."""
    for contract in (table for kind in manifest.kinds for table in kind_named(kind).tables if table.stored != "lake"):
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
