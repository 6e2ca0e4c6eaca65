"""One line on standard error that says what is being installed. Only the standard library is there yet."""

import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_under_way: dict[str, float] = {}
"""When each began."""
_writing = threading.Lock()


@contextmanager
def in_progress(title: str) -> Iterator[None]:
    """A terminal's line is drawn again every second. A log gets a line at each start."""
    with _writing:
        _under_way[title], done = time.monotonic(), threading.Event()
    if sys.stderr.isatty():
        threading.Thread(target=_tick, args=[done], daemon=True).start()
    else:
        _write(f"Installing {title}\n")
    try:
        yield
    finally:
        with _writing:
            done.set()
            seconds = time.monotonic() - _under_way.pop(title)
        _write("")
    _write(f"Installed {title} ({seconds:.0f} s)\n")


def _tick(done: threading.Event) -> None:
    while not done.is_set():
        _write("")
        done.wait(1)


def _write(text: str) -> None:
    with _writing:
        if sys.stderr.isatty():
            text = f"\r\x1b[K{text}"
            if _under_way:
                line = f"{time.monotonic() - min(_under_way.values()):3.0f} s  Installing {', '.join(_under_way)}"
                text += f"{line[: shutil.get_terminal_size().columns - 1]}\r"
        print(text, end="", file=sys.stderr, flush=True)
