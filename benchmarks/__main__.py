"""Runs benchmarks, each in a new home, and exits 1 if one misses a target.

A benchmark is a module with `measure(bench)`. Services run meanwhile, unless it sets `NEEDS_SERVICES = False`.
"""

import argparse
import importlib
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from benchmarks import pages
from benchmarks.harness import Bench, Skipped
from wayline.services import stack

NAMES = (
    *("stays", "flows", "motifs", "scaling", "contextualize", "year", "predicted_year", "small_days", "taxi_day"),
    *("report", "reading", "collect", "feeds", "stop_visits", "diaries", "dispatch", "streaming", "skmob_agreement"),
    *("five_years", "faults", "modes", "trips", "measures", "sizing", "large_day", "commands"),
    *("demo", "first_day", "legs", "rush", "degrade", "confidence", "phones", "predictions", "serving"),
    *("matching", "matching_confidence", "matching_scale", "travel_times", "snapshots"),
)
DOCS = Path(__file__).resolve().parents[1] / "docs"


def main() -> int:
    parser = argparse.ArgumentParser(prog="./wayline bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; all by default")
    parser.add_argument("--write", action="store_true", help="put the figures in the pages under docs/")
    options = parser.parse_args()
    if unknown := {name.partition(":")[0] for name in options.names} - set(NAMES):
        parser.error(f"there is no benchmark {min(unknown)}. Choose from {', '.join(NAMES)}.")
    missed, skipped = [], []
    for asked in options.names or NAMES:
        name, _, parts = asked.partition(":")
        print(name, flush=True)
        try:
            bench = _run(name, parts.split(",") if parts else [])
        except Skipped as reason:
            print(f"  skipped: {reason}")
            skipped.append(name)
            continue
        missed += [f"{name}: {figure.what}" for figure in bench.figures if not figure.met]
        if options.write and bench.figures:
            pages.write(DOCS, name, bench)
    verdict = f"No target missed. Skipped: {', '.join(skipped)}." if skipped else "All targets met."
    print("\n".join(["Missed:", *missed]) if missed else verdict)
    return bool(missed)


def _run(name: str, parts: list[str]) -> Bench:
    with tempfile.TemporaryDirectory(prefix="wayline-bench-") as folder, patch.dict(os.environ):
        for variable in stack.EXTERNAL:
            os.environ.pop(variable, None)
        os.environ["WAYLINE_HOME"] = f"{folder}/home"
        bench = Bench(Path(folder), parts)
        module = importlib.import_module(f"benchmarks.{name}")
        with ExitStack() as services:
            if getattr(module, "NEEDS_SERVICES", True):
                os.environ.update(services.enter_context(stack.using(stack.Need.PIPELINE)))
            module.measure(bench)
        return bench


if __name__ == "__main__":
    sys.exit(main())
