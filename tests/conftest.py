"""One set of real services, in a home of its own, for all the tests that ask for it."""

import os
import sys
import uuid

import pytest
from psycopg import sql

from tests.shared_data import DATA
from wayline.machine import addresses
from wayline.services.stack import EXTERNAL

TOGETHER = {"faults", "manual", "orchestration", "release"}
"""Folders whose files share fixtures that are slow to set up."""
FIRST = ["manual", "faults", "database", "datasets", "runtime", "reading", "gtfs", "ingest", "live", "release"]
"""On a new machine the demo compiles the kernels, and whoever needs one waits. The next folders need few or none."""


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """No test may touch the user's own home, database or lake."""
    for name in (*EXTERNAL, *(name for name in os.environ if name.startswith("AWS_"))):
        os.environ.pop(name, None)
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    # On data this small, a JVM would spend most of its time in the optimising compiler.
    os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1"
    # A command that changes the DAGs has them parsed at once.
    os.environ["AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL"] = "600"
    os.environ["WAYLINE_HOME"] = str(folder := tmp_path_factory.mktemp("home"))
    return folder


@pytest.fixture(scope="session")
def user_environment(home):
    """The variables of a user's shell, without the addresses that `services` adds to this process."""
    return dict(os.environ)


@pytest.fixture(scope="session")
def services(user_environment):
    from wayline.services import stack

    with stack.using(stack.Need.PIPELINE) as env:
        os.environ.update(env)
        yield env
        if airflow := sys.modules.get("airflow.settings"):
            airflow.dispose_orm()
        stack.down()


@pytest.fixture(scope="session")
def database(services):
    from wayline.database.connection import connect
    from wayline.database.migrations import migrate

    with connect() as connection:
        migrate(connection)
        yield connection


@pytest.fixture
def empty_database(database):
    """The URL of a new database on the same server."""
    name = f"test_{uuid.uuid4().hex}"
    database.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
    return f"{addresses.database_url().rpartition('/')[0]}/{name}"


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    from tests.s3_server import S3Server

    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="session")
def spark(services):
    from wayline.keyed.spark import session

    return session()


@pytest.fixture(scope="session")
def pipeline(database, user_environment):
    from tests.driving import Pipeline

    return Pipeline(database, user_environment)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="Also run the tests marked long.")
    parser.addoption("--write-docs", action="store_true", help="Write the manual's generated pages again.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs all that the tests need but the real data. Where that is there too, a skip hides a fault."""
    report = yield
    if report.skipped and os.environ.get("CI") and DATA.exists():
        report.outcome, report.longrepr = "failed", f"No test may be skipped here. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """A file's tests stay on one worker. After `FIRST` come those with services, so that short ones fill the end."""
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]
    for item in items:
        folder = item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(folder if folder in TOGETHER else f"{folder}.{item.path.stem}"))
        if {"services", "clone"} & set(item.fixturenames):
            item.add_marker(pytest.mark.services)
    slow = {item.path for item in items if item.get_closest_marker("services")}
    order = {folder: place for place, folder in enumerate([*FIRST, "orchestration"])}
    items.sort(key=lambda item: (order.get(item.path.parent.name, len(order)), item.path not in slow))
