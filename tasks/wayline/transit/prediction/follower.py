"""Takes pings as tables, keeps each vehicle's guesses between them, and gives fixes."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Ints, to_space
from wayline.transit.matching.evidence import read_evidence
from wayline.transit.prediction.following import FIX, VEHICLE, Index, Vehicles, follow
from wayline.transit.prediction.guesses import GUESS, GUESSES
from wayline.transit.prediction.runs import Plan, Records, hours_of, plan_of, records
from wayline.transit.reference.network import Network
from wayline.transit.reference.service_date import Day


class Fleet:
    """Numbers the vehicles as they appear."""

    def __init__(self) -> None:
        self.ids = pa.array([], pa.string())

    def numbers(self, ids: keys.Column) -> Ints:
        rank, distinct = keys.ranks(ids)
        self.ids = pa.concat_arrays([self.ids, distinct.filter(pc.invert(pc.is_in(distinct, self.ids)))])
        return keys.integers(pc.index_in(distinct, self.ids))[rank]

    def room_in(self, state: Records) -> Records:
        """An array that has a row for each vehicle, lengthened by zeros where it lacks some."""
        missing = len(self.ids) - len(state)
        return np.concatenate([state, np.zeros((missing, *state.shape[1:]), state.dtype)]) if missing else state


class Follower:
    """For one service date. `days` are that date, the one before and the one after."""

    def __init__(self, network: Network, days: Sequence[Day], use_trip_ids: bool = True) -> None:
        self._network, self._day, self._use_trip_ids = network, days[0], use_trip_ids
        self._plan, self._fleet = plan_of(network, days), Fleet()
        self._index, self.hours = _index(network, self._plan), hours_of(self._plan)
        self._vehicles = Vehicles(np.zeros(0, VEHICLE), np.zeros((0, 3)), np.zeros((0, GUESSES), GUESS))

    def take(self, pings: pa.Table) -> pa.Table:
        """A ping gives no fix if it is not its vehicle's newest, or lies outside the date's hours."""
        seconds = keys.integers(pings["time"]) / keys.MICROSECONDS - self._day.origin_s
        if not (within := (self.hours[0] <= seconds) & (seconds <= self.hours[1])).all():
            pings, seconds = pings.filter(within), seconds[within]
        points = to_space(keys.floats(pings["lon"]), keys.floats(pings["lat"]))
        said = read_evidence(pings, points, self._network, self._day, self._use_trip_ids)
        given = records(
            vehicle=self._fleet.numbers(pings["vehicle_id"]),
            time_s=seconds,
            **{
                name: getattr(said, name).astype(np.int64)
                for name in ("trip", "route", "direction", "start_s", "block")
            },
            unscheduled=said.cancelled | said.extra,
        )
        self._vehicles = Vehicles(*map(self._fleet.room_in, self._vehicles))
        fixes = follow(given, points, self._vehicles, self._plan, self._network.paths, self._index)
        columns = {name: fixes[name].copy() for name in FIX.names or ()}
        return pa.table({"vehicle_id": pings["vehicle_id"], **columns}).filter(~np.isnan(fixes["time_s"]))


def _index(network: Network, plan: Plan) -> Index:
    path, due = network.patterns.path, np.flatnonzero(plan.runs["is_due"])
    by_path, due = keys.order_by(path), due[np.lexsort((plan.runs["start_s"][due], plan.runs["pattern"][due]))]
    return Index(
        np.searchsorted(path[by_path], np.arange(len(network.paths.start))),
        by_path,
        np.searchsorted(plan.runs["pattern"][due], np.arange(len(path) + 1)),
        due,
        np.searchsorted(network.run_trip, np.arange(len(network.trips) + 1)),
    )
