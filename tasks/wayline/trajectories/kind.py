"""People's traces, from points to stays, flows and motifs."""

from pathlib import Path

from wayline.flows.steps import FLOW_EXPORTS, FLOW_TABLES
from wayline.kinds import Kind, People, on_call
from wayline.machine.home import shipped
from wayline.tables.contract import declared
from wayline.trajectories.settings import Settings
from wayline.trajectories.steps import STEPS

ERASURE = "wayline.trajectories.upkeep.erasure"
KIND = Kind(
    "trajectories",
    Settings,
    STEPS,
    tables=[*declared(Path(__file__).with_name("tables.yaml")), *FLOW_TABLES],
    suites=sorted((shipped("expectations") / "trajectories").iterdir()),
    figures=on_call("wayline.trajectories.report.day:figures"),
    pictures=on_call("wayline.trajectories.report.day:pictures"),
    over_dates=on_call("wayline.trajectories.report.over_dates:over_dates"),
    shapes=on_call("wayline.trajectories.ingest.layout:shapes"),
    mend=on_call("wayline.trajectories.upkeep.mending:mend"),
    choices={"person": on_call("wayline.trajectories.report.person:people")},
    exports={
        "od_matrix": "Origin-destination matrix",
        **FLOW_EXPORTS,
        "modal_split": "Modal split",
        "street_speeds": "Street speeds",
    },
    people=People(*(on_call(f"{ERASURE}:{name}") for name in ("stored_id", "spellings", "own_files", "erase"))),
)
