"""The form in which a URL may be shown and stored: without its login, its query, or anything like a key in its path.

Settings hold only this form. The full one stays in the dataset file, and is looked up there to make a request.
"""

import hashlib
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import SplitResult, parse_qsl, urlsplit

_HIDDEN = "..."
_SECRET_NAME = re.compile(r"key|token|secret|pass|pw|sig|auth|credential|code", re.IGNORECASE)
_TOKEN = re.compile(r"(?<=/)(?=[^/]*\d)(?=[^/]*[A-Za-z])(?:[\w-]*[A-Za-z0-9]{16}[\w-]*|[0-9a-fA-F-]{36})(?=/|$)")


def is_url(text: str) -> bool:
    return re.match(r"https?://", text, re.IGNORECASE) is not None


def is_shortened(url: str) -> bool:
    """Whether `public` has put its mark in place of a query or a token."""
    return re.fullmatch(r"\w+://[^/@?#]*(/[^?#]*)?#[0-9a-f]{6}", url) is not None


def public(text: str) -> str:
    """Any other text is returned as it is. A short mark tells apart URLs that differ only in what is hidden."""
    if re.match(r"s3://([^/]*@|[^/]*:)", text):
        raise ValueError("leave the keys out. An input on S3 is read with those of the lake, or of AWS's variables")
    if not is_url(text) or is_shortened(text):
        return text
    try:
        parts = urlsplit(text.strip())
        sound = parts.hostname and not _is_cut_login(parts)
    except ValueError:
        sound = False
    if not sound:
        raise ValueError("it is not a valid URL. In a password, write / as %2F, # as %23 and ? as %3F")
    path = _TOKEN.sub(_HIDDEN, parts.path)
    shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
    if path == parts.path and not parts.query:
        return shown
    harmless = [pair for pair in parse_qsl(parts.query, keep_blank_values=True) if not _SECRET_NAME.search(pair[0])]
    return f"{shown}#{hashlib.sha256(repr((parts.path, harmless)).encode()).hexdigest()[:6]}"


def _is_cut_login(parts: SplitResult) -> bool:
    """In user:12/34@host, a slash in the password makes the rest look like a port and a path."""
    return parts.port is not None and "@" in (parts.path or parts.query + parts.fragment)


def urls_in(value: Any) -> Iterator[str]:
    """Every URL among settings."""
    if isinstance(value, str) and is_url(value):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from urls_in(inner)
