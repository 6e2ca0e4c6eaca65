"""Runs benchmarks, each in a new home, and exits 1 if one misses a target."""

import argparse
import importlib
import os
import re
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from benchmarks.harness import Bench, Figure
from wayline.services import stack

NAMES = ("contextualize",)
DOCS = Path(__file__).resolve().parents[1] / "docs"


def main() -> int:
    parser = argparse.ArgumentParser(prog="./wayline bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; all by default")
    parser.add_argument("--write", action="store_true", help="put the figures in the pages under docs/")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"there is no benchmark {min(unknown)}. Choose from {', '.join(NAMES)}.")
    missed = []
    for name in options.names or NAMES:
        print(name, flush=True)
        figures = _run(name)
        missed += [f"{name}: {figure.what}" for figure in figures if not figure.met]
        if options.write and figures:
            _write(name, figures)
    print("\n".join(["Missed:", *missed]) if missed else "All targets met.")
    return bool(missed)


def _run(name: str) -> list[Figure]:
    with tempfile.TemporaryDirectory(prefix="wayline-bench-") as folder, patch.dict(os.environ):
        for variable in stack.EXTERNAL:
            os.environ.pop(variable, None)
        os.environ["WAYLINE_HOME"] = f"{folder}/home"
        bench = Bench(Path(folder))
        with stack.using(stack.Need.PIPELINE) as env:
            os.environ.update(env)
            importlib.import_module(f"benchmarks.{name}").measure(bench)
        return bench.figures


def _write(name: str, figures: list[Figure]) -> None:
    rows = [f"| {f.what} | {f.measured} | {f.target}{'' if f.met else ', missed'} |" for f in figures]
    table = "\n".join(["| figure | measured | target |", "|---|---|---|", *rows])
    between = re.compile(f"(?<=<!-- bench {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    for page in DOCS.glob("*.md"):
        page.write_text(between.sub(lambda _: table + "\n", page.read_text()))


if __name__ == "__main__":
    sys.exit(main())
