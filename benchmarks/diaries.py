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
RULES = {
    f"{radius} m, {minutes} min": wt.StayRule(radius, minutes)
    for radius in (50, 100, 200, 300)
    for minutes in (3, 5, 10, 20)
}
DEFAULT = "200 m, 20 min"
SCRIPTS = {peers.SKMOB: "skmob_measures", peers.TRACKINTEL: "trackintel_stays"}
TRACKINTEL_DEFAULTS = {"radius_m": 100, "min_minutes": 5, "max_gap_minutes": 15}
MARGIN = 0.01
NO_GAP_MINUTES = 10**7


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
    points, best, usual = wt.Instants.from_points(fixes), {}, {}

    def note_best(what: str, stays: dict[str, pd.DataFrame], with_end: bool) -> None:
        scores = {setting: Score.of(in_span(fixes, own, with_end=with_end), truth) for setting, own in stays.items()}
        best[what] = scores[setting := max(scores, key=lambda setting: scores[setting].f1)].f1
        usual[what] = scores[DEFAULT].f1
        bench.note(f"{what}, at the default of {DEFAULT}", scores[DEFAULT])
        bench.note(f"{what}, at its best of {setting}", scores[setting])

    for method in ("robust", "published"):
        stays = {name: points.stays(replace(rule, method=method)).to_pandas() for name, rule in RULES.items()}
        note_best(f"wayline's {method} method", stays, with_end=True)
    for peer, script in SCRIPTS.items():
        variants = {name: asdict(replace(rule, max_gap_minutes=NO_GAP_MINUTES)) for name, rule in RULES.items()}
        note_best(str(peer), peers.run(peer, script, {"points": fixes}, rules=variants), with_end=False)
    own = peers.run(peers.TRACKINTEL, SCRIPTS[peers.TRACKINTEL], {"points": fixes}, rules={"own": TRACKINTEL_DEFAULTS})
    bench.note(
        f"{peers.TRACKINTEL}, at its own defaults", score := Score.of(in_span(fixes, own["own"], with_end=False), truth)
    )
    robust, _, *others = usual.values()
    lead = robust - max(*others, score.f1)
    bench.note("the robust method less the best other, at the defaults", f"{lead:+.4f}", "above 0", lead > 0)
    robust, published, *others = best.values()
    bench.note("the robust method's best F1", f"{robust:.3f}", "at least 0.91", robust >= 0.91)
    for what, f1, least in (("robust", robust, 0), ("published", published, -MARGIN)):
        bench.note(
            f"the {what} method less the best other",
            f"{f1 - max(others):+.4f}",
            f"at least {least}",
            f1 - max(others) >= least,
        )
    share = in_span(fixes, points.trips().to_pandas(), with_end=True)[~truth].mean()
    bench.note(f"travel fixes in a trip, robust at {DEFAULT}", f"{share:.1%}", "at least 80%", share >= 0.8)


def read_fixes(folder: Path) -> pd.DataFrame:
    """object_id, time, lon, lat and stop, in time order. Of the rows with one id and time, the first is kept."""
    rows = pd.concat(pd.read_csv(path) for path in sorted(folder.glob("*.csv.gz")))
    rows = rows.rename(columns={"user_id": "object_id", "longitude": "lon", "latitude": "lat"})
    rows["time"] = pd.to_datetime(rows.timestamp, utc=True).dt.as_unit("us")
    rows = rows.drop_duplicates(["object_id", "time"]).sort_values(["time", "object_id"], ignore_index=True)
    return rows[["object_id", "time", "lon", "lat", "stop"]]


def in_span(fixes: pd.DataFrame, stays: pd.DataFrame, *, with_end: bool) -> np.ndarray:
    """Which fixes belong to a stay or a trip. One that ends at the first fix outside does not hold that fix."""
    types = {"object_id": fixes.object_id.dtype, "start_time": fixes.time.dtype, "end_time": fixes.time.dtype}
    spans = stays[list(types)].astype(types).sort_values("start_time")
    latest = pd.merge_asof(fixes, spans, left_on="time", right_on="start_time", by="object_id")
    return (latest.time <= latest.end_time if with_end else latest.time < latest.end_time).to_numpy()
