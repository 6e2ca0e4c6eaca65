"""Python, Java, PostgreSQL and the jars for Spark, from the pinned records in config/locks."""

import os
import platform
import shutil
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from wayline.errors import SettingsError
from wayline.machine.home import cache_dir, is_root, shipped
from wayline.runtime.downloads import download
from wayline.runtime.installs import at_once, once, run_installer, short_hash
from wayline.runtime.progress import in_progress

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
    """The prefix that holds Python 3.12 and uv."""
    return install_prefix("tools", "Python 3.12", cache_dir())


def install_java() -> Path:
    """What JAVA_HOME is to name."""
    return install_prefix("java", "Java", cache_dir()) / "lib" / "jvm"


def install_postgres() -> Path:
    """The prefix that holds PostgreSQL with PostGIS: in the cache, unless `nobody` must run it and cannot get there."""
    cache = cache_dir()
    is_closed = is_root() and not all(own.stat().st_mode & 0o001 for own in (cache, *cache.parents) if own.exists())
    return install_prefix("postgres", "PostGIS", Path("/var/cache/wayline-postgres") if is_closed else cache)


def install_jars() -> list[Path]:
    """Sedona, and what Spark needs for S3."""
    records = [record for name in ("sedona.txt", "s3.txt") for record in _records(shipped("config") / "locks" / name)]
    jars = [_downloaded(path) for path, _ in records]
    if not all(map(Path.exists, jars)):
        with in_progress("Sedona"):
            at_once([partial(_fetch, MAVEN_CENTRAL, "WAYLINE_MAVEN_MIRROR", *record) for record in records])
    return jars


def _records(file: Path) -> list[tuple[str, str]]:
    """The (path in the registry, sha256) pairs of a lock file."""
    lines = [line.split() for line in file.read_text().splitlines() if line and not line.startswith("#")]
    return [(path, sha256) for path, sha256 in lines]


def _fetch(registry: str, mirror_setting: str, path: str, sha256: str) -> Path:
    base = os.environ.get(mirror_setting) or registry
    return download(f"{base.rstrip('/')}/{path}", sha256, _downloaded(path), mirror_setting)


def _downloaded(path: str) -> Path:
    return cache_dir() / "downloads" / Path(path).name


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
        fetches: list[Callable[[], Path]] = [partial(_fetch_conda, record) for record in _records(lock)]
        micromamba, *files = at_once([install_micromamba, *fetches])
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

    with readable_by_all():
        once(prefix / ".complete", title, install)
    return prefix


@contextmanager
def readable_by_all() -> Iterator[None]:
    """`nobody` must be able to run PostgreSQL. This holds for all threads."""
    umask = os.umask(0o022)
    try:
        yield
    finally:
        os.umask(umask)
