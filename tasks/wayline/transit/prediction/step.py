"""The step `predict`. Vehicles are followed side by side, and then each date is forecast and scored by one worker."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wayline import keys
from wayline.geodesy import Floats
from wayline.keyed.partitions import Outputs
from wayline.keyed.passes import stream_days
from wayline.lake.files import Lake
from wayline.pipeline.clean import run_rules
from wayline.quality.gate import gate
from wayline.runs.run import Run
from wayline.transit.ingest.open_days import open_days
from wayline.transit.prediction import history, scoring
from wayline.transit.prediction.follower import Follower
from wayline.transit.prediction.forecaster import Forecaster
from wayline.transit.prediction.replay import fixes_of, in_order, moments_between, replayed
from wayline.transit.prediction.runs import hours_of, plan_of
from wayline.transit.prediction.scoring import Arrivals, Samples, Scores, for_pairing, seconds_of
from wayline.transit.reference.loading import reference_of
from wayline.transit.reference.service_date import Day, ServiceDate
from wayline.transit.settings import Predictions, Settings
from wayline.transit.trip_updates.step import update_counts
from wayline.wording import counted


@dataclass(frozen=True)
class FollowKernel:
    """Takes whole vehicles."""

    dates: Mapping[date, tuple[ServiceDate, Sequence[Day]]]
    use_trip_ids: bool

    def __call__(self, day: date, rows: pa.Table) -> dict[str, pa.Table]:
        own, days = self.dates[day]
        return {"fixes": fixes_of(rows, Follower(own.network, days, self.use_trip_ids))}


@dataclass(frozen=True)
class Replay:
    """What a worker needs for one date."""

    on: ServiceDate
    days: Sequence[Day]
    parts: Mapping[str, Sequence[str]]
    """The files of its tables."""
    past: Sequence[tuple[date, float, Sequence[str]]]
    """The dates that it learns from, their weights, and the files of their visits."""
    until_s: float
    """The present, if the date is still open."""


@dataclass(frozen=True)
class ForecastKernel:
    lake: Lake
    dates: Mapping[date, Replay]
    sampling: Predictions
    zone: str

    def __call__(self, day: date) -> Outputs:
        own, every_s = self.dates[day], self.sampling.every_s
        pings = (self.lake.read(part, ["vehicle_id", "time"]) for part in own.parts["clean_pings"])
        visits = self._read(own.parts["stop_visits"], scoring.VISITS)
        arrivals, rivals, disordered = Arrivals(visits, own.on.network, pings), list[Samples](), 0
        ours, theirs = Scores("wayline", arrivals), Scores("agency", arrivals)
        for predictions, is_regular, is_agencys in self._predictions(own) if own.parts["fixes"] else ():
            ours.add(regular := predictions.filter(is_regular))
            rivals.append(arrivals.samples(predictions.filter(is_agencys)))
            disordered += _disordered(regular)
            yield "predictions", day, regular
        paired = for_pairing(rivals, every_s)
        for part in own.parts["predictions"]:
            theirs.add(self.lake.read(part), paired, every_s)
        scores = [scores.table() for scores, table in ((ours, "fixes"), (theirs, "predictions")) if own.parts[table]]
        yield from (("prediction_scores", day, table) for table in scores)
        found = {"arrivals": len(ours.is_predicted), "predicted": int(ours.is_predicted.any(axis=1).sum())}
        yield "prediction_counts", day, pa.Table.from_pylist([found | {"disordered": disordered}])

    def _predictions(self, own: Replay) -> Iterator[tuple[pa.Table, Any, Any]]:
        """Also at the agency's moments, so that the two can be compared. Flags tell the two kinds of moment apart."""
        network, origin_s = own.on.network, own.days[0].origin_s
        first_s, last_s = hours_of(plan_of(network, own.days))
        dates = ((day, weight, self._read(parts, history.VISITS.names)) for day, weight, parts in own.past)
        forecaster = Forecaster(network, own.days, history.past_of(dates, self.zone, origin_s + first_s))
        regular_s = moments_between(first_s, min(last_s, own.until_s - origin_s), origin_s, self.sampling.every_s)
        agency_s = self._agency_moments(own) - origin_s
        fixes = in_order([self.lake.batches([part]) for part in own.parts["fixes"]])
        for found in replayed(forecaster, fixes, np.union1d(regular_s, agency_s), self.sampling.horizon_s):
            yield forecaster.table(found), np.isin(found["made_s"], regular_s), np.isin(found["made_s"], agency_s)

    def _agency_moments(self, own: Replay) -> Floats:
        """Its first in each `every_s`."""
        each = (
            seconds_of(pc.unique(self.lake.read(part, ["made_at"])["made_at"])) for part in own.parts["predictions"]
        )
        made_s = np.unique(np.concatenate([np.empty(0), *each]))
        return np.asarray(made_s[np.unique(made_s // self.sampling.every_s, return_index=True)[1]])

    def _read(self, parts: Sequence[str], columns: list[str]) -> pa.Table:
        return pa.concat_tables((self.lake.read(part, columns) for part in parts), promote_options="permissive")


def predict(run: Run[Settings]) -> str:
    reference, settings, as_of_s = reference_of(run), run.dataset, open_days(run)
    dates = {day: (reference.on(day), reference.days_around(day)) for day in run.days()}
    if settings.predictions:
        run_rules(run, ["vehicle_id"], FollowKernel(dates, settings.matching.use_trip_ids))
    past, tables = _Past(run), ("fixes", "predictions", "stop_visits", "clean_pings")
    replays = {
        day: Replay(*own, {name: run.parts(name, [day]) for name in tables}, past.of(day), as_of_s.get(day, np.inf))
        for day, own in dates.items()
        if run.parts("stop_visits", [day])
    }
    # A prediction costs about as much as a ping does in other steps, and a stop visit has some tens of them.
    sizes = {day: 30 * run.count("stop_visits", [day]) for day in replays}
    zone = reference.schedule.feeds[0].timezone
    stream_days(run, sizes, ForecastKernel(run.lake, replays, settings.sampling, zone))
    checked = gate(run, {day: _measures(run, day) for day in dates})
    return f"{counted(run.count('predictions', dates), 'prediction')}{_accuracy(run, list(dates))}; {checked}"


class _Past:
    """Finds the files of earlier dates' visits. Those that this run does not make are copied from the database."""

    def __init__(self, run: Run[Settings]) -> None:
        self._run, self._parts = run, {day: run.parts("stop_visits", [day]) for day in run.days()}
        own = {day: run.count("stop_visits", [day]) for day in self._parts}
        self._visits = history.published_visits(run.database, run.dataset.name) | own if run.dataset.predictions else {}

    def of(self, day: date) -> list[tuple[date, float, list[str]]]:
        run, weights = self._run, history.teachers(self._run.dataset, day, self._visits)
        for own in weights.keys() - self._parts.keys():
            self._parts[own] = [f"_runs/{run.id}/visits-{own}.parquet"]
            run.lake.write(self._parts[own][0], history.read_visits(run.database, run.dataset.name, own))
        return [(own, weight, self._parts[own]) for own, weight in weights.items()]


def _disordered(predictions: pa.Table) -> int:
    """The rows of one moment and trip follow each other."""
    names = ("made_at", "earliest_time", "predicted_time", "expected_time", "latest_time")
    times = np.array([keys.integers(predictions[name]) for name in names])
    trips = keys.bounds(times[0], *(keys.ranks(predictions[name])[0] for name in ("vehicle_id", "trip_id")))
    falls = (np.diff(times[1:], axis=1) <= 0).any(axis=0) & (np.diff(keys.run_numbers(trips)) == 0)
    return int((np.diff(times, axis=0) < 0).any(axis=0).sum() + falls.sum())


def _measures(run: Run[Settings], day: date) -> dict[str, Any]:
    own, updates = run.totals("prediction_counts", day), update_counts(run, day)
    unknown, is_on = (
        updates["unknown_trip"] + updates["unknown_stop"],
        bool(run.dataset.predictions and own["arrivals"]),
    )
    return {
        "disordered_predictions": own["disordered"] if is_on else None,
        "predicted_share": own["predicted"] / own["arrivals"] if is_on else None,
        "known_update_share": 1 - unknown / updates.total() if updates else None,
        "details": {
            "predicted_share": "Vehicles that are silent, off their routes or without trip ids are predicted less.",
            "known_update_share": "Check that the trip updates and the GTFS are of one version.",
        },
    }


def _accuracy(run: Run[Settings], days: Sequence[date]) -> str:
    if (scores := run.lake.read_all(run.parts("prediction_scores", days))) is None:
        return ""
    sums = scores.to_pandas().groupby(["source", "horizon_s"])[["accurate", "predictions"]].sum()
    shares = (sums["accurate"] / sums["predictions"]).unstack().mean(axis=1, skipna=False).dropna()
    return "".join(
        f", {share:.0%} of {'the agency' if source == 'agency' else source}'s accurate"
        for source, share in shares[::-1].items()
    )
