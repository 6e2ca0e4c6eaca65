"""Tschümperlin's experiment through the whole streaming path: batch time against load, for each strategy.

`streaming:cartesian,steady` makes only those runs. The others' figures are then the ones kept from earlier calls.
"""

import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
from matplotlib.figure import Figure

from benchmarks.harness import Bench
from wayline.datasets.files import parse_dataset
from wayline.machine.home import cache_dir
from wayline.taxi.dispatch.optimal import NEAREST_ON_SPARK
from wayline.taxi.settings import Scenario, Strategy
from wayline.taxi.streaming.trial import Trial, drivable_trips, on_trial

DEFAULT = Scenario(name="default", taxis=13_000)
STRATEGIES = get_args(Strategy.__value__)
STEADY, STEADY_LOAD = "steady", 200
LOADS = (2, 5, 10, 25, 50, 100, 200, 400, 800, 1600)
"""New requests in a batch."""
RUN_S, WARM_UP_S = 300.0, 20.0


@dataclass(frozen=True)
class Step:
    load: int
    batches: int
    median_s: float
    p95_s: float
    compute_median_s: float
    assigned_share: float

    @property
    def overran(self) -> bool:
        return self.median_s > DEFAULT.batch_s


def measure(bench: Bench) -> None:
    runs = (*STRATEGIES, STEADY)
    if unknown := set(bench.parts) - set(runs):
        raise SystemExit(f"There is no run {min(unknown)}. Choose from {', '.join(runs)}.")
    dataset, kept = manhattan(bench), cache_dir() / "benchmarks" / "streaming"
    kept.mkdir(parents=True, exist_ok=True)
    trips, router = drivable_trips(dataset)
    for run in bench.parts or runs:
        # With the same number of nearest taxis, every strategy gives the dispatcher the same work.
        changes = {} if run == STEADY else {"strategy": run, "nearest": NEAREST_ON_SPARK}
        with on_trial(dataset, DEFAULT.model_copy(update=changes), trips, router) as trial:
            steps = _rise(trial, (STEADY_LOAD,) if run == STEADY else LOADS)
        (kept / f"{run}.json").write_text(json.dumps([asdict(step) for step in steps]))
    files = {run: file for run in runs if (file := kept / f"{run}.json").exists()}
    results = {run: [Step(**step) for step in json.loads(file.read_text())] for run, file in files.items()}
    for run, steps in results.items():
        (_note_steady if run == STEADY else _note_rising)(bench, run, steps)
    bench.plot = kept / "streaming.png"
    _plot(results, bench.plot)
    print(f"  The plot and each run's figures are kept in {kept}.")


def manhattan(bench: Bench) -> Any:
    settings = {
        "name": "manhattan",
        "kind": "taxi",
        "timezone": "America/New_York",
        "source": str(bench.shared("nyc-taxi/2013-03-01_morning.csv.gz")),
        "roads": str(bench.shared("osm/manhattan.osm.pbf")),
    }
    return parse_dataset(settings, bench.folder / "manhattan.yaml")


def _rise(trial: Trial, loads: tuple[int, ...]) -> list[Step]:
    """Hold each load for an equal share of the run, and end after the first that overruns."""
    trial.play(np.arange(0, WARM_UP_S, 1.0))
    starts_s: list[float] = []
    for load in loads:
        # A request is in a batch one interval after it is sent.
        starts_s.append(time.time() + DEFAULT.batch_s)
        trial.play(np.arange(0, RUN_S / len(loads), DEFAULT.batch_s / load))
        step = step_between(trial, load, starts_s[-1], np.inf)
        print(f"    {step}", flush=True)
        if not step or step.overran:
            break
    trial.drain(RUN_S)
    steps = (step_between(trial, *bounds) for bounds in zip(loads, starts_s, [*starts_s[1:], np.inf], strict=False))
    return [step for step in steps if step]


def step_between(trial: Trial, load: int, from_s: float, until_s: float) -> Step | None:
    [(batches, *figures)] = trial.job.database.execute(
        """SELECT count(*), percentile_cont(0.5) WITHIN GROUP (ORDER BY total_s),
                  percentile_cont(0.95) WITHIN GROUP (ORDER BY total_s),
                  percentile_cont(0.5) WITHIN GROUP (ORDER BY compute_s),
                  (SELECT avg((status = 'assigned')::int)::float FROM live_requests WHERE dataset = %(name)s
                   AND request_time BETWEEN to_timestamp(%(from)s) AND to_timestamp(%(until)s))
           FROM live_batches WHERE dataset = %(name)s AND new_requests > 0 AND total_s IS NOT NULL
               AND batch_time BETWEEN to_timestamp(%(from)s) AND to_timestamp(%(until)s)""",
        {"name": trial.job.name, "from": from_s, "until": until_s},
    )
    return Step(load, batches, *figures) if batches else None


def _note_steady(bench: Bench, run: str, steps: list[Step]) -> None:
    [step] = steps
    name = f"default settings, {step.load} requests a batch"
    bench.note(f"{name}: p95 batch", f"{step.p95_s:.2f} s", "under 2 s", step.p95_s < DEFAULT.batch_s)
    bench.note(f"{name}: median batch", f"{step.median_s:.2f} s, of which {step.compute_median_s:.2f} s decide")
    bench.note(f"{name}: batches, and requests assigned", f"{step.batches}, {step.assigned_share:.1%}")


def _note_rising(bench: Bench, run: str, steps: list[Step]) -> None:
    def told(step: Step) -> str:
        return f"{step.load:,} requests a batch (median {step.median_s:.2f} s, p95 {step.p95_s:.2f} s)"

    held, overran = ([step for step in steps if step.overran is outcome] for outcome in (False, True))
    bench.note(f"{run}: keeps up at", told(held[-1]) if held else "no load tried")
    bench.note(f"{run}: overruns at", told(overran[0]) if overran else "no load tried")


def _plot(results: dict[str, list[Step]], file: Path) -> None:
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for run, steps in results.items():
        loads, median_s, p95_s = np.array([(step.load, step.median_s, step.p95_s) for step in steps]).T
        if run == STEADY:
            axes.plot(loads, p95_s, "k*", markersize=11, label="default settings, p95 of 5 minutes", zorder=3)
        else:
            [line] = axes.plot(loads, median_s, "o-", markersize=4, label=run)
            axes.fill_between(loads, median_s, p95_s, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.axhline(DEFAULT.batch_s, color="grey", linestyle="--", label="the next batch is due")
    axes.set(xscale="log", xlabel="new requests in a batch", ylabel="seconds: median, shaded to p95")
    axes.set(ylim=(0, min(axes.get_ylim()[1], 3 * DEFAULT.batch_s)), title=f"{DEFAULT.taxis:,} taxis in Manhattan")
    axes.set_xticks(LOADS, [f"{load:,}" for load in LOADS])
    axes.minorticks_off()
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize="small")
    figure.savefig(file, dpi=110)
