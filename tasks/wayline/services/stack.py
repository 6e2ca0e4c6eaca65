"""The services together: a command starts those it needs, and the last command to leave stops them."""

import enum
import fcntl
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import IO

from wayline.errors import SettingsError
from wayline.machine import addresses
from wayline.machine.home import cache_dir, home_dir
from wayline.runtime.installs import locked, say
from wayline.runtime.python import environment
from wayline.services import airflow, postgres, processes, spark, state

EXTERNAL = (addresses.DATABASE, addresses.SPARK, addresses.LAKE, addresses.OSRM)
WATCHDOG = "watchdog"
SERVICES = (postgres.NAME, spark.NAME, *airflow.COMMANDS)


class Need(enum.IntEnum):
    """Each level includes those before it."""

    DATABASE = 1
    PIPELINE = 2
    SCHEDULER = 3


@contextmanager
def using(need: Need, spark_later: bool = False) -> Iterator[dict[str, str]]:
    """Yield the environment in which the pipeline finds the services.

    With `spark_later`, a local Spark that is stopped stays so until `start_spark`.
    """
    addresses.keep_private()
    with _users() as users:
        try:
            with changing():
                if _is_alone(users):
                    _tidy(need)
                fcntl.flock(users, fcntl.LOCK_SH)
                whole = is_up() and (need > Need.DATABASE or not processes.running(WATCHDOG))
                env = _start(Need.SCHEDULER) if whole else _start(need, spark_later)
            yield env
        finally:
            with changing():
                if not is_up() and _is_alone(users):
                    _stop()


def start_spark() -> None:
    """Within `using`."""
    with changing():
        if spark.NAME in _stopped():
            _start(Need.PIPELINE)


@contextmanager
def warming_spark(env: Mapping[str, str], wait_s: float = 0) -> Iterator[None]:
    """Only wayline's own Spark, since a cluster may have no workers yet. If it fails, the first run will say why."""
    if addresses.SPARK in external_settings():
        yield
        return
    with processes.log_file("warm-up").open("wb") as log:
        job = subprocess.Popen([sys.executable, "-P", "-m", "wayline.keyed.warm_up"], env=env, stdout=log, stderr=log)
    try:
        yield
        with suppress(subprocess.TimeoutExpired):  # Spark is busy, and so is warm.
            job.wait(wait_s)
    finally:
        job.kill()
        job.wait()


def keep_up() -> None:
    """Within `using`: leave the services running until `down`."""
    state.remember("up", external_settings())


def down() -> None:
    with changing():
        state.forget("up")
        _stop()


def is_up() -> bool:
    """Whether `up` is in force. After a reboot it is not."""
    return state.recall("up") is not None and any(map(processes.running, (WATCHDOG, postgres.NAME, *airflow.COMMANDS)))


def is_deserted() -> bool:
    """Within `changing`: whether no command holds the services, and `up` does not."""
    with _users() as users:
        return not is_up() and _is_alone(users)


def stop_services() -> None:
    airflow.stop()
    spark.stop()
    postgres.stop()


def _tidy(need: Need) -> None:
    """With no other command about, clear away what is dead, and a Spark that does not suit this one."""
    if not is_up():
        processes.stop([name for name in SERVICES if processes.has_died(name)])
    if need >= Need.PIPELINE and spark.is_outdated(_master()):
        spark.stop()


def _start(need: Need, spark_later: bool = False) -> dict[str, str]:
    if not is_up():
        state.forget("up")
    external, master, stopped = external_settings(), _master(), _stopped()
    env = environment() | external | {"WAYLINE_HOME": str(home_dir()), "WAYLINE_CACHE": str(cache_dir())}
    own_spark = need >= Need.PIPELINE and not master.startswith("sc://")
    starts_spark = own_spark and not (spark_later and spark.NAME in stopped and addresses.SPARK not in external)
    if starts_spark:
        if spark.NAME in stopped:
            say("Starting Spark")
        spark.launch(master)
    elif own_spark:
        spark.reserve()
    if own_spark:
        env |= {addresses.SPARK: spark.url(), spark.TOKEN: state.secret(spark.NAME)}
    elif need >= Need.PIPELINE:
        addresses.reach_spark(master)
    if need >= Need.PIPELINE or addresses.DATABASE not in external:
        postgres.start()
        env[addresses.DATABASE] = external.get(addresses.DATABASE) or postgres.url("wayline")
    if need >= Need.PIPELINE:
        env |= airflow.environment()
        airflow.migrate(env)
    if need >= Need.SCHEDULER:
        if airflow.SCHEDULER in stopped:
            say("Starting Airflow")
        airflow.start(env)
    if starts_spark:
        spark.wait()
    # The watchdog starts Spark and Airflow again with its own variables, so it takes those that they were started with.
    started = stopped - _stopped() - {postgres.NAME}
    if started or (_stopped() != set(SERVICES) and not processes.running(WATCHDOG)):
        processes.start(WATCHDOG, [sys.executable, "-P", "-m", "wayline.services.watchdog"], env)
    return env


def _stop() -> None:
    stop_services()
    processes.stop([WATCHDOG])


def _stopped() -> set[str]:
    return {name for name in SERVICES if not processes.running(name)}


def _master() -> str:
    return external_settings().get(addresses.SPARK, "local[*]")


def external_settings() -> dict[str, str]:
    """While the services are up, the settings that they were started with hold for every command."""
    given = {name: os.environ[name] for name in EXTERNAL if os.environ.get(name)}
    if addresses.LAKE in given:
        given[addresses.LAKE] = addresses.lake_uri()
    if not is_up():
        return given
    started_with = state.recall("up")
    for name, value in given.items():
        if started_with.get(name) != value:
            raise SettingsError(f"the services are up with another {name}. Run `wayline down` first.")
    return dict(started_with)


def changing() -> AbstractContextManager[None]:
    return locked(state.folder("services") / "change.lock")


def _users() -> IO[str]:
    """Each command holds a shared lock on this file, which ends with the command however that ends."""
    return (state.folder("services") / "users.lock").open("a")


def _is_alone(users: IO[str]) -> bool:
    try:
        fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
