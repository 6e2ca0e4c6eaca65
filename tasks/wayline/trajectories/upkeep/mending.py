"""Publishes dates again outside their DAG, when others are removed or a person is erased."""

from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path

from wayline.database.connection import Connection
from wayline.flows.streets import STREETS, LoadedLayers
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
    """And the streets and roads. They come from the lake, since their files may have changed, or be elsewhere."""
    query = """SELECT DISTINCT ON (layer) layer, version, role, path, sha256
               FROM day_versions JOIN day_inputs USING (dataset, date)
               WHERE dataset = %s AND (layer, role) IN (
                   ('tile_polygons', 'tiles'), ('streets', 'streets'), ('streets', 'roads'), ('street_links', 'roads'))
               ORDER BY layer, day_versions.run_id DESC, role DESC"""
    rows = run.database.execute(query, [run.dataset.name])
    found = {layer: (version, input_row(role, Path(path), sha256)) for layer, version, role, path, sha256 in rows}
    if run.dataset.tiles.path and LAYER not in found:
        steps.load_tiles.work(run)
        steps.load_roads.work(run)
        return
    tiles = found.pop(LAYER, None) if run.dataset.tiles.path else None
    run.save(TILES, tiles and LoadedTiles(version=tiles[0], box=(-180, -90, 180, 90), input=tiles[1]))
    wanted = {"streets": run.dataset.map_streets, "street_links": run.dataset.roads}
    layers = {layer: own for layer, own in found.items() if wanted.get(layer)}
    inputs = {row["role"]: row for _, row in layers.values()}
    run.save(
        STREETS, LoadedLayers(versions={layer: own[0] for layer, own in layers.items()}, inputs=[*inputs.values()])
    )


def republish(run: Run[Settings], first: Callable[[Connection], None]) -> str:
    """From the stays on, within one task. `first` is called in the transaction that publishes."""
    for step in (steps.tessellate, steps.flows, steps.motifs):
        step.work(run.as_step(step))
    return publishing.publish(run.as_step(steps.publish), first)
