"""What a run says about files that can be read, but not without doubt."""

import json

import pytest

from tests.driving import dataset_file, perform_named
from tests.shared_data import shared
from wayline.datasets.files import load_dataset
from wayline.errors import InputError
from wayline.runs import ledger

MONACO = {"type": "Polygon", "coordinates": [[[7.4, 43.7], [7.5, 43.7], [7.5, 43.8], [7.4, 43.7]]]}


def perform(folder, text, steps, **settings):
    """Returns the last step's summary."""
    (folder / "a.csv").write_text(text)
    file = dataset_file(folder, name="doubtful", timezone="Europe/Monaco", source="a.csv", **settings)
    run_id = ledger.begin(load_dataset(file), None, "test")
    return perform_named(run_id, settings["kind"], *steps)


def test_times_in_a_repeated_or_skipped_hour_are_counted(database, tmp_path):
    rows = "id,time,lat,lon\na,2024-10-27 02:30,1,1\na,2024-10-27 02:40,north,1\na,2024-03-31 02:30,1,1\n"
    summary = perform(tmp_path, rows, ["load_tiles", "ingest"], kind="trajectories")
    assert summary.endswith("2 times in a repeated hour, 1 time in a skipped hour, 1 unreadable lat")


def test_swapped_coordinates_are_told_by_the_tiles(database, tmp_path):
    (tmp_path / "t.geojson").write_text(json.dumps({"type": "Feature", "properties": {"n": 1}, "geometry": MONACO}))
    rows, tiles = "id,time,lat,lon\na,2024-10-01 10:00,7.42,43.73\n", {"path": "t.geojson", "id_column": "n"}
    with pytest.raises(InputError, match=r"a\.csv.*the tiles are around.*swapped"):
        perform(tmp_path, rows, ["load_tiles", "ingest"], kind="trajectories", tiles=tiles)


def test_a_lost_sign_is_told_by_the_roads(database, tmp_path):
    rows = "pickup_time,pickup_lat,pickup_lon,dropoff_lat,dropoff_lon\n2024-10-01 10:00,43.73,-7.42,43.74,-7.43\n"
    taxi = {"kind": "taxi", "roads": str(shared("osm/monaco.osm.pbf")), "scenarios": [{"name": "s", "taxis": 1}]}
    with pytest.raises(InputError, match=r"a\.csv.*the roads are around.*longitudes have the wrong sign"):
        perform(tmp_path, rows, ["load_tiles", "build_roads", "ingest"], **taxi)


def test_a_row_with_a_nul_in_its_id_is_rejected(pipeline, tmp_path):
    rows = [f"{name},2024-10-01 10:{minute:02},1,1" for minute, name in enumerate(["ab"] * 30 + ["a\0b"])]
    steps = ["load_tiles", "ingest", "clean"]
    perform(tmp_path, "\n".join(["id,time,lat,lon", *rows]), steps, kind="trajectories")
    rejects = ledger.ask(pipeline.latest("doubtful").run_id, lambda run: run.read("rejects", run.days()[0]))
    assert [(row["reason"], row["source_row"]) for row in rejects] == [("malformed_row", 32)]
