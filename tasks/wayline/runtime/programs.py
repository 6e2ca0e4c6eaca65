"""Python, Java, PostgreSQL and the jars for Spark, from the pinned records in config/locks."""

import os
import platform
import shutil
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from wayline.errors import SettingsError
from wayline.machine.home import cache_dir, shipped
from wayline.runtime.downloads import download
from wayline.runtime.installs import once, run_installer, say, short_hash

CONDA_FORGE = "https://conda.anaconda.org/conda-forge"
MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2"
PLATFORMS = {
    ("Linux", "x86_64"): "linux-64",
    ("Linux", "aarch64"): "linux-aarch64",
    ("Darwin", "arm64"): "osx-arm64",
    ("Darwin", "x86_64"): "osx-64",
}


def platform_name() -> str:
    """This machine's platform, as conda-forge calls it."""
    system = platform.system(), platform.machine()
    if system not in PLATFORMS:
        raise SettingsError(f"wayline does not run on {' '.join(system)}. Use Linux on x86-64; WSL 2 counts.")
    if system[0] == "Linux" and platform.libc_ver()[0] != "glibc":
        raise SettingsError("wayline needs a Linux with glibc 2.28 or newer, which rules out Alpine.")
    return PLATFORMS[system]


def pinned_records() -> Path:
    name = platform_name()
    folder = shipped("config") / "locks" / name
    if not folder.is_dir():
        raise SettingsError(
            f"wayline has no pinned runtimes for {name}. Use Linux on x86-64, or make the records yourself: "
            f"see 'Other platforms' in docs/tasks/setup.md."
        )
    return folder


def install_tools() -> Path:
    """The prefix that holds Python 3.12, uv and Java."""
    return install_prefix("tools", "Python 3.12 and Java", cache_dir())


def install_postgres(parent: Path) -> Path:
    """The prefix, under `parent`, that holds PostgreSQL with PostGIS."""
    return install_prefix("postgres", "PostgreSQL and PostGIS", parent)


def install_sedona() -> Path:
    [(path, sha256)] = _records(shipped("config") / "locks" / "sedona.txt")
    jar = cache_dir() / "downloads" / Path(path).name
    if not jar.exists():
        say(f"Downloading {jar.name}")
    return _fetch(MAVEN_CENTRAL, "WAYLINE_MAVEN_MIRROR", path, sha256)


def install_s3_jars() -> list[Path]:
    with ThreadPoolExecutor(6) as pool:
        records = _records(shipped("config") / "locks" / "s3.txt")
        return list(pool.map(lambda record: _fetch(MAVEN_CENTRAL, "WAYLINE_MAVEN_MIRROR", *record), records))


def _records(file: Path) -> list[tuple[str, str]]:
    """The (path in the registry, sha256) pairs of a lock file."""
    lines = [line.split() for line in file.read_text().splitlines() if line and not line.startswith("#")]
    return [(path, sha256) for path, sha256 in lines]


def _fetch(registry: str, mirror_setting: str, path: str, sha256: str) -> Path:
    base = os.environ.get(mirror_setting) or registry
    return download(f"{base.rstrip('/')}/{path}", sha256, cache_dir() / "downloads" / Path(path).name, mirror_setting)


def _fetch_conda(record: tuple[str, str]) -> Path:
    return _fetch(CONDA_FORGE, "WAYLINE_CONDA_MIRROR", *record)


def install_micromamba() -> Path:
    [record] = _records(pinned_records() / "micromamba.txt")
    program = cache_dir() / f"micromamba-{short_hash(*record)}" / "micromamba"

    def install() -> None:
        program.parent.mkdir(exist_ok=True)
        with tarfile.open(_fetch_conda(record)) as archive:
            member = archive.extractfile("bin/micromamba")
            program.write_bytes(member.read() if member else b"")
        program.chmod(0o755)

    once(program.parent / ".complete", "micromamba", install)
    return program


def install_prefix(name: str, title: str, parent: Path) -> Path:
    """The prefix, under `parent`, that holds the packages of the record `name`."""
    lock = pinned_records() / f"{name}.txt"
    prefix = parent / f"{name}-{short_hash(lock.read_text())}"

    def install() -> None:
        micromamba, records, files = install_micromamba(), _records(lock), []
        with ThreadPoolExecutor(6) as pool:
            for done, file in enumerate(pool.map(_fetch_conda, records), 1):
                files.append(file)
                if sys.stderr.isatty() or done % 20 == 0 or done == len(records):
                    end = "\r" if sys.stderr.isatty() and done < len(records) else "\n"
                    print(f"  downloaded {done} of {len(records)} packages", end=end, file=sys.stderr, flush=True)
        # Unpacking has a folder of its own, so that nothing half unpacked is ever used again.
        scratch = prefix.with_name(prefix.name + ".unpack")
        for folder in (prefix, scratch):
            shutil.rmtree(folder, ignore_errors=True)
        scratch.mkdir()
        listing = scratch / "packages.txt"
        listing.write_text("\n".join(["@EXPLICIT", *(file.as_uri() for file in files)]))
        env = {key: value for key, value in os.environ.items() if not key.startswith(("CONDA", "MAMBA"))}
        options = ["--yes", "--quiet", "--offline", "--no-rc", "--root-prefix", str(scratch)]
        run_installer([micromamba, "create", *options, "-p", prefix, "-f", listing], env | {"HOME": str(scratch)})
        shutil.rmtree(scratch)

    umask = os.umask(0o022)  # `nobody` must be able to run PostgreSQL.
    try:
        once(prefix / ".complete", title, install)
    finally:
        os.umask(umask)
    return prefix
