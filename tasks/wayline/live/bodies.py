"""Takes in a body, compressed or not, and never holds more of it than the limit."""

import gzip
import io
import zlib
from collections.abc import AsyncIterator
from http import HTTPStatus

from wayline.datasets.web import GZIP, PLAIN


class Refusal(Exception):
    """Why a body was not taken, with the HTTP status that says so."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


def check_size(size: int, limit: int) -> None:
    if size > limit:
        message = f"the body is larger than {limit:,} bytes, as sent or decompressed. Send it in parts."
        raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)


def check_encoding(encoding: str) -> None:
    if encoding.strip().lower() not in GZIP | PLAIN:
        raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "send the body as it is, or with Content-Encoding: gzip")


async def gathered(pieces: AsyncIterator[bytes], limit: int) -> bytes:
    body = bytearray()
    async for piece in pieces:
        check_size(len(body) + len(piece), limit)
        body += piece
    return bytes(body)


def decompressed(body: bytes, limit: int) -> bytes:
    """gzip is told by its content, so that a .gz file can be posted as it is."""
    if not body.startswith(b"\x1f\x8b"):
        return body
    try:
        plain = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"the body is truncated or damaged ({error})") from None
    check_size(len(plain), limit)
    return plain
