"""The HTTP client that downloads inputs, polls feeds and sends to a collector."""

import logging
from dataclasses import dataclass
from typing import Any, Self

import httpx

from wayline import __version__
from wayline.runtime.downloads import trust

GZIP, PLAIN = {"gzip", "x-gzip"}, {"", "identity"}
_DIRECT: dict[str, Any] = {"all://127.0.0.1": None, "all://localhost": None}
"""Mounts that keep loopback away from any proxy in the environment."""


def client[C: (httpx.Client, httpx.AsyncClient)](kind: type[C], timeout_s: float | None) -> C:
    """It trusts the machine's certificate authorities, and logs no URL."""
    logging.getLogger("httpx").setLevel(logging.WARNING)
    return kind(headers={"User-Agent": f"wayline/{__version__}"}, timeout=timeout_s, verify=trust(), mounts=_DIRECT)


@dataclass(frozen=True)
class Version:
    """What a server calls the version of a file. It may use any bytes, and Latin-1 gives them back unchanged."""

    etag: str | None = None
    modified: str | None = None

    @classmethod
    def of(cls, response: httpx.Response) -> Self:
        headers = httpx.Headers(response.headers.raw, encoding="latin-1")
        return cls(headers.get("ETag"), headers.get("Last-Modified"))

    def if_changed(self) -> dict[bytes, bytes]:
        """The headers that ask for the file unless it is still this version."""
        return _headers({b"If-None-Match": self.etag, b"If-Modified-Since": self.modified})

    def rest_from(self, start: int) -> dict[bytes, bytes]:
        """The headers that ask for the rest of this version. None on a weak tag, which does not promise the bytes."""
        exact = self.etag if self.etag and not self.etag.startswith("W/") else self.modified
        return _headers({b"Range": f"bytes={start}-", b"If-Range": exact}) if exact else {}


def _headers(values: dict[bytes, str | None]) -> dict[bytes, bytes]:
    return {name: value.encode("latin-1") for name, value in values.items() if value}
