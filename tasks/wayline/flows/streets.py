"""The streets that a dataset's maps are drawn on."""

from typing import Any, TypedDict

import pyarrow as pa
import shapely
from pydantic import TypeAdapter

from wayline.datasets.settings import fingerprint
from wayline.flows.settings import Tiled
from wayline.machine.home import code_version
from wayline.pipeline.hashes import layer_hash
from wayline.pipeline.inputs import InputRow, input_row
from wayline.pipeline.layers import store_layer
from wayline.reading.layers import Lines, read_lines
from wayline.runs.run import Note, Run

LAYER = "streets"


class LoadedLayers(TypedDict):
    versions: dict[str, str]
    inputs: list[InputRow]


STREETS = Note("streets", TypeAdapter(LoadedLayers))


def load_streets(run: Run[Tiled]) -> list[InputRow]:
    """Reads them once for each content. Returns their lineage, which roads have already."""
    loaded = LoadedLayers(versions={}, inputs=[])
    if source := run.dataset.map_streets:
        sha256 = layer_hash(path := run.dataset.resolve(source.path))
        note = f"_tiles/{fingerprint(sha256, source.model_dump(exclude={'path'}), code_version(), LAYER)[:16]}.json"
        if not run.lake.exists(note):
            lines = read_lines(path, name_column=source.name_column, crs=source.crs, layer=source.layer)
            run.lake.write_json(note, {LAYER: store_layer(run.lake, run.contracts[LAYER], street_table(lines))})
        loaded["versions"] = run.lake.read_json(note)
        loaded["inputs"] = [input_row(LAYER, path, sha256)] if run.dataset.streets else []
    run.save(STREETS, loaded)
    return loaded["inputs"]


def street_table(lines: Lines) -> Any:
    names = {"street_id": pa.array(lines.street_id, "string"), "street_name": pa.array(lines.name, "string")}
    return pa.table(names | {"geom": pa.array(shapely.to_wkb(lines.geometry), pa.binary())})
