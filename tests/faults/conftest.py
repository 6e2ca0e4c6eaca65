from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pytest

from tests.driving import dataset_file
from tests.homes import transit_rows
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit


@dataclass(frozen=True)
class Version:
    file: Path
    rows: dict
    """What an undisturbed run publishes."""


@pytest.fixture(scope="package")
def versions(pipeline, tmp_path_factory):
    """Two inputs for one date of the dataset `shaken`, which differ in every table."""
    found = []
    for trips in (4, 6):
        folder, plan = (
            tmp_path_factory.mktemp("version"),
            TransitPlan(date(2026, 3, 2), routes=2, trips_per_route=trips),
        )
        file = dataset_file(
            folder, write_transit(City(blocks=6), plan, folder).dataset_file, name="shaken", streets=None
        )
        pipeline.steps(file)
        found.append(Version(file, transit_rows("shaken")))
    assert [name for name in found[0].rows if found[0].rows[name] == found[1].rows[name]] == []
    return found
