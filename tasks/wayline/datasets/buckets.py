"""Keeps a copy of each input that is on S3, and brings it up to date by size and time."""

import glob
import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import takewhile
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from wayline.datasets.downloads import Fetching, NotDownloaded, mirrors
from wayline.errors import InputError, ServiceError
from wayline.lake.s3 import Store, is_refusal, is_s3
from wayline.machine import addresses
from wayline.machine.home import private_home
from wayline.runtime.downloads import ATTEMPTS
from wayline.runtime.installs import locked

SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
BLOCK_BYTES = 16 << 20


def mirrored(uri: str, fetching: Fetching = Fetching.ALWAYS) -> Path:
    """The local counterpart of an object, a prefix or a glob."""
    place = uri.removeprefix("s3://").strip("/")
    if not _is_plain(place):
        raise InputError(f"{uri} is not a place on S3. Write it as s3://bucket/folder/file.")
    if fetching is not Fetching.ALWAYS and (mirrors() / place).exists():
        return mirrors() / place
    if fetching is Fetching.NEVER:
        raise NotDownloaded(f"{uri} has not been downloaded.")
    bucket, _, prefix = _top(place).partition("/")
    lake = addresses.lake_uri()
    store = replace(Store.of(lake if is_s3(lake) else f"s3://{bucket}"), bucket=bucket, prefix=prefix)
    if not store.endpoint:
        store = replace(store, region=store.region or "us-east-1")  # Any region tells the bucket's own.
    store = store.patiently(store.in_its_region)
    private_home()
    try:
        with locked(mirrors() / f".{bucket}.lock"):
            if not store.patiently(partial(_update, store, place)):
                store.require_bucket()
                raise InputError(f"there is nothing at {uri}. Check the path.")
    except OSError as error:
        raise ServiceError(f"cannot download {uri}: {error}") from None
    return mirrors() / place


def discard(uri: str) -> None:
    """Delete the copies of an object, a prefix or a glob."""
    place = uri.removeprefix("s3://").strip("/")
    if _is_plain(place) and mirrors().exists():
        bucket = place.partition("/")[0]
        with locked(mirrors() / f".{bucket}.lock"):
            _draft(bucket).unlink(missing_ok=True)
            for copy in _copies(place):
                copy.unlink()
            # A folder may be named after a person, and an empty one would pass for a copy.
            top = mirrors() / _top(place)
            for folder in (*sorted(top.rglob("*"), reverse=True), top, *top.parents):
                if mirrors() in folder.parents and folder.is_dir() and not any(folder.iterdir()):
                    folder.rmdir()


def _update(store: Store, place: str) -> int:
    """Make the copies of what matches equal to the objects, and return their number."""
    found = _objects(store, place)
    wanted = {mirrors() / info.path: info for info in found if info.is_file and _matches(place, info.path)}
    for copy in set(_copies(place)) - wanted.keys():
        copy.unlink()
    for copy, info in wanted.items():
        # S3 keeps whole seconds, so a copy made within one of the change may be of the object before it.
        seconds, stat = int(info.mtime.timestamp()), copy.stat() if copy.exists() else None
        if not stat or (stat.st_size, stat.st_mtime) != (info.size, seconds) or stat.st_ctime < seconds + 2:
            copy.parent.mkdir(parents=True, exist_ok=True)
            _download(store, info.path, draft := _draft(store.bucket))
            os.utime(draft, (seconds, seconds))
            draft.replace(copy)
    return len(wanted)


def _objects(store: Store, place: str) -> list[fs.FileInfo]:
    """An object that is named in full needs no right to list."""
    if store.root == place and store.prefix and (info := store.info(place)) and info.is_file:
        return [info]
    try:
        return list(store.filesystem.get_file_info(fs.FileSelector(store.root, allow_not_found=True, recursive=True)))
    except OSError as error:
        if not (is_refusal(error) and _is_shapefile(place) and store.info(place)):
            raise
    endings = (ending.upper() if place.endswith("SHP") else ending for ending in SHAPEFILE_PARTS)
    return [info for ending in endings if (info := store.info(place[:-4] + ending))]


def _download(store: Store, path: str, target: Path) -> None:
    """Arrow asks for each block anew, and gets it from whichever version of the object there is by then."""

    def version(file: pa.NativeFile) -> tuple[int, list[bytes | None]]:
        return file.size(), [file.metadata().get(name) for name in ("ETag", "VersionId", "Last-Modified")]

    def is_current(begun: object) -> bool:
        with store.filesystem.open_input_file(path) as again:
            return version(again) == begun

    for _ in range(ATTEMPTS):
        with store.filesystem.open_input_file(path) as source, target.open("wb") as copy:
            begun = version(source)
            try:
                shutil.copyfileobj(source, copy, BLOCK_BYTES)
            except OSError:  # A shorter version lacks the block.
                if is_current(begun):
                    raise
            if copy.tell() == source.size() and is_current(begun):
                return
    raise ServiceError(f"s3://{path} changed during each of {ATTEMPTS} downloads. Try again when it is finished.")


def _copies(place: str) -> Iterator[Path]:
    top = mirrors() / _top(place)
    found = [top, *top.rglob("*")]
    return (path for path in found if path.is_file() and _matches(place, path.relative_to(mirrors()).as_posix()))


def _draft(bucket: str) -> Path:
    return mirrors() / f".{bucket}.part"


def _top(place: str) -> str:
    """The object or prefix that holds all that `place` stands for."""
    bucket, *parts = (place.rpartition("/")[0] if _is_shapefile(place) else place).split("/")
    return "/".join([bucket, *takewhile(lambda part: not glob.has_magic(part), parts)])


def _matches(place: str, path: str) -> bool:
    patterns = [f"{place[:-4]}.*"] if _is_shapefile(place) else [wide := place.replace("**/", "*"), f"{wide}/*"]
    return _is_plain(path) and any(fnmatchcase(path, pattern) for pattern in patterns)


def _is_shapefile(place: str) -> bool:
    """It comes with its sidecar files."""
    return "/" in place and place.lower().endswith(".shp")


def _is_plain(path: str) -> bool:
    """Whether it stays inside the mirror."""
    return not {"", ".", ".."} & set(path.split("/"))
