"""The locked Python environment in which every command runs."""

import os
from contextlib import suppress
from pathlib import Path

from wayline.machine.home import PACKAGE, cache_dir, checkout, shipped
from wayline.runtime.installs import once, run_installer, short_hash
from wayline.runtime.programs import install_tools

NOT_PASSED_ON = {"PYTHONHOME", "VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE"}
"""Container images often set the last, and each process of a run would then compile wayline's modules again."""


def install_python(development: bool = False) -> Path:
    """The interpreter that has the locked dependencies, and with `development` the test tools too."""
    tools, locks = install_tools(), shipped("config") / "locks"
    venv = cache_dir() / f"python-{short_hash(tools.name, (locks / 'python.txt').read_text())}"
    python = venv / "bin" / "python"
    env = os.environ | {"UV_CACHE_DIR": str(cache_dir() / "uv"), "UV_NO_CONFIG": "1"}
    env.setdefault("UV_SYSTEM_CERTS", "1")  # Trust what the other downloads trust.
    env.setdefault("UV_HTTP_TIMEOUT", "300")
    if index := env.get("PIP_INDEX_URL"):
        env.setdefault("UV_DEFAULT_INDEX", index)

    def install(lock: str) -> None:
        uv = tools / "bin" / "uv"
        run_installer([uv, "venv", "--quiet", "--allow-existing", "--python", tools / "bin" / "python", venv], env)
        packages = venv / "lib" / "python3.12" / "site-packages"
        # Whichever C++ library is loaded first serves the whole process. The system's may be too old, or absent.
        if (library := tools / "lib" / "libstdc++.so.6").exists():
            (packages / "libstdcxx.pth").write_text(f"import ctypes; ctypes.CDLL({str(library)!a})\n")
        # While Airflow loads, Python would search all its objects for garbage a dozen times, for seconds in all.
        (packages / "rare_full_collections.pth").write_text("import gc; gc.set_threshold(700, 10, 300)\n")
        options = ["--quiet", "--require-hashes", "--no-deps", "--compile-bytecode", "--build-constraints", "build.txt"]
        # PySpark comes as source, and its wheel would take longer to compress than all the rest takes to install.
        options += ["--config-settings-package", "pyspark:--build-option=--compression=stored"]
        run_installer([uv, "pip", "install", "--directory", locks, "--python", python, *options, "-r", lock], env)

    once(venv / ".complete", "Airflow and Spark", lambda: install("python.txt"))
    if development:
        marker = venv / f".development-{short_hash((locks / 'development.txt').read_text())}"
        once(marker, "the test tools", lambda: install("development.txt"))
    return python


def environment() -> dict[str, str]:
    """This process's variables, with what the locked interpreter needs to import this copy of wayline."""
    env = {key: value for key, value in os.environ.items() if key not in NOT_PASSED_ON}
    return env | {"PYTHONPATH": str(import_root()), "NUMBA_CACHE_DIR": str(_kernel_cache())}


def import_root() -> Path:
    """A folder that holds the package and nothing else: its neighbours in site-packages may suit another Python."""
    if checkout():
        return PACKAGE.parent
    folder = cache_dir() / "imports" / short_hash(str(PACKAGE))
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (folder / "wayline").symlink_to(PACKAGE)
    return folder


def _kernel_cache() -> Path:
    """Numba does not notice a change to a function called from another file, so any change starts a new cache."""
    sources = (path.read_text(encoding="utf-8") for path in sorted(PACKAGE.rglob("*.py")))
    return cache_dir() / "kernels" / short_hash(*(source for source in sources if "\n@compiled" in source))
