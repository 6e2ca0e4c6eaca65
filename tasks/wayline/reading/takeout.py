"""A Google Takeout: which of its files are location history, and whose they are.

Google translates the names within it, so history is told by its content.
"""

import re
from collections.abc import Callable, Collection
from pathlib import PurePosixPath

from wayline.reading.decoding import decoded

INDEX = "archive_browser.html"
NO_HISTORY = "Google now keeps the location history on the phone, so export Timeline.json there"
_FOLDER = re.compile(r"Takeout(?: \d+| ?\(\d+\))?")
_DOWNLOAD = re.compile(r"(takeout-[\dT-]+Z)(?:-\d+)*")
"""Google's name for an archive, and then the number of the part."""
_ARCHIVE = re.compile(r"\.(zip|tgz|tar\.gz)$", re.IGNORECASE)
_FORMS = {
    "records": r'\{\s*"locations"\s*:\s*\[.*"latitudeE7"',
    "months": r'\{\s*"timelineObjects"\s*:',
    "timeline": r'\{\s*"(semanticSegments|rawSignals|userLocationProfile)"\s*:'
    r'|\[(?=.*"(visit|activity|timelinePath)"\s*:)(?=.*"geo:)(?=.*"(start|end)Time")',
}


def form_of(head: bytes) -> str | None:
    """From a file's first bytes: records, months (Semantic Location History) or timeline. None if it is no history."""
    text = decoded(head).lstrip()
    return next((form for form, start in _FORMS.items() if re.match(start, text, re.DOTALL)), None)


def is_history(name: str, head: Callable[[], bytes]) -> bool:
    return name.lower().endswith(".json") and form_of(head()) is not None


def is_folder(name: str) -> bool:
    return _FOLDER.fullmatch(name) is not None


def is_within(entry: str) -> bool:
    """Whether a path in an archive is that of a Takeout's index, or lies in the folder of one of its products."""
    parts = PurePosixPath(entry.replace("\\", "/")).parts
    return any(map(is_folder, parts[: -1 if entry.endswith(".html") else -2]))


def other_files(names: Collection[str], head: Callable[[str], bytes]) -> set[str]:
    """Of the files under a folder, those that lie in a Takeout and are no location history.

    A Takeout is a folder that holds Google's index, or that has Google's name for it and holds location history.
    """
    paths = {name: PurePosixPath(name) for name in names if "Takeout" in name or name.endswith(INDEX)}
    roots = {path.parent for path in paths.values() if path.name == INDEX}
    for name, path in paths.items():
        named = {folder for folder in path.parents if is_folder(folder.name)} - roots
        if named and is_history(name, lambda: head(name)):  # noqa: B023
            roots |= named
    inside = [name for name in names if not roots.isdisjoint(PurePosixPath(name).parents)] if roots else []
    return {name for name in inside if not is_history(name, lambda: head(name))}  # noqa: B023


def owner_of(path: str, rule: str | None = None) -> str | None:
    """The id of the person, if `path` is that of location history in a Takeout: the path up to the Takeout.

    With the rule `file` it is the last part of that, and with `folder` the last that Google did not name.
    """
    *folders, name = PurePosixPath(path.replace("\\", "/")).parts
    at = next((at for at, folder in enumerate(folders) if is_folder(folder)), None)
    if at is None or not name.lower().endswith(".json"):
        return None
    parts = [_ARCHIVE.sub("", folder) for folder in folders[:at]]
    parts = [match[1] if (match := _DOWNLOAD.fullmatch(part)) else part for part in parts]
    if folders[at] != "Takeout" or not parts:  # Several that are unpacked side by side get numbers.
        parts.append(folders[at])
    if rule == "folder":
        parts = [part for part in parts if not _DOWNLOAD.fullmatch(part) and not is_folder(part)] or parts
    return parts[-1] if rule else "/".join(parts)
