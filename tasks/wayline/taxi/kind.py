"""Taxi trips, as flows and as the demand for dispatch scenarios."""

from pathlib import Path
from typing import TYPE_CHECKING

from wayline.flows.tasks import FLOW_TABLES, LOAD_TILES, TO_FLOWS
from wayline.home import shipped
from wayline.kinds import Deferred, ForEach, Gate, Ingest, Kind, Live, Publish, Step
from wayline.pipeline.tasks import SKIP_UNCHANGED
from wayline.tables.contract import declared
from wayline.taxi.settings import Settings

if TYPE_CHECKING:
    from wayline.taxi import checks, layout, live, over_dates, publishing, reference, report, scenarios, steps
else:
    checks, layout, live, over_dates, publishing, reference, report, scenarios, steps = (
        Deferred(f"{__package__}.{name}")
        for name in (
            "checks",
            "layout",
            "live",
            "over_dates",
            "publishing",
            "reference",
            "report",
            "scenarios",
            "steps",
        )
    )

CLEANED, RESULTS = Gate(checks.gate_clean), Gate(checks.gate_results)
KIND = Kind[Settings](
    "taxi",
    Settings,
    chains=[
        [(LOAD_TILES, Step(reference.build_roads)), Ingest(steps.ingest), SKIP_UNCHANGED, Step(steps.clean), CLEANED],
        [CLEANED, *TO_FLOWS, RESULTS],
        [CLEANED, Step(steps.route), ForEach("scenarios", scenarios.simulate), RESULTS, Publish(publishing.publish)],
    ],
    tables=[*declared(Path(__file__).with_name("tables.yaml")), *(own for own in FLOW_TABLES if own.name != "stays")],
    suites=sorted((shipped("expectations") / "taxi").iterdir()),
    figures=report.figures,
    pictures=report.pictures,
    over_dates=over_dates.over_dates,
    shapes=layout.shapes,
    live=Live(live.feeds, live.replay, live.dispatch),
    editable=["scenarios"],
)
