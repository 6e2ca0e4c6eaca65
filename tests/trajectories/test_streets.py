"""Map matching in the library, on a grid whose right answers are plain to see, and on real roads."""

import numpy as np
import pandas as pd
import pytest
import shapely

import wayline.trajectories as wt
from benchmarks import routes
from benchmarks.modes import thinned
from tests.roads.maps import STEP, grid, write_ways
from tests.shared_data import shared
from wayline import keys
from wayline.geodesy import DEGREE_M, distance_m
from wayline.synthetic.drives import Driver
from wayline.trajectories.streets.road_travel import road_modes
from wayline.trajectories.trips.legs import find_trips
from wayline.trajectories.trips.modes import MOTOR

BLOCK_M, LINES = STEP * DEGREE_M, 12
START = pd.Timestamp("2026-03-02 08:00", tz="UTC")


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """Row y is way y + 1, and column x is way x + 13."""
    return wt.Roads.read(write_ways(tmp_path_factory.mktemp("town") / "town.osm", grid(lines=LINES), "secondary"))


def trace(start, *parts, every_s=5, noise_m=4, name="a", seed=1):
    """Each part is the place in blocks that it leads to, and its speed. Without a place, it is a stand of so long."""
    places, ends_s = [start], [0.0]
    for place, amount in parts:
        ends_s.append(ends_s[-1] + (BLOCK_M * np.hypot(*np.subtract(place, places[-1])) / amount if place else amount))
        places.append(place or places[-1])
    seconds = np.arange(0, ends_s[-1], every_s)
    errors = np.random.default_rng(seed).normal(0, noise_m / DEGREE_M, (2, len(seconds)))
    lon, lat = STEP * np.array([np.interp(seconds, ends_s, axis) for axis in np.transpose(places)]) + errors
    return pd.DataFrame({"object_id": name, "time": START + pd.to_timedelta(seconds, "s"), "lon": lon, "lat": lat})


def passes_of(points, roads, **options):
    return wt.Instants.from_points(points).street_passes(roads, **options).to_pandas()


@pytest.mark.parametrize(("every_s", "noise_m"), [(1, 8), (5, 4), (30, 10)])
def test_a_drive_has_its_links_in_order_with_their_times(town, every_s, noise_m):
    points = trace((0.5, 1), ((6, 1), 10), ((6, 7.5), 10), every_s=every_s, noise_m=noise_m)
    passes = passes_of(points, town)
    assert passes["way_id"].tolist()[:12] == ["2"] * 6 + ["19"] * 6
    entered_s = (passes["enter_time"] - START).dt.total_seconds()
    assert entered_s[1:12].tolist() == pytest.approx((np.arange(11) + 0.5) * BLOCK_M / 10, abs=2.5)
    assert passes["speed_mps"][1:-1].median() == pytest.approx(10, rel=0.03)
    assert passes["speed_mps"].iloc[[0, -1]].isna().all()
    assert passes["distance_m"][0] == pytest.approx(BLOCK_M / 2, abs=25)
    assert passes["confidence"][1:-1].min() > 0.9


@pytest.mark.parametrize("seed", range(4))
def test_passes_obey_their_laws_whatever_the_fixes(town, seed):
    random = np.random.default_rng(seed)
    driver, traces = Driver(town, random), []
    for name in range(12):
        fixes = driver.fixes(driver.in_traffic(driver.cruise()), random.choice([1, 5, 20, 90]), random.uniform(2, 40))
        fixes[["lon", "lat"]] += random.normal(0, 0.002, (len(fixes), 2)) * (random.random((len(fixes), 1)) < 0.05)
        traces.append(fixes[random.random(len(fixes)) > 0.2].assign(object_id=f"{name:02}"))
    passes = passes_of(points := pd.concat(traces), town)
    lines, before = shapely.from_wkb(passes["geom"]), passes.groupby("object_id").shift()
    assert passes["object_id"].nunique() >= 8
    assert (passes["exit_time"] > passes["enter_time"]).all()
    assert not (passes["enter_time"] < before["exit_time"]).any()
    assert shapely.length(lines) * DEGREE_M == pytest.approx(passes["distance_m"].to_numpy(), abs=0.1)
    took_s = (passes["exit_time"] - passes["enter_time"]).dt.total_seconds()
    assert not ((passes["speed_mps"] - passes["distance_m"] / took_s).abs() > 0.02).any()
    trips = wt.Instants.from_points(points).trips(roads=town).to_pandas()
    assert trips["road_distance_m"].sum() == pytest.approx(passes["distance_m"].sum(), abs=2)
    alone = pd.concat([passes_of(own, town) for own in traces], ignore_index=True)
    pd.testing.assert_frame_equal(alone, passes)


def test_a_trace_that_leaves_the_network_is_split_and_counted(town):
    points = trace((2.5, 0), ((5, 0), 12), ((5, -3), 12), ((8, -3), 12), ((8, 0), 12), ((10.5, 0), 12))
    passes, [trip] = passes_of(points, town), wt.Instants.from_points(points).trips(roads=town).to_arrow().to_pylist()
    assert set(passes["way_id"]) == {"1"}
    assert trip["road_distance_m"] == pytest.approx(5 * BLOCK_M, abs=3 * 60)  # A step at three of the ends.
    assert trip["unmatched_m"] == pytest.approx(9 * BLOCK_M, rel=0.08)
    assert trip["off_network_points"] == pytest.approx((points["lat"] < -20 / DEGREE_M).sum(), abs=3)


@pytest.mark.parametrize("way", [((0, 3.3), (11, 3.3)), ((0.2, 0.5), (10.5, 9.1)), ((50, 50), (60, 50))])
def test_a_ride_beside_or_across_the_streets_is_not_forced_onto_them(town, way):
    assert passes_of(trace(way[0], (way[1], 14)), town)["distance_m"].sum() < BLOCK_M


def test_a_stray_fix_neither_splits_nor_bends_the_way(town):
    points = trace((0.5, 4), ((10.5, 4), 12))
    points.loc[15, "lat"] += 0.7 * STEP
    passes = passes_of(points, town)
    assert passes["way_id"].tolist() == ["5"] * 11


def test_a_vehicle_may_turn_round_within_a_link(town):
    passes = passes_of(trace((0.5, 4), ((4.5, 4), 10), ((0.5, 4), 10)), town)
    assert passes["distance_m"].sum() == pytest.approx(8 * BLOCK_M, abs=120)
    assert shapely.total_bounds(shapely.from_wkb(passes["geom"]))[2] < 4.6 * STEP


def test_a_break_in_the_recording_is_not_bridged(town):
    points = trace((0.5, 2), ((4, 2), 12), ((4, 5), 1.5), ((10.5, 5), 12))
    passes = passes_of(points[~points["lat"].between(2.1 * STEP, 4.9 * STEP)], town)
    assert passes.loc[passes["way_id"] == "17", "distance_m"].sum() < 50
    assert passes["distance_m"].sum() > 9 * BLOCK_M


def test_a_persons_walks_are_left_out_and_a_fleets_crawl_counts(town):
    points = trace((0.5, 3), ((2, 3), 1.4), ((9, 3), 13), ((10.5, 3), 1.4))
    assert passes_of(points, town)["distance_m"].sum() == pytest.approx(7 * BLOCK_M, abs=60)
    assert passes_of(points, town, fleet=True)["distance_m"].sum() == pytest.approx(10 * BLOCK_M, abs=20)
    jammed = trace((0.5, 3), ((4, 3), 13), ((7, 3), 1.2), ((10.5, 3), 13))
    assert passes_of(jammed, town)["speed_mps"][4:7].tolist() == pytest.approx([1.2] * 3, rel=0.1)
    assert not (passes_of(jammed, town, fleet=False)["speed_mps"] < 3).any()


def test_a_bike_ride_is_matched_but_gives_no_speeds(town):
    passes = passes_of(trace((0.5, 3), ((10.5, 3), 5)), town)
    assert (len(passes), set(passes["mode"]), passes["speed_mps"].count()) == (11, {"bike"}, 0)


def day_of(*trips, pause_s=1800):
    """A trace with a stay before each trip, and after the last."""
    return trace((0.5, 3), *(part for trip in (*trips, ()) for part in ((None, pause_s), *trip)), every_s=15)


def lap(start, end):
    return [((end, 3), 13), ((start, 3), 13)] * 2 + [((end, 3), 13)]


def crawl(*places):
    return [((x + 0.5, 3), 6 if x % 2 else 2.5) for x in places]


@pytest.mark.parametrize(
    ("trips", "is_driven"),
    [
        ([lap(0.5, 10.5), crawl(*range(9, 3, -1)), lap(4.5, 10.5)], True),
        ([*[lap(0.5, 10.5), lap(10.5, 0.5)] * 3, crawl(*range(1, 7))], True),
        ([lap(0.5, 10.5), lap(10.5, 0.5), crawl(*range(1, 7))], False),
        ([lap(0.5, 10.5), crawl(9, 8, 7, 6), crawl(7, 8, 9, 10), lap(10.5, 0.5)], False),
        ([*[lap(0.5, 10.5), lap(10.5, 0.5)] * 3, [((8.5, 3), 4.5)]], False),
    ],
    ids=["takes the car along", "in a shift", "after commuting", "there and back from work", "at a steady pace"],
)
def test_a_wholly_slow_trip_gives_speeds_if_its_day_shows_it_to_be_driven(town, trips, is_driven):
    passes = passes_of(day_of(*trips), town)
    assert set(passes["mode"]) == ({"motor"} if is_driven else {"motor", "bike"})
    assert (passes["speed_mps"].between(2, 6.2).sum() >= 4) == is_driven


@pytest.mark.parametrize(
    ("file", "zone", "least", "most"),
    [("b63/positions.csv.gz", "America/New_York", 0.9, 1), ("mobilitynet/fixes.csv.gz", "America/Los_Angeles", 0, 0.3)],
)
def test_real_buses_are_vehicles_all_day_and_real_people_are_not(file, zone, least, most):
    fixes = thinned(wt.Instants.from_points(shared(file), timezone=zone).to_pandas(), 60)
    travel = find_trips(wt.Instants.from_points(fixes).to_arrow(), wt.StayRule(), wt.ModeRule())
    date = keys.integers(keys.local_dates(travel.trips["end_time"], zone))
    judged, moving = ((road_modes(travel, fleet, date) == MOTOR).sum() for fleet in (None, True))
    assert least < judged / moving < most


def beside_rails(folder, kind, y, stops=()):
    rails, tags = [[(0, y * STEP), (11 * STEP, y * STEP)]], {2 * LINES + 1: {"highway": None, "railway": kind}}
    stops = [(x * STEP, y * STEP) for x in stops]
    return wt.Roads.read(write_ways(folder / "map.osm", grid(lines=LINES) + rails, "secondary", tags, tram_stops=stops))


@pytest.mark.parametrize("every_s", [5, 30])
def test_a_train_is_left_out_but_not_a_car_on_the_road_beside_it(tmp_path, every_s):
    roads, rides = beside_rails(tmp_path, "rail", 3.1, stops=[1.5, 3.5, 5.5, 7.5]), {"train": 3.1, "car": 3}
    points = pd.concat(trace((0.5, y), ((10.5, y), 15), name=name, every_s=every_s) for name, y in rides.items())
    assert set(passes_of(points, roads)["object_id"]) == {"car"}
    assert set(passes_of(points, roads, fleet=True)["object_id"]) == {"car", "train"}


@pytest.mark.parametrize("every_s", [2, 15])
def test_a_car_in_a_street_with_trams_is_known_by_driving_through_their_stops(tmp_path, every_s):
    roads = beside_rails(tmp_path, "tram", 3.01, stops := [1.5, 3.5, 5.5, 7.5, 9.5])
    calls = [part for x in stops for part in (((x, 3), 12), (None, 20))]
    rides = {"tram": calls, "car": [((4, 3), 12), (None, 35), ((8, 3), 11), (None, 25)]}
    points = pd.concat(
        trace((0.5, 3), *own, ((10.5, 3), 12), name=name, every_s=every_s) for name, own in rides.items()
    )
    assert set(passes_of(points, roads)["object_id"]) == {"car"}


def test_a_stop_at_the_end_of_a_drive_counts_whatever_other_objects_there_are(tmp_path):
    roads = beside_rails(tmp_path, "tram", 3.01, [1.5, 3.5, 5.5])
    points = pd.concat(trace((1.4, 3), ((7, 3), 12), name=name) for name in "abc")
    assert set(passes_of(points, roads)["object_id"]) == set("abc")


@pytest.mark.parametrize(("at", "seconds", "is_stand"), [(5.4, 60, True), (5.95, 60, False), (5.95, 200, True)])
def test_a_stand_is_no_congestion_but_a_wait_at_a_junction_is(town, at, seconds, is_stand):
    passes = passes_of(trace((0.5, 3), ((at, 3), 12), (None, seconds), ((10.5, 3), 12)), town)
    assert passes["at_stand"][5] == is_stand
    assert passes["speed_mps"].min() == pytest.approx(12 if is_stand else BLOCK_M / (BLOCK_M / 12 + seconds), rel=0.12)


def test_sparse_fixes_give_a_way_but_no_speeds(town):
    passes = passes_of(trace((0.5, 0), ((11, 0), 10), ((11, 11), 10), ((0, 11), 10), every_s=180), town)
    assert passes["distance_m"].sum() > 28 * BLOCK_M
    assert passes["speed_mps"].isna().all()


def test_spark_equals_memory(spark, town):
    points = pd.concat([trace((0.5, y), ((6, y), 10), ((6, 9.5), 12), name=f"v{y}", seed=y) for y in range(5)])
    there = wt.Instants.from_points(spark.createDataFrame(points), partitions=2).street_passes(town).to_arrow()
    assert len(there) > 50
    assert there == wt.Instants.from_points(points).street_passes(town).to_arrow()


def test_beijings_sparse_traces_follow_their_publishers_routes():
    known = routes.beijing(shared("beijing"))
    passes = known.instants().street_passes(wt.Roads.read(shared("beijing/roads.osm.pbf"))).to_pandas()
    recall, precision = known.score(routes.lines_of(passes))
    assert recall > 0.87
    assert precision > 0.92


def test_portos_taxis_keep_their_ways_when_thinned():
    points, roads = pd.read_csv(shared("porto/points.csv.gz")), wt.Roads.read(shared("osm/porto.osm.pbf"))
    points = points.drop_duplicates(["taxi_id", "timestamp"])
    dense, thin = (passes_of(own, roads) for own in (points, points[points.groupby("trip_id").cumcount() % 4 == 0]))
    dense_m, thin_m = (own.groupby(["object_id", "link_id"])["distance_m"].sum() for own in (dense, thin))
    assert np.minimum(dense_m, thin_m.reindex(dense_m.index, fill_value=0)).sum() > 0.9 * dense_m.sum() > 4e6
    ends = [shapely.get_coordinates(shapely.get_point(shapely.from_wkb(dense["geom"]), at)) for at in (0, -1)]
    goes_on = (dense["enter_time"] == dense["exit_time"].shift()) & (dense["object_id"] == dense["object_id"].shift())
    assert distance_m(*ends[0][1:].T, *ends[1][:-1].T)[goes_on[1:]].max() < 2
