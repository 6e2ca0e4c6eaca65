"""The stay scan: named cases, a plain reference, and stopping and going on at any step."""

from itertools import groupby
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from wayline import keys
from wayline.geodesy import distance_m
from wayline.trajectories.stays.reach import MINUTE_US
from wayline.trajectories.stays.rule import StayRule
from wayline.trajectories.stays.scan import Step, find_stays, scan
from wayline.trajectories.stays.scan_kernel import FEW

A, B = 0.0, 0.1
PUBLISHED = StayRule(method="published")
SKMOB = StayRule(convention="scikit-mobility")


def trace(*fixes):
    minutes, lon = np.array(fixes, float).reshape(-1, 2).T
    time = keys.instants((minutes * MINUTE_US).astype(np.int64))
    return pa.table({"object_id": pa.array(["a"] * len(lon), "string"), "time": time, "lon": lon, "lat": lon * 0})


def spans(stays):
    return list(zip(*(keys.integers(stays[end]) / MINUTE_US for end in ("start_time", "end_time")), strict=True))


@pytest.mark.parametrize(
    ("fixes", "expected"),
    [
        ([(0, B), (5, A), (20, A), (35, A)], [(5, 35)]),
        ([(600, A), (615, A), (630, A), (675, B)], [(600, 630)]),
        ([(0, A), (4320, A), (4321, A), (4322, A)], []),
        ([(0, A), (30, A), (900, B)], [(0, 30)]),
        ([(0, A), (10, A), (20, A), (21, B), (31, B), (41, B)], [(0, 20), (21, 41)]),
        ([], []),
    ],
    ids=["ends in place", "far fix later", "three silent days", "gap then far", "two in a row", "nothing"],
)
def test_named_cases(fixes, expected):
    assert spans(find_stays(trace(*fixes), PUBLISHED)) == expected


def test_scikit_mobilitys_convention_ends_at_the_first_fix_outside():
    assert spans(find_stays(trace((0, A), (10, A), (20, B), (30, B), (41, A)), SKMOB)) == [(20, 41)]


@pytest.mark.parametrize("rule", [PUBLISHED, SKMOB])
def test_a_stay_on_the_antimeridian_lies_there(rule):
    [stay] = find_stays(trace((0, 179.9999), (15, -179.9999), (30, 179.9999)), rule).to_pylist()
    assert abs(stay["lon"]) > 179.9998
    assert stay["provisional"]


def wandering(seed, objects=6, fixes=400):
    random = np.random.default_rng(seed)
    minutes = random.choice([1, 7, 25, 800, 2000], (objects, fixes), p=[0.4, 0.4, 0.17, 0.02, 0.01]).cumsum(axis=1)
    hops = random.normal(0, 1, (2, objects, fixes)) * random.choice([0.0003, 0.01], (objects, fixes), p=[0.85, 0.15])
    lon, lat = hops.cumsum(axis=2).reshape(2, -1)
    time = keys.instants((minutes.ravel() * MINUTE_US).astype(np.int64))
    table = pa.table(
        {"object_id": np.repeat(np.arange(objects), fixes).astype(str), "time": time, "lon": lon, "lat": lat + 52}
    )
    return table.take(random.permutation(len(table)))


def plain_stays(points, rule):
    skmob, found = rule.convention == "scikit-mobility", []
    rows = sorted(
        zip(
            points["object_id"].to_pylist(),
            keys.integers(points["time"]) / MINUTE_US,
            *(keys.floats(points[c]) for c in ("lon", "lat")),
            strict=True,
        )
    )
    for name, group in groupby(rows, lambda row: row[0]):
        fixes, i, linked = [row[1:] for row in group], 0, False
        while i < len(fixes):
            j = i + 1
            while (
                j < len(fixes)
                and fixes[j][0] - fixes[j - 1][0] <= rule.max_gap_minutes
                and distance_m(*fixes[i][1:], *fixes[j][1:]) <= rule.radius_m
            ):
                j += 1
            left = j < len(fixes) and fixes[j][0] - fixes[j - 1][0] <= rule.max_gap_minutes
            start, end = fixes[i][0], fixes[j if skmob and left else j - 1][0]
            if end - start > rule.min_minutes or (end - start == rule.min_minutes and not skmob):
                own = fixes[i : j - 1 if skmob and not left else j]
                found.append((name, start, end, j - i, linked, (median if skmob else np.mean)([fix[1] for fix in own])))
                linked = True
            i, linked = j, linked and left
    return found


@pytest.mark.parametrize("rule", [PUBLISHED, SKMOB, StayRule(60, 7, 25, method="published")])
@pytest.mark.parametrize("seed", range(3))
def test_the_kernel_equals_a_plain_scan(seed, rule):
    points = wandering(seed)
    stays, expected = find_stays(points, rule), plain_stays(points, rule)
    rows = zip(stays.to_pylist(), spans(stays), strict=True)
    assert [(row["object_id"], *span, row["points"], row["linked"]) for row, span in rows] == [
        row[:5] for row in expected
    ]
    assert len(expected) > 100
    np.testing.assert_allclose(stays["lon"], [row[5] for row in expected], atol=1e-7)


@pytest.mark.parametrize("count", [2, 5, FEW, FEW + 1, 1000])
@pytest.mark.parametrize("meridian", [5, 180])
def test_by_scikit_mobilitys_convention_a_stay_lies_at_the_median_of_each_axis(count, meridian):
    east, lat = np.random.default_rng(count).uniform(-3e-4, 3e-4, (2, count)).round(5) + np.c_[[meridian, 52]]
    lon = np.where(east > 180, east - 360, east)
    points = trace(*zip(30 * np.arange(count + 1), [*lon, 0], strict=True))
    [stay] = find_stays(keys.with_columns(points, lat=[*lat, 0]), SKMOB).to_pylist()
    assert (stay["lon"] % 360, stay["lat"]) == (pytest.approx(median(east), abs=1e-12), median(lat))


def as_given(points, in_tiles):
    stays = find_stays(points, PUBLISHED).rename_columns({"start_time": "time"})
    tile = pc.round(pc.multiply(stays["lon"], 50)).cast("string") if in_tiles else pa.nulls(len(stays), "string")
    return stays.append_column("tile_id", tile)


@pytest.mark.parametrize("kind", ["wayline", "scikit-mobility", "stays", "stays in tiles"])
def test_going_on_from_a_carry_changes_no_bit(kind):
    rows, rule = (
        wandering(9),
        StayRule(max_gap_minutes=1500, convention=kind if kind == "scikit-mobility" else "wayline"),
    )
    rows = as_given(rows, "tiles" in kind) if "stays" in kind else rows
    day = keys.integers(rows["time"]) // (1440 * MINUTE_US)
    steps = [*(Step((n + 1) * 1440 * MINUTE_US) for n in range(int(day.max()) + 1)), Step(np.inf, unknown=True)]
    carry, parts = None, []
    for n, step in enumerate(steps):
        scanned = scan(rows.filter(day == n), carry, [step], rule)
        carry = scanned.carry
        parts.append(scanned.stays.drop_columns("step"))
    whole = scan(rows, None, steps, rule).stays.drop_columns("step")
    assert pa.concat_tables(parts).sort_by([("object_id", "ascending"), ("start_time", "ascending")]) == whole
    assert whole["left_time"].null_count < len(whole) / 2
    assert (whole["left_tile"].null_count < len(whole)) == ("tiles" in kind)
