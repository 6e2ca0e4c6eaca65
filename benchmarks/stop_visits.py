"""Stop times against door sensors, through `run` and `export`, scored by the tool that comes with the data."""

import json
import subprocess
import sys

from benchmarks.harness import Bench

# Seconds between pings: the least share within 10 s, and the greatest mean error.
TARGETS = {5: (0.93, 4.5), 15: (0.91, 5.0), 30: (0.86, 6.4), 60: (0.63, 10.2)}


def measure(bench: Bench) -> None:
    data = bench.shared("door-truth")
    for interval, (within, error) in TARGETS.items():
        file, visits = bench.folder / f"door{interval}.yaml", bench.folder / "visits.csv"
        source = {"source": str(data / f"positions_{interval}s.csv.gz"), "gtfs": str(data / "gtfs.zip")}
        file.write_text(json.dumps({"name": file.stem, "kind": "transit", **source}))
        for command in (["run", file], ["export", file, "stop_visits", "-o", visits]):
            subprocess.run([sys.executable, "-m", "wayline", *command], check=True, stdout=subprocess.DEVNULL)
        scorer = data.parents[1] / "tools" / "score_stop_visits.py"
        score = json.loads(subprocess.check_output([sys.executable, scorer, visits, data / "truth.csv"]))
        bench.note(
            f"pings every {interval} s: within 10 s, mean error, coverage, within uncertainty",
            "{within_10s}, {mean_error_s} s, {coverage}, {within_uncertainty}".format(**score),
            f"at least {within}, at most {error} s, at least 0.98, 0.85 to 0.96",
            score["within_10s"] >= within
            and score["mean_error_s"] <= error
            and score["coverage"] >= 0.98
            and 0.85 <= score["within_uncertainty"] <= 0.96,
        )
