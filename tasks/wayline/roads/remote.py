"""An OSRM server, through osrm-py."""

import importlib.util
import json
import time
from importlib.metadata import distribution
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import numpy as np
import requests
from requests.adapters import HTTPAdapter

from wayline.errors import ServiceError, SettingsError
from wayline.geodesy import Floats
from wayline.roads.answers import NOTHING_FOUND, Answer, matrix
from wayline.roads.queries import Coordinates, OsrmRouter

_ADVICE = "Check the server and WAYLINE_OSRM_URL, or unset that to route in process."
_PASSING_STATUSES = frozenset((408, 429, 500, 502, 503, 504))


def _load_osrm_py() -> Any:
    """osrm-py's `osrm.py` cannot be imported by name: osrm-bindings' `osrm/` hides it."""
    spec = importlib.util.spec_from_file_location("osrm_py", str(distribution("osrm-py").locate_file("osrm.py")))
    if spec is None or spec.loader is None:
        raise ImportError("osrm-py has no osrm.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


osrm_py = _load_osrm_py()
_BaseRequest: Any = osrm_py.BaseRequest


class _RefusedError(Exception):
    """A reply that is no answer."""

    def __init__(self, reason: str, *, passing: bool = False) -> None:
        super().__init__(reason)
        self.passing = passing


class _Request(_BaseRequest):
    """A request with any of OSRM's options. osrm-py's own have no tables, and no choice of annotations."""

    def __init__(self, service: str, places: Coordinates, **options: str) -> None:
        # A server with a default radius would refuse a whole table for one distant place.
        super().__init__(places, radiuses=["unlimited"] * len(places))
        self.service = service
        self.options = options

    def get_coordinates(self) -> str:
        # osrm-py would write 0.00005 as 5e-05.
        return ";".join(f"{lon:.6f},{lat:.6f}" for lon, lat in self.coordinates)

    def get_options(self) -> dict[str, str]:
        return super().get_options() | {"generate_hints": "false", "skip_waypoints": "true"} | self.options

    def decode_response(self, url: str, status: int, response: str) -> Answer | None:
        if status not in (200, 400):
            raise _RefusedError(f"HTTP status {status}", passing=status in _PASSING_STATUSES)
        try:
            answer = json.loads(response)
            code = answer["code"]
        except (ValueError, KeyError, TypeError):
            raise _RefusedError(f"a reply with status {status} that is not OSRM's") from None
        if code in NOTHING_FOUND:
            return None
        if code == "TooBig":
            raise _RefusedError("TooBig: its --max-table-size must be at least the default, 100")
        if code != "Ok":
            raise _RefusedError(f"{code}: {answer.get('message')}")
        if {"table": "durations", "route": "routes"}[self.service] not in answer:
            raise _RefusedError("a reply that is not OSRM's")
        return answer


class RemoteRouter(OsrmRouter):
    """Routes on the osrm-routed at `url`, which may hold a path, a login and a query such as an API key.

    A request that fails in a way that may pass is tried `attempts` times, with pauses that double from `pause_s`.
    """

    block = max_places = 100  # osrm-routed's default --max-table-size
    max_pairs = 50

    def __init__(self, url: str, *, timeout_s: float = 30, attempts: int = 4, pause_s: float = 0.5) -> None:
        try:
            parts = urlsplit(url.strip())
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.path
        except ValueError:
            valid = False
        if not valid:
            raise SettingsError(
                "WAYLINE_OSRM_URL is not an address such as http://host:5000. A password in it must be percent-encoded."
            )
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        """The server alone, fit for messages and lineage. Any other part of the URL may be a key."""
        self._settings = {"url": url, "timeout_s": timeout_s, "attempts": attempts, "pause_s": pause_s}
        self._pauses_s = [0, *(pause_s * 2**attempt for attempt in range(attempts - 1))]
        self._client = osrm_py.Client(host=self.address + parts.path.rstrip("/"), timeout=timeout_s)
        session = self._client.session
        session.mount("http://", HTTPAdapter())  # osrm-py's adapter would retry as well, with no pause.
        session.params = dict(parse_qsl(parts.query))
        if parts.username is not None:
            session.auth = (unquote(parts.username).encode(), unquote(parts.password or "").encode())

    def __getstate__(self) -> dict[str, Any]:
        return self._settings

    def __setstate__(self, settings: dict[str, Any]) -> None:
        RemoteRouter.__init__(self, **settings)

    def _table(self, places: Coordinates, sources: range, destinations: range, *, waypoints: bool) -> Answer | None:
        return self._ask(_table_request(places, sources, destinations, skip_waypoints=str(not waypoints).lower()))

    def _totals(self, ends: Floats) -> Floats:
        """The diagonal of a table: one round trip. Its metres can differ a little from a route's where ways tie."""
        count, places = len(ends), ends[:, :2].tolist() + ends[:, 2:].tolist()
        answer = self._ask(
            _table_request(places, range(count), range(count, 2 * count), annotations="duration,distance")
        )
        if answer is None:
            return np.full((count, 2), np.nan)
        return np.column_stack([matrix(answer[name]).diagonal() for name in ("durations", "distances")])

    def _route(self, ends: Coordinates) -> Answer | None:
        return self._ask(_Request("route", ends, overview="full", geometries="polyline6", annotations="duration"))

    def _ask(self, request: _Request) -> Answer | None:
        for pause_s in self._pauses_s:
            time.sleep(pause_s)
            # The text of a requests error holds the whole URL, with any key in it.
            try:
                return self._client._request(request)
            except requests.Timeout:
                reason = f"no reply in {self._client.timeout:g} s"
            except requests.exceptions.SSLError:
                reason = "no secure connection"
            except requests.RequestException:
                reason = "no connection"
            except _RefusedError as refusal:
                reason = str(refusal)
                if not refusal.passing:
                    raise ServiceError(f"the OSRM server at {self.address} gave {reason}. {_ADVICE}") from None
        raise ServiceError(
            f"the OSRM server at {self.address} did not answer in {len(self._pauses_s)} attempts ({reason}). {_ADVICE}"
        )


def _table_request(places: Coordinates, sources: range, destinations: range, **options: str) -> _Request:
    rows, columns = (";".join(map(str, indices)) for indices in (sources, destinations))
    return _Request("table", places, sources=rows, destinations=columns, **options)
