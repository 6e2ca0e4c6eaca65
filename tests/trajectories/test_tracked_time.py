"""Tracked time, homes and daily motifs, from stays and trips that are written out. Times are hours from a Monday."""

from itertools import pairwise, permutations

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wayline.trajectories as wt
from tests.trajectories.tables import at, times
from wayline import keys
from wayline.trajectories.places.daily_motifs import daily_motifs, label_of
from wayline.trajectories.places.diary import TRIPS, keep_diary, tracked_parts, trip_parts
from wayline.trajectories.places.disclosure import coarse_trips
from wayline.trajectories.places.visits import find_places, find_visits

LATS = {"home": 52.0, "garden": 52.0013, "work": 52.1, "shop": 52.05, "bar": 52.2}


def stay(place, start, end, silent=None, **more):
    row = {"object_id": "a", "start_time": at(60 * start), "end_time": at(60 * end), "lon": 5.0, "lat": LATS[place]}
    gap = dict(zip(("gap_start", "gap_end"), [at(60 * hour) for hour in silent] if silent else [None] * 2, strict=True))
    gap_s = 3600.0 * (silent[1] - silent[0]) if silent else 0.0
    return row | gap | {"tile_id": place, "linked": True, "points": 50, "basis": "observed", "gap_s": gap_s} | more


def trip(start, end, **more):
    row = {"object_id": "a", "start_time": at(60 * start), "end_time": at(60 * end), "mode": "bike", "distance_m": 9.0}
    return row | {"gap_s": 0.0, "from_stay": True, "to_stay": True, "basis": "observed", "start_error_s": 0.0} | more


def table_of(stays):
    rows = pa.Table.from_pylist(stays)
    return keys.with_columns(rows, **{name: rows[name].cast(keys.INSTANT) for name in ("gap_start", "gap_end")})


def found(stays, trips=(), zone="UTC"):
    """The hours tracked, the parts of trips, and the days' labels."""
    stays = table_of(stays)
    places, row = find_places(stays, 100, zone)
    diary = keep_diary(stays, row, pa.Table.from_pylist(list(trips), TRIPS), zone, 400)
    spans, made = tracked_parts(diary).to_pandas(), trip_parts(diary, stays["tile_id"], places["role"].take(row))
    hours = (spans["until_s"] - spans["from_s"]).sum() / 3600
    return hours, made.to_pandas(), daily_motifs(diary)["label"].to_pylist()


def test_a_flat_battery_is_no_day_at_home_but_a_sleeping_phones_weekend_is():
    assert found([stay("home", 0, 48, silent=(7, 21))])[::2] == (34, ["A"])
    assert found([stay("home", 0, 48, silent=(18.5, 31.5))])[::2] == (48, ["A", "A"])
    day = [stay("home", 0, 27, silent=(0.1, 23))]
    assert found(day, [trip(-1, 0, from_stay=False)])[::2] == (27, ["A"])
    assert found(day, [trip(-1, 0, from_stay=False, basis="inferred")])[2] == []
    assert found([stay("home", 0, 56, silent=(0.1, 55))], [trip(-1, 0, from_stay=False)])[2] == []
    assert found([stay("home", 0, 56, silent=(5, 56))], [trip(56, 57, to_stay=False)])[0] == 56


def test_a_stay_that_is_seen_once_a_day_is_not_tracked():
    assert found([stay("home", 12, 84, silent=(12, 36), gap_s=72 * 3600.0, points=4)])[0] == 0


def test_a_trip_within_a_silence_is_spread_over_it_unless_that_could_hide_an_outing():
    hidden = trip(23.75, 24.25, basis="inferred", start_error_s=1.75 * 3600)
    hours, made, _ = found([stay("work", 9, 22), stay("home", 26, 30)], [hidden])
    assert hours == 21
    assert made[["from_s", "until_s"]].to_numpy().tolist() == [[22 * 3600, 86400], [0, 5400]]
    assert list(made["per_s"] * (made["until_s"] - made["from_s"])) == pytest.approx([4 / 7, 3 / 7])
    ends = [stay("home", 0, 8), stay("work", 20, 22)]
    hours, made, _ = found(ends, [trip(13.75, 14.25, basis="inferred", start_error_s=5.75 * 3600)])
    assert (hours, len(made)) == (10, 0)
    assert len(found(ends, [trip(8, 20, mode="air", gap_s=43200.0)])[1]) == 1
    published = [own | {"basis": None} for own in ends]
    assert len(found(published, [trip(8, 20, gap_s=43000.0)])[1]) == 0
    assert len(found(published, [trip(8, 20)])[1]) == 1


def test_the_pieces_of_a_trip_are_one_and_an_unlinked_stay_has_none():
    pieces = [trip(8, 8.2, to_stay=False), trip(8.7, 9, from_stay=False, mode="motor", distance_m=99.0)]
    made = found([stay("home", 0, 8), stay("work", 9, 17), stay("home", 18, 24, linked=False)], pieces)[1]
    assert made[["from_s", "mode", "origin", "destination"]].to_numpy().tolist() == [[28800, "motor", "home", "work"]]


def test_a_date_has_24_hours_when_the_clocks_change():
    for first, last in (("03-28T23:00", "03-29T22:00"), ("10-24T22:00", "10-25T23:00")):
        start, end = times(f"2026-{first}Z", f"2026-{last}Z").to_pylist()
        assert found([stay("home", 0, 0, start_time=start, end_time=end)], zone="Europe/Amsterdam")[0] == 24


def test_purposes_and_motifs_take_a_change_of_place_without_a_trip_for_none():
    stays = [stay("home", -24, 7), stay("garden", 7.1, 8), stay("work", 9, 17), stay("shop", 17.5, 18)]
    stays += [stay("home", 19, 32), stay("work", 33, 41)]
    _, made, labels = found(stays)
    assert list(made["purpose"]) == ["home_work", "not_home", "home_other", "home_work"]
    assert labels == ["A", "ABCA"]
    assert set(found(stays[1:4])[1]["purpose"]) == {"unknown"}


def test_a_day_that_is_cut_short_or_broken_has_no_motif():
    assert found([stay("home", 0, 8), stay("work", 9, 21)])[2] == []
    assert found([stay("home", 0, 8), stay("work", 9, 28)])[2] == ["AB"]
    assert found([stay("home", 0, 8), stay("work", 9, 28, linked=False)])[2] == []


@pytest.mark.parametrize(
    ("walks", "label"),
    [("h hh", "A"), ("hwh hwhwh hwhw", "ABA"), ("hwsh", "ABCA"), ("hwhsh hwswh", "ABACA"), ("hws", "ABC")],
)
def test_known_labels(walks, label):
    assert {label_of(list(map(ord, walk))) for walk in walks.split()} == {label}
    assert label_of(range(14)) == "other"


def network(walk):
    """The least of its lists of links, over all ways to number the places."""
    places = set(walk)
    numberings = (dict(zip(places, order, strict=True)) for order in permutations(range(len(places))))
    return min(sorted({(own[a], own[b]) for a, b in pairwise(walk) if a != b}) for own in numberings)


@given(st.lists(st.integers(0, 4), min_size=1, max_size=10))
def test_a_label_draws_its_network_and_depends_on_nothing_else(walk):
    label = label_of(walk)
    assert network(label) == network(walk)
    assert label_of(list(map(ord, label))) == label
    if walk[0] == walk[-1]:
        assert label_of(walk[1:] + walk[1:2] or walk) == label


@pytest.mark.parametrize(
    ("stays", "expected"),
    [
        ([("home", 18, 32), ("home", 42, 56)], [("home", 2, True)]),
        ([("home", 0, 48)], [("home", 2, True)]),
        ([("home", 3, 3), ("home", 28, 28)], [("home", 2, True)]),
        ([("home", 8, 16), ("home", 20, 44)], [(None, 1, True)]),
        ([("home", 8, 23), ("home", 32, 47)], [(None, 0, True)]),
        ([("bar", 18, 25), ("bar", 42, 49.5), ("home", 50, 54)], [("work", 0, False), (None, 1, True)]),
    ],
)
def test_a_home_rests_on_two_nights(stays, expected):
    places = wt.Stays.from_points(table_of([stay(*own) for own in stays])).places().to_arrow()
    assert [(own["role"], own["nights"], own["likely_home"]) for own in places.to_pylist()] == expected


def test_a_shared_trip_need_not_touch_its_stays_and_hides_an_unconfirmed_home():
    visits = find_visits(table_of([stay("home", 0, 7), stay("work", 10, 17)]), 100, "UTC")
    trips = pa.Table.from_pylist([trip(8, 9), trip(17, 18, to_stay=False)], TRIPS)
    [row] = coarse_trips(visits, trips, "UTC", 500, 2000).to_pylist()
    assert (row["hour"], row["origin_cell_m"], row["destination_cell_m"]) == (8, 2000, 500)
    assert visits["role"].null_count == 2


def test_the_library_ranks_daily_motifs():
    rows = table_of([stay("home", 0, 32), stay("work", 33, 41), stay("home", 42, 75)])
    ranking = wt.Stays.from_points(rows).daily_motifs().ranking().to_pandas()
    assert dict(zip(ranking["label"], ranking["count"], strict=True)) == {"A": 2, "ABA": 1}
    assert wt.Stays.from_points(rows.slice(0, 0)).daily_motifs().count() == 0
    np.testing.assert_allclose(ranking["share"], [2 / 3, 1 / 3])
