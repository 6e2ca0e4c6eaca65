"""Where wayline keeps its state, its downloads and the files that it ships."""

import hashlib
import os
import stat
from functools import cache
from pathlib import Path

from wayline import __version__
from wayline.errors import SettingsError

PACKAGE = Path(__file__).resolve().parents[1]


def home_dir() -> Path:
    """The folder of all state: database, lake, Airflow, reports and logs."""
    return _folder("WAYLINE_HOME", for_root="/var/lib", xdg="XDG_DATA_HOME", default=".local/share")


def private_home() -> Path:
    """The home, ready to be written to. It holds passwords and positions."""
    return private_folder(home_dir(), "WAYLINE_HOME")


def private_folder(folder: Path, variable: str, shareable: bool = False) -> Path:
    """Make the folder if it is missing, and close it to other users however it came to be.

    A `shareable` one stays open to its group if it has the setgid bit, by which its owner has asked for that.
    """
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        mode = stat.S_IMODE(folder.stat().st_mode)
        others = stat.S_IRWXO if shareable and mode & stat.S_ISGID else stat.S_IRWXO | stat.S_IRWXG
        # Closing a folder such as /tmp or / would lock everyone else out of their own files.
        if mode & others and not mode & stat.S_ISVTX and folder != folder.parent:
            folder.chmod(mode & ~others)
        cause = "other users can enter it" if folder.stat().st_mode & others else ""
    except OSError as error:
        cause = str(error.strerror)
    if cause:
        raise SettingsError(f"cannot keep {folder} private ({cause}). Set {variable} to a folder of your own.")
    return folder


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
