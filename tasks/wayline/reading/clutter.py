"""The files that lie among data and are none: hidden files, documents, dataset files and tools' leftovers."""

import re
from collections.abc import Callable

_TOOLS_FOLDERS = ("__MACOSX", "_temporary")
_FIXED_NAME = re.compile(
    r"(read_?me|licen[cs]e|copying|notice)(\.(txt|md|pdf))?|_success|_(common_)?metadata|thumbs\.db|desktop\.ini"
    r"|\.ds_store|\.git(ignore|keep|attributes)?"
    r"|archive_browser\.html|settings\.json|timeline edits\.json|tombstones\.csv|encrypted backups\.txt",
    re.IGNORECASE,
)
_DOCUMENT = re.compile(r".*(\.(md|pdf|ya?ml))", re.IGNORECASE | re.DOTALL)
_NOTICE = re.compile(r"(read_?me|licen[cs]e|copying)([-_. ].*)?", re.IGNORECASE)
_DATA_ENDING = re.compile(
    r"\.([ct]sv|(nd|geo)?jsonl?|gpx|plt|parquet|pq|pbf?|bin|t?gz|bz2|xz|zst|zip|tar)$", re.IGNORECASE
)
_DIGITS_OF_A_ROW = 10
"""A time alone has this many."""


def is_clutter(name: str, head: Callable[[], bytes]) -> bool:
    """`name` is a relative path. `head` gives the file's first bytes, for a name that could be a notice's or not."""
    if _certain_kind(name):
        return True
    last = _parts(name)[-1]
    return bool(_NOTICE.fullmatch(last)) and not _DATA_ENDING.search(last) and not _has_rows(head())


def kind_of(name: str) -> str:
    """What makes a file clutter, as a name or a glob. It has nothing of the path that a user chose."""
    notice = _NOTICE.fullmatch(_parts(name)[-1].rstrip("*"))
    return _certain_kind(name) or (f"{notice[1]}*" if notice else "Takeout/*")


def _parts(name: str) -> list[str]:
    return [part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")] or ["."]


def _certain_kind(name: str) -> str | None:
    *folders, last = parts = _parts(name)
    if tools := [folder for folder in folders if folder in _TOOLS_FOLDERS]:
        return f"{tools[0]}/*"
    is_geolife_labels = re.search(r"(^|/)\d{3}/labels\.txt$", "/".join(parts))
    if is_geolife_labels or _FIXED_NAME.fullmatch(last):
        return last
    if any(part.startswith(".") for part in parts):
        return ".*"
    if last.startswith("~$"):
        return "~$*"
    return f"*{document[1]}" if (document := _DOCUMENT.fullmatch(last)) else None


def _has_rows(head: bytes) -> bool:
    """Whether at least half of the lines have the digits of a row, as those of prose do not."""
    digits = [len(re.findall(rb"\d", line)) for line in head.splitlines() if line.strip(b"\0 \t")]
    return 2 * sum(count >= _DIGITS_OF_A_ROW for count in digits) >= max(len(digits), 1)
