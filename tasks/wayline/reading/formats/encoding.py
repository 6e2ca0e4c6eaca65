"""Turns text in any encoding into blocks of whole UTF-8 lines."""

import codecs
from collections.abc import Iterator

from wayline.errors import InputError
from wayline.reading import limits
from wayline.reading.containers import Member

BLOCK_BYTES = 8 << 20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("wayline-1252", _as_windows_1252)


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, from a byte-order mark or from a zero in every other byte."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0:400:2], head[1:400:2]
    for zeros, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > len(zeros) / 2 and letters.count(0) <= len(letters) / 20:
            return encoding
    return None


def head_text(head: bytes) -> str:
    """A file's first bytes as text, good enough to tell its format by."""
    return head.decode(wide_encoding(head) or "utf-8", "replace").lstrip("\ufeff \t\r\n")


def text_blocks(member: Member, encoding: str | None) -> Iterator[str]:
    """The text in blocks that may end anywhere."""
    return codecs.iterdecode(_pieces(member, encoding), "utf-8-sig", "wayline-1252")


def line_blocks(member: Member, encoding: str | None) -> Iterator[bytes]:
    """Valid UTF-8 in blocks that each end with a line feed. Undeclared bytes that are not UTF-8 are Windows-1252."""
    carried, line_end = b"", None
    for data in _pieces(member, encoding):
        if line_end is None:
            data = data.removeprefix(codecs.BOM_UTF8)
            line_end = b"\r" if data.count(b"\r", 0, 1 << 16) > 2 * data.count(b"\n", 0, 1 << 16) + 1 else b"\n"
        if line_end == b"\r":
            data = data.replace(b"\r", b"\n")
        cut = data.rfind(b"\n") + 1
        if cut:
            yield _valid_utf8(b"".join((carried, memoryview(data)[:cut])))
            carried = data[cut:]
        elif len(carried := carried + data) > limits.LINE_BYTES:
            raise InputError(f"{member.label} has a line of over {limits.LINE_BYTES >> 20} MB. Check source.path.")
    # DOS programs end a file with Ctrl-Z.
    if carried := carried.rstrip(b"\x1a"):
        yield _valid_utf8(carried + b"\n")


def _pieces(member: Member, encoding: str | None) -> Iterator[bytes]:
    wide = wide_encoding(member.head)
    if encoding is None or (wide and codecs.lookup(encoding).name == "utf-16"):
        encoding = wide
    pieces = iter(lambda: member.stream.read(BLOCK_BYTES), b"")
    if encoding is None:
        yield from pieces
        return
    try:
        for text in codecs.iterdecode(pieces, encoding):
            yield text.encode()
    except UnicodeError as error:
        raise InputError(
            f"{member.label} is not valid {encoding} ({error}). Set source.encoding to the encoding it is in."
        ) from None


def _valid_utf8(block: bytes) -> bytes:
    if block.isascii():
        return block
    try:
        block.decode()
    except UnicodeDecodeError:
        if block.decode(errors="ignore").isascii():
            return block.decode("cp1252", "replace").encode()
        return block.decode(errors="wayline-1252").encode()
    return block
