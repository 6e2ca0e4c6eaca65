"""fastmm on points.parquet and links.parquet, once for each of some settings: its lines, and its time.

Its table of shortest paths is made beforehand, and is not timed.
"""

import json
import sys
import time
from pathlib import Path

import fastmm
import numpy as np
import pandas as pd

if __name__ == "__main__":
    asked, lines, times = json.loads(sys.argv[1]), [], []
    links, network = pd.read_parquet("links.parquet"), fastmm.Network()
    origin = links[["lon", "lat"]].mean().to_numpy()
    scale = 111_195 * np.array([np.cos(np.radians(origin[1])), 1])
    for (link, start, end), own in links.groupby(["link", "start", "end"]):
        line = (own[["lon", "lat"]].to_numpy() - origin) * scale
        network.add_edge(link, source=start, target=end, geom=[*map(tuple, line.tolist())])
    network.finalize()
    matcher = fastmm.FastMapMatch(
        network,
        fastmm.TransitionMode.SHORTEST,
        max_distance_between_candidates=asked["reach_m"],
        cache_dir=Path("paths"),
    )
    for case, points in pd.read_parquet("points.parquet").groupby("case"):
        points[["x", "y"]] = (points[["lon", "lat"]] - origin) * scale
        traces = {
            name: [*own[["x", "y"]].itertuples(index=False, name=None)] for name, own in points.groupby("object_id")
        }
        for number, options in enumerate(asked["settings"]):
            started = time.perf_counter()
            found = {
                name: matcher.match(fastmm.Trajectory.from_xy_tuples(own), **options) for name, own in traces.items()
            }
            times.append({"case": case, "setting": number, "seconds": time.perf_counter() - started})
            for name, result in found.items():
                for piece, own in enumerate(result.subtrajectories):
                    edges = (edge for segment in own.segments for edge in segment.edges)
                    if places := [(point.x, point.y) for edge in edges for point in edge.points]:
                        line = pd.DataFrame(np.array(places) / scale + origin, columns=["lon", "lat"])
                        lines.append(line.assign(case=case, setting=number, object_id=name, piece=piece))
    pd.concat(lines).to_parquet("out/lines.parquet")
    pd.DataFrame(times).to_parquet("out/times.parquet")
