"""What a home remembers about its services: passwords, ports and processes."""

import json
import os
import random
import secrets
import socket
from pathlib import Path
from typing import Any

from wayline.errors import SettingsError
from wayline.machine.home import home_dir, private_home

LOOPBACK = "127.0.0.1"
PORTS = range(20_000, 32_768)
"""Below those that the system gives to outgoing connections, one of which could take a stopped service's."""


def folder(name: str) -> Path:
    """A folder in the home."""
    try:
        (private_home() / name).mkdir(exist_ok=True)
    except OSError as error:
        raise SettingsError(
            f"cannot use {home_dir()} ({error.strerror}). Set WAYLINE_HOME to a folder you own."
        ) from None
    return home_dir() / name


def recall(name: str) -> Any:
    try:
        return json.loads((home_dir() / "services" / f"{name}.json").read_text())
    except FileNotFoundError:
        return None


def remember(name: str, value: Any) -> None:
    write_private(folder("services") / f"{name}.json", json.dumps(value))


def forget(name: str) -> None:
    (home_dir() / "services" / f"{name}.json").unlink(missing_ok=True)


def write_private(path: Path, text: str) -> None:
    """Replace a file whole, readable by its owner alone."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")  # Containers that share a home share pids too.
    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def secret(name: str) -> str:
    if (value := recall(f"{name}.secret")) is None:
        value = secrets.token_hex(32 if name.endswith("key") else 12)
        remember(f"{name}.secret", value)
    return str(value)


def port(name: str, running: bool, preferred: int = 0) -> int:
    """A service keeps its port, so that saved connections go on working, unless something else has taken it."""
    known = recall(f"{name}.port")
    if known and running:
        return int(known)
    chosen = next(filter(_is_free, filter(None, [known or preferred, *random.sample(PORTS, 1000)])))
    remember(f"{name}.port", chosen)
    return int(chosen)


def accepts(number: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, number)) == 0


def _is_free(number: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, number))
        except OSError:
            return False
        return True
