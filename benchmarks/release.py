"""Today's launcher and an earlier release's, for benchmarks in which the two take turns."""

import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import Bench
from tests.release.versions import RELEASES, checkout
from tests.shared_data import ROOT

RELEASE = "format 2"
NAME = f"release {RELEASES[RELEASE][:7]}"


@dataclass(frozen=True)
class Side:
    name: str
    root: Path

    def seconds(self, *arguments: object, watch: Callable[[], None] = lambda: None, **folders: Path) -> float:
        """`home` and `cache` name those folders. `watch` is called all the while."""
        env = os.environ | {f"WAYLINE_{name.upper()}": str(folder) for name, folder in folders.items()}
        begun, call = time.perf_counter(), [self.root / "wayline", *map(str, arguments)]
        with subprocess.Popen(call, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                watch()
                time.sleep(0.05)
        if process.returncode:
            raise RuntimeError(f"{self.name}: wayline {arguments[0]} failed")
        return time.perf_counter() - begun


def sides(bench: Bench) -> tuple[Side, Side]:
    return Side("wayline", ROOT), Side(NAME, checkout(RELEASE, bench.folder))
