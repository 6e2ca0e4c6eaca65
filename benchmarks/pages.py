"""Puts a benchmark's table and plot in the pages under docs/."""

import re
import shutil
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.harness import Bench, Timing

OURS, OTHERS = "#1f6feb", "#9aa4b2"


def write(docs: Path, name: str, bench: Bench) -> None:
    """Fill each `<!-- bench NAME -->` block, and draw plots/NAME.png if the same page shows it."""
    rows = [f"| {figure.what} | {figure.measured} |" for figure in bench.figures]
    table = "\n".join(["| figure | measured |", "|---|---|", *rows])
    body = "\n\n".join([table, *(f"```\n{listing}\n```" for listing in bench.listings)])
    block = re.compile(f"(<!-- bench {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in docs.rglob("*.md"):
        if not block.search(text := page.read_text()):
            continue
        page.write_text(block.sub(lambda found: f"{found[1]}{body}\n{found[2]}", text))
        if (plot := f"plots/{name}.png") not in text:
            continue
        if bench.plot:
            shutil.copyfile(bench.plot, docs / plot)
        else:
            _plot(bench.timings, docs / plot)


def _plot(timings: dict[str, Timing], file: Path) -> None:
    figure = Figure(figsize=(8, 0.7 + 0.3 * len(timings)), layout="constrained")
    axes = figure.subplots()
    seconds = [timing.warm_s for timing in timings.values()]
    ours = [what for what in timings if "wayline" in what] or timings
    bars = axes.barh(list(timings), seconds, color=[OURS if what in ours else OTHERS for what in timings])
    axes.bar_label(bars, [f"{s:,.{2 if s < 10 else 0}f}" for s in seconds], padding=3, fontsize="small")
    axes.set(xlabel="seconds, warm", xlim=(0, 1.12 * max(seconds)))
    axes.invert_yaxis()
    axes.tick_params(labelsize="small")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, dpi=100)
