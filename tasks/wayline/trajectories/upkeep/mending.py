"""Publishes dates again outside their DAG, when others are removed or a person is erased."""

from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path

from wayline.database.connection import Connection
from wayline.flows.tiling import LAYER, TILES, LoadedTiles
from wayline.pipeline.inputs import input_row
from wayline.runs.run import Run
from wayline.trajectories import publishing, steps
from wayline.trajectories.settings import Settings
from wayline.trajectories.stays.days import stays


def mend(run: Run[Settings], removed: Sequence[date], erase: Callable[[Connection], None]) -> str:
    """A run without dates of its own, in which the neighbours of the removed ones are brought up to date."""
    take_published_tiles(run)
    stays(run.as_step(steps.stays), removed)
    return republish(run, erase)


def take_published_tiles(run: Run[Settings]) -> None:
    """From the lake, since their file may have changed since, or not be on this machine."""
    query = """SELECT version, path, sha256 FROM day_versions JOIN day_inputs USING (dataset, date)
               WHERE dataset = %s AND layer = %s AND role = 'tiles' ORDER BY day_versions.run_id DESC LIMIT 1"""
    found = run.database.execute(query, [run.dataset.name, LAYER]).fetchone() if run.dataset.tiles.path else None
    if found:
        version, path, sha256 = found
        lineage = input_row("tiles", Path(path), sha256)
        run.save(TILES, LoadedTiles(version=version, box=(-180, -90, 180, 90), input=lineage))
    else:
        steps.load_tiles.work(run)


def republish(run: Run[Settings], first: Callable[[Connection], None]) -> str:
    """From the stays on, within one task. `first` is called in the transaction that publishes."""
    for step in (steps.tessellate, steps.flows, steps.motifs):
        step.work(run.as_step(step))
    return publishing.publish(run.as_step(steps.publish), first)
