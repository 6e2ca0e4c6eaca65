"""The figures that the taxi suites in expectations/ check."""

from collections import Counter
from datetime import date
from typing import Any

import pyarrow.compute as pc

from wayline.flows.checks import flow_measures
from wayline.pipeline.clean import clean_measures
from wayline.quality.gate import gate
from wayline.runs.run import Run
from wayline.taxi.audit import audit
from wayline.taxi.dispatch.outcome import LEGS
from wayline.taxi.reference import router_of
from wayline.taxi.settings import Settings
from wayline.taxi.steps import factors_of

FAULTS = ("over_seats", "two_places", "too_fast", "broken_limits", "lost_requests", "repeated_requests")


def gate_clean(run: Run[Settings]) -> str:
    return gate(run, clean_measures(run))


def gate_results(run: Run[Settings]) -> str:
    measures = flow_measures(run)
    for day, figures in measures.items():
        counts = {row["outcome"]: row["rows"] for row in run.read("row_counts", day) if row["stage"] == "route"}
        hours = [row for row in run.read("travel_time_factors", day) if row["trips_held_out"]]
        held_out = sum(row["trips_held_out"] for row in hours)
        error = sum(row["median_abs_pct_error"] * row["trips_held_out"] for row in hours)
        figures["unroutable_share"] = 1 - counts["kept"] / counts["read"] if counts else None
        figures["travel_time_error_pct"] = error / held_out if held_out else None
        figures["details"]["unroutable_share"] = "Check that the roads cover the area of the trips."
        figures |= _audited(run, day)
    return gate(run, measures)


def _audited(run: Run[Settings], day: date) -> dict[str, Any]:
    """What an independent check finds in the stored results of all scenarios."""
    if not run.dataset.scenarios or (trips := run.table("routed_trips", day)) is None:
        return dict.fromkeys(FAULTS)
    found, router, factors = Counter[str](), router_of(run), factors_of(run, day)
    stored = [run.table(name, day) for name in ("rides", "taxi_legs")]
    for scenario in run.dataset.scenarios:
        rides, legs = (rows and rows.filter(pc.field("scenario") == scenario.name) for rows in stored)
        found.update(audit(trips, rides, LEGS.empty_table() if legs is None else legs, scenario, router, factors))
    return {fault: found[fault] for fault in FAULTS}
