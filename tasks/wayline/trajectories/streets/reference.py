"""A dataset's roads. They are kept in the lake, from which Spark's workers read them on whatever host."""

from dataclasses import dataclass
from datetime import date
from functools import lru_cache

import pyarrow.compute as pc

from wayline.datasets.settings import fingerprint
from wayline.flows.streets import STREETS
from wayline.lake.files import Lake
from wayline.machine.home import code_version
from wayline.pipeline.hashes import layer_hash
from wayline.pipeline.inputs import LATE_INPUTS, input_row
from wayline.pipeline.layers import layer_path, store_layer
from wayline.pipeline.mixing import SHARED_LAYERS
from wayline.roads.matching.road_map import Roads
from wayline.runs.run import Run
from wayline.trajectories.settings import Settings

LAYER, ROLE = "street_links", "roads"


@dataclass(frozen=True)
class StoredRoads:
    lake: Lake
    version: str

    def read(self) -> Roads:
        return _read(self.lake.uri, self.lake.dataset, self.version)


@lru_cache(1)
def _read(uri: str, dataset: str, version: str) -> Roads:
    return Roads(Lake(uri, dataset).read(layer_path(LAYER, version)).combine_chunks())


def load_roads(run: Run[Settings]) -> str:
    """Once for each content. They join the layers that `load_tiles` has noted."""
    if run.dataset.roads is None:
        return "no roads"
    from wayline.roads.links import read_links

    sha256 = layer_hash(path := run.dataset.resolve(run.dataset.roads))
    note = f"_tiles/{fingerprint(sha256, code_version(), LAYER)[:16]}.json"
    if not run.lake.exists(note):
        run.lake.write_json(note, store_layer(run.lake, run.contracts[LAYER], read_links(path)))
    layers, version, lineage = run.load(STREETS), run.lake.read_json(note), input_row(ROLE, path, sha256)
    layers["versions"][LAYER] = version
    layers["inputs"] = [*(row for row in layers["inputs"] if row["role"] != ROLE), lineage]
    run.save(STREETS, layers)
    run.save(LATE_INPUTS, [*(row for row in run.load(LATE_INPUTS) if row["role"] != ROLE), lineage])
    run.save(SHARED_LAYERS, (run.load(SHARED_LAYERS) if run.has(SHARED_LAYERS) else {}) | {ROLE: (LAYER, version)})
    return f"{run.lake.count(layer_path(LAYER, version)):,} directed links"


def roads_of(run: Run[Settings]) -> StoredRoads | None:
    version = run.load(STREETS)["versions"].get(LAYER) if run.has(STREETS) else None
    return StoredRoads(run.lake, version) if version else None


def count_matched(run: Run[Settings], day: date) -> None:
    """The fixes of the road travel of the date's trips, as the stage `roads` of row_counts."""
    if run.dataset.roads is None:
        return
    parts = [run.lake.read(part, ["road_points", "off_network_points"]) for part in run.parts("trips", [day])]
    read, off = (sum(pc.sum(part[column], min_count=0).as_py() for part in parts) for column in (0, 1))
    if read:
        run.count_rows(day, "roads", read, read - off, {"off_network": off} if off else {}, part="roads")
