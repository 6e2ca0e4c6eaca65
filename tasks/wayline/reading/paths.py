"""Finds the files that `source.path` means, and the dates that their names claim."""

import glob
import os
import re
from calendar import monthrange
from collections.abc import Collection
from datetime import date, timedelta
from functools import partial
from itertools import takewhile
from pathlib import Path

from wayline.errors import InputError
from wayline.reading import takeout
from wayline.reading.clutter import is_clutter

_HEAD_BYTES = 1 << 16
_YEAR, _MONTH, _DAY = r"((?:19[89]|20\d)\d)", r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_DAY_FORMS = re.compile(
    "".join(rf"(?<!\d){_YEAR}[{mark}]{_MONTH}[{mark}]{_DAY}(?!\d)|" for mark in ("-/", "_", "."))
    + rf"(?<![^\W_]){_YEAR}{_MONTH}{_DAY}(?:T\d{{2,6}}Z?|(?:[01]\d|2[0-3])[0-5]\d[0-5]\dZ?)?(?![^\W_])"
    r"|year=(\d{4})/month=(\d\d?)/day=(\d\d?)(?!\d)"
)
_MONTH_FORMS = re.compile(rf"(?<![^\W_])(?<!(?<!\d)\d\d[-.]\d\d[-.]){_YEAR}-{_MONTH}(?![^\W_]|[-_./]\d\d?(?!\d))")
_DATED_FOLDERS = re.compile(rf"(?<![^/])(?:(?:date=)?(?:{_DAY_FORMS.pattern})|{_YEAR}[-/]{_MONTH})/")
_LAST_DAY = re.compile(r"(?:-|_?to_?)(\d\d)\.[a-z]")
_ID_BEFORE = re.compile(r"(?<![a-z])(id|no|nr|bus|vehicle|device|user|taxi|cab|trip|unit)[-_= ]$", re.IGNORECASE)
_RANGE_JOINT = re.compile(r"(?:[-_T ][\d:-]{4,8}Z?)?[-_. ]*(?:to|until|through|thru|end)?[-_. ]*", re.IGNORECASE)


def find_files(pattern: str, base: Path) -> list[tuple[str, Path]]:
    """The (name, path) of each data file under a file, folder or glob, sorted by name.

    Relative patterns start at `base`. Names are relative to the folder, or to the glob's fixed part.
    """
    target = base / Path(pattern).expanduser()
    files, skipped = _sorted_out(pattern, base)
    if files:
        return files
    if any(name.endswith(takeout.INDEX) for name in skipped):
        raise InputError(f"{target} is a Google Takeout without location history. {takeout.NO_HISTORY}.")
    if not target.exists() and not glob.has_magic(pattern):
        raise InputError(f"{target} does not exist. Check source.path; a relative one starts at {base}.")
    raise InputError(f"No data files were found at {target}. Check source.path; a relative one starts at {base}.")


def skipped_files(pattern: str, base: Path) -> list[str]:
    """The names of what `find_files` leaves out. A hidden folder stands for all that is in it."""
    return _sorted_out(pattern, base)[1]


def _sorted_out(pattern: str, base: Path) -> tuple[list[tuple[str, Path]], list[str]]:
    given = Path(pattern).expanduser()
    target = base / given
    if target.is_file():
        return [(target.name, target)], []
    if target.is_dir():
        root, found = target, _files_under(target)
    else:
        fixed = list(takewhile(lambda part: not glob.has_magic(part), given.parts))
        root, rest = base.joinpath(*fixed), "/".join(given.parts[len(fixed) :])
        hits = {root / hit for hit in glob.iglob(rest, root_dir=root, recursive=True)}  # noqa: PTH207
        found = [path for hit in hits for path in (_files_under(hit) if hit.is_dir() else [hit])]
    start = len(str(root / "a")) - 1  # `relative_to` takes longer than parsing a small file.
    named = {str(path)[start:]: path for path in found}
    if takeout.is_folder(own := root.resolve().name):  # Its name has to show that these files are one person's.
        within = {f"{own}/{name}": path for name, path in named.items()}
        if any(
            name == f"{own}/{takeout.INDEX}" or takeout.is_history(name, partial(_head, within[name]))
            for name in within
        ):
            named = within
    skipped = {name for name, path in named.items() if is_clutter(name, partial(_head, path))}
    skipped |= takeout.other_files(named, lambda name: _head(named[name]))
    return sorted(item for item in named.items() if item[0] not in skipped), sorted(skipped)


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}. Check its permissions.") from None


def with_folder(path: Path) -> str:
    """The end of a path, from the folder that may name its owner. GeoLife has a folder `Trajectory` in between."""
    folders = Path(os.path.normpath(path.absolute())).parent.parts[1:]
    return "/".join([*folders[-2 if path.parent.name.lower() == "trajectory" else -1 :], path.name])


def naming_its_owner(name: str, path: Path, by_folder: bool = False) -> str:
    """A file's name within the source, with the folder above it too if that gives the id, as it does in GeoLife."""
    if by_folder and takeout.is_folder(top := name.partition("/")[0]) and takeout.owner_of(name):
        return with_folder(path.absolute().parents[name.count("/") - 1]) + name.removeprefix(top)
    return max(name, with_folder(path), key=len) if by_folder or path.suffix.lower() == ".plt" else name


def without_dated_folders(folders: str) -> str:
    """Folders, each with a slash after it, less those that are only a date or a month, as `2026/02/16/` are."""
    return _DATED_FOLDERS.sub("", folders)


def _files_under(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be listed: {error.strerror}. Check its permissions.")

    files: list[Path] = []
    seen = set()
    for parent, folders, names in folder.walk(on_error=refuse, follow_symlinks=True):
        if parent.resolve() in seen:
            folders.clear()
            continue
        seen.add(parent.resolve())
        hidden = {name for name in folders if name.startswith(".")}
        folders[:] = sorted(set(folders) - hidden)
        files += [parent / name for name in (*names, *hidden)]
    return files


def period_in_name(name: str) -> tuple[date, date] | None:
    """The first and last date that a file's name claims, or None when in doubt.

    Reads 2026-02-16, 20260216, 2026/02/16, year=2026/month=2/day=16, 2025-11, and two of them as a range.
    Folders may narrow it down, as in 2026-02/2026-02-16.csv, but dates that disagree mean nothing.
    """
    name = name.replace("\\", "/")
    found = []
    for match in _DAY_FORMS.finditer(name):
        if match[0].isdigit() and _ID_BEFORE.search(name[: match.start()]):
            continue
        try:
            day = date(*(int(part) for part in match.groups() if part))
        except ValueError:
            return None
        if (suffix := _LAST_DAY.match(name, match.end())) and int(suffix[1]) > day.day:
            return None  # 2026-02-16-20.csv may be an hour or the last of five days.
        found.append((match.start(), match.end(), day, day))
    without_days = _DAY_FORMS.sub(lambda match: "#" * len(match[0]), name)
    for match in _MONTH_FORMS.finditer(without_days):
        year, month = int(match[1]), int(match[2])
        found.append((match.start(), match.end(), date(year, month, 1), date(year, month, monthrange(year, month)[1])))

    periods: list[tuple[date, date]] = []
    previous_end = None
    for start, end, first, last in sorted(found):
        if previous_end is not None and _RANGE_JOINT.fullmatch(name[previous_end:start]) and periods[-1][0] <= first:
            periods[-1], previous_end = (periods[-1][0], max(last, periods[-1][1])), None
        else:
            periods.append((first, last))
            previous_end = end
    if not periods:
        return None
    first, last = periods[-1]
    return (first, last) if all(outer[0] <= first and last <= outer[1] for outer in periods) else None


def dates_beside(period: tuple[date, date] | None, others: Collection[tuple[date, date]]) -> list[date]:
    """Of the date before a period and the date after it, those that lie in one of the others."""
    edges = (period[0] - timedelta(1), period[1] + timedelta(1)) if period else ()
    return [day for day in edges if any(first <= day <= last for first, last in others)]
