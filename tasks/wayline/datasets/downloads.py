"""Keeps a copy of each input that is given as a URL. A copy is checked against the server, and a download resumes."""

import gzip
import hashlib
import json
import os
import re
import sys
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from email.message import Message
from enum import Enum, auto
from http import HTTPStatus
from pathlib import Path
from typing import IO, Self
from urllib.parse import unquote, urlsplit

import httpx

from wayline.datasets import web
from wayline.datasets.urls import file_name, public, series
from wayline.errors import InputError, ServiceError
from wayline.machine.home import home_dir, private_home
from wayline.reading.limits import check_expansion
from wayline.runtime.downloads import ATTEMPTS, LONGEST_WAIT_S, TIMEOUT_S, retry_after_s
from wayline.runtime.installs import locked, say, short_hash

UNVERSIONED_FRESH_S = 300
"""A server that names no version cannot be asked what has changed. Its copy lasts this long, which covers a run."""
PROGRESS_EVERY_S = 2.0
UNNAMED = "download-"
"""How a copy's name starts where neither the server nor the URL gives one that may be shown."""
_COPY, _PARTIAL, _PARTIAL_NOTE, _UNPACKED, _LOCK = ".copy.json", ".part", ".part.json", ".unpacked", ".lock"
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


class _Busy(ConnectionError):
    """An answer that may be different after a pause."""

    def __init__(self, answer: str, pause_s: float) -> None:
        super().__init__(answer + (f", and asks for a pause of {pause_s:,.0f} s" if pause_s else ""))
        self.pause_s = pause_s


class Fetching(Enum):
    """When to go to the server."""

    ALWAYS = auto()
    IF_ABSENT = auto()
    NEVER = auto()


@dataclass(frozen=True)
class _Note:
    """What a whole or partial copy is a copy of. `request` is a hash of the full URL, and `owner` of the owner."""

    url: str
    request: str
    owner: str = ""
    name: str = ""
    encoding: str = ""
    etag: str | None = None
    modified: str | None = None
    fetched_at: float = 0.0

    @property
    def version(self) -> web.Version:
        return web.Version(self.etag, self.modified)

    @classmethod
    def load(cls, path: Path) -> Self | None:
        with suppress(OSError, ValueError, TypeError):
            return cls(**json.loads(path.read_text()))
        return None

    def save(self, path: Path) -> None:
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(path)


def fetch(url: str, owner: str, fetching: Fetching = Fetching.ALWAYS, slot: str | None = None) -> Path:
    """The local copy of `url`. Each `owner` has its own, since another's key may be for other data.

    It takes the place of the owner's earlier copy in `slot`, which by default is the URL's series.
    """
    wanted = _Note(public(url), hashlib.sha256(url.encode()).hexdigest(), short_hash(owner))
    folder = _root() / short_hash(owner, slot or series(url))
    if fetching is not Fetching.ALWAYS and (copy := _copy_in(folder, wanted)):
        return folder / copy.name
    if fetching is Fetching.NEVER:
        raise NotDownloaded(f"{wanted.url} has not been downloaded.")
    private_home()
    with locked(folder / _LOCK):
        failures, most = 0, _size(folder / _PARTIAL)
        while True:
            try:
                return _update(url, wanted, folder)
            except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects):
                raise InputError(f"cannot download {wanted.url}: it is not valid, or loops. Check it.") from None
            except (httpx.RequestError, OSError) as error:
                problem = str(error) or type(error).__name__
                asked_s = error.pause_s if isinstance(error, _Busy) else 0
            # An attempt that got further than any before it is not held against the server.
            failures = 0 if _size(folder / _PARTIAL) > most else failures + 1
            most = max(most, _size(folder / _PARTIAL))
            if failures == ATTEMPTS or asked_s > LONGEST_WAIT_S:
                break
            if asked_s:
                say(f"Waiting for {_for_progress(wanted.url)}: {problem}")
            time.sleep(max(failures - 1, asked_s))
        earlier = f", or use the earlier copy, {folder / copy.name}" if (copy := _copy_in(folder, wanted)) else ""
    raise ServiceError(f"cannot download {wanted.url}: {problem}. Check the network and try again{earlier}.")


def discard(owner: str) -> None:
    """Delete the owner's whole and partial copies, whichever URLs they came from."""
    for folder in _root().glob("?" * len(short_hash(owner))):
        notes = filter(None, (_Note.load(folder / name) for name in (_COPY, _PARTIAL_NOTE)))
        # A note without an owner has its slot as its URL.
        if any(note.owner == short_hash(owner) or folder.name == short_hash(owner, note.url) for note in notes):
            with locked(folder / _LOCK):
                # The notes go last, since they say whose the rest is.
                for path in sorted(folder.iterdir(), key=lambda path: path.name in {_COPY, _PARTIAL_NOTE}):
                    if path.name != _LOCK:
                        path.unlink()


def is_copy(path: Path) -> bool:
    return path.is_relative_to(_root())


def discard_copy(path: Path) -> None:
    """Delete one copy with all that tells its name: a URL's notes, or the folders that it leaves empty."""
    if path.is_relative_to(mirrors()):
        path.unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs(path.parent)  # The buckets' locks end this.
    else:
        with locked(path.parent / _LOCK):
            for name in (path.name, _COPY, _PARTIAL_NOTE):
                (path.parent / name).unlink(missing_ok=True)


def origin_of(path: Path) -> str:
    """Where an input comes from, for lineage: its URL without secrets, or else its full path."""
    if path.is_relative_to(mirrors()):
        return f"s3://{path.relative_to(mirrors())}"
    note = _Note.load(path.parent / _COPY) if path.parent.parent == _root() else None
    return public(note.url) if note else str(path.resolve())


def origins_of(files: Sequence[Path]) -> list[str]:
    """`origin_of` for many files. A folder of the user's own is looked up once."""
    folders = [file.parent for file in files]
    own = {folder: str(folder.resolve()).rstrip("/") for folder in set(folders) if not is_copy(folder)}
    return [
        f"{own[folder]}/{file.name}" if folder in own and not file.is_symlink() else origin_of(file)
        for file, folder in zip(files, folders, strict=True)
    ]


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
        raise _Busy(answer, retry_after_s(response.headers.get("Retry-After", "")))
    if not response.is_success:
        raise InputError(f"cannot download {url}: {answer}. Check the URL, and its password or key.")


def _update(url: str, wanted: _Note, folder: Path) -> Path:
    copy, partial = _copy_in(folder, wanted), folder / _PARTIAL
    if copy and not copy.owner:  # Such a copy may still be packed, or be named after a key.
        copy = None
    changed = copy.version.if_changed() if copy else {}
    if copy and not changed and 0 <= time.time() - copy.fetched_at < UNVERSIONED_FRESH_S:
        return folder / copy.name
    begun, have = _Note.load(folder / _PARTIAL_NOTE), _size(partial)
    rest = begun.version.rest_from(have) if have and begun and begun.request == wanted.request else {}
    # The partial copy has the server's bytes as they are, so that a range of them means the same to both.
    headers = changed | rest | {b"Accept-Encoding": b"identity"}
    with (
        web.client(httpx.Client, TIMEOUT_S) as client,
        client.stream("GET", url.strip(), headers=headers, follow_redirects=True) as response,
    ):
        if copy and response.status_code == HTTPStatus.NOT_MODIFIED:
            return folder / copy.name
        _check_status(response, wanted.url, partial)
        encoding = response.headers.get("Content-Encoding", "").strip().lower()
        note = replace(wanted, encoding=encoding, **asdict(web.Version.of(response)))
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            partial.write_bytes(b"")
            note.save(folder / _PARTIAL_NOTE)
        elif begun and rest and _goes_on(response, note, begun, have):
            note = replace(note, **asdict(begun.version))
        else:
            partial.unlink(missing_ok=True)
            raise ConnectionError("the server sent the wrong part of the file")
        with partial.open("ab") as file:
            _transfer(response, file, wanted.url)
    offer = Message()
    offer["Content-Disposition"] = response.headers.get("Content-Disposition", "")
    offered = offer.get_filename() or unquote(file_name(url)) or UNNAMED + _letters(folder.name)
    whole = _decoded(partial, note, offered)
    name, earlier = _file_name(offered, whole), _Note.load(folder / _COPY)
    whole.replace(folder / name)
    partial.unlink(missing_ok=True)
    replace(note, name=name, fetched_at=time.time()).save(folder / _COPY)
    if earlier and earlier.name != name:
        (folder / earlier.name).unlink(missing_ok=True)
    return folder / name


def _goes_on(response: httpx.Response, part: _Note, begun: _Note, have: int) -> bool:
    """Some servers send the range whatever the version, and a part need not repeat the version."""
    version = web.Version(part.etag or begun.etag, part.modified or begun.modified)
    starts_there = response.headers.get("Content-Range", "").startswith(f"bytes {have}-")
    return starts_there and (version, part.encoding) == (begun.version, begun.encoding)


def _decoded(body: Path, note: _Note, name: str) -> Path:
    """Some servers compress although they are asked not to. Others only say that a .gz file is one."""
    if note.encoding in web.PLAIN or (note.encoding in web.GZIP and name.lower().endswith((".gz", ".tgz"))):
        return body
    if note.encoding not in web.GZIP:
        raise InputError(f"cannot download {note.url}: it comes encoded as {note.encoding!r}, and only gzip is read.")
    try:
        with gzip.open(body) as packed, body.with_name(_UNPACKED).open("wb") as plain:
            while block := packed.read(1 << 20):
                check_expansion(note.url, _size(body), plain.tell() + len(block))
                plain.write(block)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        body.unlink()
        raise ConnectionError(f"its gzip is damaged ({error})") from None
    except InputError:
        body.with_name(_UNPACKED).unlink()
        raise
    return body.with_name(_UNPACKED)


def _letters(digest: str) -> str:
    """Digits in a file's name could be taken for a date."""
    return digest.translate(str.maketrans("0123456789", "ghijklmnop"))


def _transfer(response: httpx.Response, file: IO[bytes], url: str) -> None:
    total = response.headers.get("Content-Range", "").rpartition("/")[2] or response.headers.get("Content-Length", "")
    size = int(total) if total.isdigit() else None
    say(f"Downloading {_for_progress(url)}" + (f", from {file.tell() / 1e6:,.1f} MB on" if file.tell() else ""))
    shown = time.monotonic()
    for block in response.iter_raw():
        file.write(block)
        if time.monotonic() - shown >= PROGRESS_EVERY_S:
            shown = time.monotonic()
            say(f"  {file.tell() / 1e6:,.1f} MB" + (f" of {size / 1e6:,.1f} MB" if size else ""))
    if size is not None and file.tell() != size:
        raise ConnectionError("the connection closed early")


def _for_progress(url: str) -> str:
    """A file may be named after a person, so a log gets only its server."""
    return url if sys.stderr.isatty() else f"a file of {urlsplit(url).netloc}"


def plain_name(offered: str) -> str:
    """Never a path, and never one of the hidden files beside a copy."""
    return re.sub(r"[^\w.=-]", "_", re.split(r"[/\\]", offered)[-1], flags=re.ASCII)[-120:].lstrip(".") or "download"


def _file_name(offered: str, content: Path) -> str:
    name = plain_name(offered)
    with content.open("rb") as file:
        head = file.read(256)
    for magic, suffixes in _SUFFIXES.items():
        if re.match(magic, head) and not name.lower().endswith(suffixes):
            return name + suffixes[0]
    return name
