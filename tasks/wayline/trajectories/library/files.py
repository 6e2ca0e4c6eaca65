"""Parquet files that Spark's Python workers read and write themselves."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds

from wayline.errors import InputError, SettingsError
from wayline.lake.files import Lake
from wayline.reading.paths import find_files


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


def new_folder(place: str | os.PathLike[str]) -> Lake:
    """Somewhere to write files, that holds none yet."""
    uri = os.fspath(place).rstrip("/")
    parent, _, name = (uri if "://" in uri else str(Path(uri).expanduser().resolve())).rpartition("/")
    folder = Lake(parent, name)
    if folder.filesystem.get_file_info(folder.locate("").rstrip("/")).is_file or folder.names(""):
        raise SettingsError(f"{place} is in use. Give a new or an empty folder.")
    return folder
