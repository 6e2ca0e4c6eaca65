"""The step that simulates one item of the settings' scenarios: a single one, a sweep, or the sizing of a fleet."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from datetime import date
from itertools import count
from typing import Any

import pyarrow as pa

from wayline import keys
from wayline.datasets.settings import fingerprint
from wayline.machine.home import code_version
from wayline.machine.processes import processes
from wayline.pipeline.hashes import content_hashes
from wayline.roads.path_cover import pooled_guess
from wayline.runs.run import Run
from wayline.taxi.dispatch.outcome import Outcome
from wayline.taxi.routing.reference import opener_of
from wayline.taxi.routing.step import factors_of
from wayline.taxi.scenarios import sizing
from wayline.taxi.scenarios.jobs import Job
from wayline.taxi.settings import Scenario, Settings, Sizing
from wayline.wording import counted

OUTCOME_TABLES = {"rides": "rides", "legs": "taxi_legs", "batches": "dispatch_batches", "summary": "scenario_results"}
BOUNDS = ("seeds_low", "seeds_high", "taxis_low", "taxis_high")
SAVING = ("unpooled_taxis", "unpooled_km", "saved_km", "saved_error_km")
WORTH_PROCESSES, SIMULATIONS_TO_SIZE = 8000, 20
"""Trips, over all the simulations of the step; and about how many those are for each fleet that is sized."""


LARGE_DATE = 100_000
type Row = dict[str, Any]


def simulate(run: Run[Settings], index: int) -> str:
    if not run.dataset.scenarios:
        return "no scenarios"
    item, days = run.dataset.scenarios[index], run.days()
    asked = [(day, one) for day in days if run.parts("routed_trips", [day]) for one in item.variants()]
    study = _Study(run, item)
    due = [(day, one) for day, one in asked if study.is_due(day, one)]
    trips = [run.count("routed_trips", [day]) for day, _ in due]
    is_worth = sum(trips) * (SIMULATIONS_TO_SIZE if item.sizing else 2) >= WORTH_PROCESSES and item.strategy == "index"
    with processes(max(trips, default=0) >= LARGE_DATE) if is_worth else nullcontext(map) as study.map:
        told = [study.size(day, one, item.sizing) for day, one in due] if item.sizing else study.sweep(due)
    if kept := len(asked) - len(due):
        told.append(f"{item.name}: {counted(kept, 'simulation')} kept as published")
    return "; ".join(told)


class _Study:
    map: Callable[..., Iterator[Outcome]]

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
        """Scenarios that differ only in a fleet below the minimum share their simulation without pooling. With one
        seat, a scenario is its own."""
        jobs, unpooled = dict[tuple[date, str], Job](), dict[tuple[date, str], str]()
        for day, one in due:
            job = self._job(day, one)
            if one.capacity > 1:
                alone = job.unpooled(self._demand(day)["minimum_fleet"])
                unpooled[day, one.name] = key = alone.scenario.model_dump_json()
                jobs[day, key] = alone
            jobs[day, one.name] = job
        totals, summaries = defaultdict[str, Counter[str]](Counter), dict[tuple[date, str], pa.Table]()
        for (day, key), outcome in zip(jobs, self.map(Job.perform, jobs.values()), strict=True):
            job, demand, summaries[day, key] = jobs[day, key], self._demand(day), outcome.summary
            if not job.is_stored:
                continue
            baseline = summaries[day, unpooled.get((day, key), key)]
            self._write(day, job.scenario, outcome, next(self._numbers), _saving(outcome.summary, baseline))
            totals[key].update(served=outcome.summary["served"][0].as_py(), requests=len(outcome.rides))
            totals[key].update({name: demand[name] for name in ("trips", "never_offered")})
        return [f"{name}: {_told(**counts)}" for name, counts in totals.items()]

    def size(self, day: date, one: Scenario, wanted: Sizing) -> str:
        """Each trial is kept under a name of its own, and the answer under the scenario's."""
        demand, served, numbers = self._demand(day), dict[int, float](), {}
        job, guess = self._job(day, one), pooled_guess(demand["minimum_fleet"])

        def simulate_with(fleets: Sequence[int]) -> None:
            trials = [job.with_settings(name=f"{one.name}-taxis{taxis}", taxis=taxis) for taxis in fleets]
            for taxis, trial, outcome in zip(fleets, trials, self.map(Job.perform, trials), strict=True):
                served[taxis], numbers[taxis] = _share(outcome, wanted), next(self._numbers)
                self._write(day, trial.scenario, outcome, numbers[taxis], {"sizes": one.name, "inputs_hash": None})

        def search(least: int) -> int | None:
            while fleets := sizing.next_trials(served, wanted.serve, guess, _most_taxis(demand), least=least):
                simulate_with(fleets)
            return sizing.answer(served, wanted.serve, least)

        goal = f"at least {wanted.serve:.1%}" + " in every hour" * wanted.every_hour
        if (answer := search(1)) is None:
            return f"{one.name} on {day}: no fleet of up to {max(served):,} taxis serves {goal}"
        fleets = [answer, *self._varied_fleets(day, job.with_settings(taxis=answer), wanted)]
        if (usual := sizing.beyond_luck(answer, fleets[1:3])) > answer:
            if usual not in served:
                simulate_with([usual])
            answer = search(usual) or answer
        baseline = job.with_settings(taxis=answer).unpooled(demand["minimum_fleet"])
        [unpooled] = self.map(Job.perform, [baseline])
        bounds = dict(zip(BOUNDS, (*_span([answer, *fleets[:3]]), *_span([answer, *fleets])), strict=True))
        self._keep_as_answer(day, one, numbers[answer], bounds, unpooled.summary)
        return f"{one.name} on {day}: " + _told_size(answer, bounds, goal, len(served), demand["never_offered"])

    def _keep_as_answer(self, day: date, one: Scenario, number: int, bounds: Row, unpooled: pa.Table) -> None:
        """Write the trial of that number again, under the scenario's name."""
        for table in OUTCOME_TABLES.values():
            for path in self.run.parts(table, [day]):
                if path.endswith(f"/{self.run.task}-{number}.parquet"):
                    rows, named = self.run.lake.read(path), dict[str, Any](scenario=one.name)
                    if table == "scenario_results":
                        named |= {"inputs_hash": self._inputs_hash(day, one)} | bounds | _saving(rows, unpooled)
                    self.run.write(table, day, _with(rows, named), number)

    def _varied_fleets(self, day: date, job: Job, wanted: Sizing) -> list[int | None]:
        """The fleet is sized again with two other seeds, and then with the quickest and the slowest likely times."""
        demand, answer = self._demand(day), job.scenario.taxis
        scales = 1.0, 1.0, demand["time_scale_low"], demand["time_scale_high"]
        jobs = [job.varied(step, scale, draws_parties=step == len(scales)) for step, scale in enumerate(scales, 1)]
        searches = [(own, round(answer * scale), dict[int, float]()) for own, scale in zip(jobs, scales, strict=True)]
        while trials := [
            (served, own.with_settings(taxis=taxis))
            for own, guess, served in searches
            for taxis in sizing.next_trials(served, wanted.serve, guess, _most_taxis(demand), sizing.FROM_NEAR)
        ]:
            for (served, own), outcome in zip(trials, self.map(Job.perform, [own for _, own in trials]), strict=True):
                served[own.scenario.taxis] = _share(outcome, wanted)
        return [sizing.interpolated(served, wanted.serve) for *_, served in searches]

    def _demand(self, day: date) -> Row:
        [demand] = self.run.read("taxi_demand", day)
        return demand

    def _job(self, day: date, one: Scenario) -> Job:
        run, parts = self.run, self.run.parts("routed_trips", [day])
        return Job(one, run.lake, parts, opener_of(run, day), factors_of(run, day), run.dataset.file.parent)

    def _inputs_hash(self, day: date, one: Scenario) -> str:
        demand, settings = self._demand(day), one.model_dump(exclude={"from_form"})
        wanted = self.item.sizing and self.item.sizing.model_dump(exclude={"dates"})
        return fingerprint(
            settings, wanted, self._code, [demand[key] for key in ("trips_hash", "roads_hash", "never_offered")]
        )

    def _write(self, day: date, one: Scenario, outcome: Outcome, number: int, more: Row) -> None:
        demand, wanted = self._demand(day), self.item.sizing
        about: Row = dict.fromkeys(("sizes", *BOUNDS, *SAVING)) | {
            "sweep": self.item.name,
            "settings": one.model_dump_json(exclude={"name", "from_form"}),
            "inputs_hash": self._inputs_hash(day, one),
            "outdated": False,
            "serve": wanted and wanted.serve,
            "every_hour": wanted and wanted.every_hour,
        }
        about |= {key: demand[key] for key in ("trips_hash", "roads_hash", "trips", "never_offered")} | more
        for part, table in OUTCOME_TABLES.items():
            named = {"scenario": one.name} | (about if part == "summary" else {})
            self.run.write(table, day, _with(getattr(outcome, part), named), number)


def _saving(pooled: pa.Table, unpooled: pa.Table) -> Row:
    """From two summaries. They serve different requests, so they are compared for each kilometre of direct route."""
    [own], [other] = pooled.to_pylist(), unpooled.to_pylist()
    driven_km, other_km = (row["loaded_km"] + row["empty_km"] for row in (own, other))
    if not own["pooled_share"]:
        return dict(zip(SAVING, (own["taxis"], driven_km, 0.0, 0.0), strict=True))
    if not other["direct_km"]:
        return {}
    unpooled_km = own["direct_km"] * other_km / other["direct_km"]
    error_km = math.hypot(own["driven_error_km"], other["driven_error_km"] * own["direct_km"] / other["direct_km"])
    return dict(zip(SAVING, (other["taxis"], unpooled_km, unpooled_km - driven_km, error_km), strict=True))


def _share(outcome: Outcome, wanted: Sizing) -> float:
    return float(outcome.summary["worst_hour_share" if wanted.every_hour else "served_share"][0].as_py())


def _most_taxis(demand: Row) -> int:
    return int(min(4 * demand["trips"], 20 * demand["minimum_fleet"]))


def _span(fleets: Sequence[int | None]) -> tuple[int, int | None]:
    """Without an upper end if a search found no fleet."""
    found = [taxis for taxis in fleets if taxis]
    return min(found), max(found) if len(found) == len(fleets) else None


def _told(served: int, requests: int, trips: int, never_offered: int) -> str:
    split = f" ({trips:,} trips, and {requests - trips:,} more requests from parties too large for one taxi)"
    left_out = (
        f"; {never_offered:,} more trips, {never_offered / (trips + never_offered):.0%} of all, were never offered"
    )
    return f"served {served:,} of {requests:,} requests" + split * (requests > trips) + left_out * bool(never_offered)


def _told_size(taxis: int, bounds: Row, goal: str, simulations: int, never_offered: int) -> str:
    within = f"{bounds['taxis_low']:,} " + (f"to {high:,}" if (high := bounds["taxis_high"]) else "or more")
    left_out = f"; never offered: {counted(never_offered, 'more trip')}" * bool(never_offered)
    return f"{taxis:,} taxis ({within}) serve {goal}, found in {counted(simulations, 'simulation')}{left_out}"


def _with(rows: pa.Table, constants: Row) -> pa.Table:
    return keys.with_columns(rows, **{name: pa.repeat(value, len(rows)) for name, value in constants.items()})
