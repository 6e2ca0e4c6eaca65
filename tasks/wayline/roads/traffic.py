"""OSRM's graph with a speed of one's own for each link."""

import hashlib
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from wayline import keys
from wayline.roads.graph import build_graph, run_osrm
from wayline.roads.links import read_links
from wayline.roads.opening import open_router
from wayline.roads.router import Router
from wayline.runtime.installs import keep_in_cache

KEPT_IN_CACHE = 16


def open_with_speeds(osm: Path, cache: Path, speeds: pa.Table, is_busy: bool) -> Router:
    """`speeds` has link_id and speed_mps. Other links keep OSRM's. A copy of the network pays if `is_busy`."""
    plain, speeds = build_graph(osm, cache), speeds.sort_by("link_id")
    content = hashlib.sha256(repr([speeds[name].to_pylist() for name in ("link_id", "speed_mps")]).encode())
    folder = plain.parent.parent / "with-speeds" / f"{plain.parent.name}-{content.hexdigest()[:16]}"
    keep_in_cache(folder, partial(_build, osm, plain, speeds), KEPT_IN_CACHE)
    return open_router(None, folder / plain.name, osm=osm if is_busy else None)


def _build(osm: Path, plain: Path, speeds: pa.Table, draft: Path) -> None:
    """Contracting rewrites the graph's files, so it works on copies."""
    for file in plain.parent.glob(f"{plain.name}*"):
        shutil.copy(file, draft)
    links = read_links(osm)
    speed_mps = keys.floats(speeds["speed_mps"].take(pc.index_in(links["link_id"], speeds["link_id"].combine_chunks())))
    nodes = links["nodes"].combine_chunks()
    link, ids = keys.integers(pc.list_parent_indices(nodes)), keys.integers(nodes.flatten())
    first = np.flatnonzero((np.diff(link) == 0) & np.isfinite(speed_mps[link[1:]]))
    segments = pa.table({"from": ids[first], "to": ids[first + 1], "km_h": (3.6 * speed_mps[link[first]]).round(2)})
    pyarrow.csv.write_csv(segments, draft / "speeds.csv", pyarrow.csv.WriteOptions(include_header=False))
    run_osrm(osm, draft, "osrm-contract", plain.name, "--segment-speed-file", "speeds.csv")
