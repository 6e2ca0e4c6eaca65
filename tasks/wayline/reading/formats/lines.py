"""A file's text, in blocks."""

from collections.abc import Iterator

from wayline.errors import InputError
from wayline.reading import limits
from wayline.reading.containers import Member
from wayline.reading.decoding import SOURCE_ADVICE, as_utf8, decoded

BLOCK_BYTES = 8 << 20


def head_text(head: bytes) -> str:
    """A file's first bytes as text, good enough to tell its format by."""
    return decoded(head).lstrip()


def byte_blocks(member: Member) -> Iterator[bytes]:
    return iter(lambda: member.stream.read(BLOCK_BYTES), b"")


def text_blocks(member: Member, encoding: str | None) -> Iterator[bytes]:
    """UTF-8 in blocks that may end after any character."""
    return filter(None, as_utf8(byte_blocks(member), member.label, SOURCE_ADVICE, encoding=encoding))


def line_blocks(member: Member, encoding: str | None) -> Iterator[bytes]:
    """UTF-8 in blocks that each end with a line feed."""
    carried, line_end = b"", None
    for data in text_blocks(member, encoding):
        if line_end is None:
            head = data[: 1 << 16].rstrip(b"\r")  # A line feed may follow these.
            line_end = b"\r" if head.count(b"\r") > 2 * head.count(b"\n") else b"\n"
        if line_end == b"\r":
            data = data.replace(b"\r", b"\n")
        cut = data.rfind(b"\n") + 1
        if len(carried) + (data.find(b"\n") if cut else len(data)) > limits.LINE_BYTES:
            raise InputError(f"{member.label} has a line of over {limits.LINE_BYTES >> 20} MB. Check source.path.")
        if cut:
            yield b"".join((carried, memoryview(data)[:cut]))
            carried = data[cut:]
        else:
            carried += data
    # DOS programs end a file with Ctrl-Z.
    if carried := carried.rstrip(b"\x1a"):
        yield carried + b"\n"
