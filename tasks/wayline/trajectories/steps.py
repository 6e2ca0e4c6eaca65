"""Ingest, clean, publish and mend, for a trajectories dataset."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import partial

from wayline.database.connection import Connection, lock
from wayline.errors import InputError
from wayline.flows import steps as flow_steps
from wayline.flows.steps import tile_area
from wayline.pipeline import clean as cleaning
from wayline.pipeline import ingest as ingesting
from wayline.pipeline import publish as publishing
from wayline.pipeline.raw import Layout
from wayline.runs.history import History
from wayline.runs.run import Run
from wayline.trajectories.days import HISTORY, stays
from wayline.trajectories.layout import FIELDS, position_of, require_places
from wayline.trajectories.privacy import guarded
from wayline.trajectories.settings import Settings
from wayline.trajectories.spark_jobs import CLEANED, CleanKernel

FROM_SOURCE = ("points", "given_stays", "object_days", "rejects", "duplicates", "day_inputs")
"""The tables that a neighbouring date keeps as they are."""


def ingest(run: Run[Settings]) -> str:
    view = run.dataset.source.view
    layout = Layout(FIELDS[view], FIELDS[view][1].name, position_of(view), partial(require_places, view))
    return ingesting.ingest(run, guarded(run, layout), tile_area(run))


def clean(run: Run[Settings]) -> str:
    settings, table = run.dataset, CLEANED[run.dataset.source.view]
    kernel = CleanKernel(settings.source.view, settings.cleaning, settings.zone, cleaning.file_names(run))
    cleaning.run_rules(run, ["object_id"], kernel, [table, "object_days"])
    return cleaning.account(run, table)


def mend(run: Run[Settings], removed: Sequence[date], erase: Callable[[Connection], None]) -> str:
    """A run without dates of its own, in which the neighbours of the removed ones are brought up to date."""
    flow_steps.load_tiles(run)
    stays(replace(run, task="stays"), removed)
    return republish(run, erase)


def republish(run: Run[Settings], first: Callable[[Connection], None]) -> str:
    """From the stays on, within one task. `first` is called in the transaction that publishes."""
    for step in (flow_steps.tessellate, flow_steps.flows, flow_steps.motifs):
        step(replace(run, task=step.__name__))
    return publish(replace(run, task="publish"), first)


def publish(run: Run[Settings], first: Callable[[Connection], None] = lambda database: None) -> str:
    """The run's dates and their neighbours change together, so that no stay is ever there twice or not at all."""
    lake_only = ["given_stays", "found_stays", "links", "carry", *([] if run.dataset.publish_points else ["points"])]
    contents, own = publishing.prepare(run, lake_only), run.days()
    days = {day: contents if day in own else contents.without(FROM_SOURCE) for day in run.days(neighbours=True)}
    with run.database.transaction():
        lock(run.database, "dataset", run.dataset.name)
        history = History(run)
        if run.load(HISTORY) not in {None, history.fingerprint()} and not history.is_latest(run.id):
            raise InputError("another run has published dates since this one found its stays. Run it again.")
        first(run.database)
        rows = publishing.replace_days(run, days)
    publishing.drop_unused_layers(run)
    return publishing.summary(run, len(days), rows)
