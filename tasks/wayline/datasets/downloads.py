"""Keeps a copy of each input that is given as a URL. A copy is checked against the server, and a download resumes."""

import hashlib
import json
import logging
import re
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from email.message import Message
from enum import Enum, auto
from http import HTTPStatus
from pathlib import Path
from typing import IO, Self

import httpx

from wayline.datasets.urls import public
from wayline.errors import InputError, ServiceError
from wayline.home import home_dir
from wayline.runtime.downloads import ATTEMPTS, TIMEOUT_S, trust
from wayline.runtime.installs import locked, say, short_hash

UNVERSIONED_FRESH_S = 300
"""A server that names no version cannot be asked what has changed. Its copy lasts this long, which covers a run."""
PROGRESS_EVERY_S = 2.0
_COPY, _PARTIAL, _PARTIAL_NOTE = ".copy.json", ".part", ".part.json"
_WORTH_RETRYING = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE}
# Map layers are told by their names, which a URL need not give.
_SUFFIXES = {
    rb"PK\x03\x04": (".zip", ".kmz"),
    rb"PAR1": (".parquet", ".geoparquet"),
    rb"SQLite format 3": (".gpkg",),
    rb"(?s).{6}OSMHeader": (".osm.pbf", ".pbf"),
    rb"(?s).{0,200}<osm ": (".osm",),
}


class NotDownloaded(InputError):
    """There is no copy, and the server may not be asked."""


class Fetching(Enum):
    """When to go to the server."""

    ALWAYS = auto()
    IF_ABSENT = auto()
    NEVER = auto()


@dataclass(frozen=True)
class _Note:
    """What a whole or partial copy is a copy of. `request` is a hash of the full URL."""

    url: str
    request: str
    name: str = ""
    etag: str | None = None
    modified: str | None = None
    fetched_at: float = 0.0

    @classmethod
    def load(cls, path: Path) -> Self | None:
        with suppress(OSError, ValueError, TypeError):
            return cls(**json.loads(path.read_text()))
        return None

    def save(self, path: Path) -> None:
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(path)


def fetch(url: str, owner: str, fetching: Fetching = Fetching.ALWAYS) -> Path:
    """The local copy of `url`. Each `owner` has its own, since another's key may be for other data."""
    wanted = _Note(public(url), hashlib.sha256(url.encode()).hexdigest())
    folder = _root() / short_hash(owner, wanted.url)
    if fetching is not Fetching.ALWAYS and (copy := _copy_in(folder, wanted)):
        return folder / copy.name
    if fetching is Fetching.NEVER:
        raise NotDownloaded(f"{wanted.url} has not been downloaded.")
    with locked(folder / ".lock"):
        failures, most = 0, _size(folder / _PARTIAL)
        while True:
            try:
                return _update(url, wanted, folder)
            except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects):
                raise InputError(f"cannot download {wanted.url}: it is not valid, or loops. Check it.") from None
            except (httpx.RequestError, OSError) as error:
                problem = str(error) or type(error).__name__
            # An attempt that got further than any before it is not held against the server.
            failures = 0 if _size(folder / _PARTIAL) > most else failures + 1
            most = max(most, _size(folder / _PARTIAL))
            if failures == ATTEMPTS:
                break
            time.sleep(max(failures - 1, 0))
        earlier = f", or use the earlier copy, {folder / copy.name}" if (copy := _copy_in(folder, wanted)) else ""
    raise ServiceError(f"cannot download {wanted.url}: {problem}. Check the network and try again{earlier}.")


def origin_of(path: Path) -> str:
    """Where an input comes from, for lineage: its URL without secrets, or else its full path."""
    if path.is_relative_to(mirrors()):
        return f"s3://{path.relative_to(mirrors())}"
    note = _Note.load(path.parent / _COPY) if path.parent.parent == _root() else None
    return note.url if note else str(path.resolve())


def mirrors() -> Path:
    """The folder with a subfolder for each bucket that holds inputs."""
    return _root() / "s3"


def _root() -> Path:
    return home_dir() / "downloads"


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _copy_in(folder: Path, wanted: _Note) -> _Note | None:
    note = _Note.load(folder / _COPY)
    return note if note and note.request == wanted.request and (folder / note.name).is_file() else None


def _check_status(response: httpx.Response, url: str, partial: Path) -> None:
    """A ConnectionError for a passing failure, and an InputError for a lasting one."""
    answer = f"the server answered {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}".strip()
    if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
        partial.unlink(missing_ok=True)
    if response.is_server_error or response.status_code in _WORTH_RETRYING:
        raise ConnectionError(answer)
    if not response.is_success:
        raise InputError(f"cannot download {url}: {answer}. Check the URL, and its password or key.")


def _update(url: str, wanted: _Note, folder: Path) -> Path:
    copy, partial, headers = _copy_in(folder, wanted), folder / _PARTIAL, {}
    if copy and (copy.etag or copy.modified):
        headers = {"If-None-Match": copy.etag} if copy.etag else {"If-Modified-Since": str(copy.modified)}
    elif copy and 0 <= time.time() - copy.fetched_at < UNVERSIONED_FRESH_S:
        return folder / copy.name
    begun, have = _Note.load(folder / _PARTIAL_NOTE), _size(partial)
    if have and begun and begun.request == wanted.request and (version := _exact_version(begun)):
        headers |= {"Range": f"bytes={have}-", "If-Range": version}
    # The copy has the server's bytes as they are, so that a range of them means the same to both.
    headers |= {"User-Agent": "wayline", "Accept-Encoding": "identity"}
    logging.getLogger("httpx").setLevel(logging.WARNING)  # It would log the full URL.
    with httpx.stream(
        "GET", url.strip(), headers=headers, follow_redirects=True, verify=trust(), timeout=TIMEOUT_S
    ) as response:
        if copy and response.status_code == HTTPStatus.NOT_MODIFIED:
            return folder / copy.name
        _check_status(response, wanted.url, partial)
        note = replace(wanted, etag=response.headers.get("ETag"), modified=response.headers.get("Last-Modified"))
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            partial.write_bytes(b"")
            note.save(folder / _PARTIAL_NOTE)
        elif begun and "Range" in headers and _goes_on(response, begun, have):
            note = begun
        else:
            partial.unlink(missing_ok=True)
            raise ConnectionError("the server sent the wrong part of the file")
        with partial.open("ab") as file:
            _transfer(response, file, wanted.url)
    offer = Message()
    offer["Content-Disposition"] = response.headers.get("Content-Disposition", "")
    name = _file_name(offer.get_filename() or httpx.URL(wanted.url).path, partial)
    earlier = _Note.load(folder / _COPY)
    partial.replace(folder / name)
    replace(note, name=name, fetched_at=time.time()).save(folder / _COPY)
    if earlier and earlier.name != name:
        (folder / earlier.name).unlink(missing_ok=True)
    return folder / name


def _goes_on(response: httpx.Response, begun: _Note, have: int) -> bool:
    """Some servers send the range whatever the version, and a part need not repeat the version."""
    version = response.headers.get("ETag", begun.etag), response.headers.get("Last-Modified", begun.modified)
    starts_there = response.headers.get("Content-Range", "").startswith(f"bytes {have}-")
    return starts_there and version == (begun.etag, begun.modified)


def _exact_version(note: _Note) -> str | None:
    """A weak tag does not promise the same bytes, so a download cannot resume on it."""
    return note.etag if note.etag and not note.etag.startswith("W/") else note.modified


def _transfer(response: httpx.Response, file: IO[bytes], url: str) -> None:
    total = response.headers.get("Content-Range", "").rpartition("/")[2] or response.headers.get("Content-Length", "")
    size = int(total) if total.isdigit() else None
    say(f"Downloading {url}" + (f", from {file.tell() / 1e6:,.1f} MB on" if file.tell() else ""))
    shown = time.monotonic()
    for block in response.iter_raw():
        file.write(block)
        if time.monotonic() - shown >= PROGRESS_EVERY_S:
            shown = time.monotonic()
            say(f"  {file.tell() / 1e6:,.1f} MB" + (f" of {size / 1e6:,.1f} MB" if size else ""))
    if size is not None and file.tell() != size:
        raise ConnectionError("the connection closed early")


def _file_name(offered: str, content: Path) -> str:
    """Never a path, and never one of the hidden files beside it."""
    name = re.sub(r"[^\w.=-]", "_", re.split(r"[/\\]", offered)[-1], flags=re.ASCII)[-120:].lstrip(".") or "download"
    with content.open("rb") as file:
        head = file.read(256)
    for magic, suffixes in _SUFFIXES.items():
        if re.match(magic, head) and not name.lower().endswith(suffixes):
            return name + suffixes[0]
    return name
