"""The lake: Parquet files at <dataset>/<table>/<date>/<run>/<task>-<part>.parquet, under any URI that Arrow opens.

A run writes only into folders of its own, so two runs cannot mix, and a task's name on its files lets a retry
remove what an earlier attempt left.
"""

import json
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from wayline.errors import SettingsError

BATCH_ROWS = 65_536


@cache
def _open(uri: str) -> tuple[fs.FileSystem, str]:
    if "://" not in uri:
        return fs.LocalFileSystem(), uri
    try:
        return fs.FileSystem.from_uri(uri)
    except pa.ArrowInvalid:
        raise SettingsError("WAYLINE_LAKE must be a folder, or a URI that starts file://, s3:// or hdfs://") from None


@dataclass(frozen=True)
class Lake:
    """One dataset's part of the lake. Paths are relative to that part."""

    uri: str
    dataset: str

    @property
    def filesystem(self) -> fs.FileSystem:
        return _open(self.uri)[0]

    def locate(self, path: str) -> str:
        """The path as `filesystem` knows it."""
        return f"{_open(self.uri)[1]}/{self.dataset}/{path}"

    def for_spark(self, path: str) -> str:
        """The path as Hadoop knows it, which would take brackets and stars for a pattern."""
        local = isinstance(self.filesystem, fs.LocalFileSystem)
        uri = f"file://{self.locate(path)}" if local else f"{self.uri}/{self.dataset}/{path}".replace("s3://", "s3a://")
        return "".join(f"\\{character}" if character in "\\*?[]{}" else character for character in uri)

    def exists(self, path: str) -> bool:
        return bool(self.filesystem.get_file_info(self.locate(path)).type != fs.FileType.NotFound)

    def names(self, folder: str) -> list[str]:
        found = self.filesystem.get_file_info(fs.FileSelector(self.locate(folder), allow_not_found=True))
        return sorted(info.base_name for info in found if not info.base_name.startswith("."))

    @contextmanager
    def creating(self, path: str) -> Iterator[pa.NativeFile]:
        """A stream whose file appears whole or not at all."""
        with self._drafting(path) as (draft, stream):
            yield stream
        self.commit(draft)

    def write(self, path: str, table: pa.Table) -> None:
        self.commit(self.draft(path, table))

    def draft(self, path: str, table: pa.Table) -> str:
        """Write a hidden file that `commit` turns into `path`, and return its own path."""
        # Text repeats; building dictionaries of positions and times only costs time.
        text = [field.name for field in table.schema if pa.types.is_string(field.type) or field.name == "date"]
        coded = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
        options = {"use_dictionary": text + coded, "write_statistics": False, "row_group_size": 1 << 19}
        with self._drafting(path) as (draft, stream):
            pq.write_table(table, stream, store_schema=not coded, **options)  # Coded text then reads back as text.
        return draft

    def commit(self, draft: str) -> None:
        folder, _, name = self.locate(draft).rpartition("/")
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

    def write_json(self, path: str, value: Any) -> None:
        with self.creating(path) as stream:
            stream.write(json.dumps(value).encode())

    def read_json(self, path: str) -> Any:
        with self.filesystem.open_input_stream(self.locate(path), compression=None) as stream:
            return json.loads(stream.read())

    def remove(self, path: str) -> None:
        self.filesystem.delete_file(self.locate(path))

    def parts(self, table: str, day: date, run_id: str) -> list[str]:
        folder = day_folder(table, day, run_id)
        return [f"{folder}/{name}" for name in self.names(folder)]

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


def day_folder(table: str, day: date, run_id: str) -> str:
    return f"{table}/{day.isoformat()}/{run_id}"


def task_of(part: str) -> str:
    """The task that wrote a part."""
    return part.rpartition("/")[2].partition("-")[0]
