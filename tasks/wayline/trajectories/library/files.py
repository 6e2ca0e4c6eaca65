"""Parquet files that Spark's Python workers read and write themselves.

The JVM takes longer to turn columns into rows and back than the kernels take to compute. So here it shuffles parcels:
each holds the rows of one piece of the input that belong in one partition, in Arrow's own format.
"""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from wayline import keys
from wayline.errors import InputError, SettingsError
from wayline.lake import Lake
from wayline.reading import values
from wayline.reading.paths import find_files

PARCELS = "partition int, piece int, rows binary"
PARCEL_ROWS = 1 << 18
"""Bounds what the JVM holds at once."""


def open_files(pattern: str) -> ds.Dataset:
    """A file, a folder, a glob, or the URI of a file or folder."""
    try:
        paths = pattern if "://" in pattern else [str(path) for _, path in find_files(pattern, Path.cwd())]
        files = ds.dataset(paths, format="parquet")
        for fragment in files.get_fragments():
            if missing := set(files.schema.names) - set(fragment.physical_schema.names):
                raise InputError(f"{fragment.path} lacks the column {min(missing)!r}, which the first file has.")
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(
            f"cannot read {pattern} as Parquet: {error} For other formats, leave out `spark` or pass a DataFrame."
        ) from None
    return files


@dataclass(frozen=True)
class Packer:
    """Reads the pieces whose numbers it is given, and yields `PARCELS`."""

    pieces: Sequence[Sequence[ds.Fragment]]
    schema: pa.Schema
    names: Mapping[str, str]
    """Our name of each column to take, and the files'."""
    partitions: int

    def __call__(self, numbers: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        columns = {ours: ds.field(theirs) for ours, theirs in self.names.items()}
        for piece in (number for batch in numbers for number in batch["id"].to_pylist()):
            rows = pa.concat_tables(part.to_table(self.schema, columns) for part in self.pieces[piece])
            for partition, share in self._shares(rows.combine_chunks()):
                parcels = [_packed(share[first : first + PARCEL_ROWS]) for first in range(0, len(share), PARCEL_ROWS)]
                labels = (pa.repeat(pa.scalar(number, pa.int32()), len(parcels)) for number in (partition, piece))
                yield pa.record_batch([*labels, pa.array(parcels, pa.binary())], ["partition", "piece", "rows"])

    def _shares(self, rows: pa.Table) -> Iterator[tuple[int, pa.Table]]:
        ids = values.as_text(rows["object_id"]).dictionary_encode(null_encoding="encode")
        hashes = pd.util.hash_array(ids.dictionary.fill_null("").to_numpy(zero_copy_only=False), categorize=False)
        partition = (hashes % self.partitions).astype(np.int64)[ids.indices.to_numpy()]
        rows, sizes = rows.take(keys.order_by(partition)), np.bincount(partition)
        for number in np.flatnonzero(sizes).tolist():
            yield number, rows.slice(sizes[:number].sum(), sizes[number])


def pieces_of(files: ds.Dataset, count: int) -> list[list[ds.Fragment]]:
    """The row groups in order, in at most `count` pieces of about the same size."""
    groups = [group for fragment in files.get_fragments() for group in fragment.split_by_row_group()]
    sizes = np.array([group.row_groups[0].num_rows for group in groups], np.int64)
    piece = (sizes.cumsum() - sizes) // max(math.ceil(sizes.sum() / count), 1)
    return [groups[first:end] for first, end in pairwise(keys.bounds(piece))]


def unpacked(parcels: pa.Table) -> pa.Table:
    """In the order of the files, which is often that of time and then saves sorting."""
    contents = [parcel.as_buffer() for parcel in parcels["rows"]]
    order = np.argsort(keys.integers(parcels["piece"]), kind="stable")
    return pa.concat_tables(pa.ipc.open_stream(contents[i]).read_all() for i in order)


def _packed(rows: pa.Table) -> memoryview:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)
    return memoryview(sink.getvalue())


def new_folder(place: str | os.PathLike[str]) -> Lake:
    """Somewhere to write files, that holds none yet."""
    uri = os.fspath(place).rstrip("/")
    parent, _, name = (uri if "://" in uri else str(Path(uri).expanduser().resolve())).rpartition("/")
    folder = Lake(parent, name)
    if folder.filesystem.get_file_info(folder.locate("").rstrip("/")).is_file or folder.names(""):
        raise SettingsError(f"{place} is in use. Give a new or an empty folder.")
    return folder
