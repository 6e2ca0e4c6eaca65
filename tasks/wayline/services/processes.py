"""Background processes that outlive the command which started them."""

import secrets
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from wayline.errors import ServiceError
from wayline.services import state

START_TIMEOUT_S = 300
STOP_TIMEOUT_S = 30
MARK = "WAYLINE_SERVICE"
"""A variable that all the processes of one start of a service inherit, by which its orphans are found."""


def log_file(name: str) -> Path:
    return state.folder("logs") / f"{name}.log"


def running(name: str) -> psutil.Process | None:
    """The service's process. The start time tells it from a stranger that has since been given its pid."""
    if record := state.recall(f"{name}.process"):
        with suppress(psutil.Error):
            process = psutil.Process(record["pid"])
            if abs(_age_at_boot(process) - record["started"]) < 1 and process.status() != psutil.STATUS_ZOMBIE:
                return process
    return None


def has_died(name: str) -> bool:
    """Whether the service has ended without being asked to."""
    record = state.recall(f"{name}.process")
    return bool(record) and not record.get("stopping") and not running(name)


def port(name: str) -> int:
    """The port for a start. While it has clients, a service must come back where they look for it."""
    return state.port(name, running=has_died(name) or state.recall("up") is not None)


def start(name: str, command: Sequence[str | Path], env: Mapping[str, str], **options: Any) -> None:
    """Start the service, in the place of whatever is left of its last start."""
    kill(_marked([name]))
    log, mark = log_file(name), secrets.token_hex(16)
    if log.exists():
        log.replace(log.with_suffix(".previous.log"))
    with log.open("wb") as output:
        child = psutil.Popen(
            command,
            env={**env, MARK: mark, "SPT_NOENV": "1"},  # Airflow's process titles would overwrite the mark.
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            **{"cwd": "/", **options},
        )
    state.remember(f"{name}.process", {"pid": child.pid, "started": _age_at_boot(child), "mark": mark})


def wait_until(name: str, ready: Callable[[], bool]) -> None:
    deadline = time.monotonic() + START_TIMEOUT_S
    while not ready():
        if not running(name) or time.monotonic() > deadline:
            raise failure(name, "did not start")
        time.sleep(0.1)


def failure(name: str, what: str) -> ServiceError:
    ending = "\n".join(log_file(name).read_text(errors="replace").splitlines()[-12:])
    return ServiceError(f"{name} {what}. Its log, {log_file(name)}, ends:\n{ending}")


def stop(names: Sequence[str], how: signal.Signals = signal.SIGTERM) -> None:
    """Ask the services to end, together; then kill whatever they leave behind."""
    for name in names:
        if record := state.recall(f"{name}.process"):
            state.remember(f"{name}.process", record | {"stopping": True})
    leaders = [process for name in names if (process := running(name))]
    family = list(leaders)
    for leader in leaders:
        with suppress(psutil.Error):
            family += leader.children(recursive=True)
            leader.send_signal(how)
    _wait_for_end(leaders)
    kill(family + _marked(names))
    for name in names:
        state.forget(f"{name}.process")


def kill(processes: Sequence[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    _wait_for_end(processes)


def _marked(names: Sequence[str]) -> list[psutil.Process]:
    marks = {(state.recall(f"{name}.process") or {}).get("mark") for name in names} - {None}
    if not marks:
        return []
    return [
        process for process in psutil.process_iter(["environ"]) if (process.info["environ"] or {}).get(MARK) in marks
    ]


def _wait_for_end(processes: Sequence[psutil.Process]) -> None:
    """A zombie counts as ended: in a container nothing may ever collect it."""
    deadline = time.monotonic() + STOP_TIMEOUT_S
    for process in processes:
        with suppress(psutil.Error):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.05)


def _age_at_boot(process: psutil.Process) -> float:
    """Unlike the start time itself, this does not move when the clock is set."""
    return process.create_time() - psutil.boot_time()
