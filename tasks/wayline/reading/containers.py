"""Opens a file down to its plain members, through any compression and archives, told by their content."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, Self

import pyarrow as pa

from wayline.errors import InputError
from wayline.reading import limits, takeout
from wayline.reading.clutter import is_clutter

_HEAD_BYTES = 1 << 16
_UNUSUAL_BYTES, _UNUSUAL_RATIO = 4 << 20, 25
_DAMAGE = (
    OSError,
    EOFError,
    UnicodeError,
    zlib.error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    pa.ArrowException,
)
_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}


@dataclass(frozen=True)
class Member:
    """A stream of bytes within the file called `file`.

    `name` is its path inside an archive, or ''. `path` is set when the bytes are on disk as they are.
    """

    file: str
    name: str
    stream: io.BufferedReader
    path: Path | None = None

    @property
    def label(self) -> str:
        """What errors call it."""
        return _label(self.file, self.name)

    @property
    def head(self) -> bytes:
        """The first bytes, as long as nothing has been read."""
        return self.stream.peek(_HEAD_BYTES)

    @classmethod
    def in_memory(cls, file: str, name: str, content: bytes, path: Path | None = None) -> Self:
        return cls(file, name, io.BufferedReader(io.BytesIO(content), min(len(content) + 1, _HEAD_BYTES)), path)

    def starting_with(self, start: bytes) -> "Member":
        """The same member, with the bytes put back that have been read."""
        return replace(self, stream=io.BufferedReader(_Resumed(start, self.stream), _HEAD_BYTES))

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """The bytes with random access, through an unnamed temporary file if need be."""
        if self.path is not None:
            with self.path.open("rb") as file:
                yield file
        else:
            with tempfile.TemporaryFile() as spool:
                shutil.copyfileobj(self.stream, spool)
                spool.seek(0)
                yield spool


def members(source: Path | bytes, name: str, skipped: list[str] | None = None) -> Iterator[Member]:
    """Each plain member in turn. One can be read only until the next is asked for.

    The paths of the clutter in an archive are added to `skipped`.
    """
    return _members(source, name, _Sizes(lambda: _try_unpacking(source, name)), [] if skipped is None else skipped)


def _members(source: Path | bytes, name: str, sizes: "_Sizes", skipped: list[str]) -> Generator[Member]:
    path = source if isinstance(source, Path) else None
    try:
        file = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
    except OSError as error:
        raise InputError(f"{name} cannot be opened: {error.strerror}. Check source.path.") from None
    with file:
        yield from _unwrap(Member(name, "", _guarded(file, name, sizes.add_packed), path), 0, sizes, skipped)


def _try_unpacking(source: Path | bytes, name: str) -> None:
    """Unpack as far as the limit on expansion first applies. That is far quicker than parsing as far."""
    with closing(_members(source, name, sizes := _Sizes(), [])) as inside:
        for member in inside:
            while member.stream.read(1 << 20):
                if sizes.unpacked > limits.EXPANSION_FREE_BYTES:
                    return


@contextmanager
def reporting_damage(label: str) -> Iterator[None]:
    """Turn a decoder's failure into an error that names the file."""
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"{label} is truncated or damaged ({error}). Fetch or export it again.") from None


def _label(file: str, name: str) -> str:
    return f"{name} in {file}" if name else file


@dataclass
class _Sizes:
    """How much of the file has been read, and how much has come out of it at all levels of packing."""

    on_swelling: Callable[[], None] | None = None
    """Called once, if much more comes out than is usual."""
    packed: int = 0
    unpacked: int = 0

    def add_packed(self, label: str, size: int) -> None:
        self.packed += size

    def add_unpacked(self, label: str, size: int) -> None:
        self.unpacked += size
        limits.check_expansion(label, self.packed, self.unpacked)
        if self.on_swelling and self.unpacked > max(_UNUSUAL_BYTES, _UNUSUAL_RATIO * self.packed):
            call, self.on_swelling = self.on_swelling, None
            call()


class _Guard(io.RawIOBase):
    """Reports damage, and counts bytes, wherever the stream is read from."""

    def __init__(self, source: IO[bytes], label: str, count: Callable[[str, int], None]) -> None:
        self._source, self._label, self._count = source, label, count

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with reporting_damage(self._label):
            size: int = self._source.readinto(buffer)  # type: ignore[attr-defined]
        self._count(self._label, size)
        return size


class _Resumed(io.RawIOBase):
    def __init__(self, start: bytes, rest: io.BufferedReader) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._start.readinto(buffer) or self._rest.readinto(buffer)


def _guarded(source: IO[bytes], label: str, count: Callable[[str, int], None]) -> io.BufferedReader:
    return io.BufferedReader(_Guard(source, label, count), _HEAD_BYTES)


def _unwrap(member: Member, depth: int, sizes: _Sizes, skipped: list[str]) -> Iterator[Member]:
    if depth > limits.PACKING_DEPTH:
        raise InputError(f"{member.label} is packed more than {limits.PACKING_DEPTH} levels deep. Unpack it first.")
    head = member.head
    for magic, decompress in _COMPRESSIONS.items():
        if re.match(magic, head):
            with decompress(member.stream) as stream:
                plain = _guarded(stream, member.label, sizes.add_unpacked)
                yield from _unwrap(replace(member, stream=plain, path=None), depth + 1, sizes, skipped)
            return
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        entries = _zip_entries(member, sizes)
    elif head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]:
        entries = _tar_entries(member)
    else:
        yield member
        return

    empty, is_takeout = True, False
    for entry, stream in entries:
        name = "/".join(filter(None, (member.name, entry.removeprefix("./"))))
        plain = _guarded(stream, _label(member.file, name), sizes.add_unpacked)
        is_takeout |= (in_takeout := takeout.is_within(entry))
        if is_clutter(entry, plain.peek) or (in_takeout and not takeout.is_history(entry, plain.peek)):
            skipped.append(f"{member.file}/{name}")
        else:
            empty = False
            yield from _unwrap(Member(member.file, name, plain), depth + 1, sizes, skipped)
    if empty and is_takeout:
        raise InputError(
            f"{member.label} is a Google Takeout without location history. If it is one of several parts, leave it "
            f"out of source.path. Otherwise, {takeout.NO_HISTORY}."
        )
    if empty:
        raise InputError(f"{member.label} is an archive with no data files in it. Check source.path.")


def _zip_entries(member: Member, sizes: _Sizes) -> Iterator[tuple[str, IO[bytes]]]:
    with member.seekable() as file, reporting_damage(member.label), zipfile.ZipFile(file) as archive:
        if {"[Content_Types].xml", "META-INF/manifest.xml"} & set(archive.namelist()):
            raise InputError(f"{member.label} is a spreadsheet or an office document. Save it as CSV.")
        if member.path is not None:
            sizes.packed = member.path.stat().st_size
        limits.check_zip(member.label, archive, sizes.packed)
        for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
            if entry.is_dir():
                continue
            try:
                stream = archive.open(entry)
            except (RuntimeError, NotImplementedError):
                raise InputError(
                    f"{entry.filename} in {member.label} is encrypted or packed by an unusual method. Unpack it first."
                ) from None
            with stream:
                yield entry.filename, stream


class _StrictEntry(tarfile.TarInfo):
    """tarfile takes a missing or broken header for the end of the archive. Only the end marker should be."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(str(error)) from None


def _tar_entries(member: Member) -> Iterator[tuple[str, IO[bytes]]]:
    with reporting_damage(member.label), tarfile.open(fileobj=member.stream, mode="r|", tarinfo=_StrictEntry) as tar:
        for entry in tar:
            if entry.isfile() and (stream := tar.extractfile(entry)):
                yield entry.name, stream
    # A compression around the archive checks its sum only at its very end.
    while member.stream.read(_HEAD_BYTES):
        pass
