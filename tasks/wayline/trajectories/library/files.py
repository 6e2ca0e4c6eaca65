"""Parquet files that Spark's Python workers read and write themselves.

As in `wayline.pipeline.parcels`, Spark shuffles parcels. Each holds the rows of one piece of the input that belong in
one partition.
"""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from wayline import keys
from wayline.errors import InputError, SettingsError
from wayline.lake import Lake
from wayline.pipeline.parcels import PARCEL_ROWS, buckets, packed
from wayline.reading import values
from wayline.reading.paths import find_files

PARCELS = "partition int, piece int, rows binary"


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


def with_coded(files: ds.Dataset, column: str) -> ds.Dataset:
    """Read a text column as Parquet stores it: each distinct value once, and a code for each row."""
    coded = ds.ParquetFileFormat(dictionary_columns=[column])
    return ds.dataset(files.files, filesystem=files.filesystem, format=coded)


@dataclass(frozen=True)
class Packer:
    """Reads the pieces whose numbers it is given, and yields `PARCELS`. In one, an object's rows are together."""

    pieces: Sequence[Sequence[ds.Fragment]]
    schema: pa.Schema
    names: Mapping[str, str]
    """Our name of each column to take, and the files'."""
    partitions: int

    def __call__(self, numbers: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        columns = {ours: ds.field(theirs) for ours, theirs in self.names.items()}
        for piece in (number for batch in numbers for number in batch["id"].to_pylist()):
            rows = pa.concat_tables(part.to_table(self.schema, columns) for part in self.pieces[piece])
            for partition, share in self._shares(rows):
                labels = (pa.array([number], pa.int32()) for number in (partition, piece))
                yield pa.record_batch([*labels, packed(share)], ["partition", "piece", "rows"])

    def _shares(self, rows: pa.Table) -> Iterator[tuple[int, pa.Table]]:
        coded = rows["object_id"].dictionary_encode().combine_chunks()
        ids = pa.concat_arrays([values.as_text(coded.dictionary), pa.nulls(1, pa.string())])
        partition = buckets(ids.fill_null(""), self.partitions)
        listed = keys.order_by(partition)
        place = np.argsort(listed)[keys.integers(coded.indices, len(ids) - 1)]
        ends = np.bincount(place, minlength=len(ids)).cumsum()
        present = np.diff(ends, prepend=0) > 0
        ends, ids, partition = ends[present], ids.take(listed[present]), partition[listed[present]]
        others = rows.drop_columns("object_id").combine_chunks().take(keys.order_by(place))
        rows, starts = others.add_column(0, "object_id", pa.RunEndEncodedArray.from_arrays(ends, ids)), np.r_[0, ends]
        for first, end in pairwise(keys.bounds(partition)):
            for at in range(starts[first], starts[end], PARCEL_ROWS):
                yield int(partition[first]), rows[at : min(at + PARCEL_ROWS, starts[end])]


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
    rows = pa.concat_tables(pa.ipc.open_stream(contents[i]).read_all() for i in order)
    return rows.set_column(0, "object_id", pc.run_end_decode(rows["object_id"]))


def new_folder(place: str | os.PathLike[str]) -> Lake:
    """Somewhere to write files, that holds none yet."""
    uri = os.fspath(place).rstrip("/")
    parent, _, name = (uri if "://" in uri else str(Path(uri).expanduser().resolve())).rpartition("/")
    folder = Lake(parent, name)
    if folder.filesystem.get_file_info(folder.locate("").rstrip("/")).is_file or folder.names(""):
        raise SettingsError(f"{place} is in use. Give a new or an empty folder.")
    return folder
