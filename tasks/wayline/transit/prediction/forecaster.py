"""Takes fixes as tables, keeps what they have taught between them, and gives predictions."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from wayline import keys
from wayline.geodesy import Floats
from wayline.transit.prediction.errors import HORIZONS_S, TRIAL, no_errors
from wayline.transit.prediction.follower import Fleet
from wayline.transit.prediction.following import FIX
from wayline.transit.prediction.forecasting import PREDICTION, State, forecast
from wayline.transit.prediction.model import new_model
from wayline.transit.prediction.progress import FREEZES, PROGRESS
from wayline.transit.prediction.rows import TIMES, prediction_table
from wayline.transit.prediction.runs import Records, plan_of
from wayline.transit.prediction.usual import usual_times
from wayline.transit.reference.network import Network
from wayline.transit.reference.service_date import Day

BATCH_ROWS = 1_000_000


class Forecaster:
    """For one service date. `past` has the visits of earlier ones."""

    def __init__(self, network: Network, days: Sequence[Day], past: pa.Table) -> None:
        self.network, self.day, self.fleet = network, days[0], Fleet()
        self.model = new_model(plan_of(network, days), usual_times(network, past))
        self.state = State(
            progress=np.zeros(0, PROGRESS),
            passed_s=np.zeros((0, np.diff(network.patterns.start).max(initial=1))),
            trials=np.zeros((0, len(HORIZONS_S)), TRIAL),
            runs=np.zeros((0, 2), np.int64),
            ranks=np.zeros(0, np.int64),
            errors=no_errors(),
            last_passed_s=np.full(len(network.patterns.stop), -np.inf),
            freezes=np.zeros(1, FREEZES),
            tried_s=np.array([-np.inf]),
        )
        self._out = np.empty(BATCH_ROWS, PREDICTION)

    def take(self, fixes: pa.Table | None, moments_s: Floats, horizon_s: float = np.inf) -> Iterator[Records]:
        """Both are in order of time. Yields the predictions at those moments, from the fixes up to each."""
        vehicle, records = np.empty(0, np.int64), np.zeros(0, FIX)
        if fixes:
            vehicle, records = self.fleet.numbers(fixes["vehicle_id"]), np.zeros(len(fixes), FIX)
            for name in FIX.names or ():
                records[name] = fixes[name].to_numpy()
        if len(self.state.ranks) < len(self.fleet.ids):
            grown: dict[str, Any] = {name: self.fleet.room_in(getattr(self.state, name)) for name in State._fields[:4]}
            self.state = self.state._replace(ranks=keys.ranks(self.fleet.ids)[0].copy(), **grown)
        while len(records) or len(moments_s):
            taken, done, n = forecast(vehicle, records, moments_s, float(horizon_s), self.state, self.model, self._out)
            vehicle, records, moments_s = vehicle[taken:], records[taken:], moments_s[done:]
            if n:
                yield self._out[:n].copy()
            elif len(moments_s):
                self._out = np.empty(2 * len(self._out), PREDICTION)

    def table(self, found: Records) -> pa.Table:
        """In the columns of the table `predictions`."""
        trip, index = self.model.plan.runs["trip"][found["run"]], found["index"].astype(np.int64)
        times = {name: self.day.origin_s + found[own].astype(np.int64) for name, own in TIMES.items()}
        made_s, vehicle_id = (
            self.day.origin_s + found["made_s"].astype(np.int64),
            self.fleet.ids.take(found["vehicle"].copy()),
        )
        return prediction_table(self.network, "wayline", made_s, vehicle_id, trip, index, times)
