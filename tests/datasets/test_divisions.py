from datetime import date

import pytest

from wayline.datasets.files import parse_dataset
from wayline.errors import SettingsError

BASE = {"name": "d", "kind": "trajectories", "timezone": "UTC", "source": "a.csv"}


def dataset(tmp_path, **settings):
    return parse_dataset(BASE | settings, tmp_path / "d.yaml")


@pytest.mark.parametrize("given", ["6:30-9", "06:30 - 09:00", "6.30 to 9.00", ["06:30\u201309:00"], "30:30-33:00"])
def test_a_period_as_people_write_it(tmp_path, given):
    assert dataset(tmp_path, periods={"peak": given}).periods == {"peak": ["06:30-09:00"]}


@pytest.mark.parametrize("given", [{date(2026, 12, 25): "Feast"}, {"Feast": "2026-12-25"}, {"Feast": [20261225]}])
def test_holidays_either_way_round_leave_the_results_alone(tmp_path, given):
    found = dataset(tmp_path, holidays=given)
    assert found.holidays == {"2026-12-25": "Feast"}
    assert found.settings_hash() == dataset(tmp_path).settings_hash()
    assert parse_dataset(found.model_dump(mode="json"), found.file).holidays == found.holidays


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"periods": {"a": "22-7", "b": "6-9"}}, "a and b overlap at 06:00"),
        ({"periods": {"a": "06:00"}}, "not a span of the day"),
        ({"day_types": {"a": "fri", "b": ["Friday"]}}, "fri is in both a and b"),
        ({"day_types": {"a": "s"}}, "neither a day of the week"),
        ({"holidays": ["03/04/2026"]}, "has no date"),
    ],
)
def test_a_doubtful_division_is_refused(tmp_path, settings, message):
    with pytest.raises(SettingsError, match=message):
        dataset(tmp_path, **settings)
