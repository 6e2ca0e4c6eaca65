"""Vehicle feeds, from positions to times at every stop."""

from pathlib import Path

from wayline.flows.steps import FLOW_TABLES
from wayline.kinds import Kind, Live, on_call
from wayline.machine.home import shipped
from wayline.tables.contract import declared
from wayline.transit.settings import Settings
from wayline.transit.steps import STEPS

KIND = Kind(
    "transit",
    Settings,
    STEPS,
    tables=[*declared(Path(__file__).with_name("tables.yaml")), *FLOW_TABLES],
    suites=sorted((shipped("expectations") / "transit").iterdir()),
    figures=on_call("wayline.transit.report.day:figures"),
    pictures=on_call("wayline.transit.report.day:pictures"),
    over_dates=on_call("wayline.transit.report.network:over_dates"),
    misleading=["fleet_clock"],
    write_gtfs=on_call("wayline.transit.visits.observed:write_gtfs"),
    shapes=on_call("wayline.transit.ingest.layout:shapes"),
    of_people=False,
    choices={noun: on_call(f"wayline.transit.report.names:{noun}s") for noun in ("route", "stop")},
    whole_routes=on_call("wayline.transit.report.lines:with_whole_lines"),
    exports={
        "running_times": "Running times",
        "route_performance": "Performance by route",
        "on_time_performance": "Punctuality",
        "service_delivered": "Trips delivered",
        "trips_performed": "Trips",
        "stop_visits": "Stop visits",
        "prediction_accuracy": "Accuracy of predictions",
    },
    live=Live(
        on_call("wayline.transit.live:feeds"),
        on_call("wayline.transit.live:replay"),
        view=on_call("wayline.transit.report.live:view"),
    ),
)
