"""Where wayline keeps its state, its downloads and the files that it ships."""

import hashlib
import os
from functools import cache
from pathlib import Path

from wayline import __version__

PACKAGE = Path(__file__).resolve().parent


def home_dir() -> Path:
    """The folder of all state: database, lake, Airflow, reports and logs."""
    return _folder("WAYLINE_HOME", for_root="/var/lib", xdg="XDG_DATA_HOME", default=".local/share")


def cache_dir() -> Path:
    """The folder of downloaded runtimes, which any number of homes share."""
    return _folder("WAYLINE_CACHE", for_root="/var/cache", xdg="XDG_CACHE_HOME", default=".cache")


def is_root() -> bool:
    return hasattr(os, "geteuid") and os.geteuid() == 0


def checkout() -> Path | None:
    """The root of the repository, or None in an installed package."""
    return None if (PACKAGE / "shipped").is_dir() else PACKAGE.parents[1]


def shipped(folder: str) -> Path:
    """One of config/, dags/, expectations/ and sql/, in a checkout or in an installed package."""
    return (checkout() or PACKAGE / "shipped") / folder


@cache
def code_version() -> str:
    """The release, and a hash of all the code that decides a run's results."""
    digest = hashlib.sha256()
    for folder in (PACKAGE, shipped("dags"), shipped("sql"), shipped("expectations")):
        for path in sorted(folder.rglob("*")):
            relative = path.relative_to(folder)
            if path.suffix in {".py", ".sql", ".yaml"} and relative.parts[0] != "shipped":
                digest.update(relative.as_posix().encode() + path.read_bytes())
    return f"{__version__}+{digest.hexdigest()[:12]}"


def _folder(variable: str, for_root: str, xdg: str, default: str) -> Path:
    if given := os.environ.get(variable):
        return Path(given).expanduser().resolve()
    # PostgreSQL runs as `nobody` for root, and cannot enter root's own home folder.
    if is_root():
        return Path(for_root, "wayline")
    return Path(os.environ.get(xdg) or Path.home() / default, "wayline")
