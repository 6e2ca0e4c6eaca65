import json
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import yaml

from tests.datasets.test_downloads import site  # noqa: F401
from tests.gtfs.synthetic import write_feed
from tests.reading.formats.test_tracks import PLT
from tests.shared_data import shared
from wayline.cli.init import init
from wayline.datasets.files import load_dataset
from wayline.datasets.registry import register
from wayline.errors import InputError, SettingsError
from wayline.gtfs.feed import load_feed
from wayline.inspection import sample
from wayline.reading.formats import lines

UTRECHT = "52.09,5.12"
SQUARE = {"type": "Polygon", "coordinates": [[[5, 52], [6, 52], [6, 53], [5, 53], [5, 52]]]}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def drafted(capsys):
    """Write the files, run `init`, and return the settings written and the words printed."""

    def run(files, *arguments, **options):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        init([str(argument) for argument in arguments or files], Path("out.yaml"), force=True, **options)
        text = Path("out.yaml").read_text()
        if "FILL_IN" not in text:
            load_dataset(Path("out.yaml"))
        return yaml.safe_load(text), capsys.readouterr().out

    return run


def fixes(header="user_id,time,lat,lon", start="a,", form="%Y-%m-%d %H:%M:%S", place=UTRECHT, count=5):
    times = (datetime(2026, 3, 4, 10) + timedelta(seconds=30 * step) for step in range(count))
    return header + "\n" + "".join(f"{start}{time:{form}},{place}\n" for time in times)


def layer(geometry, *properties):
    features = [{"type": "Feature", "properties": one, "geometry": geometry} for one in properties]
    return json.dumps({"type": "FeatureCollection", "features": features})


@pytest.mark.parametrize(
    ("files", "expected", "words"),
    [
        (["wmata"], {"kind": "transit", "timezone": "America/New_York"}, ["every 30 s", "streets.zip", "100% are in"]),
        (["diaries"], {"kind": "trajectories", "timezone": "Europe/Amsterdam"}, ["331,039 points", "to 2024-07-05"]),
        (["sf-cabs"], {"timezone": "America/Los_Angeles"}, ["every 60 s", "tiles.id_column  zip"]),
        (["mbta/positions-0.parquet"], {"kind": "transit"}, ["have the column"]),
        (["nyc-taxi/yellow_2015-01-15_sample.csv.gz"], {"kind": "taxi"}, ["source.ignore_offset  true"]),
        (
            ["nyc-taxi/green_tripdata_2025-11.parquet", "nyc-taxi/taxi_zones.zip", "osm/manhattan.osm.pbf"],
            {"kind": "taxi", "timezone": "America/New_York"},
            ["30 from 2025-11-01 to 2025-11-30", "tiles.id_column  LocationID", "44 taxis"],
        ),
    ],
)
def test_real_files_need_no_editing(drafted, files, expected, words):
    settings, said = drafted({}, *map(shared, files))
    assert {key: settings[key] for key in expected} == expected
    assert [word for word in words if word not in said] == []
    assert "FILL_IN" not in said
    assert ("ignore_offset" in settings["source"]) == ("yellow" in files[0])


def test_columns_are_guessed_from_their_values_and_said_to_be(drafted):
    settings, said = drafted({"a.csv": fixes("Tracker,Zeitpunkt,Y,X")})
    assert settings["source"]["columns"] == {"object_id": "Tracker", "time": "Zeitpunkt", "lat": "Y", "lon": "X"}
    assert "source.columns.lat" in said.partition("Guessed")[2]
    settings, said = drafted({"a.csv": fixes("id,Datum,Uhrzeit,lat,lon", form="14.%m.%Y,%H:%M:%S")})
    assert settings["source"] == {"path": "a.csv", "columns": {"time": "Uhrzeit"}, "day_first": True}
    assert "2026-03-14" in said


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (fixes(form="%d/%m/%Y %H:%M"), "source.day_first"),
        (fixes(form="day %j of %Y at %Hh%M"), "source.time_format"),
        (fixes("user_id,time,first,second"), "source.columns.lat"),
        (fixes("who,time,lat,lon"), "source.columns.object_id"),
        (fixes(place="19.07,72.88"), "timezone"),
        ("pickup_datetime,PULocationID,DOLocationID\n2026-03-04 10:00,1,2\n", "zones.path"),
    ],
    ids=range(6),
)
def test_what_cannot_be_told_is_asked_for_and_stops_a_run(drafted, text, key):
    assert key in drafted({"a.csv": text})[1].partition("To fill in")[2]
    with pytest.raises(SettingsError, match=f"replace FILL_IN in .*{key}"):
        load_dataset(Path("out.yaml"))


@pytest.mark.parametrize(
    ("header", "row", "view"),
    [
        ("user_id,started_at,finished_at,lat,lon", f"a,2026-03-04 10:00,2026-03-04 11:00,{UTRECHT}", "stays"),
        (
            "started_at,ended_at,start_lat,start_lng,end_lat,end_lng",
            f"2026-03-04 10:00,2026-03-04 11:00,{UTRECHT},{UTRECHT}",
            "moves",
        ),
    ],
)
def test_stays_and_moves_are_recognised(drafted, header, row, view):
    settings, _ = drafted({"a.csv": f"{header}\n{row}\n"})
    assert (settings["kind"], settings["source"]["view"]) == ("trajectories", view)


@pytest.mark.parametrize(
    ("names", "source"),
    [
        (["in/ann.csv", "in/bo.csv"], {"path": "in/*.csv", "id_from_path": "file"}),
        (["in/ann/gps.csv", "in/bo/gps.csv"], {"path": "in/*/gps.csv", "id_from_path": "folder"}),
        (["a/b/ann.csv", "c/d/bo.csv"], {"path": ["a/b/ann.csv", "c/d/bo.csv"], "id_from_path": "file"}),
        (["ann.csv", "in/bo.csv"], {"path": ["ann.csv", "in/bo.csv"], "id_from_path": "file"}),
    ],
)
def test_files_without_ids_take_them_from_their_paths(drafted, names, source):
    settings, said = drafted(dict.fromkeys(names, fixes("time,lat,lon", start="")))
    assert settings["source"] == source
    assert "2, typically reporting every 30 s" in said


def test_a_glob_never_takes_in_a_file_that_was_not_given(drafted):
    files = dict.fromkeys(["day1.csv", "day2.csv", "day3.csv"], fixes())
    assert drafted(files, "day1.csv", "day2.csv")[0]["source"]["path"] == ["day1.csv", "day2.csv"]
    assert drafted(files)[0]["source"]["path"] == "day*.csv"


def test_a_name_that_another_dataset_has_is_pointed_out(drafted, tmp_path, monkeypatch):
    monkeypatch.setenv("WAYLINE_HOME", str(tmp_path / "home"))
    drafted({"a.csv": fixes()})
    register(load_dataset(Path("out.yaml").rename("first.yaml")))
    assert "first.yaml has this name too" in drafted({}, "a.csv")[1].partition("Check")[2]


def test_a_geolife_folder(drafted):
    files = {"Data/000/Trajectory/1.plt": PLT, "Data/001/Trajectory/2.plt": PLT, "Data/001/labels.txt": "Start Time\n"}
    settings, said = drafted(files, "Data", timezone="Asia/Shanghai")
    assert settings["source"] == {"path": "Data"}
    assert "2, typically reporting every 5 s" in said
    assert "2008-10-24" in said


def test_trip_ids_with_a_prefix_are_matched_and_slips_are_noticed(drafted, tmp_path):
    write_feed(tmp_path / "gtfs.zip")
    text = fixes("trip_id,bus,time,lat,lon", "agency:T,7,", place="-118.25,34.05").replace("2026", "2031")
    settings, said = drafted({"a.csv": text}, "a.csv", "gtfs.zip")
    assert settings["source"]["trip_id_pattern"] == "[^:]*[:](.*)"
    assert "swapped" in said
    assert "no version covers 1 of the dates, such as 2031-03-04" in said


def test_layers_are_sorted_by_their_geometry(drafted):
    projected = {"type": "LineString", "coordinates": [[140000, 450000], [140100, 450100]]}
    files = {
        "a.csv": fixes("trip_id,route_id,bus,time,lat,lon", "t,r,7,"),
        "x.geojson": layer(
            SQUARE, {"OBJECTID": 1, "area": 1.5, "wijk": "n"}, {"OBJECTID": 2, "area": 2.5, "wijk": "z"}
        ),
        "y.geojson": layer(projected, {}),
    }
    settings, _ = drafted(files)
    assert settings["tiles"] == {"path": "x.geojson", "id_column": "wijk"}
    assert settings["streets"] == {"path": "y.geojson", "crs": "FILL_IN"}


def test_names_from_files_stay_text(drafted):
    odd = "x: '{a}' #\u2028kind: transit\x1b[2J"
    settings, said = drafted({"on: [1] #.csv": fixes(f"{odd} id,a {odd[:-4]}!,time,lat,lon", "a,1,")})
    assert settings["kind"] == "trajectories"
    assert settings["source"] == {"path": "on: [1] #.csv", "columns": {"object_id": f"{odd} id"}}
    assert "\x1b" not in said


def test_only_the_start_of_a_large_file_is_read(drafted, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 1 << 16)
    monkeypatch.setattr(sample, "MOST_ROWS", 100)
    _, said = drafted({"a.csv": fixes(count=10_000) + "b,2031-01-01 10:00,1,1\n" * 10_000})
    assert "there are more" in said
    assert "2031" not in said


def test_a_dataset_file_is_replaced_only_on_request(drafted):
    Path("phones.csv").write_text(fixes())
    init(["phones.csv"])
    Path("phones.yaml").write_text("mine")
    with pytest.raises(SettingsError, match=r"phones\.yaml exists.*--force"):
        init(["phones.csv"])
    assert Path("phones.yaml").read_text() == "mine"
    init(["phones.csv"], force=True)
    assert load_dataset(Path("phones.yaml")).name == "phones"


@pytest.mark.parametrize(
    ("files", "arguments", "options", "error", "message"),
    [
        ({}, ["absent.csv"], {}, SettingsError, "no data files at absent.csv"),
        ({"z.geojson": layer(SQUARE, {})}, [], {}, SettingsError, "positions, points or trips"),
        ({"a.csv": fixes("1,2026-03-04 09:00,52.1,5.1")}, [], {}, InputError, "not with column names"),
        ({"a.csv": fixes()}, [], {"name": "../x"}, SettingsError, "--name"),
        ({"a.csv": fixes()}, [], {"timezone": "Mars"}, SettingsError, "--timezone"),
        ({"a.csv": fixes()}, [], {"kind": "boats"}, SettingsError, "--kind"),
    ],
)
def test_a_wrong_call_writes_nothing(drafted, files, arguments, options, error, message):
    with pytest.raises(error, match=message):
        drafted(files, *arguments, **options)
    assert not Path("out.yaml").exists()


@pytest.mark.parametrize(
    ("header", "start", "expected", "words"),
    [
        ("vehicle_id", "7,", {}, "there are none, so trips will be told"),
        ("vehicle_id,trip_id", "7,,", {}, "there are none, so trips will be told"),
        ("vehicle_id,trip_headsign", "7,North,", {}, "there are none, so trips will be told"),
        ("id,trip_id", "1,T,", {}, "each trip is taken as one"),
        ("Fahrzeug,trip_id", "7,T,", {"source": {"path": "a.csv", "columns": {"vehicle_id": "Fahrzeug"}}}, "100%"),
        ("vehicle_id,trip_id", "7,other,", {"matching": {"use_trip_ids": False}}, "only 0% of the trip ids"),
    ],
)
def test_a_feed_with_a_schedule_needs_only_one_of_its_ids(drafted, tmp_path, header, start, expected, words):
    write_feed(tmp_path / "gtfs.zip")
    settings, said = drafted({"a.csv": fixes(f"{header},time,lat,lon", start, place="34,-118")}, "a.csv", "gtfs.zip")
    usual = {"kind": "transit", "source": {"path": "a.csv"}, "matching": None}
    assert {name: settings.get(name) for name in usual} == usual | expected
    assert words in said


def test_a_url_is_inspected_and_run_and_its_key_is_stored_nowhere_else(drafted, pipeline, site, monkeypatch):  # noqa: F811
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    site.body = fixes(form="%d/%m/%Y %H:%M:%S").encode()
    later = fixes(form="13/%m/%Y %H:%M:%S")
    _, said = drafted({"b.csv": later}, f"http://me:s3cret@{site.host}/a.csv?key=s3cret", "b.csv", name="fetched")
    assert Path("out.yaml").stat().st_mode & 0o077 == 0
    Path("out.yaml").write_text(Path("out.yaml").read_text().replace("day_first: true", ""))
    run_id = pipeline.steps(Path("out.yaml"))

    inputs = pipeline.rows("SELECT date::text, path FROM day_inputs WHERE dataset = 'fetched' ORDER BY 1")
    assert [day for day, _ in inputs] == ["2026-03-04", "2026-03-13"]
    assert inputs[0][1].startswith(f"http://{site.host}/a.csv#")
    records = [
        pipeline.rows(f"SELECT t::text FROM {name} t WHERE run_id = %s", run_id) for name in ("runs", "run_tasks")
    ]
    assert "s3cret" not in str([said, inputs, records])


def test_guesses_are_held_against_the_values_and_the_schedules_area(drafted):
    gtfs = write_feed(Path("gtfs.zip"))
    stop = load_feed(gtfs).stops.iloc[0]
    rows = "".join(
        f"7,1042,12.5,{stop.lon + 0.001},{stop.lat + 0.001},{1772618400 + n},{1772618390 + n}\n" for n in range(5)
    )
    settings, _ = drafted({"feed.csv": "bus,point,heading,a,b,polled,gps_stamp\n" + rows}, "feed.csv", gtfs)
    assert settings["source"]["columns"] == {"lon": "a", "lat": "b", "time": "gps_stamp"}


def test_a_bus_feed_without_a_schedule_or_trip_ids_is_transit(drafted):
    settings, _ = drafted({"feed.csv": fixes("vehicle_id,route,vehicle_ts,lat,lon", "7,12,")})
    assert (settings["kind"], "columns" in settings["source"]) == ("transit", False)
