"""The step `ingest`."""

from functools import partial

from wayline.errors import SettingsError
from wayline.flows.tiling import TILES, tile_area
from wayline.pipeline import ingest as ingesting
from wayline.pipeline.hashes import layer_hash
from wayline.pipeline.inputs import input_row
from wayline.pipeline.raw import Layout
from wayline.runs.run import Run
from wayline.taxi.ingest.layout import FIELDS, require_places, with_request_time
from wayline.taxi.routing.reference import ROADS, road_area
from wayline.taxi.settings import Settings


def ingest(run: Run[Settings]) -> str:
    if run.dataset.source.live:
        raise SettingsError(f"{run.dataset.file} is live and has no trips to run. Use `wayline dispatch`.")
    zones, inputs = run.dataset.zones, run.load(ROADS)["inputs"]
    check = partial(require_places, bool(zones or run.load(TILES)))
    layout = Layout(FIELDS, "request_time", ("pickup_lon", "pickup_lat"), check, with_request_time)
    summary = ingesting.ingest(run, layout, road_area(run) or tile_area(run))
    if zones:
        inputs.append(input_row("zones", path := run.dataset.resolve(zones.path), layer_hash(path)))
    for day in run.days():
        run.write("day_inputs", day, inputs, part=1)
    return summary
