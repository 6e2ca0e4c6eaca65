"""One service date, predicted live."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.database.connection import Connection
from wayline.geodesy import Ints
from wayline.transit.prediction import history
from wayline.transit.prediction.follower import Follower
from wayline.transit.prediction.forecaster import Forecaster
from wayline.transit.prediction.forecasting import PREDICTION
from wayline.transit.prediction.guesses import ASTRAY, WAITING
from wayline.transit.prediction.runs import Records
from wayline.transit.reference.loading import Reference
from wayline.transit.reference.service_date import among_calls
from wayline.transit.serving.stop_updates import SCHEDULED, SKIPPED, stop_updates
from wayline.transit.trip_updates.meaning import read_updates

ON_SHAPE_M = 200.0
"""A position that is farther from its trip's path is served without the trip, as validators ask."""


class LiveDate:
    def __init__(self, reference: Reference, day: date, database: Connection) -> None:
        dataset, days = reference.dataset, reference.days_around(day)
        self.date, self.reference, self.network, self.origin_s = (
            day,
            reference,
            reference.on(day).network,
            days[0].origin_s,
        )
        self._follower = Follower(self.network, days, dataset.matching.use_trip_ids)
        self.first_s, self.last_s = (self.origin_s + seconds for seconds in self._follower.hours)
        self.teachers = history.teachers(dataset, day, history.published_visits(database, dataset.name))
        dates = (
            (own, weight, history.read_visits(database, dataset.name, own)) for own, weight in self.teachers.items()
        )
        past = history.past_of(dates, reference.schedule.feeds[0].timezone, self.first_s)
        self.forecaster = Forecaster(self.network, days, past)
        self.cancelled, self.skipped = np.empty(0, np.int64), list[tuple[int, int]]()

    def take(self, pings: pa.Table) -> None:
        """They are in order of time."""
        if len(pings):
            list(self.forecaster.take(self._follower.take(pings), np.empty(0)))

    def hear(self, updates: pa.Table) -> None:
        """Take the runs and stops that the agency's latest message calls off."""
        said = read_updates(
            updates, self.network, self.forecaster.day, self.reference.dataset.matching.use_trip_ids
        ).rows
        said = said[said["run"] >= 0]
        self.cancelled = np.unique(said["run"][said["cancelled"]])
        self.skipped = list(said[said["skipped"]][["run", "place"]].itertuples(index=False, name=None))

    def outlook(self, now_s: int, claimed: pa.Array) -> "Outlook":
        """Without the vehicles that another date has `claimed`."""
        forecaster, moment_s = self.forecaster, float(now_s - self.origin_s)
        found = np.concatenate([np.empty(0, PREDICTION), *forecaster.take(None, np.array([moment_s]))])
        state = forecaster.state
        is_free = ~keys.flags(pc.is_in(forecaster.fleet.ids, claimed))
        # A trip that is seen to run does, whatever the agency says.
        is_driven = (state.runs[found["vehicle"], 0] == found["run"]) & (state.progress["fix"]["state"] != WAITING)[
            found["vehicle"]
        ]
        cancelled = np.setdiff1d(self.cancelled, found["run"][is_driven])
        if len(claimed) or len(cancelled):
            found = found[is_free[found["vehicle"]] & ~np.isin(found["run"], cancelled)]
        updates = stop_updates(found, moment_s, state, forecaster.model)
        if len(claimed) or len(cancelled):
            updates = updates[is_free[updates["vehicle"]] & ~np.isin(updates["run"], cancelled)]
        if self.skipped:
            is_skipped = among_calls(updates["run"].astype(np.int64), updates["index"].astype(np.int64), self.skipped)
            updates["said"][is_skipped & (updates["said"] == SCHEDULED) & (updates["uncertainty_s"] >= 0)] = SKIPPED
            found = found[~among_calls(found["run"].astype(np.int64), found["index"].astype(np.int64), self.skipped)]
        is_to_come = forecaster.model.plan.runs["end_s"] >= moment_s
        others = np.array(sorted(set(self.skipped)), np.int64).reshape(-1, 2)
        others = (
            others[is_to_come[others[:, 0]] & ~np.isin(others[:, 0], np.r_[np.unique(updates["run"]), cancelled])]
            if len(others)
            else others
        )
        return Outlook(
            self,
            found,
            updates,
            cancelled[is_to_come[cancelled]],
            others,
            state.progress.copy(),
            state.runs[:, 0].copy(),
        )


@dataclass(frozen=True)
class Outlook:
    """What a date has to say at one moment."""

    of: LiveDate
    predictions: Records
    updates: Records
    cancelled: Ints
    skipped: Ints
    """The run and the number of each stop that the agency calls off, on the trips that have no other update."""
    progress: Records
    run: Ints
    """These two by vehicle."""

    @cached_property
    def next_stops(self) -> Records:
        """Each vehicle's first prediction."""
        return self.predictions[keys.bounds(self.predictions["vehicle"].astype(np.int64))[:-1]]

    @property
    def on_path(self) -> Records:
        """Those of vehicles that are on the path of that trip, or wait beside it."""
        own = self.next_stops
        fix = self.progress["fix"][own["vehicle"]]
        return own[(self.run[own["vehicle"]] == own["run"]) & (fix["state"] != ASTRAY) & (fix["away_m"] <= ON_SHAPE_M)]

    def vehicle_ids(self, rows: Records) -> pa.Array:
        return self.of.forecaster.fleet.ids.take(rows["vehicle"].astype(np.int64))

    def calls(self, rows: Records) -> Ints:
        return np.asarray(self.of.forecaster.model.plan.runs["first_call"][rows["run"]] + rows["index"])

    def stop_ids(self, calls: Ints) -> keys.Column:
        return self.of.network.stops["stop_id"].take(self.of.network.patterns.stop[calls])
