"""Plays historic trips as requests made now, with a simulated fleet that drives the plans which it is given."""

import time
import uuid
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from wayline.errors import InputError
from wayline.geodesy import Floats, Ints
from wayline.live.feeds import Playback
from wayline.live.sender import Sender
from wayline.roads.router import Route, Router
from wayline.taxi.dispatch import Fleet, Plan
from wayline.taxi.dispatch.plans import Leg, Stop
from wayline.taxi.settings import Scenario
from wayline.taxi.streaming.merging import REQUESTS, TAXIS
from wayline.taxi.streaming.recording import DROPOFF, PICKUP

TICK_S = 0.5
REPORT_S = 5.0
"""Each taxi sends its position this often, or more often if it would otherwise count as silent."""


class Replay:
    def __init__(self, sender: Sender, playback: Playback, scenario: Scenario) -> None:
        self._sender, self._playback, self._scenario = sender, playback, scenario
        self._random = np.random.default_rng(playback.seed)
        self._prefix = f"{uuid.uuid4().hex[:8]}-"  # A request id that was used before would be a repeat.
        self._row_of = {str(taxi + 1): taxi for taxi in range(scenario.taxis)}
        self._revision, self._reports, self._reported_s = 0, 0.0, time.time()
        self.fleet = Fleet(np.empty((0, 2)))
        self.sent = 0
        self.taken: set[str] = set()
        """The requests of this replay that its taxis were given."""

    def start_fleet(self, trips: pd.DataFrame, router: Router, max_road_m: float) -> None:
        """As in the simulator, taxis start at pickup places drawn at random."""
        random, count = np.random.default_rng(self._scenario.seed), self._scenario.taxis
        places, off_m = router.snap(random.permutation(trips[PICKUP].to_numpy())[: 2 * count + 1000])
        if not (on_road := off_m <= max_road_m).any():
            raise InputError(f"no recorded pickup is within {max_road_m:g} m of a road. Check `roads`.")
        self.fleet.extend(random.choice(places[on_road], count))
        self._send(TAXIS, pd.DataFrame({"taxi_id": list(self._row_of), "time": time.time(), "available": True}))
        self._follow_plans()
        self._report(np.arange(count))

    def play(self, trips: pd.DataFrame, due_s: Floats, go_on: Callable[[], bool] = lambda: True) -> None:
        """Send a trip at each of `due_s` from now, starting over if the trips run out."""
        started, done = time.monotonic(), 0
        while done < len(due_s) and go_on():
            due = int(due_s.searchsorted(time.monotonic() - started, "right"))
            self._request(trips.iloc[np.arange(self.sent, self.sent + due - done) % len(trips)])
            done = due
            self.drive()

    def settle(self, limit_s: float) -> bool:
        """Drive on until every request is decided. Returns whether that happened in time."""
        deadline = time.monotonic() + limit_s
        while (undecided := any(self._sender.ask(REQUESTS).values())) and time.monotonic() < deadline:
            self.drive()
        self._follow_plans()
        return not undecided

    def drive(self) -> None:
        """Take up new plans, report the taxis whose turn it is, and wait for the next tick."""
        self._follow_plans()
        now_s, first = time.time(), int(self._reports)
        share = (now_s - self._reported_s) / min(REPORT_S, self._scenario.silent_s / 4)
        self._reports, self._reported_s = self._reports + len(self.fleet) * min(share, 1), now_s
        self._report(np.arange(first, int(self._reports)) % len(self.fleet))
        time.sleep(-time.time() % TICK_S)

    def _follow_plans(self) -> None:
        more = True
        while more:
            answer = self._sender.ask(TAXIS, after=self._revision)
            for told in answer["plans"]:
                self._revision = told["revision"]
                if (taxi := self._row_of.get(told["taxi_id"])) is not None:
                    self.fleet.follow(taxi, _as_one_drive(np.array(told["route"])))
                    riders = (stop["request"]["request_id"] for stop in told["stops"] if stop["request"])
                    self.taken.update(name for name in riders if name.startswith(self._prefix))
            more = answer["more"]

    def _report(self, taxis: Ints) -> None:
        now_s = time.time()
        for _ in self.fleet.advance(now_s):
            pass
        lon, lat = self.fleet.places(now_s)[taxis].round(6).T
        self._send(TAXIS, pd.DataFrame({"taxi_id": taxis + 1, "time": now_s, "lon": lon, "lat": lat}))

    def _request(self, trips: pd.DataFrame) -> None:
        """Each request is two partial records: who is waiting where, and where to."""
        if len(trips):
            names = [f"{self._prefix}{self.sent + row + 1}" for row in range(len(trips))]
            halves = (trips[columns].assign(request_id=names) for columns in ([*PICKUP, "passengers"], DROPOFF))
            self._send(REQUESTS, pd.concat(halves).assign(time=time.time()))
            self.sent += len(trips)

    def _send(self, stream: str, records: pd.DataFrame) -> None:
        table = pa.Table.from_pandas(records.round({"time": 3}), preserve_index=False)
        rows = np.tile(np.arange(len(table)), self._playback.repeat)
        if self._playback.shuffle:
            self._random.shuffle(rows)
        for first in range(0, len(rows), self._playback.batch):
            body = pa.BufferOutputStream()
            pyarrow.csv.write_csv(table.take(rows[first : first + self._playback.batch]), body)
            self._sender.send(stream, body.getvalue().to_pybytes())


def _as_one_drive(track: Floats) -> Plan:
    """A replayed taxi only has to be in the right place at the right time, so its stops are left out."""
    (*origin, start_s), (*end, end_s) = track[0].tolist(), track[-1].tolist()
    route = Route(track[:, :2].copy(), elapsed_s := track[:, 2] - start_s, np.zeros_like(elapsed_s))
    leg = Leg(tuple(origin), tuple(end), start_s, end_s, route)
    return Plan(leg.origin, start_s, 0, (Stop(None, False, leg, np.inf, end_s),))
