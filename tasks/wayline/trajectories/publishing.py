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
        refresh_places(run.database, run.dataset, run.id, is_mending=not own)
    publishing.drop_unused_layers(run)
    return publishing.summary(run, len(days), rows)
