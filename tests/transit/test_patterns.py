from itertools import pairwise

import numpy as np
import pytest

from tests.shared_data import shared
from tests.transit.small_town import one_route
from wayline.gtfs.feed import load_feed
from wayline.transit.reference.paths import points_along
from wayline.transit.reference.patterns import build_network

FEEDS = (
    *("atb_region_nord", "bullrunner-no-shapes.zip", "bullrunner.zip", "cairns.zip", "caltrain.zip"),
    *("example-nested-dir.zip", "raba.zip"),
)
HORSESHOE = [(0, 0), (400, 0), (400, 400), (0, 400)]


@pytest.mark.parametrize("name", FEEDS)
def test_stops_of_real_feeds_lie_in_order_near_their_paths(name):
    feed = load_feed(shared(f"gtfs-feeds/{name}"))
    network = build_network(feed, 10)
    patterns, offsets_m = network.patterns, []
    for path, (first, end) in zip(patterns.path, pairwise(patterns.start), strict=True):
        along_m = patterns.along_m[first:end]
        assert (np.diff(along_m) >= 0).all()
        apart = points_along(network.paths, path, along_m) - patterns.points[first:end]
        offsets_m.extend(np.linalg.norm(apart, axis=1)[patterns.placed[first:end]])
    # In Trondheim's feed, twelve calls lie kilometres out of the way, with a minute or two to get there and back.
    assert (~patterns.placed).sum() == {"atb_region_nord": 12, "cairns.zip": 1}.get(name, 0)
    assert np.median(offsets_m) < 30
    # In Cairns, three calls are at stops over 200 m from any part of their trip's shape.
    assert (np.array(offsets_m) > 200).sum() <= (3 if name == "cairns.zip" else 0)
    assert np.diff(patterns.start)[network.trips["pattern"].to_numpy()].sum() == len(feed.stop_times)


@pytest.mark.parametrize(
    ("stops", "calls", "shape", "expected_m"),
    [
        ({"A": (0, 0), "B": (300, 400)}, "ABA", [(0, 0), (300, 0), (300, 400), (0, 0)], [0, 700, 1200]),
        ({"A": (0, 0), "B": (300, 400)}, "ABA", None, [0, 500, 1000]),
        ({"A": (100, 9), "B": (100, -9)}, "AB", [(0, -4), (400, -4), (400, 4), (0, 4)], [100, 708]),
        ({"A": (-50, 0), "B": (450, 0)}, "AB", [(0, 0), (0, 0), (400, 0), (400, 0)], [0, 400]),
        ({"A": (0, 0), "B": (0, 0)}, "AB", None, [0, 0]),
        ({"A": (0, 250), "B": (200, 0), "C": (200, 400)}, "ABC", HORSESHOE, [0, 200, 1000]),
    ],
    ids=["loop", "no shape", "nearer the other leg", "beyond the ends", "no length", "first stop off the shape"],
)
def test_distances_of_stops(tmp_path, stops, calls, shape, expected_m):
    assert one_route(tmp_path, stops, calls, shape).patterns.along_m == pytest.approx(expected_m, abs=0.5)
