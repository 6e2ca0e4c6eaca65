"""Other libraries to compare with. Each gets an environment of its own in the cache, and none is a dependency.

peer_locks/ pins every package of each. The scripts in peer_scripts/ run there, and exchange Parquet files with wayline.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from benchmarks.harness import PAIRS, Timing
from wayline.machine.home import cache_dir
from wayline.runtime import programs
from wayline.runtime.installs import once, run_installer, short_hash

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Peer:
    name: str
    python: str | None = None
    """A version from conda-forge, for a peer that cannot run on wayline's own."""

    @property
    def lock(self) -> Path:
        return HERE / "peer_locks" / f"{self.name}.txt"

    def __str__(self) -> str:
        versions = dict(line.split("==") for line in self.lock.read_text().splitlines())
        return f"{self.name} {versions[self.name]}"


SKMOB = Peer("scikit-mobility", python="3.11.17")
TRACKINTEL = Peer("trackintel")
FASTMOB = Peer("fastmob")
VALHALLA, FASTMM = Peer("pyvalhalla"), Peer("fastmm")
WAYLINE = Peer("wayline")
"""Work in memory is timed in a new process, like that of the others."""


def run(peer: Peer, script: str, tables: dict[str, pd.DataFrame], **settings: object) -> dict[str, pd.DataFrame]:
    """Run peer_scripts/`script`.py, and return the tables that it writes, by name.

    The script starts in a folder that holds NAME.parquet for each of `tables`, and writes Parquet files to out/.
    Its one argument is `settings`, as JSON.
    """
    python, env = (install(peer), _without_python_settings()) if peer != WAYLINE else (sys.executable, None)
    with tempfile.TemporaryDirectory(prefix="wayline-peer-") as scratch:
        out = Path(scratch, "out")
        out.mkdir()
        for name, table in tables.items():
            table.to_parquet(Path(scratch, f"{name}.parquet"), index=False)
        command = [python, "-s", HERE / "peer_scripts" / f"{script}.py", json.dumps(settings, default=str)]
        subprocess.run(command, cwd=scratch, env=env, stdin=subprocess.DEVNULL, check=True)
        return {path.stem: pd.read_parquet(path) for path in out.glob("*.parquet")}


def timed(peer: Peer, work: str, **settings: object) -> tuple[Timing, pd.DataFrame]:
    """The time and the result of the function `work` in the peer's script of timed work. See stopwatch.py."""
    found = run(peer, f"timed_{peer.name.replace('-', '_')}", {}, work=work, **settings)
    return Timing.of(found["timing"].seconds.tolist(), found["timing"].peak_bytes.max()), found["result"]


def in_turns(peer: Peer, work: str, **settings: object) -> list[tuple[list[Timing], pd.DataFrame]]:
    """For wayline and then the peer, the times of the same work in each pair, and its result."""
    pairs = [[timed(side, work, **settings) for side in (WAYLINE, peer)] for _ in range(PAIRS)]
    return [([timing for timing, _ in side], side[0][1]) for side in zip(*pairs, strict=True)]


def _without_python_settings() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "NUMBA"))}


def install(peer: Peer) -> Path:
    """The interpreter that has the peer."""
    tools = programs.install_tools()
    folder = cache_dir() / "peers" / f"{peer.name}-{short_hash(peer.python or tools.name, peer.lock.read_text())}"
    python = folder / "venv" / "bin" / "python"

    def build() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        base = _install_conda_python(peer.python, folder) if peer.python else tools
        env = os.environ | {"UV_CACHE_DIR": str(cache_dir() / "uv"), "UV_NO_CONFIG": "1"}
        if index := env.get("PIP_INDEX_URL"):
            env.setdefault("UV_DEFAULT_INDEX", index)
        uv = tools / "bin" / "uv"
        run_installer([uv, "venv", "--quiet", "--python", base / "bin" / "python", folder / "venv"], env)
        # The lock is complete, and scikit-mobility's own requirements have no solution on Python 3.11.
        run_installer([uv, "pip", "install", "--quiet", "--python", python, "--no-deps", "-r", peer.lock], env)

    once(folder / ".complete", str(peer), build)
    return python


def _install_conda_python(version: str, folder: Path) -> Path:
    prefix, scratch = folder / "python", folder / "unpack"
    scratch.mkdir()
    channel = os.environ.get("WAYLINE_CONDA_MIRROR") or programs.CONDA_FORGE
    env = {key: value for key, value in os.environ.items() if not key.startswith(("CONDA", "MAMBA"))}
    options = ["--yes", "--quiet", "--no-rc", "--root-prefix", str(scratch), "--override-channels", "-c", channel]
    command: list[str | Path] = [programs.install_micromamba(), "create", *options, "-p", prefix, f"python={version}"]
    run_installer(command, env | {"HOME": str(scratch)})
    shutil.rmtree(scratch)
    return prefix
