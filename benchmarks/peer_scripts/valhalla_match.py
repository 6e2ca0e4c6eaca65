"""Valhalla on points.parquet, once for each of some settings: the lines that it matches, and its time."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import valhalla


def decoded(polyline):
    numbers, value, shift = [], 0, 0
    for letter in polyline.encode():
        value, shift = value | ((letter - 63) & 31) << shift, shift + 5
        if letter - 63 < 32:
            numbers.append((~(value >> 1) if value & 1 else value >> 1) / 1e6)
            value = shift = 0
    return pd.DataFrame({"lon": numbers[1::2], "lat": numbers[::2]}).cumsum()


def prepare(osm):
    Path("tiles").mkdir()
    config = valhalla.get_config(tile_extract="", tile_dir="tiles")
    config["service_limits"]["trace"] |= {"max_search_radius": 200, "max_gps_accuracy": 200}
    config["meili"]["default"] |= {"max_search_radius": 200, "breakage_distance": 10_000}
    Path("valhalla.json").write_text(json.dumps(config))
    program = [Path(valhalla.__file__).with_name("bin") / "valhalla_build_tiles", "-c", "valhalla.json", osm]
    subprocess.run(program, check=True, capture_output=True)
    return config


def actor_with(config, options):
    """A request's own beta has no effect."""
    config["meili"]["default"]["beta"] = options["beta"]
    Path("valhalla.json").write_text(json.dumps(config))
    return valhalla.Actor("valhalla.json")


if __name__ == "__main__":
    asked, lines, times = json.loads(sys.argv[1]), [], []
    config = prepare(asked["osm"])
    for case, points in pd.read_parquet("points.parquet").groupby("case"):
        traces = {name: own[["lon", "lat", "time"]].to_dict("records") for name, own in points.groupby("object_id")}
        for number, options in enumerate(asked["settings"]):
            request = {"costing": "auto", "shape_match": "map_snap", "trace_options": options}
            request["filters"] = {"attributes": ["shape"], "action": "include"}
            actor = actor_with(config, options)
            shapes, started = {}, time.perf_counter()
            for name, trace in traces.items():
                try:
                    shapes[name] = actor.trace_attributes(request | {"shape": trace})["shape"]
                except RuntimeError:
                    continue
            times.append({"case": case, "setting": number, "seconds": time.perf_counter() - started})
            lines += [
                decoded(shape).assign(case=case, setting=number, object_id=name, piece=0)
                for name, shape in shapes.items()
            ]
    pd.concat(lines).to_parquet("out/lines.parquet")
    pd.DataFrame(times).to_parquet("out/times.parquet")
