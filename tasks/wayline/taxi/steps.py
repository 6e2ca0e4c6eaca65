"""The steps of a taxi dataset, with the tables that each reads and writes. dags/taxi.py puts them in order.

tables.yaml has their columns, and marks those that are not published with `stored: lake`. The source's parsed files
and the reference layers are kept by their content, and any later step may use them. `wayline.kinds.Step` explains the
arguments. A step imports its work when it runs, so that Airflow parses the DAG quickly.
"""

from typing import Any

from wayline.flows import steps as flow_steps
from wayline.flows.steps import FLOW_FIGURES, OF_STAYS, flows, load_tiles, motifs
from wayline.kinds import step
from wayline.pipeline.steps import skip_unchanged


@step()
def build_roads(run: Any) -> str:
    """Build the OSRM graph on which `route` and `simulate` drive, unless an external server routes."""
    from wayline.taxi.routing import reference

    return reference.build_roads(run)


@step(writes=["day_inputs"], is_gate=True)
def ingest(run: Any) -> str:
    """Parse the source's files, and find the run's dates."""
    from wayline.taxi.ingest import step

    return step.ingest(run)


@step(reads=["day_inputs"], writes=["clean_trips", "links", "rejects", "duplicates", "row_counts", "reject_counts"])
def clean(run: Any) -> str:
    """Keep or reject each of the parsed trips. Each that has a drop-off time is also a link, for tiles and flows."""
    from wayline.taxi.cleaning import step

    return step.clean(run)


@step(reads=["clean_trips", "row_counts", "rejects", "day_inputs"], is_gate=True)
def gate_clean(run: Any) -> str:
    """Check the rows of clean_trips, and how many were rejected. A date that fails goes no further."""
    from wayline.taxi.checks import gates

    return gates.gate_clean(run)


@step(
    reads=["clean_trips", "row_counts"],
    writes=["routed_trips", "driving_speeds", "travel_time_factors", "taxi_demand", "rejects", "row_counts"],
)
def route(run: Any) -> str:
    """Find each trip's direct route, and from those each date's speeds, travel time factors and minimum fleet."""
    from wayline.taxi.routing import step

    return step.route(run)


@step(
    reads=["routed_trips", "driving_speeds", "travel_time_factors", "taxi_demand"],
    writes=["rides", "taxi_legs", "dispatch_batches", "scenario_results"],
)
def simulate(run: Any, index: int) -> str:
    """Dispatch the trips under one of the scenarios: a single one, a sweep, or the sizing of a fleet."""
    from wayline.taxi.scenarios import step

    return step.simulate(run, index)


@step(
    reads=[
        *("routed_trips", "driving_speeds", "travel_time_factors", "rides", "taxi_legs", "scenario_results"),
        *("taxi_demand", "row_counts", *FLOW_FIGURES),
    ],
    is_gate=True,
)
def gate_results(run: Any) -> str:
    """Audit the simulations, and check the rows of every table that is to be published."""
    from wayline.taxi.checks import gates

    return gates.gate_results(run)


@step(publishes=True)
def publish(run: Any) -> str:
    """Replace each date in one transaction, but for the scenarios that this run has not simulated.

    It copies to PostGIS all tables but those that tables.yaml keeps in the lake.
    """
    from wayline.taxi import publishing

    return publishing.publish(run)


# The steps that the kinds share:
#   load_tiles      writes tile_polygons and streets
#   skip_unchanged  reads day_inputs
#   tessellate      reads links; writes moves, day_tiles, link_counts and move_tiles, and adds to day_versions,
#                   day_inputs and row_counts
#   flows           reads moves; writes od_flow_parts and tile_flow_parts
#   motifs          reads moves; writes motif_parts
# FLOW_FIGURES stands for links, moves, link_counts and the three tables of parts.
tessellate = flow_steps.tessellate.without(*OF_STAYS)
SHARED = [load_tiles, skip_unchanged, tessellate, flows, motifs]
STEPS = [build_roads, ingest, clean, gate_clean, route, simulate, gate_results, publish, *SHARED]
