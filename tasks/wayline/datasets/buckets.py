"""Keeps a copy of each input that is on S3, and brings it up to date by size and time."""

import glob
import os
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from pyarrow import fs

from wayline import addresses
from wayline.datasets.downloads import Fetching, NotDownloaded, mirrors
from wayline.errors import InputError, ServiceError
from wayline.runtime.installs import locked
from wayline.s3 import Store, is_s3


def mirrored(uri: str, fetching: Fetching = Fetching.ALWAYS) -> Path:
    """The local counterpart of an object, a prefix or a glob."""
    place = uri.removeprefix("s3://").strip("/")
    if not _is_plain(place):
        raise InputError(f"{uri} is not a place on S3. Write it as s3://bucket/folder/file.")
    if fetching is not Fetching.ALWAYS and (mirrors() / place).exists():
        return mirrors() / place
    if fetching is Fetching.NEVER:
        raise NotDownloaded(f"{uri} has not been downloaded.")
    bucket, *parts = place.split("/")
    fixed = list(takewhile(lambda part: not glob.has_magic(part), parts))
    patterns = [wide := place.replace("**/", "*"), f"{wide}/*"]
    if place.lower().endswith(".shp"):  # It comes with its sidecar files.
        patterns, fixed = [f"{place[:-4]}.*"], fixed[: len(parts) - 1]
    lake = addresses.lake_uri()
    store = replace(Store.of(lake if is_s3(lake) else f"s3://{bucket}"), bucket=bucket, prefix="/".join(fixed))
    store.reach()
    try:
        with locked(mirrors() / f".{bucket}.lock"):
            if not _update(store, patterns):
                raise InputError(f"there is nothing at {uri}. Check the path.")
    except OSError as error:
        raise ServiceError(f"cannot download {uri}: {error}") from None
    return mirrors() / place


def _update(store: Store, patterns: list[str]) -> int:
    """Make the copies of what matches equal to the objects, and return their number."""

    def matches(path: str) -> bool:
        return _is_plain(path) and any(fnmatchcase(path, pattern) for pattern in patterns)

    filesystem, top = store.filesystem, mirrors() / store.root
    found = [filesystem.get_file_info(store.root)] if store.prefix else []
    if not (found and found[0].is_file):
        found = filesystem.get_file_info(fs.FileSelector(store.root, allow_not_found=True, recursive=True))
    wanted = {mirrors() / info.path: info for info in found if info.is_file and matches(info.path)}
    for copy in [top, *top.rglob("*")]:
        if copy.is_file() and copy not in wanted and matches(copy.relative_to(mirrors()).as_posix()):
            copy.unlink()
    for copy, info in wanted.items():
        # S3 keeps whole seconds, so a copy made within one of the change may be of the object before it.
        seconds, stat = int(info.mtime.timestamp()), copy.stat() if copy.exists() else None
        if not stat or (stat.st_size, stat.st_mtime) != (info.size, seconds) or stat.st_ctime < seconds + 2:
            copy.parent.mkdir(parents=True, exist_ok=True)
            draft = mirrors() / f".{store.bucket}.part"
            fs.copy_files(info.path, str(draft), filesystem, fs.LocalFileSystem())
            os.utime(draft, (seconds, seconds))
            draft.replace(copy)
    return len(wanted)


def _is_plain(path: str) -> bool:
    """Whether it stays inside the mirror."""
    return not {"", ".", ".."} & set(path.split("/"))
