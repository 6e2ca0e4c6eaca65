"""Trips, legs and modes: on synthetic days with known truth, and on real phones and buses."""

import pandas as pd
import pytest
import shapely

import wayline.trajectories as wt
from benchmarks.diaries import Score, in_span, read_fixes
from benchmarks.modes import read_labelled, share_right, thinned
from tests.shared_data import shared
from tests.trajectories.journeys import DEGREE_M, phone, seconds_of
from wayline.errors import InputError


def legs_of(points, **modes):
    return wt.Instants.from_points(points).legs(modes=wt.ModeRule(**modes)).to_pandas()


@pytest.mark.parametrize("every_s", [1, 15, 60])
def test_a_commute_has_its_legs_and_distances(every_s):
    points = phone(every_s=every_s)
    trips, legs = wt.Instants.from_points(points).trips().to_pandas(), legs_of(points)
    assert list(legs["mode"]) == ["walk", "motor", "walk", "bike"]
    assert seconds_of(legs["start_time"]) == pytest.approx([3600, 3900, 4800, 12240], abs=60)
    assert list(trips["mode"]) == ["motor", "bike"]
    assert list(trips["distance_m"]) == pytest.approx([11_556, 6000], rel=0.03)
    paths = shapely.transform(shapely.from_wkb(trips["geom"]), lambda places: places * [0.62, 1] * DEGREE_M)
    assert list(shapely.length(paths)) == pytest.approx(list(trips["distance_m"]), rel=0.002)
    assert legs["distance_m"].sum() == pytest.approx(trips["distance_m"].sum(), abs=1)


def test_a_stray_fix_adds_no_distance_and_a_run_is_on_foot():
    points = phone([(1800, 0), (1800, 3.1), (1800, 0)])
    points.loc[500, "lon"] += 0.03
    [(mode, submode, distance_m)] = legs_of(points)[["mode", "submode", "distance_m"]].to_numpy()
    assert (mode, submode, distance_m) == ("walk", "run", pytest.approx(5580, rel=0.05))


@pytest.mark.parametrize("method", ["published", "robust"])
def test_a_trace_may_start_and_end_on_the_way_and_a_silence_is_no_trip(method):
    points = phone([(600, 12), (3600, 0), (600, 1.4), (3000, 0.2), (600, 1.4)])
    points = wt.Instants.from_points(points[~points["time"].between(*points["time"].iloc[[965, 1555]])])
    trips = points.trips(wt.StayRule(method=method)).to_pandas()
    assert (list(trips["from_stay"])[:2], list(trips["to_stay"])[::2]) == ([False, True], [True, False])
    assert list(trips["distance_m"]) == pytest.approx([7200, 840, 1440], abs=220)
    assert (trips["end_time"] - trips["start_time"]).dt.total_seconds().max() < 1200


@pytest.mark.parametrize("method", ["published", "robust"])
def test_an_impossible_move_is_no_move_and_no_trip(method):
    points, rule = wt.Instants.from_points(phone([(1800, 0), (1, 1790), (1800, 0)], 1)), wt.StayRule(method=method)
    assert list(points.stays(rule).to_pandas()["linked"]) == [False, False]
    assert (points.stays(rule).moves().count(), points.trips(rule).count()) == (0, 0)


def test_a_railway_gives_its_submode_only_to_those_on_it(tmp_path):
    nodes = '<node id="1" lon="5" lat="52"/><node id="2" lon="5" lat="52.108"/>'
    way = '<way id="1"><nd ref="1"/><nd ref="2"/><tag k="railway" v="{}"/></way>'
    for kind in ("rail", "abandoned"):
        (tmp_path / f"{kind}.osm").write_text(f'<osm version="0.6">{nodes}{way.format(kind)}</osm>')
    points = pd.concat([phone(), phone(name="b").assign(lon=lambda own: own["lon"] + 0.004)])
    legs = legs_of(points, ways=wt.Ways.read(tmp_path / "rail.osm")).query("mode == 'motor'")
    assert list(legs["submode"]) == ["train", None]
    with pytest.raises(InputError, match="no submodes"):
        wt.Ways.read(tmp_path / "abandoned.osm")


def test_phones_on_real_buses_are_on_a_bus():
    columns = {"object_id": "vehicle.trip.trip_id"}
    points = wt.Instants.from_points(
        shared("wmata/positions.csv.gz"), columns=columns, timezone="UTC", drop_invalid=True
    )
    legs = points.clean(50).legs(modes=wt.ModeRule(ways=wt.Ways.read(shared("wmata/gtfs.zip")))).to_pandas()
    assert legs.loc[legs["submode"] == "bus", "distance_m"].sum() > 0.6 * legs["distance_m"].sum()
    assert set(legs["submode"]) <= {"bus", "run", None}


def test_the_diaries_stops_and_travel():
    fixes = read_fixes(shared("diaries"))
    truth, points = fixes.pop("stop").to_numpy(), wt.Instants.from_points(fixes)
    for rule, least in ((wt.StayRule(), 0.902), (wt.StayRule(300, 20), 0.91)):
        assert Score.of(in_span(fixes, points.stays(rule).to_pandas(), with_end=True), truth).f1 >= least
    assert in_span(fixes, points.trips().to_pandas(), with_end=True)[~truth].mean() >= 0.8


@pytest.mark.parametrize(("name", "least"), [("diaries", 0.777), ("mobilitynet", 0.92)])
def test_the_modes_of_real_phones(name, least):
    fixes = read_labelled(shared(name))
    assert share_right(fixes, legs_of(fixes)) >= least
    assert share_right(fixes, legs_of(thinned(fixes, 30))) >= 0.7


def stop_and_go(speed, hop_m, halt_s=25, hops=8):
    return [(1800, 0), *[(round(hop_m / speed), speed), (halt_s, 0)] * hops, (1800, 0)]


@pytest.mark.parametrize(("hop_m", "mode"), [(350, "motor"), (1500, "bike")])
def test_the_rhythm_of_stops_tells_a_slow_tram_from_a_cyclist(hop_m, mode):
    assert list(legs_of(phone(stop_and_go(6.5, hop_m), 2, noise_m=2))["mode"]) == [mode]


@pytest.mark.parametrize(
    ("kind", "parts", "every_s", "expected"),
    [
        ("tram", stop_and_go(5, 600), 2, ["motor", "tram"]),
        ("tram", [(1800, 0), (960, 5), (1800, 0)], 2, ["bike", None]),
        ("subway", [(1800, 0), (900, 5), (1800, 0)], 900, ["motor", "metro"]),
    ],
)
def test_rails_decide_the_mode_of_a_slow_ride_that_halts_or_vanishes(tmp_path, kind, parts, every_s, expected):
    nodes = '<node id="1" lon="5" lat="52"/><node id="2" lon="5" lat="52.108"/>'
    way = f'<way id="1"><nd ref="1"/><nd ref="2"/><tag k="railway" v="{kind}"/></way>'
    (tmp_path / "rails.osm").write_text(f'<osm version="0.6">{nodes}{way}</osm>')
    points = phone(parts, every_s, noise_m=2)
    assert "motor" not in set(legs_of(points)["mode"])
    assert legs_of(points, ways=wt.Ways.read(tmp_path / "rails.osm"))[["mode", "submode"]].to_numpy().tolist() == [
        expected
    ]
