"""Writes a backup while runs go on.

The tables come from one snapshot. The lake's files that they name never change, and are not pruned meanwhile.
"""

import shutil
import zipfile
from collections.abc import Buffer, Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from psycopg import sql

from wayline.database.catalog import describe
from wayline.database.connection import Connection, connect, lock
from wayline.database.migrations import migrate
from wayline.database.own_tables import named, own_tables
from wayline.errors import SettingsError
from wayline.lake.files import NEEDS_MARK, Lake
from wayline.machine import addresses
from wayline.machine.home import code_version, home_dir
from wayline.pipeline.retention import KEEPING_FILES
from wayline.upkeep import archive
from wayline.upkeep.archive import BLOCK_BYTES, Manifest, StoredTable
from wayline.upkeep.whole_file import whole_file

# A streaming job's checkpoint changes with every batch, so the restored job starts a new one.
JOBS, CHECKPOINTS = "wayline_internal.dispatch_jobs", "_dispatch/"


def write_backup(url: str, path: Path) -> Manifest:
    """The file appears whole, and only its owner can read it."""
    if path.exists():
        raise SettingsError(f"{path} exists. Name a new file, such as wayline-backup.zip.")
    with (
        whole_file(path, 0o600) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as backup,
    ):
        return _fill(backup, url)


def _fill(backup: zipfile.ZipFile, url: str) -> Manifest:
    with connect(url) as guard:
        migrate(guard)
        with guard.transaction():
            guard.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            lock(guard, KEEPING_FILES, shared=True)
            with connect(url) as database, database.transaction():
                database.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                database.execute("SET LOCAL statement_timeout = 0; SET LOCAL extra_float_digits = 3")
                manifest = _add_tables(backup, database)
            for dataset in manifest.datasets:
                _add_lake(backup, Lake(addresses.lake_uri(), dataset))
            for dataset in sorted(set(Lake(addresses.lake_uri(), "").names("")) - set(manifest.datasets)):
                if any(map((lake := Lake(addresses.lake_uri(), dataset)).exists, archive.OUTLASTING)):
                    _add_lake(backup, lake, archive.OUTLASTING)
                    manifest.removed.append(dataset)
    for top in (home_dir() / name for name in archive.HOME_FILES):
        # Input files may lie beside the dataset files.
        for path in (top, *sorted(top.glob("[!.]*.y*ml" if top.name == "datasets" else "**/[!.]*"))):
            with suppress(FileNotFoundError):
                if path.is_symlink() and top.name == "datasets" and path != top:
                    manifest.links[path.name] = str(path.readlink())
                elif path.is_file():
                    backup.write(path, f"{archive.HOME}/{path.relative_to(home_dir())}")
    backup.writestr(archive.MANIFEST, manifest.model_dump_json(indent=1))
    return manifest


def _add_tables(backup: zipfile.ZipFile, database: Connection) -> Manifest:
    [(now, migration, kinds, datasets)] = database.execute(
        """SELECT now(), (SELECT max(name) FROM wayline_migrations WHERE name ~ '^[0-9]'),
                  ARRAY(SELECT DISTINCT kind FROM runs),
                  ARRAY(SELECT dataset FROM runs UNION SELECT dataset FROM collected_counts
                        UNION SELECT split_part(dataset, ':', 1) FROM wayline_internal.dispatch_queues ORDER BY 1)"""
    )
    tables = [_add_table(backup, database, name) for name in own_tables(database) if name != JOBS]
    last = "SELECT last_value FROM {}"
    return Manifest(
        format=archive.FORMAT,
        made_at=now,
        code_version=code_version(),
        last_migration=migration,
        kinds=kinds,
        datasets=datasets,
        tables=tables,
        sequences={name: database.execute(last.format(name)).fetchall()[0][0] for name in archive.SEQUENCES},
        links={},
    )


def _add_table(backup: zipfile.ZipFile, database: Connection, name: str) -> StoredTable:
    [(columns,)] = database.execute(
        "SELECT array_agg(attname::text ORDER BY attnum) FROM pg_attribute"
        " WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''",
        [named(name).as_string()],
    )
    listed = sql.SQL(", ").join(map(sql.Identifier, columns))
    with backup.open(f"{archive.TABLES}/{name}", "w", force_zip64=True) as file, database.cursor() as cursor:
        with cursor.copy(sql.SQL("COPY (SELECT {} FROM {}) TO STDOUT").format(listed, named(name))) as copy:
            _gather(copy, file)
        stored = StoredTable(name=name, columns=columns, rows=cursor.rowcount)
    if "." not in name and (table := describe(database, name)).is_partitioned:
        query = sql.SQL(
            "SELECT dataset, array_agg({0} ORDER BY {0}) FROM (SELECT DISTINCT dataset, {0} FROM {1}) d GROUP BY 1"
        )
        stored.dates = dict(
            database.execute(query.format(sql.Identifier(str(table.date_column)), named(name))).fetchall()
        )
    return stored


def _gather(rows: Iterable[Buffer], file: IO[bytes]) -> None:
    """COPY gives one row at a time."""
    block = bytearray()
    for row in rows:
        block += row
        if len(block) >= BLOCK_BYTES:
            file.write(block)
            block.clear()
    file.write(block)


def _add_lake(backup: zipfile.ZipFile, lake: Lake, within: tuple[str, ...] = ("",)) -> None:
    """A JSON file vouches for others that were written before it, so those are listed after it has been copied."""
    for is_json in (True, False):
        for info in lake.listing("", recursive=True):
            path = info.path.removeprefix(lake.locate(""))
            is_draft = info.base_name.startswith(".") and not NEEDS_MARK.fullmatch(info.base_name)
            is_wanted = path.startswith(within) and not path.startswith(CHECKPOINTS)
            if info.is_file and path.endswith(".json") == is_json and is_wanted and not is_draft:
                member = zipfile.ZipInfo(f"{archive.LAKE}/{lake.dataset}/{path}")  # Parquet is compressed already.
                # What has gone since the listing is a file of a run that is still at work.
                with (
                    suppress(FileNotFoundError),
                    lake.filesystem.open_input_stream(info.path, compression=None) as source,
                    backup.open(member, "w", force_zip64=True) as target,
                ):
                    shutil.copyfileobj(source, target, BLOCK_BYTES)
