"""The id of a person or a vehicle, for files that hold one each and name it only in their path."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from wayline.errors import InputError
from wayline.reading import takeout
from wayline.reading.containers import Member
from wayline.reading.fields import ID_FIELDS, Field, ReadOptions
from wayline.reading.paths import with_folder, without_dated_folders

_ENDINGS = re.compile(r"(\.[A-Za-z][A-Za-z0-9]*)?(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)
_ARCHIVE = re.compile(r"\.(zip|tgz|tar(\.(gz|bz2|xz|zst))?)$", re.IGNORECASE)
_MONTH_OF_HISTORY = re.compile(r"(?i)Semantic Location History/.*")


def id_field(fields: Sequence[Field]) -> Field | None:
    return next((field for field in fields if field.name in ID_FIELDS), None)


def id_of_track(member: Member, options: ReadOptions) -> str:
    """The path within the source, without its ending, since apps give everybody's files the same names.

    An archive counts as a folder, unless it is the whole source. Folders that only give a date name nobody.
    """
    inside = [part for part in member.name.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    outside = member.file.split("/")
    if inside and outside[-1] == options.only_file:
        outside = []
        if len(inside) > 1 and inside[0] == _ARCHIVE.sub("", options.only_file):
            del inside[0]
    *folders, name = *outside, *inside
    path = without_dated_folders("".join(f"{_ARCHIVE.sub('', folder)}/" for folder in folders))
    return path + (_ENDINGS.sub("", name, count=1) or name)


def id_of_history(member: Member) -> str:
    """A Takeout is one person. Elsewhere the id is the file's path, and monthly files go with their Records.json."""
    path = str(_path(member))
    return takeout.owner_of(path) or id_of_lone_history(_MONTH_OF_HISTORY.sub("Records", path))


def id_of_lone_history(path: str) -> str:
    return re.sub(r"(?i)(?<=.)(\.json)?(\.gz)?$", "", path, count=1)


def _path(member: Member) -> PurePosixPath:
    return PurePosixPath(member.file, member.name.replace("\\", "/").lstrip("/"))


def names_in_path(path: str) -> list[str]:
    """Those of its folders and archives, and that of the file, without their endings."""
    *folders, name = path.strip("/").split("/")
    bare = _ARCHIVE.sub("", name)
    return [
        *(_ARCHIVE.sub("", folder) for folder in folders),
        _ENDINGS.sub("", name, count=1) if bare == name else bare,
    ]


def id_in_path(member: Member, rule: str) -> str:
    """`rule` is `file`, `folder`, or a regular expression with one group."""
    path = _path(member)
    if rule in {"file", "folder"} and (owner := takeout.owner_of(str(path), rule)):
        return owner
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
