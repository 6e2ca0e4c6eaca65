"""The Sedona joins, on streets drawn in metres."""

import numpy as np
import shapely

from wayline.geodesy import to_space
from wayline.reading.layers import Lines
from wayline.transit.reference.intersections import find_intersections
from wayline.transit.reference.street_joins import Plane, meeting_points, streets_of_cells

PLANE = Plane(10, 60)


def lines(*streets, noded=False):
    names = np.array([name for name, _ in streets], object)
    geometry = np.array([shapely.LineString(PLANE.unproject(np.array(points, float))) for _, points in streets])
    return Lines(np.arange(len(names)).astype(str).astype(object), names, np.zeros(len(names), int), geometry, noded)


def crossings(spark, streets):
    found = find_intersections(meeting_points(spark, streets, PLANE), streets, PLANE.unproject).to_pandas()
    places = PLANE.project(found[["lon", "lat"]].to_numpy()).round().astype(int).tolist()
    return {tuple(place): name for place, name in zip(places, found["street_names"], strict=True)}


def test_crossings_and_junctions_count_and_continuations_do_not(spark):
    streets = lines(
        ("Main", [(0, 0), (1000, 0)]),
        ("Route 9", [(0, 0), (1000, 0)]),
        ("Onward", [(1000, 500), (1000, 900)]),
        ("Onward East", [(1000, 900), (1500, 900)]),
        ("Cross", [(100, -100), (100, 100)]),
        ("Short of it", [(300, 0.2), (300, 100)]),
        ("Dual", [(590, -100), (590, 100)]),
        ("Dual", [(610, -100), (610, 100)]),
    )
    assert crossings(spark, streets) == {
        (100, 0): "Cross & Main & Route 9",
        (300, 0): "Main & Route 9 & Short of it",
        (600, 0): "Dual & Main & Route 9",
    }


def test_in_openstreetmap_a_bridge_meets_nothing(spark):
    streets = lines(
        ("Main", [(0, 0), (100, 0), (400, 0)]),
        (None, [(100, 0), (100, 100)]),
        ("Bridge", [(300, -100), (300, 100)]),
        noded=True,
    )
    assert crossings(spark, streets) == {(100, 0): "Main"}


def test_a_cell_takes_the_street_that_the_route_follows(spark):
    streets = lines(
        ("Route 9", [(-900, 8), (200, 8)]),
        ("Main", [(0, 8), (200, 8)]),
        ("Cross", [(105, -100), (105, 100)]),
        (None, [(0, -4), (200, -4)]),
        ("Far cross", [(505, -100), (505, 100)]),
    )
    begins, ends = (to_space(*PLANE.unproject(np.array([(x, 0.0), (x + 400, 0.0)])).T) for x in (100, 110))
    assert streets_of_cells(spark, streets, PLANE, begins, ends, 30).tolist() == [1, -1]
