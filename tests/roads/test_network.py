"""The copy of a network against OSRM itself."""

import pickle

import numpy as np
import osmium
import pytest

from tests.roads.maps import STEP, grid, write_town, write_ways
from tests.shared_data import shared
from wayline.roads.embedded import EmbeddedRouter
from wayline.roads.graph import build_graph
from wayline.roads.network import router as copies
from wayline.roads.network import search, survey
from wayline.roads.network.router import NetworkRouter
from wayline.roads.opening import open_router


def both(osm, folder):
    graph = build_graph(osm, folder)
    return open_router(None, graph, osm=osm), EmbeddedRouter(graph)


def left_to_osrm(copy, ends):
    return np.diff(search.ways(copy.network, *search.blank_notes(copy.network), ends, False)[1]) == 0


def test_on_real_roads_it_finds_osrm_s_places_times_and_lines(tmp_path):
    copy, engine = both(shared("osm/monaco.osm.pbf"), tmp_path)
    assert isinstance(pickle.loads(pickle.dumps(copy)), NetworkRouter)
    places = np.random.default_rng(1).uniform((7.40, 43.72), (7.44, 43.76), (2000, 2))
    (snapped, off_m), (_, their_off_m) = copy.snap(places), engine.snap(places)
    assert np.isclose(off_m, their_off_m, atol=0.3)[their_off_m < 900].mean() > 0.99
    assert np.isclose(off_m, their_off_m, rtol=0.05)[their_off_m >= 900].all()
    ends = snapped[off_m < 30][:700].reshape(-1, 4)
    assert left_to_osrm(copy, ends).mean() < 0.1
    (seconds, metres), (their_s, their_m) = (own.pairs(ends[:, :2], ends[:, 2:]) for own in (copy, engine))
    assert (seconds > their_s - 1).all()
    assert (np.isclose(seconds, their_s, atol=0.5) & np.isclose(metres, their_m, rtol=0.01)).mean() > 0.98
    routes, theirs = copy.routes(ends), engine.routes(ends)
    assert [route.duration_s for route in routes] == list(seconds)
    assert all((np.diff(route.elapsed_s) >= 0).all() and (np.diff(route.travelled_m) >= 0).all() for route in routes)
    alike = [
        a.points.shape == b.points.shape and np.allclose(a.points, b.points, 0, 3e-6)
        for a, b in zip(routes, theirs, strict=True)
    ]
    assert np.mean(alike) > 0.9


def test_islands_cut_off_lanes_and_places_off_the_globe_are_answered_as_osrm_does(tmp_path):
    copy, engine = both(write_town(tmp_path / "town.osm"), tmp_path)
    places = np.array(
        [(0.001, 0.0005), (0.0012, 0), (0.0003, 0), (1.003, 0.002), (1.002, 0.005), (40, 40), (np.nan, 0)]
    )
    assert isinstance(copy, NetworkRouter)
    np.testing.assert_allclose(copy.snap(places)[1], engine.snap(places)[1], rtol=1e-3, atol=0.2)
    on_road = engine.snap(places)[0]
    ends = np.repeat(on_road, len(places), axis=0), np.tile(on_road, (len(places), 1))
    np.testing.assert_allclose(copy.table(on_road, on_road).ravel(), engine.pairs(*ends)[0], atol=0.3)


def test_a_restriction_over_several_ways_is_obeyed(tmp_path):
    """The short way from the bottom street to the top one is by the first rung, which is forbidden."""
    bottom, top = ([(x * STEP, y) for x in range(2)] for y in (0, STEP))
    ways = [
        bottom,
        [bottom[1], top[1]],
        top,
        [bottom[1], (2 * STEP, 0), (2 * STEP, STEP), top[1]],
        [bottom[0], (-STEP, 0)],
    ]
    plain = write_ways(tmp_path / "plain.osm", [*ways, *grid(-5 * STEP)])
    with osmium.SimpleWriter(osm := tmp_path / "banned.osm") as writer:
        for item in osmium.FileProcessor(plain):
            writer.add(item)
        members, tags = [("w", 1, "from"), ("w", 2, "via"), ("w", 3, "to")], {"restriction": "no_u_turn"}
        writer.add_relation(osmium.osm.mutable.Relation(id=1, members=members, tags=tags | {"type": "restriction"}))
    ends = np.array([[0.9 * STEP, 0]]), np.array([[0.9 * STEP, STEP]])
    (copy, engine), (free, _) = both(osm, tmp_path), both(plain, tmp_path)
    assert isinstance(copy, NetworkRouter)
    assert copy.pairs(*ends)[0] == engine.pairs(*ends)[0] > free.pairs(*ends)[0] + 30


@pytest.mark.parametrize(("module", "limit", "value"), [(survey, "MAX_WAYS", 3), (copies, "LEAST_AGREEMENT", 1.1)])
def test_roads_that_are_too_large_or_copied_badly_stay_with_osrm(tmp_path, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    assert type(both(write_ways(tmp_path / "grid.osm", grid()), tmp_path)[0]) is EmbeddedRouter
