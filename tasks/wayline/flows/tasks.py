"""What a kind takes to go on to tiles, flows and motifs. Its own steps write `links`, and may write `found_stays`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from wayline.kinds import Chain, Deferred, Step
from wayline.tables.contract import declared

if TYPE_CHECKING:
    from wayline.flows import steps
else:
    steps = Deferred(f"{__package__}.steps")

LOAD_TILES: Step[Any] = Step(steps.load_tiles)
TO_FLOWS: Chain[Any] = [Step(steps.tessellate), (Step(steps.flows), Step(steps.motifs))]
FLOW_TABLES = declared(Path(__file__).with_name("tables.yaml"))
