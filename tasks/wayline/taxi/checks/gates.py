"""The figures that the taxi suites in expectations/ check."""

import json
from collections import Counter
from datetime import date
from typing import Any

import pyarrow as pa

from wayline.flows.checks import flow_measures
from wayline.pipeline.clean import clean_measures
from wayline.quality.gate import gate
from wayline.roads.spread import SpreadRouter
from wayline.runs.run import Run
from wayline.taxi.checks.audit import audit
from wayline.taxi.checks.foresight import foreseen
from wayline.taxi.dispatch.outcome import LEGS
from wayline.taxi.routing.calibration import median_error_pct
from wayline.taxi.routing.reference import opener_of
from wayline.taxi.routing.step import factors_of
from wayline.taxi.settings import Scenario, Settings

FAULTS = ("over_seats", "two_places", "too_fast", "broken_limits", "lost_requests", "repeated_requests", "foreseen")


def gate_clean(run: Run[Settings]) -> str:
    return gate(run, clean_measures(run))


def gate_results(run: Run[Settings]) -> str:
    measures = flow_measures(run)
    for day, figures in measures.items():
        demand = next(iter(run.read("taxi_demand", day)), {})
        left_out = demand.get("never_offered")
        figures["unroutable_share"] = left_out and left_out / (left_out + demand["trips"])
        figures["travel_time_error_pct"] = median_error_pct(run.read("travel_time_factors", day))
        figures["details"]["unroutable_share"] = (
            "Check that the roads cover the area of the trips, or choose those of their area with source.where."
        )
        figures |= _audited(run, day)
    return gate(run, measures)


def _audited(run: Run[Settings], day: date) -> dict[str, Any]:
    """What an independent check finds in the stored results of the scenarios that this run has simulated."""
    if not (made := run.read("scenario_results", day)) or (trips := run.table("routed_trips", day)) is None:
        return dict.fromkeys([*FAULTS, "fleets_not_found"])
    found, router, factors = Counter[str](), SpreadRouter(opener_of(run, day)), factors_of(run, day)
    for row in made:
        rides, legs = (_rows_of(run, table, day, row["scenario"]) for table in ("rides", "taxi_legs"))
        legs = LEGS.empty_table() if legs is None else legs
        scenario = Scenario(name=row["sweep"], **json.loads(row["settings"]))
        found.update(audit(trips, rides, legs, scenario, router, factors), foreseen=foreseen(rides, legs))
    sought = {row["sizes"] for row in made if row["sizes"]}
    missing = len(sought - {row["scenario"] for row in made}) if sought else None
    return {fault: found[fault] for fault in FAULTS} | {"fleets_not_found": missing}


def _rows_of(run: Run[Settings], table: str, day: date, scenario: str) -> pa.Table | None:
    """A part holds one scenario."""
    lake = run.lake
    own = [part for part in run.parts(table, [day]) if lake.read(part, ["scenario"])["scenario"][0].as_py() == scenario]
    columns = [name for name in lake.schema(own[0]).names if name != "geom"] if own else []
    return pa.concat_tables(lake.read(part, columns) for part in own) if own else None
