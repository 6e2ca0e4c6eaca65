from datetime import date

import pytest

from tests.driving import dataset_file
from wayline.datasets.files import load_dataset
from wayline.errors import InputError
from wayline.live.feeds import Playback
from wayline.taxi.streaming.recording import due_times, recorded_trips

TRIPS = """pickup_time,pickup_lon,pickup_lat,dropoff_lon,dropoff_lat,passengers
2013-03-01 23:00:30,1,1,2,2,3
2013-03-01 23:00:00,1,1,2,2,0
2013-03-01 23:00:10,1,1,,,1
2008-01-01 00:00:00,1,1,2,2,2
"""


@pytest.fixture
def dataset(tmp_path):
    (tmp_path / "trips.csv").write_text(TRIPS)
    return load_dataset(dataset_file(tmp_path, name="old", kind="taxi", timezone="America/Lima", source="trips.csv"))


@pytest.mark.parametrize(
    ("pace", "due_s"), [({}, [0, 600, 630]), ({"speed": 10}, [0, 60, 63]), ({"rate": 2}, [0, 0.5, 1])]
)
def test_trips_are_due_in_order_and_a_stray_date_holds_nothing_up(dataset, pace, due_s):
    trips, skipped = recorded_trips(dataset, Playback())
    assert (trips["passengers"].tolist(), skipped) == ([2, 1, 3], 1)
    assert due_times(trips, Playback(**pace)).tolist() == due_s


def test_dates_are_local(dataset):
    assert len(recorded_trips(dataset, Playback(period=(date(2013, 3, 1),) * 2))[0]) == 2
    with pytest.raises(InputError, match="no trip from 2013-03-02"):
        recorded_trips(dataset, Playback(period=(date(2013, 3, 2),) * 2))
