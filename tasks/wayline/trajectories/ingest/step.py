"""The step `ingest`."""

from functools import partial

from wayline.flows.tiling import tile_area
from wayline.pipeline import ingest as ingesting
from wayline.pipeline.raw import Layout
from wayline.runs.run import Run
from wayline.trajectories.ingest.layout import FIELDS, position_of, require_places
from wayline.trajectories.ingest.privacy import guarded, source_files
from wayline.trajectories.settings import Settings


def ingest(run: Run[Settings]) -> str:
    view = run.dataset.source.view
    layout = Layout(FIELDS[view], FIELDS[view][1].name, position_of(view), partial(require_places, view))
    with source_files(run, layout := guarded(run, layout)) as found:
        return ingesting.ingest(run, layout, tile_area(run), found=found)
