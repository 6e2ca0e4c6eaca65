"""Stay against travel for each phone fix, scored on the participants' own diaries, beside two other libraries."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

import wayline.trajectories as wt
from benchmarks import peers
from benchmarks.harness import Bench

NEEDS_SERVICES = False
RULES = (wt.StayRule(200, 20), wt.StayRule(100, 5))
SCRIPTS = {peers.SKMOB: "skmob_measures", peers.TRACKINTEL: "trackintel_stays"}
MARGIN = 0.01


@dataclass(frozen=True)
class Score:
    """Stop is the positive class."""

    precision: float
    recall: float

    @classmethod
    def of(cls, found: np.ndarray, truth: np.ndarray) -> Self:
        hits = (found & truth).sum()
        return cls(hits / found.sum(), hits / truth.sum())

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall)

    def __str__(self) -> str:
        return f"F1 {self.f1:.3f} (precision {self.precision:.3f}, recall {self.recall:.3f})"


def measure(bench: Bench) -> None:
    fixes = read_fixes(bench.shared("diaries"))
    truth = fixes.pop("stop").to_numpy()
    bench.note("fixes", f"{len(fixes):,} of {fixes.object_id.nunique()} ids, {truth.mean():.1%} of them stops")
    bench.note("calling every fix a stop", Score.of(np.ones_like(truth), truth))
    points = wt.Instants.from_points(fixes)
    for rule in RULES:
        setting = f"{rule.radius_m:g} m, {rule.min_minutes:g} min"
        no_gap = replace(rule, max_gap_minutes=None)
        ours, unlimited = (
            Score.of(in_stay(fixes, points.stays(own).to_pandas(), with_end=True), truth) for own in (rule, no_gap)
        )
        bench.note(f"{setting}: wayline", ours)
        bench.note(f"{setting}: wayline, no gap limit", unlimited)
        variants = {"its own gap": asdict(no_gap), "our gap": asdict(rule)}
        theirs = []
        for peer, script in SCRIPTS.items():
            found = peers.run(peer, script, {"points": fixes}, rules=variants)
            for variant in variants:
                theirs.append(Score.of(in_stay(fixes, found[variant], with_end=False), truth))
                bench.note(f"{setting}: {peer}, {variant}", theirs[-1])
        lead = ours.f1 - max(score.f1 for score in theirs)
        bench.note(f"{setting}: our F1 less the best other", f"{lead:+.4f}", f"at least -{MARGIN}", lead >= -MARGIN)


def read_fixes(folder: Path) -> pd.DataFrame:
    """object_id, time, lon, lat and stop, in time order. Of the rows with one id and time, the first is kept."""
    rows = pd.concat(pd.read_csv(path) for path in sorted(folder.glob("*.csv.gz")))
    rows = rows.rename(columns={"user_id": "object_id", "longitude": "lon", "latitude": "lat"})
    rows["time"] = pd.to_datetime(rows.timestamp, utc=True).dt.as_unit("us")
    rows = rows.drop_duplicates(["object_id", "time"]).sort_values(["time", "object_id"], ignore_index=True)
    return rows[["object_id", "time", "lon", "lat", "stop"]]


def in_stay(fixes: pd.DataFrame, stays: pd.DataFrame, *, with_end: bool) -> np.ndarray:
    """Which fixes belong to a stay. One that ends at the first fix outside it does not hold the fix at its end."""
    types = {"object_id": fixes.object_id.dtype, "start_time": fixes.time.dtype, "end_time": fixes.time.dtype}
    spans = stays[list(types)].astype(types).sort_values("start_time")
    latest = pd.merge_asof(fixes, spans, left_on="time", right_on="start_time", by="object_id")
    return (latest.time <= latest.end_time if with_end else latest.time < latest.end_time).to_numpy()
