"""Positions in other units, in the wrong order or as polylines, the row filter, and what `init` makes of them."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import yaml

from tests.driving import dataset_file, perform_named
from tests.shared_data import shared
from wayline.cli.init import init
from wayline.datasets.files import load_dataset
from wayline.errors import InputError, SettingsError
from wayline.lake.files import Lake
from wayline.pipeline.area import misplaced_in_zone
from wayline.pipeline.clean import clean_measures
from wayline.pipeline.raw import InputFile, Layout, parse_file, read_options
from wayline.pipeline.units import not_degrees
from wayline.reading.source import read_file
from wayline.runs import ledger
from wayline.trajectories.ingest.layout import FIELDS

START = 1773129600
"""2026-03-10 08:00 UTC."""


def dataset(folder, text, **source):
    (folder / "a.csv").write_text(text)
    source = {"path": "a.csv"} | source
    return load_dataset(
        dataset_file(folder, name="positions", kind="trajectories", timezone="Europe/Amsterdam", source=source)
    )


def read(folder, text, **source):
    own = dataset(folder, text, **source)
    chunks = read_file(folder / source.get("path", "a.csv"), FIELDS[own.source.view], read_options(own))
    return pa.Table.from_batches([chunk.batch for chunk in chunks]).to_pandas()


@pytest.mark.parametrize(
    ("zone", "lat", "lon"),
    [
        ("Europe/Berlin", 51.34, 12.37),
        ("Europe/Amsterdam", 52.09, 5.12),
        ("America/New_York", 25.76, -80.19),
        ("America/Sao_Paulo", -23.56, -46.65),
        ("Asia/Calcutta", 19.07, 72.88),
        ("Europe/Lisbon", 41.15, -8.61),
        ("Asia/Tokyo", 35.68, 139.7),
        ("Europe/Istanbul", 41.0, 29.0),
        ("UTC", 52.2, 0.12),
    ],
)
def test_swapped_coordinates_are_told_by_the_time_zone(zone, lat, lon):
    assert misplaced_in_zone("a.csv", lon, lat, zone) is None
    assert "swapped" in misplaced_in_zone("a.csv", lat, lon, zone)


@pytest.mark.parametrize(
    ("zone", "lat", "lon"),
    [("Europe/Berlin", 25.2, 55.3), ("Europe/London", 45, -30), ("America/New_York", 28.6, 77.2), ("UTC", -40, 80)],
)
def test_travellers_and_ships_are_believed(zone, lat, lon):
    assert misplaced_in_zone("a.csv", lon, lat, zone) is None


def wander(every_s, step, size, start=(0, 0), count=300):
    """Five objects' random walks within a square."""
    random = np.random.default_rng(1)
    x, y = (np.abs(random.normal(0, step, (2, 5, count)).cumsum(axis=2) % (2 * size) - size)).reshape(2, -1)
    time = pd.to_datetime(START + np.tile(np.arange(count), 5) * every_s, unit="s", utc=True).as_unit("us")
    ids = np.repeat(list("abcde"), count)
    return pd.DataFrame({"object_id": ids, "time": time, "lon": x + start[0], "lat": y + start[1]})


def two_devices():
    trip = wander(60, 0.01, 1, (5, 45)).assign(lat=np.tile(np.linspace(40, 52, 300), 5))
    trip.loc[::2, ["lon", "lat"]] = 5.1, 52.1
    return trip


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (wander(15, 20, 5000, (136000, 455000)), "off the globe"),
        (wander(3600, 200, 1000), "off the globe"),
        (wander(1, 1, 60), "km/h"),
        (wander(60, 0.08, 8), "leap"),
        (wander(10, 0.01, 0.5), "leap"),
        (wander(6 * 3600, 4, 30), "leap"),
        (wander(6 * 3600, 20, 80, count=3), "leap"),
        (wander(60, 0.005, 3, (4, 50)), None),
        (wander(86400, 1, 10, (0, 45)), None),
        (wander(6 * 3600, 1, 10, (-50, 40)), None),
        (wander(15, 0.001, 1, (37, -122)), None),
        (two_devices(), None),
    ],
    ids=[
        "grid",
        "site",
        "hall",
        "km",
        "campus",
        "sparse km",
        "few",
        "cars",
        "lorries",
        "ships",
        "swapped",
        "two devices",
    ],
)
def test_metres_are_told_from_degrees(rows, words):
    found = not_degrees(pa.table(rows), ("lon", "lat"), "time", "Europe/Amsterdam")
    assert words in found if words else found is None


@pytest.mark.parametrize(
    ("view", "header", "row", "names"),
    [
        ("points", "id,time,lat,lon,X,Y", f"a,{START},1,1,155000,463000", [""]),
        ("stays", "id,start,end,easting,northing", f"a,{START},{START},155000,463000", [""]),
        (
            "moves",
            "start,end,o_x,o_y,to_x,to_y",
            f"{START},{START}" + ",155000,463000" * 2,
            ["origin_", "destination_"],
        ),
    ],
)
def test_x_and_y_are_read_in_their_crs(tmp_path, view, header, row, names):
    [found] = read(tmp_path, f"{header}\n{row}\n", view=view, crs=28992).to_dict("records")
    for name in names:
        assert (found[f"{name}lon"], found[f"{name}lat"]) == pytest.approx((5.3872, 52.1552), abs=1e-4)


@pytest.mark.parametrize(
    ("source", "error", "words"),
    [
        ({"crs": "EPSG:28992"}, InputError, "look like degrees"),
        ({"crs": "EPSG:0"}, SettingsError, "source.crs"),
        ({"where": {"lt": 1}}, InputError, "source.where names the column 'lt'.*'lat'"),
        ({"where": {"lat": []}}, SettingsError, "source.where"),
        ({"polyline": {"column": "lat"}}, SettingsError, "every_s"),
        ({"polyline": {"column": "lat", "every_s": 1}, "view": "stays"}, SettingsError, "view points"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, source, error, words):
    with pytest.raises(error, match=words):
        read(tmp_path, f"id,time,lat,lon\na,{START},52,5\n", **source)


def test_polylines_give_a_row_for_each_point(tmp_path):
    lines = ["[[5.1, 52.1], [5.2, 52.2, 9]]", "LINESTRING (5.3 52.3, 5.4 north)", "[]", "[[5.5,52.5],[5.6"]
    text = "id,time,line\n" + "".join(f'a,{START},"{line}"\n' for line in lines)
    found = read(tmp_path, text, polyline={"column": "line", "every_s": 15}).fillna({"lat": 0})
    assert found["lat"].tolist() == [52.1, 52.2, 52.3, 0, 0, 0]
    assert found["time"].dt.second.tolist() == [0, 15, 0, 15, 0, 0]
    assert found["source_row"].tolist() == [1, 2, 3, 4, 5, 6]


def test_portos_polylines_are_its_points(tmp_path):
    columns, line = ["object_id", "time", "lon", "lat"], {"column": "POLYLINE", "every_s": 15}
    lines = read(tmp_path, "", path=str(shared("porto/published.csv.gz")), polyline=line, keep_columns=["TRIP_ID"])
    points = read(tmp_path, "", path=str(shared("porto/points.csv.gz")), keep_columns=["trip_id"])
    converted = lines["keep_0"].isin(points["keep_0"])
    pd.testing.assert_frame_equal(lines[converted][columns].reset_index(drop=True), points[columns])
    assert lines[~converted]["keep_0"].is_unique  # The trips of one point or none.


def test_filtered_rows_keep_nothing_but_their_time_and_make_no_date(tmp_path):
    rows = [f"a,{START},52,5,7.0,True", f"b,{START},52,5,8,true", f"c,{START + 86400},52,5,7,no", f"d,{START},52,5,,1"]
    own = dataset(tmp_path, "\n".join(["id,time,lat,lon,wave,ok", *rows]), where={"wave": [7, None], "ok": True})
    lake = Lake(str(tmp_path), "lake")
    [member] = parse_file(
        lake, "raw.parquet", InputFile("a.csv", tmp_path / "a.csv", ""), own, Layout(FIELDS["points"])
    )["members"]
    assert {day: span[0] for day, span in member["days"].items()} == {"2026-03-10": 4}
    found = lake.read("raw.parquet").to_pydict()
    assert (found["object_id"], found["lat"]) == (["a", None, None, "d"], [52, None, None, 52])


def drafted(folder, file, **options):
    init([str(file)], folder / "out.yaml", force=True, **options)
    return yaml.safe_load((folder / "out.yaml").read_text())


@pytest.mark.parametrize("names", [("x", "y"), ("Easting", "Northing"), ("lon", "lat")])
@pytest.mark.parametrize("rows", [wander(15, 20, 5000, (136000, 455000)), wander(1, 1, 60)], ids=["grid", "hall"])
def test_init_asks_for_the_crs_of_metres(tmp_path, rows, names):
    rows.rename(columns=dict(zip(("lon", "lat"), names, strict=True))).to_csv(tmp_path / "a.csv", index=False)
    settings = drafted(tmp_path, tmp_path / "a.csv")
    assert (settings["source"]["crs"], settings["timezone"]) == ("FILL_IN", "FILL_IN")
    assert "FILL_IN" not in json.dumps(settings["source"].get("columns"))


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_init_notices_swapped_coordinates(tmp_path, capsys, zone):
    wander(15, 0.001, 0.1, (51.3, 12.3)).to_csv(tmp_path / "a.csv", index=False)
    drafted(tmp_path, tmp_path / "a.csv", timezone=zone)
    assert "swapped" in capsys.readouterr().out.partition("Check")[2]


def test_init_asks_for_the_seconds_of_polylines(tmp_path):
    settings = drafted(tmp_path, shared("porto/published.csv.gz"))
    assert settings["source"]["polyline"] == {"column": "POLYLINE", "every_s": "FILL_IN"}
    assert settings["kind"] == "trajectories"


def test_init_takes_a_lone_device_for_the_object(tmp_path):
    wander(15, 0.001, 0.1, (5, 52)).rename(columns={"object_id": "device"}).to_csv(tmp_path / "a.csv", index=False)
    assert drafted(tmp_path, tmp_path / "a.csv")["source"]["columns"] == {"object_id": "device"}


def test_init_suits_the_stays_to_how_often_a_source_reports(tmp_path):
    sparse = {"method": "robust", "radius_m": 200, "min_minutes": 0, "max_gap_minutes": 720}
    pings = wander(3 * 3600, 0.02, 0.2, (5, 52))
    bursts = pd.concat(pings.assign(time=pings["time"] + np.timedelta64(later, "s")) for later in range(5))
    bursts.to_csv(tmp_path / "a.csv", index=False)
    assert drafted(tmp_path, tmp_path / "a.csv")["stays"] == sparse
    assert drafted(tmp_path, shared("gowalla/checkins.csv"))["stays"] == sparse
    assert drafted(tmp_path, shared("sao-paulo/points.csv.gz"))["stays"]["min_minutes"] == 20


def test_a_run_counts_what_it_does_not_need_and_stops_at_swapped_coordinates(database, tmp_path):
    def perform(own, *steps):
        perform_named(run_id := ledger.begin(own, None, "test"), "trajectories", "load_tiles", "ingest", *steps)
        return run_id

    rows = [f"ann,phone-1,{START + 600 * n},{5 + n / 100},52,yes" for n in range(5)]
    rows += [f"ann,tablet-1,{START + 60 * n},5,52,yes" for n in range(20)]
    rows += [f"bo,phone-2,{START + 60 * n},6,53,no" for n in range(30)]
    text = "\n".join(["user_id,device_id,time,lon,lat,consent", *rows])
    own = dataset(tmp_path, text, where={"consent": "yes"})
    run_id = perform(own, "clean")
    assert [figures["reject_share"] for figures in ledger.ask(run_id, clean_measures).values()] == [0]
    rejects = pd.DataFrame(ledger.ask(run_id, lambda run: run.read("rejects", run.days()[0])))
    assert rejects["reason"].value_counts().to_dict() == {"filtered": 30, "other_device": 20}
    assert rejects.query("reason == 'filtered'")[["object_id", "lon", "lat"]].isna().all(axis=None)
    with pytest.raises(InputError, match=r"a\.csv.*Europe/Amsterdam.*swapped.*source\.crs"):
        perform(dataset(tmp_path, text.replace("lon,lat", "lat,lon")))
    perform(dataset(tmp_path, text.replace("lon,lat", "lat,lon"), crs="EPSG:4326"))


def test_init_widens_the_radius_to_take_in_neighbouring_masts(tmp_path):
    hours, random = np.arange(600), np.random.default_rng(1)
    lat = 52 + (8000 * (hours % 24 > 12) + 1500 * (random.random(len(hours)) < 0.25)) / 111_195
    pd.DataFrame({"id": "a", "time": START + 3600 * hours, "lon": 5.0, "lat": lat}).to_csv(
        tmp_path / "a.csv", index=False
    )
    assert drafted(tmp_path, tmp_path / "a.csv")["stays"]["radius_m"] == pytest.approx(2250, abs=50)
