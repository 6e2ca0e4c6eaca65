"""Silences and jumps: what is a stay, what is a trip, and what is neither."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wayline.trajectories as wt
from benchmarks.degrading import phone_harms
from tests.shared_data import shared
from tests.trajectories.journeys import DEGREE_M, phone, seconds_of
from wayline import keys
from wayline.trajectories.stays.scan import Step, scan, scan_whole

HOUR = 3600
WORKDAY = [(2 * HOUR, 0), (900, 10), (8 * HOUR, 0), (900, -10), (2 * HOUR, 0)]
TO_THE_PLANE = [(HOUR, 0), (300, 8)]


def found(points, rule=None):
    points = points if isinstance(points, wt.Instants) else wt.Instants.from_points(points, timezone="Europe/Berlin")
    tables = [own(rule or wt.StayRule()).to_pandas() for own in (points.stays, points.trips, points.legs)]
    return [own.assign(seconds=(own["end_time"] - own["start_time"]).dt.total_seconds()) for own in tables]


def case(name):
    return wt.Instants.from_points(shared(f"../cases/{name}"), timezone="Europe/Berlin")


def without(points, first_s, last_s):
    seconds = seconds_of(points["time"])
    return points[(seconds <= first_s) | (seconds >= last_s)]


def moved(points, first_s, last_s, lat):
    seconds = seconds_of(points["time"])
    return points.assign(lat=points["lat"].mask((seconds > first_s) & (seconds < last_s), lat))


def assert_lawful(stays, trips, legs):
    for spans in (pd.concat([stays, trips]), legs):
        spans = spans.sort_values(["object_id", "start_time", "end_time"])
        assert not (spans["start_time"] < spans.groupby("object_id")["end_time"].shift()).any()
    assert (legs["distance_m"] > 0).all()
    assert (legs["distance_m"] <= legs["mode"].map(wt.ModeRule().limits_mps) * legs["seconds"]).all()


def test_a_phone_that_sleeps_when_still_has_its_stays_and_short_trips():
    points = case("phone-sleeps-when-still/points.csv")
    stays, trips, _ = found(points)
    assert list(trips["seconds"]) == pytest.approx([620] * 6, abs=30)
    assert (list(stays["basis"]), set(trips["basis"])) == (["inferred"] * 5, {"observed"})
    [home] = points.stays().places().to_pandas().query("role == 'home'")[["lat", "lon"]].to_numpy()
    assert list(home) == pytest.approx([52.09, 5.12], abs=1e-4)


def test_long_silent_nights_make_a_home_and_whole_days():
    stays = case("long-night-no-home/points.csv").stays()
    moves = stays.tessellate(wt.H3(8)).moves()
    assert (moves.count(), list(moves.motifs().to_pandas()["label"])) == (10, ["ABA"] * 5)
    assert list(stays.places().to_pandas().query("role == 'home'")["lon"]) == pytest.approx([5.12])


def test_a_silent_weekend_is_a_stay_unless_a_shorter_gap_is_asked_for():
    points = without(phone([(900, 10), (64 * HOUR, 0), (900, 10)], 30), 900, 64 * HOUR + 930)
    assert list(found(points)[0]["seconds"]) == pytest.approx([64 * HOUR], abs=60)
    assert found(points, wt.StayRule(max_gap_minutes=720))[0].empty


def test_two_check_ins_days_apart_are_no_long_stay():
    points = phone([(6 * 86400, 0)], 2 * 86400)
    assert found(points)[0]["seconds"].max() <= 1200


def test_a_move_between_two_pings_is_short_and_may_lie_anywhere_between_them():
    stays, trips, _ = found(case("sparse-pings-hour/points.csv"))
    assert trips[["mode", "basis"]].to_numpy().tolist() == [["unknown", "inferred"]] * 2
    assert trips["seconds"].max() < 1800
    error = pd.to_timedelta(trips["start_error_s"], "s")
    assert list(trips["start_time"] - error) == list(stays["end_time"][:2])
    assert list(trips["end_time"] + error) == list(stays["start_time"][1:])


def test_a_phone_that_is_found_elsewhere_days_later_made_no_trip():
    stays, trips, _ = found(without(phone([(HOUR, 0), (48 * HOUR, 0.2), (HOUR, 0)], 60), HOUR, 49 * HOUR))
    assert (list(stays["linked"]), len(trips)) == ([False, False], 0)


@pytest.mark.parametrize("name", ["flight-11h", "flight-12h30"])
def test_a_long_flight_is_one_trip_by_air(name):
    _, trips, _ = found(pd.read_csv(shared(f"../cases/flight-over-12h/people/{name}/track.csv")).assign(id=name))
    assert list(trips["mode"]) == ["motor", "air", "motor"]


@pytest.mark.parametrize("cached_s", [0, 120, 2400])
def test_a_fix_that_is_cached_through_a_flight_does_not_hide_it(cached_s):
    points = phone([*TO_THE_PLANE, (3 * HOUR, 200), (2 * HOUR, 0)], 30)
    landed_s = 4 * HOUR + 300
    points = moved(without(points, HOUR + 300, landed_s), landed_s - 1, landed_s + cached_s, 52 + 2400 / DEGREE_M)
    stays, trips, legs = found(points)
    assert (len(stays), list(trips["mode"]), list(legs["mode"])) == (2, ["air"], ["motor", "air"])


def test_a_router_with_an_old_address_is_no_travel():
    points = case("wifi-jump-is-a-trip/points.csv")
    stays, trips, _ = found(points)
    assert (len(stays), len(trips)) == (1, 0)
    assert points.coverage().to_pandas()[["distance_m", "radius_of_gyration_m"]].to_numpy().tolist() == [[0, 0]]


@pytest.mark.parametrize("away_m", [3000, 365_000])
@pytest.mark.parametrize("burst_s", [(3 * HOUR, 3 * HOUR + 60), (3 * HOUR, 9 * HOUR), (2 * HOUR + 200, 2 * HOUR + 500)])
def test_a_jump_changes_nothing_however_long_it_lasts(burst_s, away_m):
    stays, trips, _ = found(moved(phone(WORKDAY, 20), *burst_s, 52 - away_m / DEGREE_M))
    assert (len(stays), list(trips["distance_m"])) == (3, pytest.approx([9000, 9000], rel=0.02))


@pytest.mark.parametrize(("speed", "sleeps"), [(10, False), (10, True), (1.4, False)])
def test_a_second_device_without_a_name_is_no_travel(speed, sleeps):
    points = phone([(2 * HOUR, 0), (900, speed), (8 * HOUR, 0), (900, -speed), (2 * HOUR, 0)], 30)
    points = without(points, 2 * HOUR + 1200, 10 * HOUR + 930) if sleeps else points
    stays, trips, _ = found(pd.concat([points, phone([(12 * HOUR + 1800, 0)], 173, start="2026-03-02 06:00:07")]))
    assert (len(stays), list(trips["distance_m"])) == (3, pytest.approx([900 * speed] * 2, rel=0.25))


@pytest.mark.parametrize("sleeps", [False, True])
@pytest.mark.parametrize("start_s", range(0, 60, 12))
def test_a_fast_drive_out_and_back_has_its_stay_at_the_far_end(start_s, sleeps):
    points = phone([(HOUR + start_s, 0), (400, 25), (3 * HOUR + 2 * start_s, 0), (400, -25), (HOUR, 0)], 60)
    stays = found(without(points, HOUR + 560, 4 * HOUR + 300) if sleeps else points)[0]
    assert list((stays["lat"] - 52) * DEGREE_M) == pytest.approx([0, 10_000, 0], abs=20)


@pytest.mark.parametrize("is_frozen", [False, True])
@pytest.mark.parametrize("ride_s", [250, 1700])
def test_a_metro_ride_without_fresh_fixes_is_one_trip_and_leaves_the_day_at_work(ride_s, is_frozen):
    out = [(300, 1.4), (ride_s, 9), (40, 1.4)]
    parts = [(HOUR, 0), *out, (8 * HOUR, 0), *((seconds, -speed) for seconds, speed in out[::-1]), (HOUR, 0)]
    points = phone(parts, 10)
    for down_s in (HOUR + 300, 9 * HOUR + ride_s + 380):
        is_below = (points.index > down_s // 10) & (points.index < (down_s + ride_s) // 10)
        points.loc[is_below, ["lon", "lat"]] = (
            points.loc[down_s // 10, ["lon", "lat"]].to_numpy() if is_frozen else np.nan
        )
    stays, trips, _ = found(points.dropna())
    assert (len(stays), list(trips["mode"])) == (3, ["motor", "motor"])
    assert list(trips["seconds"]) == pytest.approx([ride_s + 340] * 2, abs=60)


def test_a_short_drive_between_two_fixes_leaves_the_day_at_work():
    points = phone([(HOUR + 20, 0), (70, 8), (8 * HOUR, 0), (70, -8), (HOUR, 0)], 10)
    seconds = seconds_of(points["time"])
    points = points[(seconds % 120 == 0) | np.isin(seconds, np.array([20, 90, 8 * HOUR + 90, 8 * HOUR + 160]) + HOUR)]
    assert len(found(points)[0]) == 3


def test_a_noisy_phone_that_lies_still_goes_nowhere():
    stays, trips, _ = found(phone([(12 * HOUR, 0)], 10, noise_m=60))
    assert (len(stays), len(trips)) == (1, 0)


def test_a_phone_that_dies_on_the_road_has_no_stay_there():
    points = without(phone([(HOUR, 0), (600, 12), (8 * HOUR, 0)], 10), HOUR + 450, 8 * HOUR)
    assert list((found(points)[0]["lat"] - 52) * DEGREE_M) == pytest.approx([0, 7200], abs=20)


def test_a_long_silent_drive_takes_its_time_and_might_be_a_flight():
    _, trips, _ = found(without(phone([(HOUR, 0), (7 * HOUR, 24), (HOUR, 0)], 60), HOUR, 8 * HOUR))
    assert trips[["mode", "seconds"]].to_numpy().tolist() == [["unknown", pytest.approx(7 * HOUR, rel=0.05)]]


def test_an_errand_that_hourly_fixes_see_once_is_a_stay():
    stays, trips, _ = found(moved(phone([(6 * HOUR, 0)], HOUR), 2 * HOUR, 4 * HOUR, 52.02))
    assert (len(stays), len(trips), stays["seconds"].min()) == (3, 2, 1200)


def test_real_sleeping_phones_have_about_the_trips_of_their_own_app():
    points = wt.Instants.from_points(shared("sao-paulo/points.csv.gz"), timezone="America/Sao_Paulo").clean()
    stays, trips, legs = found(points)
    theirs = pd.read_csv(shared("sao-paulo/emission_trips.csv"))
    assert (trips["distance_m"] > 500).sum() == pytest.approx((theirs["distance_m"] > 500).sum(), rel=0.15)
    assert ((trips["distance_m"] < 100_000) & (trips["seconds"] > 3 * HOUR)).mean() <= 0.02
    assert_lawful(stays, trips, legs)


HARMS = [own.harms for own in phone_harms.cases() if "named" not in own.name]
_part = st.tuples(st.sampled_from([90, 600, 1500, 9000, 50_000]), st.sampled_from([0, 0, 0, 1.4, -1.4, 5, -15, 60]))


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(_part, min_size=2, max_size=9), st.lists(st.sampled_from(HARMS), max_size=3), st.integers(0, 99))
def test_harmed_fixes_break_no_law_and_give_the_same_stays_in_steps(parts, harms, seed):
    random = np.random.default_rng(seed)
    points = phone([(seconds, speed * (seconds < 10_000)) for seconds, speed in parts], 45, seed=seed)
    for harm in (harm for own in harms for harm in own):
        points = harm(points, random).reset_index(drop=True)
    points = wt.Instants.from_points(points.assign(accuracy=random.choice([5.0, 5, 60, 900], len(points))))
    rule, rows = wt.StayRule(min_minutes=random.choice([0, 20, 20])), points.to_arrow()
    assert_lawful(*found(points, rule))

    time, carry, steps = keys.integers(rows["time"]), None, []
    ends = [*np.sort(random.integers(time[0], time[-1] + 1, 6)), time[-1] + 1]
    for number, (first, end) in enumerate(zip([0, *ends], ends, strict=False), 1):
        spans = [Step(end), *[Step(np.inf, unknown=True)] * (number == len(ends))]
        steps.append(scan(rows.filter((time >= first) & (time < end)), carry, spans, rule, True))
        carry = steps[-1].carry
    for name in ("stays", "journeys"):
        joined, whole = (
            pa.concat_tables(getattr(own, name) for own in steps),
            getattr(scan_whole(rows, rule, True), name),
        )
        assert joined.drop_columns("step").to_pylist() == whole.drop_columns("step").to_pylist()
