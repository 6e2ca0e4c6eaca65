"""Installation steps that happen once, also when they are interrupted or started twice."""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TypeVar

from wayline.errors import ServiceError
from wayline.runtime.progress import in_progress

AT_ONCE = 6
Result = TypeVar("Result")


def short_hash(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock that the system releases however the process ends."""
    import fcntl  # Absent on Windows, which must get as far as the message about platforms.

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # A process that was forked meanwhile would keep it.


def keep_in_cache(folder: Path, fill: Callable[[Path], None], most: int) -> None:
    """Has `fill` make the folder if it is not there. Of its neighbours, the `most` that were used last are kept."""
    with locked(folder.with_name("lock")):
        if not folder.exists():
            shutil.rmtree(draft := folder.with_name("draft"), ignore_errors=True)
            draft.mkdir()
            fill(draft)
            draft.rename(folder)
        folder.touch()
        for old in sorted(folder.parent.glob("*/"), key=lambda path: path.stat().st_mtime)[:-most]:
            shutil.rmtree(old)


def once(marker: Path, title: str, install: Callable[[], None]) -> None:
    """Run `install` unless it has finished before. The marker is written last, inside what was installed."""
    if marker.exists():
        return
    with locked(marker.parent.with_name(marker.parent.name + ".lock")):
        if marker.exists():
            return
        with in_progress(title):
            install()
        marker.touch()


def at_once(installs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Their results in order. An error or an interruption does not wait for the others, which can all be resumed."""
    with ThreadPool(AT_ONCE) as pool:
        return list(pool.imap(lambda install: install(), installs))


def run_installer(command: Sequence[str | Path], env: Mapping[str, str]) -> None:
    """Run an installer with its output on standard error, which keeps exported data clean."""
    if subprocess.run(command, env=env, stdout=2, stdin=subprocess.DEVNULL, check=False).returncode:
        raise ServiceError(
            f"{Path(command[0]).name} failed, as shown above. Check the network and the free disk space, "
            "then repeat the command: what is already downloaded is kept."
        )
