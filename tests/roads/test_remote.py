import base64
import pickle
import socket
import threading
import traceback
from contextlib import contextmanager
from dataclasses import astuple
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from tests.roads.server import free_port, osrm_server
from wayline.errors import ServiceError, SettingsError
from wayline.roads.embedded import EmbeddedRouter
from wayline.roads.opening import open_router
from wayline.roads.remote import RemoteRouter

HERE = np.array([[1.0, 2.0]])


@pytest.fixture(scope="module")
def remote(city_graph):
    with osrm_server(city_graph) as url:
        yield RemoteRouter(url + "/")


@contextmanager
def scripted(*replies):
    """A server that gives these (status, body) replies in turn. Yields its host and port, and what it was asked."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = replies[len(asked)]
            asked.append((self.path, self.headers["Authorization"]))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def test_a_table_beyond_the_servers_limit_comes_back_in_order(remote, embedded, places):
    np.testing.assert_array_equal(remote.table(places, places[::-1]), embedded.table(places, places[::-1]))


def test_the_server_and_the_embedded_engine_give_the_same_answers(remote, embedded, places):
    for theirs, ours in zip(remote.snap(places), embedded.snap(places), strict=True):
        np.testing.assert_array_equal(theirs, ours)
    theirs, ours = remote.pairs(places, places[::-1]), embedded.pairs(places, places[::-1])
    np.testing.assert_array_equal(theirs[0], ours[0])
    np.testing.assert_allclose(theirs[1], ours[1], atol=2)
    for ends in places[:20].reshape(-1, 2, 2):
        np.testing.assert_equal(astuple(remote.route(*ends)), astuple(embedded.route(*ends)))


def test_null_cells_and_missing_routes_near_null_island(town_graph):
    origins, goal = np.array([[1.001, 0], [0.00005, 0]]), np.array([0.007, 0])
    with osrm_server(town_graph) as url:
        router = pickle.loads(pickle.dumps(RemoteRouter(url)))
        assert np.isnan(router.table(origins, goal)).tolist() == [[True], [False]]
        assert np.isnan(router.pairs(origins, np.array([goal, goal]))).tolist() == [[True, False], [True, False]]
        assert router.route(origins[0], goal) is None


def test_a_server_with_a_lower_limit_is_told_apart_from_no_route(city_graph, places):
    with osrm_server(city_graph, "--max-table-size", "10") as url, pytest.raises(ServiceError, match="max-table-size"):
        RemoteRouter(url).table(places, places)


def test_a_server_that_is_down_is_named_without_its_credentials():
    host = f"127.0.0.1:{free_port()}"
    router = RemoteRouter(f"http://ann:s3cret@{host}/osrm?key=t0ken", pause_s=0)
    with pytest.raises(ServiceError, match=f"http://{host} did not answer in 4 attempts") as caught:
        router.snap(HERE)
    shown = "".join(traceback.format_exception(caught.value))
    assert "s3cret" not in shown
    assert "t0ken" not in shown


def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(ServiceError, match="no reply in"):
        RemoteRouter(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout_s=0.05, pause_s=0).snap(HERE)


def test_passing_failures_are_tried_again_after_growing_pauses(monkeypatch):
    pauses = []
    monkeypatch.setattr("wayline.roads.remote.time.sleep", pauses.append)
    with scripted((503, ""), (429, ""), (200, '{"code": "Ok", "durations": [[300]]}')) as (host, asked):
        assert RemoteRouter(f"http://ann:p%40ss@{host}/osrm?key=k").table(HERE, HERE).tolist() == [[300]]
    assert pauses == [0, 0.5, 1]
    path, login = asked[-1]
    assert path.startswith("/osrm/table/v1/")
    assert "key=k" in path
    assert login == "Basic " + base64.b64encode(b"ann:p@ss").decode()


@pytest.mark.parametrize(
    "reply", [(401, ""), (200, "<html>"), (200, '{"code": "Ok"}'), (400, '{"code": "InvalidUrl"}')]
)
def test_a_refusal_or_a_strange_reply_fails_at_once(reply):
    with scripted(reply) as (host, asked), pytest.raises(ServiceError, match=host):
        RemoteRouter(f"http://{host}").table(HERE, HERE)
    assert len(asked) == 1


@pytest.mark.parametrize("url", ["127.0.0.1:5000", "http://", "ftp://127.0.0.1", "http://ann:s3/cret@127.0.0.1"])
def test_a_malformed_address_is_a_wrong_setting(url):
    with pytest.raises(SettingsError, match="WAYLINE_OSRM_URL") as caught:
        RemoteRouter(url)
    assert "cret" not in str(caught.value)


def test_a_server_is_preferred_to_a_graph(city_graph):
    assert isinstance(open_router(f"http://127.0.0.1:{free_port()}", city_graph), RemoteRouter)
    assert isinstance(open_router(None, city_graph), EmbeddedRouter)
    with pytest.raises(SettingsError, match="`roads`"):
        open_router(None, None)
