import os
import re
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import wayline.trajectories as wt
from tests.shared_data import ROOT
from tests.trajectories.tables import MOVE, rows_of, table, wanderers
from wayline.errors import InputError, SettingsError
from wayline.trajectories.library import rows
from wayline.trajectories.library.rows import BLOCK_ROWS

POINT = ("object_id", "time", "lon", "lat")
STAY = ("object_id", "start_time", "end_time", "tile_id")


def python(*arguments, cwd):
    env = os.environ | {"PYTHONPATH": str(ROOT / "tasks")}
    return subprocess.run([sys.executable, *arguments], cwd=cwd, env=env, capture_output=True, text=True, check=False)


def test_the_example_in_the_docs_runs_without_spark(tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/reference/library.md").read_text(), re.DOTALL)[1]
    example = example.replace("$WAYLINE_HOME/demo/phones", "points.csv")
    wanderers().to_pandas().to_csv(tmp_path / "points.csv", index=False)
    before = "import sys, wayline.trajectories\nassert not {'numpy', 'pyarrow'} & set(sys.modules)\n"
    after = "assert flows['outflow'].sum() == moves.count() > 100\nassert 'pyspark' not in sys.modules\n"
    done = python("-c", before + example + after, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert re.search(r"label +count +objects +share +rank\n0 +AB", done.stdout)


def test_every_public_name_can_be_imported():
    assert [getattr(wt, name).__name__ for name in dir(wt)] == sorted(wt.__all__)


def test_pandas_with_other_names_integer_ids_and_local_times():
    local = pd.to_datetime(["2024-06-03 02:10", "2024-06-03 02:00", "2024-06-03 02:00"])
    frame = pd.DataFrame({"who": [7, 7, 7], "datetime": local, "lng": [5, 6, 4], "lat": [52, 52, 52]})
    points = wt.Instants.from_points(frame, columns={"object_id": "who"}, timezone="Europe/Amsterdam")
    assert rows_of(points, *POINT) == [("7", 0, 4, 52), ("7", 10, 5, 52)]
    for naive in (frame, frame.astype({"datetime": str})):
        with pytest.raises(InputError, match="without an offset"):
            wt.Instants.from_points(naive, columns={"object_id": "who"})
    with pytest.raises(InputError, match=r"no column 'object_id'.*who, datetime"):
        wt.Instants.from_points(frame, timezone="UTC")
    with pytest.raises(SettingsError, match="our names"):
        wt.Instants.from_points(frame, columns={"who": "object_id"})


def test_a_track_is_named_by_its_path_within_the_source(tmp_path):
    for person in ("ann", "bob"):
        (tmp_path / person).mkdir()
        (tmp_path / person / "track.gpx").write_text(
            '<gpx><trkpt lat="52" lon="5"><time>2026-03-02T08:00:00Z</time></trkpt></gpx>'
        )
    for source, ids in ((tmp_path, ["ann/track", "bob/track"]), (tmp_path / "ann/track.gpx", ["track"])):
        assert list(wt.Instants.from_points(source).to_pandas()["object_id"]) == ids


def test_unusable_rows_are_an_error_unless_dropped():
    points = table(POINT, ("a", 0, 5.0, 52.0), ("a", 1, 5.0, 520.0))
    with pytest.raises(InputError, match=r"1 of 2 rows.*lat=520"):
        wt.Instants.from_points(points)
    assert wt.Instants.from_points(points, drop_invalid=True).count() == 1
    with pytest.raises(InputError, match="before the end of the previous stay"):
        wt.Stays.from_tiles(table(STAY, ("a", 0, 30, "p"), ("a", 20, 40, "q")))


def test_projected_and_own_point_types():
    @dataclass(frozen=True)
    class Microdegrees(wt.PointType):
        def to_lon_lat(self, *values):
            return values[0] / 1e6, values[1] / 1e6

    dutch = wt.Instants.from_points(
        table(("object_id", "time", "x", "y"), (1, 0, 155e3, 463e3)), wt.Projected("EPSG:28992")
    )
    scaled = wt.Instants.from_points(table(POINT, (1, 0, 5_387_200, 52_155_170)), Microdegrees())
    assert rows_of(dutch, "lon", "lat")[0] == pytest.approx(rows_of(scaled, "lon", "lat")[0], abs=1e-4)
    with pytest.raises(SettingsError, match="EPSG:0"):
        wt.Projected("EPSG:0")


def test_metrics_across_the_antimeridian():
    points = wt.Instants.from_points(table(POINT, ("a", 0, 179.9999, 0), ("a", 1, -179.9999, 0), ("b", 2, 0, 0)))
    (step,) = rows_of(points.metrics(), "duration_s", "distance_m", "speed_mps", "bearing_deg")
    assert step == pytest.approx((60, 22.239, 22.239 / 60, 90), abs=1e-3)
    assert points.radius_of_gyration().to_arrow()["radius_of_gyration_m"].to_pylist() == pytest.approx(
        [11.12, 0], abs=0.01
    )


def test_radius_of_gyration_about_the_mean_of_degrees():
    points = wt.Instants.from_points(table(POINT, ("a", 0, 0, 10), ("a", 1, 0, 11), ("a", 2, 0, 15)))
    expected = 6_371_000 * np.radians(np.std([10, 11, 15]))
    assert rows_of(points.radius_of_gyration("scikit-mobility"), "radius_of_gyration_m") == [pytest.approx((expected,))]


def test_no_move_or_merge_spans_a_silence_another_object_or_a_stay_outside():
    visits = [(0, 1), (20, 1), (40, 2), (60, None), (80, 2), (2000, 2), (2020, 1)]
    given = table(STAY, *(("a", start, start + 10, tile) for start, tile in visits), ("b", 2040, 2050, 2))
    stays = wt.Stays.from_tiles(given.to_pandas())
    assert rows_of(stays.merge(), "start_time", "end_time", "tile_id")[:5] == [
        (0, 30, "1"),
        (40, 50, "2"),
        (60, 70, None),
        (80, 90, "2"),
        (2000, 2010, "2"),
    ]
    expected = [("a", 30, 40, "1", "2"), ("a", 2010, 2020, "2", "1")]
    assert rows_of(stays.moves(), *MOVE) == rows_of(stays.merge().moves(), *MOVE) == expected
    assert stays.move_counts() == wt.MoveCounts(moves=2, silence=1, outside=2, same_tile=1)
    assert stays.outside() == 1


def test_stays_in_tiles():
    fixes = [(0, "p"), (20, "p"), (25, "q"), (30, "r"), (60, "r"), (900, "r"), (930, "r")]
    instants = wt.Instants.from_tiles(table(("object_id", "time", "tile_id"), *(("a", *fix) for fix in fixes)))
    assert rows_of(instants.stays(), "start_time", "end_time", "tile_id", "points", "linked") == [
        (0, 20, "p", 2, False),
        (30, 60, "r", 2, True),
        (900, 930, "r", 2, False),
    ]
    assert rows_of(instants.stays(wt.StayRule(convention="scikit-mobility")), "end_time") == [(25,), (60,), (930,)]
    assert rows_of(instants.moves(), "origin", "destination") == [("p", "q"), ("q", "r")]


def test_moves_as_stays_and_instants():
    trips = [("a", 0, 10, "p", "q"), ("a", 30, 40, "q", "r"), ("a", 50, 60, "r", "p"), ("a", 70, 80, "s", "p")]
    moves = wt.Moves.from_tiles(table(MOVE, *trips))
    assert rows_of(moves.stays().durations(), *STAY, "duration_s") == [
        ("a", 10, 30, "q", 1200),
        ("a", 40, 50, "r", 600),
    ]
    assert rows_of(moves.stays().moves(), *MOVE) == [trips[1]]
    assert rows_of(moves.stays().instants(), "time", "tile_id") == [(10, "q"), (30, "q"), (40, "r"), (50, "r")]
    assert "".join(moves.instants().to_pandas()["tile_id"]) == "pqqrrpsp"


def test_min_objects_and_rankings():
    trips = [("a", 0, "pq"), ("a", 60, "qp"), ("a", 1440, "pq"), ("a", 2880, "qp"), ("b", 0, "pq"), ("c", 0, "rr")]
    moves = wt.Moves.from_tiles(table(MOVE, *((owner, time, time + 5, *ends) for owner, time, ends in trips)))
    assert rows_of(moves.od_flows(window=None, min_objects=2), "origin", "outflow", "objects") == [("p", 3, 2)]
    ranking = moves.motifs().ranking()
    assert rows_of(ranking, *ranking.columns) == [("AB", 3, 2, 0.6, 1), ("AA", 1, 1, 0.2, 2), ("ABA", 1, 1, 0.2, 2)]
    own = moves.motifs().ranking_by_object()
    assert rows_of(own, *own.columns)[:3] == [("a", "AB", 2, 2 / 3, 1), ("a", "ABA", 1, 1 / 3, 2), ("b", "AB", 1, 1, 1)]
    with pytest.raises(SettingsError, match="`window`: 'day' is not a duration"):
        moves.od_flows(window="day")


def test_an_own_tessellation():
    class Bands(wt.Tessellation):
        def tile_ids(self, lon, lat):
            return np.floor(lat)

        def polygons(self, ids=None):
            return pa.table({"tile_id": pa.array([], pa.string()), "geom": pa.array([], pa.binary())})

    points = wt.Instants.from_points(table(POINT, ("a", 0, 0, 1.5), ("a", 1, 0, 2.5)))
    assert rows_of(points.moves().tessellate(Bands()), "origin", "destination") == [("1", "2")]


WRONG = {
    "points.stays().merge()": r"merge\(\) takes Stays\[Tile\], not Stays\[Point\]. Call tessellate\(\) first",
    "points.moves().od_flows()": r"takes Moves\[Tile\], not Moves\[Point\]",
    "points.tessellate(wt.H3(8)).tessellate(wt.H3(7))": r"takes Instants\[Point\], not Instants\[Tile\]",
    "points.tessellate(wt.H3(8)).moves().metrics()": r"takes Moves\[Point\]",
    "points.motifs()": r"motifs\(\) takes Moves, not Instants. Call moves\(\) first",
    "points.tessellate(8)": "takes a Tessellation",
}


@pytest.mark.parametrize(("call", "message"), WRONG.items())
def test_a_wrong_combination_is_an_error_when_run(call, message):
    with pytest.raises(TypeError, match=message):
        eval(call, {"wt": wt, "points": wt.Instants.from_points(wanderers(2, 20))})


@pytest.mark.services
@pytest.mark.long
def test_a_wrong_combination_is_a_type_error(tmp_path):
    right = [
        "import wayline.trajectories as wt",
        "points = wt.Instants.from_points('points.csv', timezone='UTC')",
        "points.stays().tessellate(wt.H3(8)).merge().moves().od_flows(window='1h')",
        "wt.Moves.from_tiles('moves.csv').stays().merge().moves().motifs().ranking()",
    ]
    (script := tmp_path / "script.py").write_text("\n".join([*right, *WRONG]))
    report = python("-m", "mypy", "--follow-imports=silent", str(script), cwd=ROOT).stdout
    lines = {int(line) for line in re.findall(r"script\.py:(\d+): error", report)}
    assert lines == set(range(len(right) + 1, len(right) + len(WRONG) + 1)), report


def test_the_size_of_blocks_changes_no_result(monkeypatch):
    def results():
        stays = wt.Instants.from_points(wanderers()).stays().tessellate(wt.H3(8))
        return [step.to_arrow() for step in (stays, stays.merge(), stays.instants(), stays.moves().motifs())]

    whole = results()
    monkeypatch.setattr(rows, "BLOCK_ROWS", 7)
    assert len(rows.blocks(whole[0])) > 3
    assert results() == whole


def test_rows_that_are_out_of_order_only_where_two_blocks_meet_are_sorted():
    seconds = np.arange(2 * BLOCK_ROWS + 5)
    seconds[[2 * BLOCK_ROWS - 1, 2 * BLOCK_ROWS]] += [1, -1]
    rows = pd.DataFrame(
        {"object_id": "a", "time": pd.to_datetime(seconds, unit="s", utc=True), "lon": 5.0, "lat": 52.0}
    )
    assert wt.Instants.from_points(rows).to_pandas()["time"].is_monotonic_increasing
