"""A user's program, written against the first release. It runs on each version, and saves what it gets.

usage: program.py write|read|rerun DATA RESULTS
"""

import inspect
import json
import re
import subprocess
import sys
from datetime import date
from pathlib import Path

import typer.main
import yaml

import wayline.trajectories as wt
from wayline.database.catalog import dataset_tables
from wayline.database.connection import connect
from wayline.datasets.files import load_dataset
from wayline.services import stack
from wayline.taxi import dispatch

FIRST, MIDDLE = date(2026, 3, 2), date(2026, 3, 3)
DATASETS = ("transit", "trajectories", "taxi", "live")
LIVE = "{name: collected, kind: transit, source: {live: true, keep_columns: [occupancy]}, gtfs: gtfs.zip}"
try:
    from wayline.cli.commands import COMMANDS, build

    app = build(COMMANDS)
except ImportError:  # The first release.
    from wayline.cli.app import app
PUBLISHED = {"method": "published"} if "method" in inspect.signature(wt.StayRule).parameters else {}
"""The upgrade step in CHANGELOG.md for whoever keeps the first release's stays."""
WAYLINE = typer.main.get_command(app)


def command(*arguments):
    """In this process, since there are over a hundred."""
    WAYLINE.main([str(argument) for argument in arguments], standalone_mode=False)


def write_inputs(data):
    """The taxis use the policy that the release's docs give as their example."""
    from wayline.home import checkout

    from wayline.synthetic.city import City
    from wayline.synthetic.residents import ResidentsPlan, write_residents
    from wayline.synthetic.taxis import DemandPlan, write_demand
    from wayline.synthetic.transit import TransitPlan, write_transit

    city = City(blocks=6)
    write_transit(city, TransitPlan(FIRST, routes=3, trips_per_route=4, interval_s=15), data)
    write_residents(city, ResidentsPlan(FIRST, days=3, residents=4, interval_s=600), data)
    taxi = write_demand(city, DemandPlan(FIRST, trips=110), data).dataset_file
    [policy] = re.findall(r"```python\n(.*?)```", (checkout() / "docs/dispatch.md").read_text(), re.DOTALL)
    (data / "policies.py").write_text(policy)
    scenario = {"name": "own", "policy": "policies.py:NearestIdle", "taxis": 20, "batch_s": 30}
    taxi.write_text(yaml.safe_dump(yaml.safe_load(taxi.read_text()) | {"scenarios": [scenario]}))
    (data / "live.yaml").write_text(LIVE)


def collect(data):
    arguments = [sys.executable, "-m", "wayline", "collect", data / "live.yaml", "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as collector:
        try:
            url = next(found[0] for line in collector.stdout if (found := re.search(r"http://\S+", line)))
            command("replay", data / "live.yaml", data / "positions", "--url", url)
        finally:
            collector.terminate()


def export_everything(data, results, database):
    for name in DATASETS:
        for table in dataset_tables(database):
            command("export", data / f"{name}.yaml", table, "-o", results / f"{name}.{table}.csv")


def use_library(data, results):
    zone = "America/New_York"
    points = wt.Instants.from_points(str(data / "phones"), timezone=zone, drop_invalid=True)
    stays = points.stays(wt.StayRule(radius_m=100, min_minutes=20, **PUBLISHED))
    moves = stays.tessellate(wt.H3(9)).merge().moves()
    week = wt.Category.from_spans("week", "weekday", {"weekend": ["sat", "sun"], "weekday": "default"})
    districts = wt.Polygons.read(data / "districts.geojson", "id")
    tables = {
        "stays": stays.durations(),
        "districts": stays.tessellate(districts),
        "gyration": points.radius_of_gyration(),
        "metrics": stays.moves().metrics(),
        "od_flows": moves.od_flows(window="1d", categories=[week]),
        "tile_flows": moves.tile_flows(window="1h", offset="30m", min_objects=1),
        "ranking": moves.motifs().ranking(),
    }
    for name, table in tables.items():
        table.to_pandas().round(6).to_csv(results / f"library.{name}.csv", index=False)


def public_names(data, airflow):
    """Each command, flag, setting, DAG id, task id, class, method and argument, as one line."""
    for name, own in WAYLINE.commands.items():
        yield f"command {name}"
        yield from (f"command {name} {flag}" for parameter in own.params for flag in parameter.opts)
    for name in DATASETS:
        dataset = load_dataset(data / f"{name}.yaml")
        yield from _settings(type(dataset).model_json_schema(), dataset.kind)
    since_start = "SELECT dag_id, task_id FROM task_instance WHERE end_date > pg_postmaster_start_time()"
    yield from (f"task {dag}.{task}" for dag, task in airflow.execute(since_start))
    for module in (wt, dispatch):
        for name in module.__all__:
            yield from _signatures(getattr(module, name), f"{module.__name__}.{name}")


def _settings(schema, path, section=None):
    section = schema if section is None else section
    if "$ref" in section:
        section = schema["$defs"][section["$ref"].rpartition("/")[2]]
    for key, inner in section.get("properties", {}).items():
        yield f"setting {path}.{key}"
        yield from _settings(schema, f"{path}.{key}", inner)
    for inner in (*section.get("anyOf", ()), section.get("items"), section.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from _settings(schema, path, inner)


def _signatures(value, path):
    yield f"name {path}"
    if inspect.isclass(value):
        for name, member in inspect.getmembers(value):
            if not name.startswith("_") and not inspect.isclass(member):
                yield from _signatures(member, f"{path}.{name}")
    if callable(value) and (getattr(value, "__module__", None) or "").startswith("wayline"):
        for place, (name, parameter) in enumerate(inspect.signature(value).parameters.items()):
            yield f"argument {path} {name}" + f" at {place}" * (parameter.kind is not parameter.KEYWORD_ONLY)


def read_everything(data, results, database):
    export_everything(data, results, database)
    use_library(data, results)
    for name, table in zip(DATASETS, ("pings", "stays", "rides", "stop_visits"), strict=True):
        command("report", data / f"{name}.yaml", "--date", FIRST, "-o", results / f"{name}.html")
        command("lineage", data / f"{name}.yaml", table, "--date", FIRST)


def main(stage, data, results):
    results.mkdir()
    with stack.using(stack.Need.PIPELINE) as env, connect(url := env["WAYLINE_DATABASE_URL"]) as database:
        if stage == "write":
            write_inputs(data)
            collect(data)
            for name in DATASETS:
                command("run", data / f"{name}.yaml")
            read_everything(data, results, database)
        elif stage == "read":
            read_everything(data, results, database)
            file = data / "trajectories.yaml"
            settings = yaml.safe_load(file.read_text())
            file.write_text(yaml.safe_dump(settings | {"stays": settings["stays"] | PUBLISHED}))
            # The phones' middle date, so that the run has to read its neighbours from the release's lake.
            command("run", data / "trajectories.yaml", "--date", MIDDLE, "--force")
            for table in ("stays", "moves", "od_flows"):
                command("export", data / "trajectories.yaml", table, "-o", results / f"joined.{table}.csv")
        else:
            settings = yaml.safe_load((file := data / "taxi.yaml").read_text())
            settings["scenarios"][0]["boarding_s"] = 0  # The changelog's step for keeping the release's results.
            file.write_text(yaml.safe_dump(settings))
            for name, day in zip(DATASETS, (FIRST, MIDDLE, FIRST, FIRST), strict=True):
                command("run", data / f"{name}.yaml", "--date", day, "--force")
            export_everything(data, results, database)
        with connect(url.rpartition("/")[0] + "/airflow") as airflow:
            (results / "names.json").write_text(json.dumps(sorted(set(public_names(data, airflow)))))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
