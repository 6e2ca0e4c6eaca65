"""The robust method: stray fixes, accuracy, the ends of a stay, and steps that join up."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import wayline.trajectories as wt
from tests.shared_data import shared
from tests.trajectories.journeys import DEGREE_M, phone, seconds_of
from wayline import keys
from wayline.trajectories.stays.scan import Step, scan, scan_whole
from wayline.trajectories.stays.stray_fixes import are_sound
from wayline.trajectories.stays.trace import Trace

ROBUST = wt.StayRule(method="robust")
seeded = settings(derandomize=True, deadline=None, max_examples=150)
_burst = st.tuples(st.floats(0, 1), st.integers(1, 3), st.floats(300, 30_000), st.sampled_from([-1, 1]))
"""Its place in the trace, its fixes, and how far to the west or east it lies. The trace runs north and south."""
_part = st.tuples(st.integers(60, 5000), st.sampled_from([0, 0, 1.4, -1.4, 5, -15]))


def stays_of(points, rule=ROBUST):
    return wt.Instants.from_points(points).stays(rule).to_pandas()


@pytest.mark.parametrize("case", ["stray-fixes/points.csv", "phone-timeline/Timeline.json"])
def test_a_day_at_work_is_three_stays_and_two_moves(case):
    stays = wt.Instants.from_points(shared(f"../cases/{case}")).stays(ROBUST)
    found, moves = stays.to_pandas(), stays.tessellate(wt.H3(8)).moves().to_pandas()
    assert (set(found.groupby("object_id").size()), set(moves.groupby("object_id").size())) == ({3}, {2})
    late = found.groupby("object_id")["start_time"].nth(1) - pd.Timestamp("2026-02-16T08:30+01:00")
    assert late.dt.total_seconds().abs().max() <= 60


@pytest.mark.parametrize("every_s", [1, 10, 60])
def test_a_stay_starts_and_ends_where_the_walk_does(every_s):
    stays = stays_of(phone(every_s=every_s))
    assert seconds_of(stays["start_time"]) == pytest.approx([0, 5040, 13440], abs=60)
    assert seconds_of(stays["end_time"]) == pytest.approx([3600, 12240, 17040], abs=60)


def has_a_burst(points):
    """Whether the trace has an errand of so few fixes that it looks stray itself."""
    places, time = np.outer(points["lat"] * DEGREE_M, [1.0, 0, 0]), seconds_of(points["time"]) * 1e6
    return not are_sound(Trace(time, places, np.zeros(len(time)), 200.0, 1200e6), np.array([0, len(time)])).all()


@seeded
@given(st.lists(_part, min_size=1, max_size=8), st.sampled_from([10, 60, 300]), st.lists(_burst, max_size=12))
def test_stray_fixes_change_no_stay_by_over_two_fixes(parts, every_s, bursts):
    points = phone([(1800, 0), *parts, (1800, 0)], every_s)
    assume(not has_a_burst(points))
    rows, strays = {}, []
    for share, *burst in bursts:
        rows[int(share * (len(points) - 2))] = burst
    for row, (count, away_m, side) in rows.items():
        near = points.iloc[[row] * count]
        time = near["time"] + pd.to_timedelta(np.arange(count) + 1, "s")
        strays.append(near.assign(time=time, lon=near["lon"] + side * away_m / DEGREE_M / 0.62))
    clean, shaken = stays_of(points), stays_of(pd.concat([points, *strays]))
    assert len(shaken) == len(clean)
    for end in ("start_time", "end_time"):
        assert np.abs(seconds_of(shaken[end]) - seconds_of(clean[end])).max() <= 2 * every_s


def test_a_poor_fix_neither_ends_a_stay_nor_moves_it():
    points = phone([(7200, 0)], 60).assign(accuracy=8.0)
    points.loc[40:70, ["lat", "accuracy"]] = 52 + 700 / DEGREE_M, 900
    [lat] = stays_of(points)["lat"]
    assert abs(lat - 52) * DEGREE_M < 3
    assert len(stays_of(points, wt.StayRule(method="published"))) == 3


@seeded
@given(
    st.lists(_part, min_size=1, max_size=10),
    st.sampled_from(["robust", "published"]),
    st.lists(st.floats(0, 1), min_size=1, max_size=6),
    st.integers(0, 9),
)
def test_a_scan_in_parts_equals_one_of_the_whole(parts, method, cuts, seed):
    points, rule, random = (
        phone(parts, 30, seed=seed),
        wt.StayRule(method=method, max_gap_minutes=30),
        np.random.default_rng(seed),
    )
    points.loc[random.random(len(points)) < 0.05, "lon"] += 0.02
    points = points[(points.index // 70 % 5 != 3) | (points.index < 2)]
    rows, carry, found = (
        pa.table(points.assign(accuracy_m=random.choice([5.0, 60], len(points))).to_dict("list")),
        None,
        [],
    )
    rows = rows.set_column(1, "time", rows["time"].cast(keys.INSTANT))
    time = keys.integers(rows["time"])
    ends = [*sorted(time[0] + int(cut * (time[-1] - time[0])) for cut in cuts), time[-1] + 1]
    for first, end in zip([0, *ends], ends, strict=False):
        steps = [Step(end), *[Step(np.inf, unknown=True)] * int(end == ends[-1])]
        found.append(scan(rows.filter((time >= first) & (time < end)), carry, steps, rule, True))
        carry = found[-1].carry
    whole = scan_whole(rows, rule, True)
    for name in ("stays", "journeys"):
        joined = pa.concat_tables(getattr(part, name) for part in found)
        assert joined.drop_columns("step").to_pylist() == getattr(whole, name).drop_columns("step").to_pylist()
