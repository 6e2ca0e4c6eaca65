"""Taxi trips, as flows and as the demand for dispatch scenarios."""

from pathlib import Path

from wayline.flows.steps import FLOW_EXPORTS, FLOW_TABLES, OF_STAYS
from wayline.kinds import Kind, Live, on_call
from wayline.machine.home import shipped
from wayline.tables.contract import declared
from wayline.taxi.settings import Settings
from wayline.taxi.steps import STEPS

KIND = Kind(
    "taxi",
    Settings,
    STEPS,
    [*declared(Path(__file__).with_name("tables.yaml")), *(own for own in FLOW_TABLES if own.name not in OF_STAYS)],
    suites=sorted((shipped("expectations") / "taxi").iterdir()),
    figures=on_call("wayline.taxi.report.day:figures"),
    pictures=on_call("wayline.taxi.report.day:pictures"),
    over_dates=on_call("wayline.taxi.report.over_dates:over_dates"),
    shapes=on_call("wayline.taxi.ingest.layout:shapes"),
    live=Live(*(on_call(f"wayline.taxi.streaming.live:{name}") for name in ("feeds", "replay", "dispatch"))),
    editable=["scenarios"],
    choices={"scenario": on_call("wayline.taxi.report.scenarios:names")},
    exports=FLOW_EXPORTS,
)
