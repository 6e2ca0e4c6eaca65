"""A warm Spark Connect server with Sedona, which saves every task the start of a JVM."""

import os
import shutil
import sys
import uuid
from importlib.metadata import distribution
from pathlib import Path

from wayline.home import code_version, home_dir, shipped
from wayline.runtime.programs import install_sedona, install_tools
from wayline.runtime.python import environment
from wayline.services import processes, state

NAME = "spark"
TOKEN = "SPARK_CONNECT_AUTHENTICATE_TOKEN"


def url() -> str:
    # Spark's client sends a token without TLS only to the name `localhost`.
    return f"sc://localhost:{state.recall(f'{NAME}.port')}/;session_id={uuid.UUID(int=1, version=4)}"


def is_outdated() -> bool:
    """Whether the running server's Python workers hold other code than this process."""
    return bool(processes.running(NAME)) and state.recall(f"{NAME}.code") != code_version()


def launch(master: str) -> None:
    """Start the server as the driver of `master`, without waiting for it."""
    if processes.running(NAME):
        return
    spark_home = Path(str(distribution("pyspark").locate_file("pyspark")))
    folder, jar = state.folder(NAME), install_sedona()
    shutil.rmtree(folder / "scratch", ignore_errors=True)
    settings = {
        "spark.master": master,
        "spark.connect.grpc.binding.address": state.LOOPBACK,
        "spark.connect.grpc.binding.port": state.port(NAME, running=False),
        "spark.driver.host": state.LOOPBACK,
        "spark.driver.bindAddress": state.LOOPBACK,
        "spark.local.dir": folder / "scratch",
        "spark.sql.warehouse.dir": folder / "warehouse",
        # On the class path, not in spark.jars: Sedona must share a class loader with Spark's own JTS.
        "spark.driver.extraClassPath": jar,
        "spark.executor.extraClassPath": jar,
        "spark.authenticate": str(master.startswith("local")).lower(),
    }
    own = home_dir() / "spark.conf"
    parts = [(shipped("config") / "spark.conf").read_text(), *(f"{key} {value}" for key, value in settings.items())]
    (folder / "spark.conf").write_text("\n".join([*parts, own.read_text() if own.exists() else ""]))
    env = environment() | {
        "JAVA_HOME": str(install_tools() / "lib" / "jvm"),
        "SPARK_HOME": str(spark_home),
        "SPARK_LOCAL_IP": state.LOOPBACK,
        "PYSPARK_PYTHON": os.environ.get("PYSPARK_PYTHON", sys.executable),
        "LC_ALL": "C.UTF-8",
        TOKEN: state.secret(NAME),
    }
    server = "org.apache.spark.sql.connect.service.SparkConnectServer"
    options = ["--class", server, "--properties-file", str(folder / "spark.conf")]
    processes.start(NAME, ["bash", spark_home / "bin" / "spark-submit", *options], env, cwd=folder)
    state.remember(f"{NAME}.code", code_version())


def wait() -> None:
    processes.wait_until(NAME, lambda: state.accepts(state.recall(f"{NAME}.port")))


def stop() -> None:
    processes.stop([NAME])
