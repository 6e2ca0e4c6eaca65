"""A warm Spark Connect server with Sedona, which saves every task the start of a JVM. On a cluster it is the driver."""

import os
import shutil
import sys
import zipfile
from collections.abc import Mapping
from importlib.metadata import distribution
from pathlib import Path

from wayline.errors import SettingsError
from wayline.machine import addresses
from wayline.machine.home import PACKAGE, code_version, home_dir, shipped
from wayline.runtime.programs import install_jars, install_java
from wayline.runtime.python import environment
from wayline.services import processes, state

NAME = "spark"
TOKEN = addresses.SPARK_TOKEN
SERVER = "org.apache.spark.sql.connect.service.SparkConnectServer"


def url() -> str:
    # Spark's client sends a token without TLS only to the name `localhost`.
    return f"sc://localhost:{state.recall(f'{NAME}.port')}/;{addresses.SHARED_SESSION}"


def master() -> str:
    """That of the last start."""
    return str(state.recall(f"{NAME}.master") or "local[*]")


def is_outdated(wanted: str) -> bool:
    """Whether the running server has another master, or its Python workers hold other code than this process."""
    return bool(processes.running(NAME)) and (master(), state.recall(f"{NAME}.code")) != (wanted, code_version())


def launch(wanted: str) -> None:
    """Start the server as the driver of the master `wanted`, without waiting for it."""
    if processes.running(NAME):
        if master() != wanted:
            raise SettingsError(f"another command is using Spark with another {addresses.SPARK}. Wait for it to end.")
        return
    folder = state.folder(NAME)
    command = driver_command(folder, wanted, state.LOOPBACK, processes.port(NAME))
    processes.start(NAME, command, variables(state.LOOPBACK) | {TOKEN: state.secret(NAME)}, cwd=folder)
    state.remember(f"{NAME}.master", wanted)
    state.remember(f"{NAME}.code", code_version())


def reserve() -> None:
    """Prepare for a start that a task may have to wait for, and settle the server's address."""
    install_java()
    install_jars()
    processes.port(NAME)


def wait() -> None:
    processes.wait_until(NAME, lambda: state.accepts(state.recall(f"{NAME}.port")))


def stop() -> None:
    processes.stop([NAME])


def driver_command(folder: Path, wanted: str, host: str, port: int) -> list[str]:
    """The command of a Connect server that listens on `host` and keeps its files in `folder`."""
    shutil.rmtree(folder / "scratch", ignore_errors=True)
    settings = {
        "spark.master": wanted,
        "spark.wayline.code": code_version(),
        "spark.connect.grpc.binding.address": host,
        "spark.connect.grpc.binding.port": port,
        "spark.local.dir": folder / "scratch",
        "spark.sql.warehouse.dir": folder / "warehouse",
        # On the class path: Sedona must share a class loader with the JTS that it uses.
        "spark.driver.extraClassPath": os.pathsep.join(map(str, install_jars())),
    }
    if wanted.partition("[")[0] == "local":
        settings |= _listening(state.LOOPBACK) | {"spark.authenticate": "true", "spark.wayline.ownWorkers": "true"}
        settings["spark.python.daemon.module"] = "wayline.runtime.pyspark_internals"
    else:
        settings |= _for_executors(folder)
        if wanted.startswith("spark://"):
            settings |= _listening(addresses.reach_spark(wanted))
    file = properties(folder, settings, (shipped("config") / "spark.conf").read_text())
    return program("spark-submit", "--class", SERVER, "--properties-file", str(file))


def properties(folder: Path, settings: Mapping[str, object], defaults: str = "") -> Path:
    """Write the settings of a process: `defaults`, then `settings` and the cluster's secret, then the user's own."""
    if secret := os.environ.get(addresses.SPARK_SECRET):
        settings = {**settings, "spark.authenticate": "true", "spark.authenticate.secret": secret}
    lines = [f"{key} {value}".replace("\\", "\\\\") for key, value in settings.items()]
    own = home_dir() / "spark.conf"
    state.write_private(folder / "spark.conf", "\n".join([defaults, *lines, own.read_text() if own.exists() else ""]))
    return folder / "spark.conf"


def program(name: str, *arguments: str) -> list[str]:
    return ["bash", str(_spark_home() / "bin" / name), *arguments]


def variables(host: str) -> dict[str, str]:
    return environment() | {
        "JAVA_HOME": str(install_java()),
        "SPARK_HOME": str(_spark_home()),
        "SPARK_LOCAL_IP": host,
        "PYSPARK_PYTHON": os.environ.get("PYSPARK_PYTHON", sys.executable),
        "LC_ALL": "C.UTF-8",
    }


def _spark_home() -> Path:
    return Path(str(distribution("pyspark").locate_file("pyspark")))


def _listening(address: str) -> dict[str, object]:
    """Where the executors find the driver."""
    return {"spark.driver.host": address, "spark.driver.bindAddress": address}


def _for_executors(folder: Path) -> dict[str, object]:
    """Executors fetch the jars and this copy of wayline from the driver, so that no worker has another version."""
    return {
        # Sedona holds a copy of HttpCore, so the HttpClient that S3 uses must come from the same class loader.
        "spark.jars": ",".join(jar.as_uri() for jar in (*install_jars(), *_spark_home().glob("jars/httpclient-*.jar"))),
        "spark.executor.userClassPathFirst": "true",  # Sedona's JTS then comes before Spark's.
        "spark.archives": f"{_pack(folder / 'wayline.zip').as_uri()}#wayline-code",
        # Python starts in the folder of its session, inside that of the executor.
        "spark.executorEnv.PYTHONPATH": "../wayline-code:wayline-code",
        "spark.executorEnv.NUMBA_CACHE_DIR": environment()["NUMBA_CACHE_DIR"],
    }


def _pack(target: Path) -> Path:
    """The package, laid out as in the wheel."""
    folders = {f"wayline/shipped/{name}": shipped(name) for name in ("config", "dags", "expectations", "sql")}
    files = {
        f"{place}/{path.relative_to(folder)}": path
        for place, folder in {"wayline": PACKAGE, **folders}.items()
        for path in folder.rglob("*")
        if path.is_file() and path.suffix not in {".pyc", ".nbi", ".nbc"}
    }
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name, path in files.items():
            archive.write(path, name)
    return target
