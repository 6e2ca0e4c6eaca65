"""The work of the steps in `wayline.flows.steps`."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from functools import partial
from typing import Any, TypedDict

import pyarrow as pa
import shapely
from pydantic import TypeAdapter
from pyspark.sql import DataFrame
from pyspark.sql import functions as sf

from wayline.datasets.settings import fingerprint
from wayline.flows.counts import MOVE_COLUMNS
from wayline.flows.settings import Tiled
from wayline.flows.slots import TimeDivision
from wayline.flows.spark_jobs import ENDS, flow_tables, motif_tables, move_tables, stay_tables
from wayline.flows.streets import STREETS, load_streets
from wayline.flows.tessellations import Polygons, Tessellation, from_settings
from wayline.keyed import spark
from wayline.keyed.partitions import DayKernel
from wayline.keyed.passes import reduce_by_key
from wayline.machine.home import code_version
from wayline.pipeline.area import Area
from wayline.pipeline.hashes import layer_hash
from wayline.pipeline.inputs import LATE_INPUTS, InputRow, input_row
from wayline.pipeline.layers import layer_path, store_layer, use_layers
from wayline.pipeline.mixing import SHARED_LAYERS
from wayline.runs.run import Note, Run
from wayline.wording import counted

LAYER = "tile_polygons"


class LoadedTiles(TypedDict):
    version: str
    box: tuple[float, float, float, float]
    input: InputRow


TILES: Note[LoadedTiles | None] = Note("tiles", TypeAdapter(LoadedTiles | None))
"""The user's polygons; None for H3."""


def load_tiles(run: Run[Tiled]) -> str:
    """Read the user's polygons, if there are any, once for each content."""
    settings, lake = run.dataset.tiles, run.lake
    run.save(LATE_INPUTS, streets := load_streets(run))
    if settings.path is None:
        run.save(TILES, None)
        return f"H3 cells of resolution {settings.h3}"
    path = run.dataset.resolve(settings.path)
    sha256 = layer_hash(path)
    note = f"_tiles/{fingerprint(sha256, settings.model_dump(exclude={'path'}), code_version())[:16]}.json"
    if not lake.exists(note):
        tiles = from_settings(settings, run.dataset.resolve)
        assert isinstance(tiles, Polygons)
        box = shapely.total_bounds(tiles.areas.geometry).tolist()
        lake.write_json(
            note,
            {"version": store_layer(lake, run.contracts[LAYER], tiles.polygons()), "box": box, "notes": tiles.notes},
        )
    loaded = lake.read_json(note)
    lineage = input_row("tiles", path, sha256, loaded["notes"])
    run.save(TILES, LoadedTiles(version=loaded["version"], box=tuple(loaded["box"]), input=lineage))
    run.save(LATE_INPUTS, [*streets, lineage])
    run.save(SHARED_LAYERS, {"tiles": (LAYER, loaded["version"])})
    changes = "".join(f", {count:,} {change}" for change, count in loaded["notes"].items() if count)
    return f"{lake.count(layer_path(LAYER, loaded['version'])):,} tiles{changes}"


def tile_area(run: Run[Any]) -> Area | None:
    return Area("tiles", *loaded["box"]) if (loaded := run.load(TILES)) else None


def tessellation(run: Run[Any]) -> Tessellation:
    if loaded := run.load(TILES):
        return Polygons.from_table(run.lake.read(layer_path(LAYER, loaded["version"])))
    return from_settings(run.dataset.tiles, run.dataset.resolve)


def tessellate(run: Run[Tiled]) -> str:
    tiles, days, loaded = tessellation(run), run.days(neighbours=True), run.load(TILES)
    # H3 needs no join, so the kernels do it on their way.
    direct = None if loaded else tiles

    def joined(frame: DataFrame, places: Sequence[tuple[str, str, str]]) -> DataFrame:
        for lon, lat, name in places if loaded else ():
            frame = tiles.on_spark(frame, lon, lat, "found").withColumn(name, sf.coalesce(name, "found")).drop("found")
        return frame

    has_stays = run.may_read("found_stays")
    if has_stays and (frame := spark.read_table(run, "found_stays", days)) is not None:
        frame, kernel = joined(frame, [("lon", "lat", "tile_id")]), partial(stay_tables, direct, run.dataset.zone)
        _reduce(run, frame, "found_stays", "object_id", kernel)
    if (frame := spark.read_table(run, "links", days)) is not None:
        frame = joined(frame, [(f"{end}_lon", f"{end}_lat", end) for end in ENDS])
        links = partial(move_tables, direct, run.dataset.moves_come_from_stays, run.dataset.slack_m)
        _reduce(run, frame, "links", "object_id", links)
    layers = run.load(STREETS)
    if loaded:
        layers["versions"][LAYER] = loaded["version"]
        layers["inputs"].append(loaded["input"])
    for day in days:
        _account(run, day, tiles)
        if layers["versions"]:
            use_layers(run, day, layers["versions"])
        if layers["inputs"]:
            run.write("day_inputs", day, layers["inputs"])
    outside = sum(run.totals("stay_counts", day)["outside"] for day in days if has_stays)
    return f"{run.count('moves', days):,} moves" + (f"; {counted(outside, 'stay')} in no tile" if outside else "")


def flows(run: Run[Tiled]) -> str:
    division = TimeDivision.of(run.dataset.zone, run.dataset.time_slots, run.dataset.categories)
    # A date's moves stay together, so that it has one row for each slot and pair.
    rows = _from_moves(run, "date", partial(flow_tables, division), "od_flow_parts")
    return f"{rows:,} flows between tiles"


def motifs(run: Run[Tiled]) -> str:
    kernel = partial(motif_tables, TimeDivision.of(run.dataset.zone, run.dataset.motif_slots, {}))
    return f"{_from_moves(run, 'object_id', kernel, 'motif_parts'):,} motifs"


def _from_moves(run: Run[Tiled], key: str, kernel: DayKernel, counted: str) -> int:
    days = run.days(neighbours=True)
    if (frame := spark.read_table(run, "moves", days)) is not None:
        _reduce(run, frame.select("date", *MOVE_COLUMNS), "moves", key, kernel)
    return run.count(counted, days)


def _reduce(run: Run[Tiled], frame: DataFrame, source: str, key: str, kernel: DayKernel) -> None:
    reduce_by_key(run, frame, key, {day: run.count(source, [day]) for day in run.days(neighbours=True)}, kernel)


def _account(run: Run[Tiled], day: date, tiles: Tessellation) -> None:
    """Count the links that made no move, and store the outlines of the tiles that are in no layer."""
    skipped = Counter(run.totals("link_counts", day))
    run.count_rows(day, "moves", run.count("links", [day]), run.count("moves", [day]), +skipped)
    used = {
        row["tile_id"] for table in filter(run.may_read, ("stay_tiles", "move_tiles")) for row in run.read(table, day)
    }
    if isinstance(tiles, Polygons):
        used -= set(tiles.areas.ids.to_pylist())
    outlines = dict.fromkeys(sorted(used)) | {row["tile_id"]: row["geom"] for row in tiles.polygons(used).to_pylist()}
    run.write("day_tiles", day, pa.table({"tile_id": list(outlines), "geom": pa.array(outlines.values(), pa.binary())}))
