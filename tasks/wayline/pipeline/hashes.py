"""Content hashes of input files, read again only when a file changes."""

import json
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from wayline.datasets.settings import fingerprint
from wayline.errors import InputError
from wayline.machine.home import home_dir
from wayline.runtime.downloads import sha256_of

# A file changed this recently could change again within one tick of the file system's clock.
SETTLED_NS = 2 * 10**9


def content_hashes(paths: Sequence[Path], scope: str) -> list[str]:
    """The sha256 of each file. `scope` names the list, so that files which have left it are forgotten."""
    memory = _memory(scope)
    known: dict[str, str] = {}
    with suppress(OSError, ValueError):
        known = json.loads(memory.read_text())
    hashes, settled = [], {}
    for path in paths:
        try:
            stat = path.stat()
            stamp = fingerprint(
                stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, path
            )  # It may hold an id.
            hashes.append(known.get(stamp) or sha256_of(path))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        if time.time_ns() - stat.st_ctime_ns > SETTLED_NS:
            settled[stamp] = hashes[-1]
    if settled != known:
        memory.parent.mkdir(parents=True, exist_ok=True)
        draft = memory.with_suffix(f".{uuid.uuid4().hex}")
        draft.write_text(json.dumps(settled))
        draft.replace(memory)
    return hashes


def forget_hashes(scope: str) -> None:
    _memory(scope).unlink(missing_ok=True)


def layer_hash(path: Path) -> str:
    """The sha256 of a layer's file. For a shapefile or a folder, a hash of the hashes of its files."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
    elif path.suffix.lower() == ".shp" and path.exists():
        files = sorted(file for file in path.parent.iterdir() if file.stem == path.stem and file.is_file())
    else:
        return content_hashes([path], str(path))[0]
    return fingerprint(content_hashes(files, str(path)))


def _memory(scope: str) -> Path:
    return home_dir() / "hashes" / f"{fingerprint(scope)[:16]}.json"
