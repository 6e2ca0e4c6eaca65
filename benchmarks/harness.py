"""What the benchmarks share: a scratch home with real services, timing, and the table of figures."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, Self

import numpy as np
import psutil

from wayline.database.connection import connect
from wayline.datasets.files import load_dataset
from wayline.kinds import kind_named
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.runs import ledger
from wayline.runs.run import Run
from wayline.services import airflow, postgres, processes, spark, stack

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
REAL_SETS = Path(__file__).resolve().parents[1] / "tests" / "real_sets"
MEMORY_LIMIT_GB = 12
PAIRS = 3
"""How often two sides take turns, where a difference could be within the machine's noise."""

type Seconds = float | Sequence[float]
"""One time, or one from each pair."""


class Skipped(Exception):
    """A benchmark cannot run here, for the reason given."""


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    target: str = ""
    met: bool = True


@dataclass(frozen=True)
class Timing:
    cold_s: float
    warm_s: float
    """The best of the repeats after the first; without repeats, the first."""
    peak_gb: float

    @classmethod
    def of(cls, seconds: list[float], peak_bytes: int) -> Self:
        return cls(seconds[0], min(seconds[1:] or seconds), peak_bytes / 1e9)

    @classmethod
    def median(cls, timings: Sequence[Self]) -> Self:
        return cls(*np.median([astuple(timing) for timing in timings], axis=0))

    def __str__(self) -> str:
        warm, cold = (f"{s:,.{2 if s < 100 else 0}f} s" for s in (self.warm_s, self.cold_s))
        return f"{cold if self.warm_s == self.cold_s else f'{warm} warm, {cold} cold'}, {self.peak_gb:.1f} GB"


@dataclass
class Bench:
    folder: Path
    parts: list[str] = field(default_factory=list)
    """What follows the colon in `NAME:part,part`, for a benchmark that is too long to run at once."""
    plot: Path | None = None
    """The benchmark's own picture, which takes the place of the bars of its timings."""
    figures: list[Figure] = field(default_factory=list)
    timings: dict[str, Timing] = field(default_factory=dict)
    listings: list[str] = field(default_factory=list)
    """Text to show as it is, below the table."""

    def shared(self, relative: str) -> Path:
        """A path under ../shared/data. Where it is absent, the benchmark is skipped."""
        if not (SHARED_DATA / relative).exists():
            raise Skipped(f"../shared/data/{relative} is absent")
        return SHARED_DATA / relative

    def note(self, what: str, measured: object, target: str = "", met: bool = True) -> None:
        self.figures.append(Figure(what, str(measured), target, bool(met)))
        print(
            f"  {what}: {measured}" + (f" (target {target}: {'met' if met else 'MISSED'})" if target else ""),
            flush=True,
        )

    def time(self, what: str, work: Callable[[], object], repeats: int = 2) -> Timing:
        return self.record(what, timed(work, repeats))

    def record(self, what: str, timing: Timing) -> Timing:
        self.timings[what] = timing
        self.note(what, timing)
        return timing

    def same(self, what: str, ours: int, theirs: int) -> None:
        self.note(what, f"{ours:,} of {theirs:,}" if theirs else f"{ours:,}", f"{theirs:,}", ours == theirs)

    def within_memory(self, what: str, timing: Timing, limit_gb: float = MEMORY_LIMIT_GB) -> None:
        self.note(what, f"{timing.peak_gb:.1f} GB", f"at most {limit_gb:g} GB", timing.peak_gb <= limit_gb)

    def at_most(self, what: str, ours_s: Seconds, theirs_s: Seconds, ratio: float | None) -> None:
        """Without a ratio to reach, the figure is only noted."""
        found = np.divide(ours_s, theirs_s)
        target = () if ratio is None else (f"at most {ratio:.3g}x", np.median(found) <= ratio)
        self.note(what, _ratios(found, "its time"), *target)

    def faster(self, what: str, ours_s: Seconds, theirs_s: Seconds, ratio: float | None = 1) -> None:
        """Without a ratio to reach, the figure is only noted."""
        found = np.divide(theirs_s, ours_s)
        target = () if ratio is None else (f"at least {ratio:g}x", np.median(found) >= ratio)
        self.note(what, _ratios(found, "as fast"), *target)


def _ratios(ratios: np.ndarray, unit: str) -> str:
    spread = f" ({ratios.min():.2f} to {ratios.max():.2f} in {ratios.size} pairs)" * (ratios.size > 1)
    return f"{np.median(ratios):.2f}x {unit}{spread}"


def timed(work: Callable[[], object], repeats: int) -> Timing:
    seconds = []
    with peak_memory() as peak:
        for _ in range(1 + repeats):
            started = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - started)
    return Timing.of(seconds, peak[0])


def warm_s(timings: Sequence[Timing]) -> list[float]:
    return [timing.warm_s for timing in timings]


def open_run(file: Path, task: str, days: list[date]) -> Run[Any]:
    """A run outside Airflow, for timing one step."""
    dataset = load_dataset(file)
    run = Run(
        ledger.begin(dataset, None, "benchmark"),
        task,
        dataset,
        None,
        Lake(addresses.lake_uri(), dataset.name),
        connect(),
        kind_named(dataset.kind).contracts,
    )
    run.add_days(days)
    return run


def command(*arguments: object) -> str:
    """Call `wayline` as a user would: without the addresses of the services that this process holds."""
    env = {name: value for name, value in os.environ.items() if name not in stack.EXTERNAL}
    call = [sys.executable, "-m", "wayline", *map(str, arguments)]
    return subprocess.run(call, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout


def note_longest_tasks(bench: Bench, dataset: str, what: str = "longest tasks") -> None:
    """Of the dataset's last run."""
    query = """SELECT task, extract(epoch FROM t.finished_at - t.started_at)
               FROM run_tasks t WHERE run_id = (SELECT max(run_id) FROM runs WHERE dataset = %s)
               ORDER BY 2 DESC LIMIT 8"""
    with connect() as database:
        bench.note(what, ", ".join(f"{task} {seconds:,.0f} s" for task, seconds in database.execute(query, [dataset])))


def processes_of_wayline() -> set[psutil.Process]:
    """Those of `wayline up` are not this one's children."""
    names = (postgres.NAME, spark.NAME, *airflow.COMMANDS)
    leaders = [psutil.Process(), *filter(None, map(processes.running, names))]
    return {process for leader in leaders for process in (leader, *leader.children(recursive=True))}


@contextmanager
def peak_memory(without: str = "") -> Iterator[list[int]]:
    """The highest memory of this process and all that it started, services included. Shared pages count once.

    `without` is the name of a program to leave out.
    """
    peak, done = [0], threading.Event()

    def sample() -> None:
        while True:
            total, started = 0, time.perf_counter()
            for process in processes_of_wayline():
                with suppress(psutil.Error):
                    total += process.memory_full_info().pss * (process.name() != without)
            peak[0] = max(peak[0], total)
            # Adding up pages takes a core from the work, so it is kept to a thirtieth of the time.
            if done.wait(max(0.5, 30 * (time.perf_counter() - started))):
                return

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield peak
    finally:
        done.set()
        thread.join()
