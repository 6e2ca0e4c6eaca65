"""`./wayline demo` from an empty cache, and then in a new home, in turns with an earlier release.

`demo:1` makes only one pair. Each downloads about 2.5 GB.
"""

import shutil
from statistics import median

from benchmarks import release
from benchmarks.harness import PAIRS, Bench

NEEDS_SERVICES = False
CASES = ("from an empty cache", "in a new home")


def measure(bench: Bench) -> None:
    bench.folder.chmod(0o711)  # Or root's PostgreSQL would be installed outside the cache, and only once.
    sides, cache, home = release.sides(bench), bench.folder / "cache", bench.folder / "own"
    seconds = {(case, side): list[float]() for case in CASES for side in sides}
    for side in sides * int(bench.parts[0] if bench.parts else PAIRS):
        for case in CASES:
            seconds[case, side].append(side.seconds("demo", cache=cache, home=home))
            shutil.rmtree(home)
        shutil.rmtree(cache)
    for case in CASES:
        for side in sides:
            bench.note(f"{case}: {side.name}", f"{median(seconds[case, side]):.0f} s")
        bench.at_most(f"{case}: beside the release", seconds[case, sides[0]], seconds[case, sides[1]], 0.5)
