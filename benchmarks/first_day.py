"""wmata's day as the first run after `wayline up`, beside the same run once more."""

from functools import partial

from benchmarks.harness import PAIRS, REAL_SETS, Bench, Timing, command, timed

NEEDS_SERVICES = False


def measure(bench: Bench) -> None:
    bench.shared("wmata")
    file, pairs = REAL_SETS / "wmata.yaml", []
    command("run", file)  # Compiles the kernels, which is done once for each installation.
    for _ in range(PAIRS):
        try:
            command("up", file)
            pairs.append(timed(partial(command, "run", file, "--force"), 1))
        finally:
            command("down")
    bench.record("wayline run --force", Timing.median(pairs))
    bench.at_most("the first beside the second", [own.cold_s for own in pairs], [own.warm_s for own in pairs], 1.5)
