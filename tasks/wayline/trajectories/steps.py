"""The steps of a trajectories dataset, with the tables that each reads and writes. dags/trajectories.py orders them.

tables.yaml has their columns, and marks those that are not published with `stored: lake`. The source's parsed files
and the reference layers are kept by their content, and any later step may use them. `wayline.kinds.Step` explains the
arguments. A step imports its work when it runs, so that Airflow parses the DAG quickly.
"""

from typing import Any

from wayline.flows.steps import FLOW_FIGURES, flows, load_tiles, motifs, tessellate
from wayline.kinds import step
from wayline.pipeline.steps import skip_unchanged

CLEANED = {"points": "points", "stays": "given_stays", "moves": "links"}
"""The table that cleaning leaves, by the source's `view`."""


@step(writes=["street_links"])
def load_roads(run: Any) -> str:
    """Read the directed links of the roads, if there are any, into the lake."""
    from wayline.trajectories.streets import reference

    return reference.load_roads(run)


@step(writes=["day_inputs"], is_gate=True)
def ingest(run: Any) -> str:
    """Parse the source's files, with pseudonyms and without the erased, and find the run's dates."""
    from wayline.trajectories.ingest import step

    return step.ingest(run)


@step(
    reads=["day_inputs"],
    writes=[*CLEANED.values(), "object_days", "rejects", "duplicates", "row_counts", "reject_counts"],
)
def clean(run: Any) -> str:
    """Keep or reject each of the parsed rows, and measure how well each object was tracked."""
    from wayline.trajectories.cleaning import step

    return step.clean(run)


@step(reads=[*CLEANED.values(), "object_days", "row_counts", "rejects", "day_inputs"], is_gate=True)
def gate_clean(run: Any) -> str:
    """Check the cleaned rows, and that they lie in the tiles. A date that fails goes no further."""
    from wayline.trajectories import checks

    return checks.gate_clean(run)


@step(
    reads=["points", "given_stays"],
    writes=["found_stays", "links", "trips", "legs", "street_passes", "carry", "row_counts"],
    joins=["points", "given_stays", "found_stays", "links", "trips", "legs", "street_passes", "carry", "row_counts"],
)
def stays(run: Any) -> str:
    """Find the stays and the trips between them, and match road travel to any roads.

    It brings up to date the published dates that they reach into.
    """
    from wayline.trajectories.stays import days

    return days.stays(run)


@step(reads=["stays", "trips", "legs", "street_passes", "row_counts", "stay_counts", *FLOW_FIGURES], is_gate=True)
def gate_results(run: Any) -> str:
    """Check the results, and the rows of every table that is to be published."""
    from wayline.trajectories import checks

    return checks.gate_results(run)


@step(publishes=True)
def publish(run: Any) -> str:
    """Replace the run's dates and their neighbours in one transaction, and with them each object's places and tours.

    It copies to PostGIS all tables but those that tables.yaml keeps in the lake.
    """
    from wayline.trajectories import publishing

    return publishing.publish(run)


# The steps that the kinds share:
#   load_tiles      writes tile_polygons and streets
#   skip_unchanged  reads day_inputs
#   tessellate      reads found_stays and links; writes stays, moves, day_tiles, stay_counts, link_counts, stay_tiles
#                   and move_tiles, and adds to day_versions, day_inputs and row_counts
#   flows           reads moves; writes od_flow_parts and tile_flow_parts
#   motifs          reads moves; writes motif_parts
# FLOW_FIGURES stands for links, moves, link_counts and the three tables of parts.
SHARED = [load_tiles, skip_unchanged, tessellate, flows, motifs]
STEPS = [load_roads, ingest, clean, gate_clean, stays, gate_results, publish, *SHARED]
