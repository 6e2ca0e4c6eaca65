"""The step that simulates one item of the settings' scenarios: a single one, a sweep, or the sizing of a fleet."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa

from wayline import keys
from wayline.datasets.settings import fingerprint
from wayline.keyed import spark
from wayline.lake.files import Lake
from wayline.machine.home import code_version
from wayline.machine.processes import cores, in_processes
from wayline.pipeline.hashes import content_hashes
from wayline.pipeline.ingest import counted
from wayline.roads.path_cover import pooled_guess
from wayline.roads.router import Router
from wayline.roads.spread import SpreadRouter
from wayline.runs.run import Run
from wayline.taxi.dispatch.outcome import Outcome
from wayline.taxi.proximity import nearest, nearest_spark
from wayline.taxi.routing.calibration import TravelFactors
from wayline.taxi.routing.reference import opener_of
from wayline.taxi.routing.step import factors_of
from wayline.taxi.scenarios import simulation, sizing
from wayline.taxi.settings import Scenario, Settings, Sizing

OUTCOME_TABLES = {"rides": "rides", "legs": "taxi_legs", "batches": "dispatch_batches", "summary": "scenario_results"}
WORTH_PROCESSES = 5000
"""Trips, over all the simulations that could run side by side."""


@dataclass(frozen=True)
class Job:
    scenario: Scenario
    lake: Lake
    parts: Sequence[str]
    opener: Callable[[], Router]
    factors: TravelFactors
    folder: Path

    def perform(self, on_two_cores: bool = False) -> Outcome:
        strategy, trips = self.scenario.strategy, self.lake.read_all(self.parts)
        finder = nearest.index if strategy == "index" else nearest_spark.finder(strategy, spark.session())
        router = SpreadRouter(self.opener) if on_two_cores else self.opener()
        return simulation.simulate(trips, self.scenario, router, self.factors, finder=finder, folder=self.folder)


def simulate(run: Run[Settings], index: int) -> str:
    if not run.dataset.scenarios:
        return "no scenarios"
    item, days = run.dataset.scenarios[index], run.days()
    study = _Study(run, item)
    asked = [(day, one) for day in days if run.parts("routed_trips", [day]) for one in item.variants()]
    due = [(day, one) for day, one in asked if study.is_due(day, one)]
    told = [study.size(day, one, item.sizing) for day, one in due] if item.sizing else study.sweep(due)
    if kept := len(asked) - len(due):
        told.append(f"{item.name}: {counted(kept, 'simulation')} kept as published")
    return "; ".join(told)


class _Study:
    def __init__(self, run: Run[Settings], item: Scenario) -> None:
        self.run, self.item, self._numbers = run, item, count()
        file = item.policy.rpartition(":")[0]
        own_code = content_hashes([run.dataset.file.parent / file], f"{run.dataset.name}/policy") if file else []
        self._code = [code_version(), own_code]

    def is_due(self, day: date, one: Scenario) -> bool:
        """A run from the form leaves alone the published scenarios that the form does not name."""
        run = self.run
        query = "SELECT inputs_hash FROM scenario_results WHERE (dataset, date, scenario) = (%s, %s, %s)"
        if not (stored := run.database.execute(query, [run.dataset.name, day, one.name]).fetchone()):
            return True
        if not self.item.from_form and any(other.from_form for other in run.dataset.scenarios):
            return False
        [(forced,)] = run.database.execute("SELECT forced FROM runs WHERE run_id = %s", [run.id])
        return bool(forced or stored[0] != self._inputs_hash(day, one))

    def sweep(self, due: Sequence[tuple[date, Scenario]]) -> list[str]:
        totals: dict[str, list[int]] = {}
        for (day, one), outcome in zip(due, self._outcomes(due), strict=True):
            self._write(day, one, outcome, next(self._numbers))
            more = outcome.summary["served"][0].as_py(), len(outcome.rides), self.run.count("routed_trips", [day])
            totals[one.name] = [sum(pair) for pair in zip(totals.get(one.name, [0, 0, 0]), more, strict=True)]
        split = " ({:,} trips, and {:,} more requests from parties too large for one taxi)"
        return [
            f"{name}: served {served:,} of {requests:,} requests"
            + split.format(trips, requests - trips) * (requests > trips)
            for name, (served, requests, trips) in totals.items()
        ]

    def size(self, day: date, one: Scenario, wanted: Sizing) -> str:
        """Each trial is kept under a name of its own, and the answer under the scenario's."""
        [demand], served, numbers = self.run.read("taxi_demand", day), dict[int, float](), {}
        guess, most = pooled_guess(demand["minimum_fleet"]), min(4 * demand["trips"], 20 * demand["minimum_fleet"])
        while fleets := sizing.next_trials(served, wanted.serve, guess, most):
            trials = [one.model_copy(update={"name": f"{one.name}-taxis{taxis}", "taxis": taxis}) for taxis in fleets]
            for trial, outcome in zip(trials, self._outcomes([(day, own) for own in trials]), strict=True):
                share = outcome.summary["worst_hour_share" if wanted.every_hour else "served_share"][0].as_py()
                served[trial.taxis], numbers[trial.taxis] = share, next(self._numbers)
                self._write(day, trial, outcome, numbers[trial.taxis], sizes=one.name)
        goal = f"{wanted.serve:.1%}" + " in every hour" * wanted.every_hour
        if (taxis := sizing.answer(served, wanted.serve)) is None:
            return f"{one.name} on {day}: no fleet of up to {max(served):,} taxis serves {goal}"
        for table in OUTCOME_TABLES.values():
            for path in self.run.parts(table, [day]):
                if path.endswith(f"/{self.run.task}-{numbers[taxis]}.parquet"):
                    named = {"scenario": one.name, "inputs_hash": self._inputs_hash(day, one)}
                    rows = self.run.lake.read(path)
                    named = {key: value for key, value in named.items() if key in rows.column_names}
                    self.run.write(table, day, _with(rows, named), numbers[taxis])
        return f"{one.name} on {day}: {taxis:,} taxis serve {goal}, found in {counted(len(served), 'simulation')}"

    def _outcomes(self, wanted: Sequence[tuple[date, Scenario]]) -> Iterator[Outcome]:
        run, opener, folder = self.run, opener_of(self.run), self.run.dataset.file.parent
        jobs = [
            Job(one, run.lake, run.parts("routed_trips", [day]), opener, factors_of(run, day), folder)
            for day, one in wanted
        ]
        is_worth = run.count("routed_trips", [day for day, _ in wanted]) >= WORTH_PROCESSES
        if not is_worth or self.item.strategy != "index":
            return map(Job.perform, jobs)
        return in_processes(partial(Job.perform, on_two_cores=2 * len(jobs) <= cores()), jobs)

    def _inputs_hash(self, day: date, one: Scenario) -> str:
        [demand], settings = self.run.read("taxi_demand", day), one.model_dump(exclude={"from_form"})
        return fingerprint(settings, self.item.sizing, self._code, demand["trips_hash"], demand["roads_hash"])

    def _write(self, day: date, one: Scenario, outcome: Outcome, number: int, sizes: str | None = None) -> None:
        [demand], wanted = self.run.read("taxi_demand", day), self.item.sizing
        origin: dict[str, Any] = {
            "sweep": self.item.name,
            "settings": one.model_dump_json(exclude={"name", "from_form"}),
            "inputs_hash": None if sizes else self._inputs_hash(day, one),
            "outdated": False,
        }
        origin |= {"sizes": sizes, "serve": wanted and wanted.serve, "every_hour": wanted and wanted.every_hour}
        origin |= {key: demand[key] for key in ("trips_hash", "roads_hash")}
        for part, table in OUTCOME_TABLES.items():
            more = {"scenario": one.name} | (origin if part == "summary" else {})
            self.run.write(table, day, _with(getattr(outcome, part), more), number)


def _with(rows: pa.Table, constants: dict[str, Any]) -> pa.Table:
    return keys.with_columns(rows, **{name: pa.repeat(value, len(rows)) for name, value in constants.items()})
