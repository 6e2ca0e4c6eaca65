"""The step `publish`."""

from collections.abc import Callable

from wayline.database.connection import Connection, lock
from wayline.errors import InputError
from wayline.pipeline import publish as publishing
from wayline.runs.history import History
from wayline.runs.run import Run
from wayline.trajectories import steps
from wayline.trajectories.places.publishing import refresh_places
from wayline.trajectories.settings import Settings
from wayline.trajectories.stays.days import HISTORY

FROM_SOURCE = sorted({*steps.ingest.writes, *steps.clean.writes} - {*steps.stays.writes})
"""The tables that a neighbouring date keeps as they are."""
TRAVEL = """
    UPDATE object_days d SET (trips, distance_m) = (
        SELECT count(*), coalesce(sum(distance_m::numeric), 0) FROM trips t
        WHERE t.dataset = %(dataset)s AND (t.date, t.object_id) = (d.date, d.object_id))
    WHERE dataset = %(dataset)s AND date = ANY(%(dates)s) AND (distance_m IS NULL OR trips IS NOT NULL)"""
"""A row of an earlier release has no count, and keeps its distance."""


def publish(run: Run[Settings], first: Callable[[Connection], None] = lambda database: None) -> str:
    """The run's dates and their neighbours change together, so that no stay is ever there twice or not at all."""
    lake_only = [] if run.dataset.publish_points else ["points"]
    contents, own = publishing.prepare(run, lake_only), run.days()
    days = {day: contents if day in own else contents.without(FROM_SOURCE) for day in run.days(neighbours=True)}
    with run.database.transaction():
        lock(run.database, "dataset", run.dataset.name)
        history = History(run)
        if run.load(HISTORY) not in {None, history.fingerprint()} and not history.is_latest(run.id):
            raise InputError("another run has published dates since this one found its stays. Run it again.")
        first(run.database)
        rows = publishing.replace_days(run, days)
        run.database.execute(TRAVEL, {"dataset": run.dataset.name, "dates": list(days)})
        refresh_places(run.database, run.dataset, run.id, is_mending=not own)
    publishing.drop_unused_layers(run)
    return publishing.summary(run, len(days), rows)
