import numpy as np
import pytest
from pyproj import Geod

from wayline.geodesy import EARTH_RADIUS_M, chord_m, distance_m, to_degrees, to_space, writable

SPHERE = Geod(a=EARTH_RADIUS_M, b=EARTH_RADIUS_M)
LON, LAT = np.random.default_rng(0).uniform((-180, -90), (180, 90), (200, 2)).T


def test_distances_equal_those_of_pyproj():
    other = LON[::-1], LAT[::-1]
    assert distance_m(LON, LAT, *other) == pytest.approx(SPHERE.inv(LON, LAT, *other)[2])
    assert distance_m(10, 20, -170, -20) == pytest.approx(np.pi * EARTH_RADIUS_M)


def test_points_in_space_turn_back_into_degrees():
    lon, lat = to_degrees(to_space(LON, LAT))
    assert lon == pytest.approx(LON)
    assert lat == pytest.approx(LAT)


def test_a_chord_is_a_millimetre_short_at_10_km():
    lon, lat, _ = SPHERE.fwd(LON, LAT, LON, np.full(len(LON), 10_000))
    starts, ends = to_space(LON, LAT), to_space(lon, lat)
    assert [10_000 - chord_m(starts, i, ends, i) for i in range(len(LON))] == pytest.approx([1e-3] * len(LON), abs=1e-4)


def test_the_antimeridian_is_no_seam():
    points = to_space([179.9999, -179.9999], [0, 0])
    assert chord_m(points, 0, points, 1) == pytest.approx(22.24, abs=0.01)
    assert distance_m(179.9999, 0, -179.9999, 0) == pytest.approx(22.24, abs=0.01)
    assert abs(to_degrees(points.mean(axis=0))[0]) == pytest.approx(180)


def test_read_only_and_strided_arrays_get_the_one_layout():
    array = writable(np.frombuffer(bytes(32))[::2], np.float64)
    assert array.flags.writeable
    assert array.flags.c_contiguous


def test_points_in_space_equal_numpys_to_a_micrometre_all_over_the_globe():
    lon, lat = (axis.ravel() for axis in np.meshgrid(np.linspace(-180, 180, 721), np.linspace(-90, 90, 181)))
    east, north = np.radians(lon), np.radians(lat)
    unit = np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
    assert np.abs(to_space(lon, lat) - EARTH_RADIUS_M * unit).max() < 1e-6
    assert np.isnan(to_space([np.nan], [np.nan])).all()
