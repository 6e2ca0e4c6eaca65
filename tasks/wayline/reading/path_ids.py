"""The id of a person or a vehicle, for files that hold one each and name it only in their path."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from wayline.errors import InputError
from wayline.reading.containers import Member
from wayline.reading.fields import ID_FIELDS, Field
from wayline.reading.paths import with_folder

_ENDINGS = re.compile(r"(\.[A-Za-z][A-Za-z0-9]*)?(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)


def id_field(fields: Sequence[Field]) -> Field | None:
    return next((field for field in fields if field.name in ID_FIELDS), None)


def id_in_path(member: Member, rule: str) -> str:
    """`rule` is `file`, `folder`, or a regular expression with one group."""
    path = PurePosixPath(member.file, member.name.replace("\\", "/").lstrip("/"))
    if rule == "file":
        found = _ENDINGS.sub("", path.name, count=1)
    elif rule == "folder":
        found = with_folder(Path("/", path)).rpartition("/")[0].partition("/")[0]
    else:
        found = match[1] if (match := re.search(rule, str(path))) else ""
    if not found:
        raise InputError(
            f"{member.label}: {rule!r} finds no id in the path {str(path)!r}. Set source.id_from_path to file, "
            "folder, or a regular expression with brackets around the id."
        )
    return found
