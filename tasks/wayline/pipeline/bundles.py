"""Which files of a source are parsed and stored together.

A bundle is known by the names and hashes of all its files, so it holds exactly their rows, or is not used. Each file's
own name and size say whether a bundle ends with it. So one that comes, changes or goes leaves the other bundles alone.
"""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from wayline.pipeline.raw import InputFile
from wayline.reading.source import SourceOrder
from wayline.reading.together import SMALL_BYTES

USUAL_FILES, USUAL_BYTES = 1000, 8 << 20
"""A bundle has about one of these, whichever is reached first."""
DAY_S = 86_400


def bundles(files: Sequence[InputFile], order: SourceOrder, expires: bool) -> list[list[InputFile]]:
    """A large file is a bundle by itself, and files that are named for different dates share none.

    Where parsed copies expire, nor do files that came on different days. A new one would keep the old ones' rows alive.
    """
    found: list[list[InputFile]] = []
    unfinished = defaultdict[Hashable, list[InputFile]](list)
    for file in files:
        try:
            stat = file.path.stat()
        except OSError:  # Reading it will tell what is wrong.
            stat = None
        if stat is None or stat.st_size > SMALL_BYTES:
            found.append([file])
            continue
        kind = order.period(file.name), expires and stat.st_ctime // DAY_S
        unfinished[kind].append(file)
        if _lot(file.name) < max(1 / USUAL_FILES, stat.st_size / USUAL_BYTES):
            found.append(unfinished.pop(kind))
    return [*found, *unfinished.values()]


def files_in(manifest: dict[str, Any]) -> list[dict[str, Any]]:
    """What a bundle's manifest says of each file that has its rows there. In earlier releases it was of one file."""
    return list(filter(None, manifest.get("files", [manifest])))


def _lot(name: str) -> float:
    """A number from 0 up to 1, as if drawn at random."""
    return int.from_bytes(hashlib.sha256(name.encode(errors="surrogatepass")).digest()[:4]) / 2**32
