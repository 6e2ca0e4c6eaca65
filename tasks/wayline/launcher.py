"""The `wayline` command: runs on any Python from 3.10, and hands over to the locked environment."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from wayline.errors import SettingsError, WaylineError
from wayline.machine.addresses import SPARK
from wayline.machine.home import checkout
from wayline.runtime import programs
from wayline.runtime.installs import at_once
from wayline.runtime.python import environment, install_python

NEED_SERVICES = {"demo", "run", "up"}
QUICK = [f"tests/{name}" for name in ("datasets", "gtfs", "pipeline", "reading", "test_cleaning.py")]
# Each worker has services of its own; tests/conftest.py says which tests stay together.
SIDE_BY_SIDE = ["--numprocesses=2", "--dist=loadgroup", "--no-loadscope-reorder"]


def main() -> None:
    command, *rest = sys.argv[1:] or ["--help"]
    try:
        if command == "test":
            sys.exit(_test(rest))
        if command == "bench":
            root, python = _development(command)
            os.chdir(root)
            os.execve(python, [str(python), "-m", "benchmarks", *rest], environment())
        if command in NEED_SERVICES and not {"-h", "--help"} & set(rest):
            _install_services()
        python = install_python()
        # -P keeps the user's working folder off the import path.
        os.execve(python, [str(python), "-P", "-m", "wayline", command, *rest], environment())
    except WaylineError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except PermissionError as error:
        sys.exit(f"Error: cannot write {error.filename}. Set WAYLINE_CACHE to a folder that you own.")
    except KeyboardInterrupt:
        print("\nInterrupted. The same command goes on from here.", file=sys.stderr)
        sys.exit(130)


def _install_services() -> None:
    """All at once, since each spends most of its time waiting for the network."""
    others: list[Callable[[], object]] = [programs.install_postgres]
    if not os.environ.get(SPARK, "").startswith("sc://"):
        others += [programs.install_java, programs.install_jars]
    with programs.readable_by_all():
        programs.install_tools()
        at_once([install_python, *others])


def _test(arguments: list[str]) -> int:
    """Lint, types, layers and tests.

    `--quick` is lint and the tests of reading and cleaning, and `--all` adds the long tests. Other arguments go to
    pytest alone.
    """
    root, python = _development("test")
    lint = [["ruff", "check"], ["ruff", "format", "--check"]]
    beside: list[list[str]] = []
    if "--quick" in arguments:
        checks = [*lint, ["pytest", *QUICK, *(argument for argument in arguments if argument != "--quick")]]
    elif arguments in ([], ["--all"]):
        checks = [*lint, ["lint-imports"], ["pytest", *SIDE_BY_SIDE, *arguments]]
        beside = [["mypy"]]  # The tests leave a core idle now and then.
    else:
        checks = [["pytest", *arguments]]

    def start(check: list[str], output: int | None = None) -> "subprocess.Popen[str]":
        command = [str(python.with_name(check[0])), *check[1:]]
        return subprocess.Popen(command, cwd=root, env=environment(), stdout=output, text=True)

    waiting, failed = {check[0]: start(check, subprocess.PIPE) for check in beside}, False
    for check in checks:
        print(f"== {' '.join(check)}", flush=True)
        failed |= start(check).wait() != 0
    for name, process in waiting.items():
        print(f"== {name}\n{process.communicate()[0]}", end="")
        failed |= process.returncode != 0
    return int(failed)


def _development(command: str) -> tuple[Path, Path]:
    root = checkout()
    if root is None:
        raise SettingsError(f"`{command}` needs a clone of the repository: run ./wayline {command} there")
    return root, install_python(development=True)
