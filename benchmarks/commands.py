"""How long commands take while the services are down, on wmata's day, and which services they start."""

import subprocess
import time
from statistics import median

from benchmarks.harness import REAL_SETS, Bench
from wayline.machine.home import PACKAGE
from wayline.services import processes, stack

NEEDS_SERVICES = False
REPEATS = 3


def measure(bench: Bench) -> None:
    bench.shared("wmata")
    file = REAL_SETS / "wmata.yaml"
    seconds = median(_watch("--help")[0] for _ in range(9))
    bench.note("--help", f"{seconds:.2f} s", "at most 0.3 s", seconds <= 0.3)
    _watch("run", file)
    for what, arguments in {
        "run, unchanged": ["run", file],
        "export": ["export", file, "stop_visits", "-o", bench.folder / "visits.csv"],
        "report": ["report", file, "--date", "2026-02-16", "-o", bench.folder / "report.html"],
    }.items():
        times, started = zip(*(_watch(*arguments) for _ in range(REPEATS)), strict=True)
        bench.note(what, f"{median(times):.1f} s, from {min(times):.1f} to {max(times):.1f}")
        names = sorted(set().union(*started))
        bench.note(f"{what}: starts", ", ".join(names), "postgres", names == ["postgres"])


def _watch(*arguments: object) -> tuple[float, set[str]]:
    """Through the launcher, as a user would call it."""
    begun, seen = time.perf_counter(), set[str]()
    call = [PACKAGE.parents[1] / "wayline", *map(str, arguments)]
    with subprocess.Popen(call, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            seen.update(filter(processes.running, stack.SERVICES))
            time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"wayline {arguments[0]} failed")
    return time.perf_counter() - begun, seen
