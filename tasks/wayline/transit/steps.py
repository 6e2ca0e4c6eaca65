"""The steps of a transit dataset, with the tables that each reads and writes. dags/transit.py puts them in order.

tables.yaml has their columns, and marks those that are not published with `stored: lake`. The source's parsed files
and the reference layers are kept by their content, and any later step may use them. `wayline.kinds.Step` explains the
arguments. A step imports its work when it runs, so that Airflow parses the DAG quickly.
"""

from datetime import datetime
from typing import Any

from wayline.flows import steps as flow_steps
from wayline.flows.steps import FLOW_FIGURES, flows, motifs, tessellate
from wayline.kinds import step
from wayline.pipeline.steps import publish, skip_unchanged


@step(writes=["stops", "route_shapes", "segments", "transfers", "schedule_faults", "streets", "intersections"])
def load_reference(run: Any) -> str:
    """Read the GTFS and the streets, and build the network on which the later steps work."""
    from wayline.transit.reference import loading

    return loading.load_reference(run)


def service_end(run: Any) -> datetime:
    """When the last trip of the run's dates is over."""
    from wayline.transit.ingest import open_days

    return open_days.service_end(run)


@step(writes=["day_inputs", "day_versions", "row_counts"], is_gate=True)
def ingest(run: Any) -> str:
    """Parse the source's files, or take the collector's pings, and find the run's service dates."""
    from wayline.transit.ingest import step

    return step.ingest(run)


@step(
    reads=["day_inputs"],
    writes=[
        *("clean_pings", "adjacent_pings", "rejects", "duplicates"),
        *(
            "named_trips",
            "cancelled_trips",
            "ping_gaps",
            "ping_minutes",
            "freezes",
        ),  # What the feed says, and how it reports.
        *("row_counts", "reject_counts", "moved_rows", "day_inputs"),  # The account of every row.
    ],
)
def clean(run: Any) -> str:
    """Keep or reject each of the parsed rows."""
    from wayline.transit.cleaning import step

    return step.clean(run)


@step(reads=["clean_pings", "row_counts", "rejects", "day_inputs", "named_trips", "freezes"], is_gate=True)
def gate_clean(run: Any) -> str:
    """Check the rows of clean_pings, and the feed against its schedule. A date that fails goes no further."""
    from wayline.transit import checks

    return checks.gate_clean(run)


@step(writes=["predictions", "cancelled_trips", "skipped_calls", "update_counts", "row_counts"])
def read_trip_updates(run: Any) -> str:
    """With `trip_updates`, take the agency's predictions, cancellations and skipped stops."""
    if not run.dataset.trip_updates:
        return "the dataset has no trip_updates"
    from wayline.transit.trip_updates import step

    return step.read_trip_updates(run)


@step(
    reads=["clean_pings", "adjacent_pings", "cancelled_trips"],
    writes=["matches", "runs_not_run", "drives", "drive_fits", "ping_drives", "ping_copies"],
)
def match_trips(run: Any) -> str:
    """Cut each vehicle's day into drives, and find which scheduled trip each drive was."""
    from wayline.transit.matching import step

    return step.match_trips(run)


@step(
    reads=[
        *("clean_pings", "ping_drives", "ping_copies", "matches"),
        *("named_trips", "cancelled_trips", "runs_not_run", "ping_gaps", "ping_minutes", "freezes"),
        "skipped_calls",
    ],
    writes=[
        *("pings", "stop_visits", "trips_performed"),
        *("found_stays", "links"),  # The stop visits again, for tiles and flows.
        *("driven_runs", "open_calls", "stand_distances", "off_trip", "symptoms"),
    ],
)
def contextualize(run: Any) -> str:
    """Give each ping its trip, stop, street and intersection, and in the same pass time every stop."""
    from wayline.transit.context import step

    return step.contextualize(run)


@step(
    reads=[
        *("matches", "driven_runs", "open_calls", "stand_distances"),
        *("named_trips", "cancelled_trips", "runs_not_run", "ping_gaps", "ping_minutes", "skipped_calls"),
    ],
    writes=["scheduled_trips", "unseen_visits", "feed_coverage", "stop_radius"],
)
def measure_service(run: Any) -> str:
    """Tell which scheduled trips were driven, what the feed leaves open, and which stop radius suits the network."""
    from wayline.transit.visits import step

    return step.measure_service(run)


@step(
    reads=[
        *(
            "clean_pings",
            "pings",
            "matches",
            "trips_performed",
            "scheduled_trips",
            "named_trips",
            "off_trip",
            "symptoms",
        ),
        *("stay_counts", *FLOW_FIGURES),
    ],
    writes=["ping_counts"],
    is_gate=True,
)
def gate_results(run: Any) -> str:
    """Check the results, and the rows of every table that is to be published."""
    from wayline.transit import checks

    return checks.gate_results(run)


@step(
    reads=["clean_pings", "stop_visits", "update_counts"],
    writes=["fixes", "predictions", "prediction_scores", "prediction_counts"],
    is_gate=True,
)
def predict(run: Any) -> str:
    """With `predictions`, replay each date as it would have been predicted live. Score that, and the agency's."""
    if not (run.dataset.predictions or run.dataset.trip_updates):
        return "the dataset has no predictions"
    from wayline.transit.prediction import step

    return step.predict(run)


# The steps that the kinds share:
#   load_tiles      writes tile_polygons
#   skip_unchanged  reads day_inputs
#   tessellate      reads found_stays and links; writes stays, moves, day_tiles, stay_counts, link_counts, stay_tiles
#                   and move_tiles, and adds to day_versions, day_inputs and row_counts
#   flows           reads moves; writes od_flow_parts and tile_flow_parts
#   motifs          reads moves; writes motif_parts
#   publish         copies the tables to PostGIS
# FLOW_FIGURES stands for links, moves, link_counts and the three tables of parts.
load_tiles = flow_steps.load_tiles.without("streets")
SHARED = [load_tiles, skip_unchanged, tessellate, flows, motifs, publish]
OWN = [load_reference, ingest, clean, gate_clean, read_trip_updates, match_trips, contextualize, measure_service]
STEPS = [*OWN, gate_results, predict, *SHARED]
