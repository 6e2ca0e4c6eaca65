import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from wayline.taxi.streaming.merging import RECORDS, REQUESTS, TAXIS, VALUES, Merger


class Bucket:
    """One key of Spark's state."""

    def __init__(self, stream):
        self.stream, self.exists = stream, False

    def update(self, value):
        self.get, self.exists = value, True

    def batch(self, now_s, *records):
        rows = pd.DataFrame([*records, {"time_s": now_s}], columns=RECORDS.names).assign(stream=self.stream)
        rows = rows.astype({"id": object} | dict.fromkeys(["time_s", *VALUES], float))
        [whole] = Merger(silent_s=60, incomplete_s=420).merge((self.stream, 0), [rows], self)
        return whole.set_index("id")


def at(name, time_s, lon):
    return {"id": name, "time_s": time_s, "lon": lon, "lat": 0}


def on_duty(name, time_s, available):
    return {"id": name, "time_s": time_s, "available": available}


def test_a_stale_position_is_ignored_and_a_silent_taxi_expires_until_it_is_heard_again():
    taxis = Bucket(TAXIS)
    assert taxis.batch(10, at("a", 9, 1), at("b", 9, 5), on_duty("c", 9, 1))["lon"].to_dict() == {"a": 1, "b": 5}
    assert taxis.batch(20, at("a", 8, 2), at("b", 19, 6))["lon"].to_dict() == {"a": 1, "b": 6}
    assert taxis.batch(70)["lon"].to_dict() == {"b": 6}
    assert taxis.batch(80, on_duty("a", 79, 1))["lon"].to_dict() == {"a": 1}


def test_a_taxi_stays_off_duty_through_a_silence():
    taxis = Bucket(TAXIS)
    taxis.batch(10, at("a", 8, 1), on_duty("a", 9, 0))
    taxis.batch(500)
    assert taxis.batch(600, at("a", 599, 2), on_duty("a", 5, 1)).empty


def test_a_request_leaves_the_state_once_whole_or_given_up():
    requests = Bucket(REQUESTS)
    assert requests.batch(10, at("a", 7, 1), at("b", 9, 3) | {"passengers": 1}).empty
    assert requests.batch(12, {"id": "a", "time_s": 11, "dropoff_lon": 2, "dropoff_lat": 0}, at("a", 6, 9)).empty
    whole = requests.batch(14, {"id": "a", "time_s": 8, "passengers": 3})
    assert whole[["time_s", "lon", "dropoff_lon", "passengers"]].to_numpy().tolist() == [[6, 1, 2, 3]]
    assert requests.batch(429).empty
    assert np.isnan(requests.batch(430).loc["b", "dropoff_lon"])
    assert requests.batch(432).empty


NAMES, TIMES = st.sampled_from("abc"), st.integers(0, 100)
UPDATES = st.builds(at, NAMES, TIMES, st.integers(0, 3)) | st.builds(on_duty, NAMES, TIMES, st.integers(0, 1))


@settings(deadline=None, max_examples=25)
@given(st.lists(st.lists(UPDATES, max_size=8), min_size=1, max_size=3))
def test_taxis_are_those_that_a_look_at_every_update_gives(batches):
    taxis, expected = Bucket(TAXIS), {}
    for batch in batches:
        whole = taxis.batch(100, *batch)
    for name in "abc":
        own = [update for batch in batches for update in batch if update["id"] == name]
        lon, available = ([(u["time_s"], u[field]) for u in own if field in u] for field in ("lon", "available"))
        if lon and max(available, default=(0, 1))[1] and max(update["time_s"] for update in own) > 40:
            expected[name] = max(lon)[1]
    assert whole["lon"].to_dict() == expected
