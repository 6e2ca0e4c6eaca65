"""Scores anybody's predictions against a date's stop visits, by the ETA Accuracy Benchmark."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Flags, Floats, Ints
from wayline.transit.reference.network import Network, look_up

HORIZONS_S, EARLY_S, LATE_S = np.array([(180, 30, 90), (360, 60, 150), (600, 60, 210), (900, 90, 270)]).T
"""Up to each horizon, a prediction is accurate if the vehicle comes at most this early, or this late."""
UNCERTAIN_S = (EARLY_S + LATE_S) / 2
"""An arrival whose own interval is wider than those limits cannot judge a prediction."""
QUARTER_S = 900
VISITS = [
    *("trip_id_scheduled", "route_id", "vehicle_id", "trip_stop_sequence", "scheduled_stop_sequence", "counted"),
    *("actual_arrival_time", "actual_departure_time", "schedule_arrival_time", "delay_s", "uncertainty_s"),
]
SUMS = (
    *("too_uncertain", "predictions", "accurate", "missed", "error_s", "with_interval", "within_interval"),
    *("with_timetable", "timetable_accurate", "timetable_error_s", "delay_accurate", "delay_error_s"),
    *("paired", "paired_accurate", "paired_error_s", "wayline_accurate", "wayline_error_s"),
)
_APART_S = 1e10


class Samples(NamedTuple):
    """The predictions that were made within the last horizon of an arrival."""

    row: Ints
    arrival: Ints
    horizon: Ints
    made_s: Floats
    accurate: Flags
    missed: Flags
    error_s: Floats


class Arrivals:
    """The timed arrivals of a date. Instants are epoch seconds."""

    def __init__(self, visits: pa.Table, network: Network, pings: Iterable[pa.Table]) -> None:
        """`pings` have vehicle_id and time. They tell when each departure became known."""
        visits = visits.filter(pc.field("counted") & pc.field("trip_id_scheduled").is_valid())
        self._trip_ids, self._is_repeated = network.trips["trip_id"], keys.flags(network.trips["frequency_based"])
        trip, delay_s = self._trips(visits["trip_id_scheduled"]), keys.floats(visits["delay_s"])
        self._vehicle_ids = pc.unique(visits["vehicle_id"])
        vehicle, left_s = self._vehicles(visits["vehicle_id"]), seconds_of(visits["actual_departure_time"])
        arrival_s = seconds_of(visits["actual_arrival_time"])
        owner = np.where(self._is_repeated[trip], len(self._is_repeated) + vehicle, trip)

        known_s = self._next_ping_s(vehicle, left_s, pings)
        left = np.flatnonzero(np.isfinite(known_s + delay_s))
        left = left[np.lexsort((left_s[left], known_s[left], owner[left]))]
        self._left, self._left_owner, self._delay_s = owner[left] * _APART_S + known_s[left], owner[left], delay_s[left]

        own = np.flatnonzero(~np.isnan(arrival_s) & (keys.integers(visits["trip_stop_sequence"]) > 1))
        call = (trip << 32) + keys.integers(visits["scheduled_stop_sequence"])
        self._calls = pd.DataFrame({"call": call[own], "vehicle": vehicle[own], "at_s": arrival_s[own]})
        self._calls["arrival"] = np.arange(len(own))
        self.arrival_s, self.uncertainty_s, self._owner = (
            arrival_s[own],
            keys.floats(visits["uncertainty_s"])[own],
            owner[own],
        )
        self.due_s = np.where(np.isnan(delay_s), np.nan, seconds_of(visits["schedule_arrival_time"]))[own]
        self.route_id = visits["route_id"].take(own)

    def samples(self, predictions: pa.Table) -> Samples:
        made_s, shown_s, median_s = (
            seconds_of(predictions[name]) for name in ("made_at", "predicted_time", "expected_time")
        )
        median_s = np.where(np.isnan(median_s), shown_s, median_s)
        arrival = self._arrivals(predictions, median_s)
        ahead_s = look_up(self.arrival_s, arrival, np.nan) - made_s
        row = np.flatnonzero((ahead_s >= 0) & (ahead_s < HORIZONS_S[-1]))
        horizon, actual_s = np.searchsorted(HORIZONS_S, ahead_s[row], side="right"), self.arrival_s[arrival[row]]
        late_s, error_s = actual_s - shown_s[row], np.abs(actual_s - median_s[row])
        return Samples(
            row, arrival[row], horizon, made_s[row], is_accurate(late_s, horizon), late_s < -EARLY_S[horizon], error_s
        )

    def known_delay_s(self, arrival: Ints, made_s: Floats) -> Floats:
        """At the last stop that a ping had shown the vehicle to have left. Before the first it is 0."""
        owner = self._owner[arrival]
        last = np.searchsorted(self._left, owner * _APART_S + made_s, side="right") - 1
        return np.where(look_up(self._left_owner, last, -1) == owner, look_up(self._delay_s, last, 0), 0)

    def _arrivals(self, predictions: pa.Table, median_s: Floats) -> Ints:
        """Of a frequency-based trip's laps, a prediction means the one that is due then, or its vehicle's nearest."""
        trip = self._trips(predictions["trip_id"])
        call, calls = (trip << 32) + keys.integers(predictions["stop_sequence"]), self._calls
        once = calls[~self._is_repeated[calls["call"].to_numpy() >> 32]].drop_duplicates("call")
        arrival = look_up(once["arrival"].to_numpy(), pd.Index(once["call"]).get_indexer(call), -1)
        if len(rows := np.flatnonzero(self._is_repeated[trip])):
            rows = rows[np.argsort(median_s[rows])]
            vehicle = self._vehicles(predictions["vehicle_id"].take(rows))
            wanted = pd.DataFrame({"call": call[rows], "vehicle": vehicle, "at_s": median_s[rows]})
            found = pd.merge_asof(
                wanted, calls.sort_values("at_s"), on="at_s", by=["call", "vehicle"], direction="nearest"
            )
            arrival[rows] = found["arrival"].fillna(-1)
            if "due_s" in predictions.column_names:
                laps = calls.assign(due_s=self.due_s).dropna().drop_duplicates(["call", "due_s"])
                wanted = pd.MultiIndex.from_arrays([call[rows], keys.floats(predictions["due_s"])[rows]])
                lap = pd.MultiIndex.from_frame(laps[["call", "due_s"]]).get_indexer(wanted)
                arrival[rows[lap >= 0]] = laps["arrival"].to_numpy()[lap[lap >= 0]]
        return arrival

    def _next_ping_s(self, vehicle: Ints, after_s: Floats, pings: Iterable[pa.Table]) -> Floats:
        next_s = np.full(len(vehicle), np.inf)
        for rows in pings:
            heard = np.sort(self._vehicles(rows["vehicle_id"]) * _APART_S + seconds_of(rows["time"]))
            found_s = (
                np.r_[heard, np.inf][np.searchsorted(heard, vehicle * _APART_S + np.nan_to_num(after_s))]
                - vehicle * _APART_S
            )
            next_s = np.minimum(next_s, np.where((found_s < _APART_S) & ~np.isnan(after_s), found_s, np.inf))
        return next_s

    def _trips(self, ids: keys.Column) -> Ints:
        return keys.integers(pc.index_in(ids, self._trip_ids))

    def _vehicles(self, ids: keys.Column) -> Ints:
        return keys.integers(pc.index_in(ids, self._vehicle_ids))


class Scores:
    """One source's sums, by route, quarter of an hour and horizon."""

    def __init__(self, source: str, arrivals: Arrivals) -> None:
        self._source, self._arrivals = source, arrivals
        route, self._route_ids = keys.ranks(arrivals.route_id)
        quarter = (arrivals.arrival_s // QUARTER_S).astype(np.int64)
        self._groups, self._group = np.unique((route << 32) + quarter, return_inverse=True)
        self._sums = {name: np.zeros(len(self._groups) * len(HORIZONS_S)) for name in SUMS}
        self.is_predicted = np.zeros((len(route), len(HORIZONS_S)), bool)

    def add(self, predictions: pa.Table, rival: pd.DataFrame | None = None, every_s: int = 1) -> None:
        """`rival` is from `for_pairing`."""
        arrivals, found = self._arrivals, self._arrivals.samples(predictions)
        self.is_predicted[found.arrival, found.horizon] = True
        actual_s, due_s = arrivals.arrival_s[found.arrival], arrivals.due_s[found.arrival]
        low_s, high_s = (seconds_of(predictions[name])[found.row] for name in ("earliest_time", "latest_time"))
        values = {"predictions": 1, "accurate": found.accurate, "missed": found.missed, "error_s": found.error_s}
        values |= {"with_interval": ~np.isnan(low_s), "within_interval": (low_s <= actual_s) & (actual_s <= high_s)}
        values["with_timetable"] = ~np.isnan(due_s)
        for name, delay_s in (("timetable", 0.0), ("delay", arrivals.known_delay_s(found.arrival, found.made_s))):
            late_s = actual_s - np.maximum(found.made_s, due_s + delay_s)
            values |= {
                f"{name}_accurate": is_accurate(late_s, found.horizon),
                f"{name}_error_s": np.nan_to_num(np.abs(late_s)),
            }
        if rival is not None:
            other = rival.index.get_indexer(_pair_keys(found, every_s))
            values |= {"paired": other >= 0, "paired_accurate": found.accurate & (other >= 0)}
            values["paired_error_s"] = found.error_s * (other >= 0)
            values |= {f"wayline_{name}": look_up(rival[name].to_numpy(), other, 0) for name in ("accurate", "error_s")}
        is_judged = arrivals.uncertainty_s[found.arrival] <= UNCERTAIN_S[found.horizon]
        cell = self._group[found.arrival] * len(HORIZONS_S) + found.horizon
        for name, own in {name: own * is_judged for name, own in values.items()}.items():
            self._sums[name] += np.bincount(cell, own, len(self._sums[name]))
        self._sums["too_uncertain"] += np.bincount(cell, ~is_judged, len(self._sums["too_uncertain"]))

    def table(self) -> pa.Table:
        horizons, groups = len(HORIZONS_S), np.repeat(self._groups, len(HORIZONS_S))
        predicted = np.zeros((len(self._groups), horizons), np.int64)
        np.add.at(predicted, self._group, self.is_predicted)
        return pa.table(
            {
                "source": pa.repeat(self._source, len(groups)),
                "route_id": self._route_ids.take(groups >> 32),
                "quarter_start": keys.instants(groups % (1 << 32) * QUARTER_S * keys.MICROSECONDS),
                "horizon_s": np.tile(HORIZONS_S, len(self._groups)),
                "arrivals": np.repeat(np.bincount(self._group, minlength=len(self._groups)), horizons),
                "arrivals_predicted": predicted.ravel(),
                **{name: sums.round().astype(np.int64) for name, sums in self._sums.items()},
            }
        )


def for_pairing(samples: Iterable[Samples], every_s: int) -> pd.DataFrame:
    """wayline's verdicts at the agency's moments, of which there is one in each `every_s`."""
    parts = [
        pd.DataFrame({"accurate": own.accurate, "error_s": own.error_s}, _pair_keys(own, every_s)) for own in samples
    ]
    found = pd.concat(parts) if parts else pd.DataFrame({"accurate": [], "error_s": []}, np.empty(0, np.int64))
    return found[~found.index.duplicated()]


def is_accurate(late_s: Floats, horizon: Ints) -> Flags:
    return np.asarray((late_s >= -EARLY_S[horizon]) & (late_s <= LATE_S[horizon]))


def seconds_of(instants: keys.Column) -> Floats:
    return keys.floats(instants.cast(pa.int64())) / keys.MICROSECONDS


def _pair_keys(samples: Samples, every_s: int) -> Ints:
    return np.asarray((samples.arrival << 32) + (samples.made_s // every_s).astype(np.int64))
