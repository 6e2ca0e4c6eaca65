"""The lake: Parquet files at <dataset>/<table>/<date>/<run>/<task>-<part>.parquet, in a folder or on S3.

A run writes only into folders of its own, so two runs cannot mix, and a task's name on its files lets a retry
remove what an earlier attempt left.

A file appears whole or not at all. In a folder, a hidden draft is renamed. S3 has no renames, but shows no object
before it is complete. There a draft is <task>-<part>.<id>.parquet, and counts once an empty object marks it: the same
name with a dot in front.
"""

import json
import re
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from wayline.errors import SettingsError
from wayline.lake.s3 import Store, is_s3

BATCH_ROWS = 65_536
NEEDS_MARK = re.compile(r"(.+)\.[0-9a-f]{32}\.parquet")


@cache
def _open(uri: str) -> tuple[fs.FileSystem, str]:
    if "://" not in uri:
        return fs.LocalFileSystem(), uri
    if is_s3(uri):
        return (store := Store.of(uri)).filesystem, store.root
    try:
        return fs.FileSystem.from_uri(uri)
    except pa.ArrowInvalid:
        raise SettingsError("WAYLINE_LAKE must be a folder, or a URI that starts file:// or s3://") from None


@dataclass(frozen=True)
class Lake:
    """One dataset's part of the lake. Paths are relative to that part."""

    uri: str = field(repr=False)
    dataset: str

    def __post_init__(self) -> None:
        if self.store:  # Spark's workers get this object, and lack this machine's variables.
            object.__setattr__(self, "uri", self.store.uri)

    def __str__(self) -> str:
        """Where the lake is, without its keys."""
        return str(self.store or self.uri)

    @property
    def store(self) -> Store | None:
        return Store.of(self.uri) if is_s3(self.uri) else None

    @property
    def filesystem(self) -> fs.FileSystem:
        return _open(self.uri)[0]

    def locate(self, path: str) -> str:
        """The path as `filesystem` knows it."""
        return f"{_open(self.uri)[1]}/{self.dataset}/{path}"

    def for_spark(self, path: str) -> str:
        """The path as Hadoop knows it, which would take brackets and stars for a pattern."""
        scheme = {"local": "file", "s3": "s3a"}.get(self.filesystem.type_name)
        uri = f"{scheme}://{self.locate(path)}" if scheme else f"{self.uri}/{self.dataset}/{path}"
        return "".join(f"\\{character}" if character in "\\*?[]{}" else character for character in uri)

    def exists(self, path: str) -> bool:
        return bool(self.filesystem.get_file_info(self.locate(path)).type != fs.FileType.NotFound)

    def names(self, folder: str) -> list[str]:
        return sorted(info.base_name for info in self.listing(folder) if not info.base_name.startswith("."))

    def listing(self, folder: str, recursive: bool = False) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self.locate(folder).rstrip("/"), allow_not_found=True, recursive=recursive)
        return list(self.filesystem.get_file_info(selector))

    @contextmanager
    def creating(self, path: str) -> Iterator[pa.NativeFile]:
        """A stream whose file appears whole or not at all."""
        if store := self.store:
            with tempfile.NamedTemporaryFile() as spool:
                with pa.OSFile(spool.name, "wb") as stream:
                    yield stream
                with pa.memory_map(spool.name) as content:
                    store.put(self.locate(path), content.read_buffer())
        else:
            with self._drafting(path) as (draft, stream):
                yield stream
            self.commit(draft)

    def write(self, path: str, table: pa.Table) -> None:
        with self.creating(path) as stream:
            _write_table(table, stream)

    def draft(self, path: str, table: pa.Table) -> str:
        """Write a file that is one of the `parts` only after `commit`, and return its own path."""
        if self.store:
            self.write(draft := f"{path.removesuffix('.parquet')}.{uuid.uuid4().hex}.parquet", table)
            return draft
        with self._drafting(path) as (draft, stream):
            _write_table(table, stream)
        return draft

    def commit(self, draft: str) -> None:
        folder, _, name = self.locate(draft).rpartition("/")
        if store := self.store:
            if not self.exists(draft):
                raise FileNotFoundError(f"the lake at {self} lacks {self.dataset}/{draft}, which was just written")
            store.put(f"{folder}/.{name}", pa.py_buffer(b""))
        else:
            self.filesystem.move(f"{folder}/{name}", f"{folder}/{name[1:].rpartition('.')[0]}")

    def read(self, path: str, columns: list[str] | None = None) -> pa.Table:
        with self._parquet(path) as file:
            return file.read(columns)

    def read_all(self, paths: Sequence[str]) -> pa.Table | None:
        return pa.concat_tables(map(self.read, paths), promote_options="permissive") if paths else None

    def schema(self, path: str) -> pa.Schema:
        with self._parquet(path) as file:
            return file.schema_arrow

    def count(self, path: str) -> int:
        with self._parquet(path) as file:
            return int(file.metadata.num_rows)

    def batches(self, paths: Iterable[str]) -> Iterator[pa.RecordBatch]:
        for path in paths:
            with self._parquet(path) as file:
                yield from file.iter_batches(BATCH_ROWS)

    def row_groups(
        self,
        path: str,
        share: tuple[int, int] = (0, 1),
        columns: list[str] | None = None,
        period: tuple[date, date] | None = None,
    ) -> Iterator[pa.Table]:
        """Of the groups that may have a `date` in `period`, share number `share[0]` of `share[1]`."""
        with self._parquet(path) as file:
            groups = list(range(file.num_row_groups))
            if period:
                column = [file.schema.column(i).path for i in range(len(file.schema))].index("date")
                dates = (file.metadata.row_group(group).column(column).statistics for group in groups)
                groups = [
                    i for i, own in enumerate(dates) if not own or (own.min <= period[1] and period[0] <= own.max)
                ]
            for group in groups[share[0] * len(groups) // share[1] : (share[0] + 1) * len(groups) // share[1]]:
                yield file.read_row_group(group, columns)

    def write_json(self, path: str, value: Any) -> None:
        with self.creating(path) as stream:
            stream.write(json.dumps(value).encode())

    def read_json(self, path: str) -> Any:
        with self.filesystem.open_input_stream(self.locate(path), compression=None) as stream:
            return json.loads(stream.read())

    def remove(self, path: str) -> None:
        self.filesystem.delete_file(self.locate(path))

    def remove_folder(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_dir(self.locate(path).rstrip("/"))

    def parts(self, table: str, day: date, run_id: str) -> list[str]:
        """Where two attempts have each marked a draft of one part, only one counts."""
        folder, found = day_folder(table, day, run_id), {}
        names = {info.base_name for info in self.listing(folder)}
        for name in sorted(name for name in names if not name.startswith(".")):
            if not (draft := NEEDS_MARK.fullmatch(name)) or f".{name}" in names:
                found[draft[1] if draft else name] = f"{folder}/{name}"
        return list(found.values())

    @contextmanager
    def _drafting(self, path: str) -> Iterator[tuple[str, pa.NativeFile]]:
        name = path.rpartition("/")[2]
        draft = f"{path.removesuffix(name)}.{name}.{uuid.uuid4().hex}"
        self.filesystem.create_dir(self.locate(draft).rpartition("/")[0])
        try:
            with self.filesystem.open_output_stream(self.locate(draft), compression=None) as stream:
                yield draft, stream
        except Exception:
            with suppress(OSError):  # On a full disk, half a file would keep it full.
                self.remove(draft)
            raise

    @contextmanager
    def _parquet(self, path: str) -> Iterator[pq.ParquetFile]:
        with self.filesystem.open_input_file(self.locate(path)) as stream:
            yield pq.ParquetFile(stream)


def _write_table(table: pa.Table, stream: pa.NativeFile) -> None:
    # Text repeats; building dictionaries of positions and times only costs time.
    text = [column.name for column in table.schema if pa.types.is_string(column.type) or column.name == "date"]
    coded = [column.name for column in table.schema if pa.types.is_dictionary(column.type)]
    options = {"use_dictionary": text + coded, "write_statistics": False, "row_group_size": 1 << 19}
    pq.write_table(table, stream, store_schema=not coded, **options)  # Coded text then reads back as text.


def day_folder(table: str, day: date, run_id: str) -> str:
    return f"{table}/{day.isoformat()}/{run_id}"


def task_of(part: str) -> str:
    """The task that wrote a part."""
    return part.rpartition("/")[2].partition("-")[0]


def number_of(part: str) -> int:
    """The partition of the keyed pass that wrote it."""
    return int(part.rpartition("-")[2].partition(".")[0])
