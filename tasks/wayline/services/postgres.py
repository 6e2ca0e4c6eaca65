"""The embedded PostgreSQL server, which holds the published tables and Airflow's own database."""

import os
import pwd
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import psycopg
from psycopg import sql

from wayline.errors import ServiceError
from wayline.machine.home import is_root, shipped
from wayline.runtime.programs import install_postgres
from wayline.services import processes, state

NAME = "postgres"
USER = "wayline"
DATABASES = ("wayline", "airflow")


def url(database: str) -> str:
    return f"postgresql://{USER}:{state.secret(NAME)}@{state.LOOPBACK}:{state.recall(f'{NAME}.port')}/{database}"


def start() -> None:
    launch()
    processes.wait_until(NAME, _accepts_logins)
    with psycopg.connect(url("postgres"), autocommit=True) as connection:
        present = {name for (name,) in connection.execute("SELECT datname FROM pg_database")}
        for database in set(DATABASES) - present:
            connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(database)))


def stop() -> None:
    died = processes.has_died(NAME)
    processes.stop([NAME], signal.SIGINT)  # PostgreSQL's fast shutdown
    if died:
        _clear_remains(state.folder(NAME) / "data")


def is_empty(database: str) -> bool:
    with psycopg.connect(url(database)) as connection:
        return not connection.execute("SELECT FROM pg_tables WHERE schemaname = 'public'").rowcount


def run_client(program: str, database: str, *options: str) -> None:
    """One of PostgreSQL's own programs. Its login is in no argument, where other users would see it."""
    login = {"PGHOST": state.LOOPBACK, "PGPORT": str(state.recall(f"{NAME}.port")), "PGDATABASE": database}
    login |= {"PGUSER": USER, "PGPASSWORD": state.secret(NAME)}
    command = [str(install_postgres() / "bin" / program), *options]
    if (result := subprocess.run(command, env=login, capture_output=True, text=True, check=False)).returncode:
        raise ServiceError(f"{program} failed on the database {database}: {result.stderr.strip()}")


def launch() -> None:
    """Start the server, without waiting for it."""
    if processes.running(NAME):
        return
    folder, prefix = state.folder(NAME), install_postgres()
    env = {"PATH": os.defpath, "LC_ALL": "C", "PROJ_DATA": str(prefix / "share" / "proj"), "PROJ_NETWORK": "OFF"}
    with _server_account(folder) as (seen_as, account):
        if not (folder / "data").exists():
            _create_cluster(prefix, folder, seen_as, env, account)
        _clear_remains(folder / "data")
        defaults = (shipped("config") / "postgresql.conf").read_text().splitlines()
        settings = [line.replace(" ", "") for line in defaults if line and not line.startswith("#")]
        settings += [f"listen_addresses={state.LOOPBACK}", f"port={processes.port(NAME)}"]
        command = [str(prefix / "bin" / "postgres"), "-D", f"{seen_as}/data", *(f"--{item}" for item in settings)]
        processes.start(NAME, command, env, **account)


def _create_cluster(prefix: Path, folder: Path, seen_as: str, env: dict[str, str], account: dict[str, Any]) -> None:
    shutil.rmtree(folder / "new", ignore_errors=True)
    password = folder / "password"
    state.write_private(password, state.secret(NAME))
    os.chown(password, folder.stat().st_uid, -1)
    options = [
        f"--username={USER}",
        f"--pwfile={seen_as}/password",
        "--auth=scram-sha-256",
        "-E",
        "UTF8",
        "--no-locale",
    ]
    command = [str(prefix / "bin" / "initdb"), "-D", f"{seen_as}/new", *options]
    result = subprocess.run(command, env=env, cwd="/", capture_output=True, text=True, check=False, **account)
    password.unlink()
    if result.returncode:
        raise ServiceError(f"cannot create the database in {folder}: {result.stderr.strip()}")
    (folder / "new").rename(folder / "data")


@contextmanager
def _server_account(folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """The path by which the server reaches its folder, and the subprocess options that set its user.

    PostgreSQL refuses root, so root runs it as `nobody`. That user gets the folder as an open descriptor,
    and so needs no right to enter the folders above it.
    """
    if not is_root():
        yield str(folder), {}
        return
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": [], "pass_fds": [descriptor]}
        yield f"/proc/self/fd/{descriptor}", account
    finally:
        os.close(descriptor)


def _clear_remains(data: Path) -> None:
    """What a killed server leaves would keep the next from starting: busy backends, and a pid that others may get.

    Backends overwrite their environment, so they are known by their program and their working folder.
    """
    found = psutil.process_iter(["name", "cwd"])
    processes.kill([process for process in found if process.info == {"name": "postgres", "cwd": str(data.resolve())}])
    (data / "postmaster.pid").unlink(missing_ok=True)


def _accepts_logins() -> bool:
    try:
        psycopg.connect(url("postgres"), connect_timeout=5).close()
    except psycopg.OperationalError as error:
        if "password authentication failed" in str(error):
            raise ServiceError(f"the password in {state.folder('services')} does not open the database") from None
        return False
    return True
