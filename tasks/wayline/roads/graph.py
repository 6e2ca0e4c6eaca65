"""OSRM's road graph for cars, built once for each content of an OpenStreetMap file."""

import bz2
import gzip
import hashlib
import re
import shutil
import signal
import subprocess
import zlib
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import osmium

from wayline.errors import InputError, ServiceError
from wayline.runtime.installs import locked, short_hash

_BASE = "roads.osrm"
_PROFILE = "share/profiles/car.lua"
# OSRM prefers connected parts of 1,000 directed road sections or more. A map that has none needs a lower bar.
_MAIN_NETWORK_IN_A_VILLAGE = 30
_ADVICE = "Give `roads` an OpenStreetMap extract (PBF or XML) with the streets of the area."
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


def build_graph(osm: Path, cache: Path) -> Path:
    """The base path of the contracted graph of `osm`, which is built unless `cache` has it."""
    try:
        with osm.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{osm} cannot be read: {error.strerror}. {_ADVICE}") from None
    folder = cache.absolute() / f"{content[:16]}-{short_hash(osrm_version(), _PROFILE)}"
    if not folder.exists():
        with locked(folder.with_suffix(".lock")):
            if not folder.exists():
                _build(osm, folder)
    return folder / _BASE


def osrm_version() -> str:
    try:
        return distribution("osrm-bindings").version
    except PackageNotFoundError:
        raise ServiceError("Routing needs osrm-bindings. Install wayline[pipeline].") from None


def osrm_file(relative: str) -> Path:
    """A program or profile that comes with osrm-bindings."""
    return Path(str(distribution("osrm-bindings").locate_file(f"osrm/{relative}")))


def _build(osm: Path, folder: Path) -> None:
    draft = folder.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        # OSRM tells the format by the name.
        link = draft / f"roads{suffix_of(osm)}"
        link.symlink_to(osm.absolute())
        extract = ("osrm-extract", link.name, "--profile", str(osrm_file(_PROFILE)), "--output", _BASE)
        if "SCC (0 large" in run_osrm(osm, draft, *extract):
            run_osrm(osm, draft, *extract, "--small-component-size", str(_MAIN_NETWORK_IN_A_VILLAGE))
        link.unlink()
        run_osrm(osm, draft, "osrm-contract", _BASE)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def osm_file(osm: Path) -> osmium.io.File:
    """osmium would tell the format by the name."""
    return osmium.io.File(str(osm), suffix_of(osm).lstrip("."))


def suffix_of(osm: Path) -> str:
    """The usual ending for what the file holds, whatever it is called."""
    with osm.open("rb") as file:
        head = file.read(64)
    if b"OSMHeader" in head:
        return ".osm.pbf"
    packing = ""
    try:
        if head.startswith(b"\x1f\x8b"):
            with gzip.open(osm) as gzipped:
                head, packing = gzipped.read(64), ".gz"
        elif head.startswith(b"BZh"):
            with bz2.open(osm) as bzipped:
                head, packing = bzipped.read(64), ".bz2"
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{osm} is a damaged archive ({error}). Download it again.") from None
    if head.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<"):
        return f".osm{packing}"
    if head.startswith(b"\xff\xe0\x04o5m"):
        return f".o5m{packing}"
    if re.match(rb"[nwr]-?\d+ ", head):
        return f".opl{packing}"
    raise InputError(f"{osm} is not OpenStreetMap data. {_ADVICE}")


def run_osrm(osm: Path, folder: Path, program: str, *arguments: str) -> str:
    """Run one of OSRM's programs, and return its log."""
    done = subprocess.run(
        [osrm_file(f"bin/{program}"), *arguments],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    log = _COLOURS.sub("", done.stdout)
    if done.returncode == 0:
        return log
    complaints = [line for line in log.splitlines() if "[info]" not in line]
    words = " ".join(" ".join(complaints).split())[-300:] or f"{program} ended with status {done.returncode}"
    if done.returncode == -signal.SIGKILL or "bad_alloc" in words or "No space left" in words:
        raise ServiceError(f"{program} was stopped ({words}). Free memory and disk space, or use a smaller extract.")
    if "no edges" in log.lower():
        raise InputError(f"{osm} has no roads that a car can use. {_ADVICE}")
    raise InputError(f"no road graph can be built from {osm} ({words}). {_ADVICE}")
