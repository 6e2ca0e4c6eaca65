import numpy as np

from tests.taxi.dispatch.road import Road, place
from wayline.taxi.dispatch.matrix import TravelMatrix


def places(*kms):
    return np.array([place(km) for km in kms])


def test_a_large_area_gets_wider_spacing_and_never_more_anchors():
    matrix = TravelMatrix(Road(), places(*np.arange(0, 100, 0.1)), max_anchors=40)
    assert abs(matrix.estimate(places(10), places(90))[0] - 8000) < 500
    matrix.cover(places(*range(200, 900, 10)))
    assert matrix.seconds_to.shape == (40, 40)


def test_it_grows_to_cover_new_places_and_keeps_direction():
    class Uphill(Road):
        def table(self, origins, destinations):
            return super().table(origins, destinations) * (1 + (origins[:, :1] < destinations[:, 0]))

    matrix = TravelMatrix(Uphill(), np.empty((0, 2)))
    matrix.cover(places(1))
    matrix.cover(places(1.01, 4, -2))
    assert matrix.estimate(places(1, 4, 1), places(4, 1, -2)).tolist() == [600, 300, np.inf]
