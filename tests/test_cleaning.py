import math
from datetime import date

import pytest

from tests.transit.generated import raw_rows
from tests.transit.small_town import ping, pings_at, reasons
from wayline.cleaning import Reason, row_faults, screen

FAR = (0, 40_000)


def outcomes(records):
    rows = raw_rows(records)
    faults = row_faults(rows, "vehicle_id", Reason.MISSING_VEHICLE)
    screened = screen(rows, faults, "vehicle_id", ("lat", "lon", "source_row"), 50)
    found = reasons(screened.reason)
    assert {found[row] for row in screened.kept} <= {"kept"}
    return found


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"malformed": True, "time": None}, "malformed_row"),
        ({"time": None, "stray": True}, "missing_time"),
        ({"stray": True}, "outside_period"),
        ({"vehicle_id": None}, "missing_vehicle"),
        ({"lat": None}, "missing_position"),
        ({"lon": math.nan}, "missing_position"),
        ({"lon": 0, "lat": 0}, "impossible_position"),
        ({"lat": 90.1}, "impossible_position"),
        ({"lon": -math.inf}, "impossible_position"),
        ({"lat": 34.36}, "jump"),
    ],
)
def test_a_bad_row_is_rejected_and_its_neighbours_kept(change, reason):
    assert outcomes([ping(0, 0), ping(10, 50, **change), ping(20, 100)]) == ["kept", reason, "kept"]


@pytest.mark.parametrize("origin", [(0, 51.5), (32.5, 0), (179.9999, 0)])
def test_greenwich_the_equator_and_the_antimeridian_are_ordinary_places(origin):
    assert outcomes(pings_at([(0, 0), (50, 0), (100, 0)], origin=origin)) == ["kept"] * 3


@pytest.mark.parametrize(
    "pattern", ["x..", "..x", "xxx....", "....xxx", ".x........", "........x.", "..........xxxxxx..........", ".x.x.x."]
)
def test_stray_fixes_are_jumps_wherever_they_fall(pattern):
    records = pings_at([FAR if mark == "x" else (50 * i, 0) for i, mark in enumerate(pattern)])
    expected = ["jump" if mark == "x" else "kept" for mark in pattern]
    assert outcomes(records) == expected
    assert outcomes(records[::-1]) == expected[::-1]


@pytest.mark.parametrize(("before", "after"), [(4, 4), (30, 4), (4, 30)])
def test_an_object_that_stays_at_the_new_place_has_moved(before, after):
    assert set(outcomes(pings_at([(0, 0)] * before + [FAR] * after))) == {"kept"}


def test_speed_is_not_judged_across_a_silence_between_objects_or_between_dates():
    here = pings_at([(0, 0)] * 3)
    for there in (
        ping(1821, 0, 900_000),
        ping(25, *FAR, vehicle_id="other"),
        ping(25, *FAR, date=date(2026, 3, 3)),
    ):
        assert outcomes([*here, there]) == ["kept"] * 4


def test_a_faulty_copy_does_not_displace_a_sound_one():
    assert outcomes([ping(0, 0, lon=0, lat=0), ping(0, 0)]) == ["impossible_position", "kept"]


def test_rows_of_another_date_win_duplicates_but_are_not_kept_and_cause_no_jump():
    others = [ping(second, 0, -40_000, of_other_date=True) for second in (0, 10, 20)]
    rows = raw_rows([ping(0, 0), ping(30, 0), *others])
    screened = screen(rows, row_faults(rows, "vehicle_id", Reason.MISSING_VEHICLE), "vehicle_id", ["lat"], 50)
    assert reasons(screened.reason[:2]) == ["duplicate", "kept"]
    assert list(screened.kept) == [1]


def test_no_rows_and_no_sound_rows():
    assert outcomes([]) == []
    assert outcomes([ping(0, 0, vehicle_id=None)] * 2) == ["missing_vehicle"] * 2
