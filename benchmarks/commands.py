"""How long commands take on wmata's day while the services are down, and which services they start.

`run` takes turns with an earlier release.
"""

from statistics import median

from benchmarks import release
from benchmarks.harness import PAIRS, REAL_SETS, Bench
from wayline.services import processes, stack

NEEDS_SERVICES = False
RUNS = {"run --force": (["--force"], 2 / 3), "run, unchanged": ([], 1 / 2)}
"""The options of each, and the most that it may take of the release's time."""


def measure(bench: Bench) -> None:
    bench.shared("wmata")
    file, (ours, theirs), home = REAL_SETS / "wmata.yaml", release.sides(bench), bench.folder / "release-home"
    seconds = median(ours.seconds("--help") for _ in range(9))
    bench.note("--help", f"{seconds:.2f} s", "at most 0.3 s", seconds <= 0.3)
    ours.seconds("run", file)
    theirs.seconds("run", file, home=home)
    for what, (options, ratio) in RUNS.items():
        call = ["run", file, *options]
        own, other = zip(*((ours.seconds(*call), theirs.seconds(*call, home=home)) for _ in range(PAIRS)), strict=True)
        bench.note(what, f"{median(own):.1f} s; {theirs.name} takes {median(other):.1f} s")
        bench.at_most(f"{what}: beside the release", own, other, ratio)
    others = {
        "export": ["export", file, "stop_visits", "-o", bench.folder / "visits.csv"],
        "report": ["report", file, "--date", "2026-02-16", "-o", bench.folder / "report.html"],
    }
    for what, call in others.items():
        bench.note(what, f"{median(ours.seconds(*call) for _ in range(PAIRS)):.1f} s")
    started = set[str]()
    for call in (["run", file], *others.values()):
        ours.seconds(*call, watch=lambda: started.update(filter(processes.running, stack.SERVICES)))
    bench.note("what these three start", ", ".join(sorted(started)), "postgres", started == {"postgres"})
