"""The one place where bytes become text."""

import codecs
from collections.abc import Iterable, Iterator

import chardet

from wayline.errors import InputError

# With further code pages to choose from, every detector misreads some Windows-1252 files, such as one with "Liège".
DETECTED = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp1252")


def encoding_of(data: bytes) -> str:
    return chardet.detect(data, max_bytes=len(data) or 1, include_encodings=DETECTED)["encoding"] or "utf-8"


def decoded(data: bytes) -> str:
    return data.decode(encoding_of(data), "replace")


def as_utf8(blocks: Iterable[bytes], encoding: str | None, label: str) -> Iterator[bytes]:
    """The blocks of a file, which may be cut anywhere. The first that is not plain ASCII shows its encoding."""
    decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
    try:
        for block in (blocks := iter(blocks)):
            if decoder is None and block.isascii() and b"\0" not in block[:256]:
                yield block
                continue
            if decoder is None:
                block += next(blocks, b"")  # Its one accent may be cut in two.
                decoder = codecs.getincrementaldecoder(encoding := encoding_of(block))()
            yield decoder.decode(block).encode().removeprefix(codecs.BOM_UTF8)
        if decoder:
            decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise InputError(
            f"{label} is not valid {encoding} ({error}). Set source.encoding to the encoding it is in."
        ) from None
