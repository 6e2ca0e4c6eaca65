"""The services together: a command starts those it needs, and the last command to leave stops them."""

import enum
import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import IO

from wayline import addresses
from wayline.errors import SettingsError
from wayline.home import cache_dir, home_dir
from wayline.runtime.installs import locked, say
from wayline.runtime.python import environment
from wayline.services import airflow, postgres, processes, spark, state

EXTERNAL = (addresses.DATABASE, addresses.SPARK, addresses.LAKE, addresses.OSRM)


class Need(enum.IntEnum):
    """Each level includes those before it."""

    DATABASE = 1
    PIPELINE = 2
    SCHEDULER = 3


@contextmanager
def using(need: Need) -> Iterator[dict[str, str]]:
    """Yield the environment in which the pipeline finds the services."""
    with (state.folder("services") / "users.lock").open("a") as users:
        try:
            with _changing():
                if need >= Need.PIPELINE and _is_alone(users) and spark.is_outdated():
                    spark.stop()
                fcntl.flock(users, fcntl.LOCK_SH)
                env = _start(Need.SCHEDULER if is_up() and need > Need.DATABASE else need)
            yield env
        finally:
            with _changing():
                if not is_up() and _is_alone(users):
                    _stop()


def keep_up() -> None:
    """Within `using`: leave the services running until `down`."""
    state.remember("up", external_settings())


def down() -> None:
    with _changing():
        state.forget("up")
        _stop()


def is_up() -> bool:
    """Whether `up` is in force. After a reboot it is not."""
    return state.recall("up") is not None and any(map(processes.running, (postgres.NAME, *airflow.COMMANDS)))


def _start(need: Need) -> dict[str, str]:
    if not is_up():
        state.forget("up")
    external = external_settings()
    env = environment() | external | {"WAYLINE_HOME": str(home_dir()), "WAYLINE_CACHE": str(cache_dir())}
    master = external.get(addresses.SPARK, "local[*]")
    own_spark = need >= Need.PIPELINE and not master.startswith("sc://")
    if own_spark:
        if not processes.running(spark.NAME):
            say("Starting Spark")
        spark.launch(master)
        env |= {addresses.SPARK: spark.url(), spark.TOKEN: state.secret(spark.NAME)}
    if need >= Need.PIPELINE or addresses.DATABASE not in external:
        postgres.start()
        env[addresses.DATABASE] = external.get(addresses.DATABASE) or postgres.url("wayline")
    if need >= Need.PIPELINE:
        env |= airflow.environment()
        airflow.migrate(env)
    if need >= Need.SCHEDULER:
        if not processes.running(airflow.SCHEDULER):
            say("Starting Airflow")
        airflow.start(env)
    if own_spark:
        spark.wait()
    return env


def _stop() -> None:
    airflow.stop()
    spark.stop()
    postgres.stop()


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


def _changing() -> AbstractContextManager[None]:
    return locked(state.folder("services") / "change.lock")


def _is_alone(users: IO[str]) -> bool:
    try:
        fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
