import pytest

from tests.predictions.replaying import write_line
from tests.transit.in_memory import Agency


@pytest.fixture(scope="session")
def line(tmp_path_factory):
    return Agency(write_line(tmp_path_factory.mktemp("line") / "gtfs.zip"))
