"""The steps from stays and links to tiles, flows and motifs, which every kind has, and their tables."""

from pathlib import Path
from typing import Any

from wayline.kinds import step
from wayline.tables.contract import declared

FLOW_TABLES = declared(Path(__file__).with_name("tables.yaml"))
FLOW_EXPORTS = {
    "od_flows": "Flows between tiles",
    "tile_flows": "Flows by tile",
}
OF_STAYS = ["found_stays", "stays", "stay_counts", "stay_tiles"]
"""A kind that has only links takes `tessellate.without(*OF_STAYS)`."""


@step(writes=["tile_polygons", "streets"])
def load_tiles(run: Any) -> str:
    """Read the user's polygons, if the tiles are not H3 cells, and any streets for the maps."""
    from wayline.flows import tiling

    return tiling.load_tiles(run)


@step(
    reads=["found_stays", "links"],
    writes=[
        *("stays", "moves", "day_tiles", "day_versions", "day_inputs", "row_counts"),
        *("stay_counts", "link_counts", "stay_tiles", "move_tiles"),
    ],
)
def tessellate(run: Any) -> str:
    """Put any stays in tiles, and make a move of each link between two tiles."""
    from wayline.flows import tiling

    return tiling.tessellate(run)


@step(reads=["moves"], writes=["od_flow_parts", "tile_flow_parts"])
def flows(run: Any) -> str:
    """Count the moves by time slot, for each pair of tiles and each tile."""
    from wayline.flows import tiling

    return tiling.flows(run)


@step(reads=["moves"], writes=["motif_parts"])
def motifs(run: Any) -> str:
    """Label the shape of each object's moves in each time slot."""
    from wayline.flows import tiling

    return tiling.motifs(run)


FLOW_FIGURES = ["links", "moves", "link_counts", "od_flow_parts", "tile_flow_parts", "motif_parts"]
"""What a gate reads to call `flow_measures`, besides `stay_counts` if the kind has stays."""
