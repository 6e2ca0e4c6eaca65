"""Harms dense real sets, and asks of each headline that it stay close, have bounds that cover it, or be withheld.

`degrade:wmata` takes one set, and `degrade:7` another seed. `degrade:manhattan` runs only when it is named.
"""

import logging
from collections import Counter
from collections.abc import Sequence

from benchmarks.degrading import phone_harms, phones, streets, taxi_harms, taxis, transit, transit_harms
from benchmarks.degrading.trial import Trial, Verdict
from benchmarks.harness import Bench
from tests.driving import Pipeline
from wayline.database.connection import connect

LEAST_COVERED, WIDEST_POINTS = 0.9, 0.1


def measure(bench: Bench) -> None:
    logging.disable(logging.INFO)
    seed = next((int(part) for part in bench.parts if part.isdigit()), 0)
    sets = [*transit.SETS, *phones.SETS, *taxis.SETS, "streets"]
    names = [name for name in sets if name in bench.parts] or [name for name in sets if name != "manhattan"]
    with connect() as database:
        for name in (name for name in names if name in transit.SETS):
            trial = Trial(transit.RealFeed(name, bench.shared(name)), Pipeline(database, {}), bench.folder, seed)
            _note(bench, name, trial, [own for case in transit_harms.cases(seed) for own in trial.verdicts(case)])
            if name == "wmata":
                own = trial.clean["", "On time"]
                text, width = f"{own}, within {own.low:.1%} to {own.high:.1%}", own.high - own.low
                bench.note("wmata, unharmed: on time", text, "at most 10 points apart", width <= WIDEST_POINTS)
        for name in (name for name in names if name in phones.SETS):
            trial = Trial(phones.RealPhones(name, bench.shared(name)), Pipeline(database, {}), bench.folder, seed)
            _note(bench, name, trial, [own for case in phone_harms.cases() for own in trial.verdicts(case)])
        for name in (name for name in names if name in taxis.SETS):
            subject = taxis.RealTrips(name, bench.shared("nyc-taxi").parent, bench.folder)
            trial = Trial(subject, Pipeline(database, {}), bench.folder, seed)
            _note(bench, name, trial, [own for case in taxi_harms.cases() for own in trial.verdicts(case)])
        if "streets" in names:
            streets.measure(bench, Pipeline(database, {}), seed)


def _note(bench: Bench, name: str, trial: Trial, verdicts: Sequence[Verdict]) -> None:
    for what, is_whole in (("headlines", True), ("figures of routes", False)):
        own = [verdict for verdict in verdicts if is_whole != bool(verdict.part)]
        if not own:
            continue
        counts = Counter(verdict.outcome for verdict in own)
        text = ", ".join(f"{counts[outcome]} {outcome}" for outcome in ("close", "covered", "withheld", "wrong"))
        bench.note(f"{name}: {what}", text, "none wrong" * is_whole, not (is_whole and counts["wrong"]))
        covered = [verdict.is_covered for verdict in own if verdict.is_covered is not None]
        share = sum(covered) / len(covered)
        bench.note(
            f"{name}: {what} whose bounds cover the clean one", f"{share:.1%}", "at least 90%", share >= LEAST_COVERED
        )
    bench.note(f"{name}: laws broken", len(trial.broken_laws), "none", not trial.broken_laws)
    misses = (own for own in verdicts if own.outcome == "wrong" or (own.is_covered is False and not own.part))
    for line in (*trial.broken_laws, *misses):
        print(f"    {line}")
