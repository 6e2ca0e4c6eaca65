import csv
import io
import pickle
import zipfile
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from pyarrow.fs import LocalFileSystem

from tests.gtfs.synthetic import CALENDAR, FILES, FREQUENCIES, STOP_TIMES, STOPS, TRIPS, timetable, write_feed
from tests.shared_data import shared
from wayline.errors import InputError
from wayline.gtfs.feed import is_saved, load_feed, open_feed, save_feed

TABLES = ("stops", "routes", "trips", "stop_times", "shapes", "frequencies", "calendar", "calendar_dates")
SHAPES = "shape_id,shape_pt_lon,shape_pt_lat,shape_pt_sequence\n"
EXCEPTIONS = "service_id,date,exception_type\n"


@pytest.fixture
def load(tmp_path):
    return lambda **files: load_feed(write_feed(tmp_path / "gtfs.zip", **files))


def assert_same_tables(first, second):
    for table in TABLES:
        assert_frame_equal(getattr(first, table), getattr(second, table))


def rows_in_file(path, name):
    if path.is_dir():
        data = b"".join(file.read_bytes() for file in path.glob(name))
    else:
        with zipfile.ZipFile(path) as archive:
            data = b"".join(archive.read(member) for member in archive.namelist() if member.split("/")[-1] == name)
    return len(list(csv.DictReader(io.StringIO(data.decode("latin-1"), newline=""))))


@pytest.mark.parametrize(
    "name",
    [
        "gtfs-feeds/atb_region_nord",
        "gtfs-feeds/bullrunner.zip",
        "gtfs-feeds/bullrunner-no-shapes.zip",
        "gtfs-feeds/cairns.zip",
        "gtfs-feeds/caltrain.zip",
        "gtfs-feeds/example-nested-dir.zip",
        "gtfs-feeds/raba.zip",
        "door-truth/gtfs.zip",
        "m20/gtfs.zip",
        "wmata/gtfs.zip",
    ],
)
def test_real_feeds_keep_every_row(name):
    path = shared(name)
    feed = load_feed(path)
    assert {table: len(getattr(feed, table)) for table in TABLES} == {
        table: rows_in_file(path, f"{table}.txt") for table in TABLES
    }
    assert (feed.stop_times.groupby("trip_id")["arrival_s"].diff().dropna() >= 0).all()


def reshape(edit):
    return {
        name: "".join(edit(number, line) for number, line in enumerate(text.splitlines()))
        for name, text in FILES.items()
    }


@pytest.mark.parametrize(
    "layout",
    [
        pytest.param({"prefix": "export/gtfs/"}, id="subfolder"),
        pytest.param({"encoding": "utf-8-sig"}, id="byte-order mark"),
        pytest.param({"encoding": "utf-16"}, id="UTF-16"),
        pytest.param(reshape(lambda _, line: line + "\r\n"), id="CRLF"),
        pytest.param(reshape(lambda _, line: line.replace(",", " , ") + " \n"), id="spaces"),
        pytest.param(reshape(lambda _, line: '"' + line.replace(",", '","') + '"\n'), id="quotes"),
        pytest.param(reshape(lambda row, line: (line if row else line.upper()) + "\n"), id="upper-case header"),
        pytest.param(reshape(lambda row, line: line + ("\n" if row else ",x,y\n")), id="short rows"),
        pytest.param(reshape(lambda row, line: line + ",x" * row + "\n"), id="long rows"),
        pytest.param(reshape(lambda _, line: "\n" + line + "\n,,\n"), id="empty rows"),
        pytest.param(reshape(lambda row, line: (line + "\n") * (2 if row and "2026" not in line else 1)), id="copies"),
        pytest.param({"shapes": "", "frequencies": FREQUENCIES}, id="empty optional files"),
    ],
)
def test_layout_does_not_change_the_feed(load, layout):
    assert_same_tables(load(**layout), load())


def test_windows_text_is_decoded(load):
    feed = load(encoding="cp1252", stops=FILES["stops"].replace("First", "Olsøya"))
    assert feed.stops["stop_name"][0] == "Olsøya"


def test_a_feed_in_another_code_page_needs_the_setting(tmp_path):
    stops = FILES["stops"].replace("First", "Łódź")
    with pytest.raises(InputError, match=r"stops\.txt, line 2, .*gtfs_encoding"):
        load_feed(path := write_feed(tmp_path / "a.zip", encoding="cp1250", stops=stops))
    for feed in (path, write_feed(tmp_path / "b.zip", stops=stops)):
        assert load_feed(feed, "windows-1250").stops["stop_name"][0] == "Łódź"


def test_one_cut_character_names_its_line_and_never_garbles_the_others(tmp_path):
    folder = write_feed(tmp_path / "gtfs", stops=FILES["stops"].replace("First", "Liège"))
    (folder / "stops.txt").write_bytes((folder / "stops.txt").read_bytes().replace(b"Second", b"Caf\xc3"))
    with pytest.raises(InputError, match=r"stops\.txt, line 3, is not valid utf-8"):
        load_feed(folder)
    for setting in ("utf-8", "windows-1252"):
        assert list(load_feed(folder, setting).stops["stop_name"][:2]) == ["Liège", "Caf\ufffd"]


def test_ids_are_text(load):
    ids = ["007", "7", "NA", "1E2", "36.0"]
    feed = load(
        stops=STOPS + "".join(f"{stop},,34,-118\n" for stop in ids),
        stop_times=STOP_TIMES + "".join(f"T,8:00:00,8:00:00,{stop},{number}\n" for number, stop in enumerate(ids)),
    )
    assert list(feed.stops["stop_id"]) == list(feed.stop_times["stop_id"]) == ["007", "7", "NA", "1E2", "36"]
    assert feed.stops["stop_name"][0] is None


def test_blank_time_is_interpolated_by_distance(load):
    feed = load(stop_times=STOP_TIMES + "T,24:05:00,,C,10\nT,9:59:00,9:59:00,A,1\nT,,,B,2\n")
    start, end = 9 * 3600 + 59 * 60, 24 * 3600 + 5 * 60
    assert list(feed.stop_times["departure_s"]) == [start, start + (end - start) / 4, end]
    assert list(feed.stop_times["timepoint"]) == [True, False, True]


def test_clock_that_wraps_at_midnight_keeps_rising(load):
    feed = load(**timetable(late=("daily", "23:58:00", "00:03:00"), next=("daily", "00:10:00", "00:20:00")))
    assert list(feed.stop_times["arrival_s"]) == [86_280, 86_580, 600, 1200]


def test_shapes_are_ordered_and_absent_ones_are_not_referred_to(load):
    files = timetable(T=("daily", "8:00:00", "9:00:00"), U=("daily", "8:00:00", "9:00:00"))
    files["trips"] = "route_id,service_id,trip_id,shape_id,direction_id\nR,daily,T,S,1\nR,daily,U,gone,\n"
    feed = load(**files, shapes=SHAPES + "S,-118,34.2,10\nS,-118,34.1,9\n")
    assert list(feed.shapes["lat"]) == [34.1, 34.2]
    assert list(feed.trips["shape_id"]) == ["S", None]
    assert feed.trips["direction_id"].dtype == "Int8"
    assert list(feed.trips["direction_id"].isna()) == [False, True]


@pytest.mark.parametrize(("exact", "last_run_h"), [(0, 12), (1, 11.75)])
def test_frequency_based_trip_spans_all_its_runs(load, exact, last_run_h):
    feed = load(frequencies=FREQUENCIES + f"T,10:00:00,12:00:00,900,{exact}\nT,06:00:00,10:00:00,600,{exact}\n")
    assert feed.trips.loc[0, ["start_s", "end_s", "frequency_based"]].tolist() == [
        21_600,
        (last_run_h + 0.5) * 3600,
        True,
    ]


def test_on_demand_trips_and_station_nodes_are_left_out(load):
    feed = load(
        stops=FILES["stops"] + "node,,,\n",
        trips=FILES["trips"] + "R,daily,flex\n",
        stop_times=FILES["stop_times"].replace("stop_sequence", "stop_sequence,location_id") + "flex,,,,1,zone\n",
    )
    assert_same_tables(feed, load())
    assert feed.faults.empty


def test_exceptions_add_and_remove_services(load):
    feed = load(calendar_dates=EXCEPTIONS + "daily,20260306,2\nfriday,20260307,1\ndaily,20270105,1\nx,20280101,2\n")
    assert [feed.services_on(date(2026, 3, day)) for day in (5, 6, 7)] == [{"daily"}, {"friday"}, {"daily", "friday"}]
    assert [len(feed.trips_on(date(2026, 3, day))) for day in (5, 6)] == [1, 0]
    assert (feed.first_date, feed.last_date) == (date(2026, 1, 1), date(2027, 1, 5))


def test_calendar_dates_alone_are_enough(load):
    feed = load(calendar=None, calendar_dates=EXCEPTIONS + "daily,20260306,1\n")
    assert feed.first_date == feed.last_date == date(2026, 3, 6)
    assert list(feed.trips_on(date(2026, 3, 6))["trip_id"]) == ["T"]


def test_feed_info_gives_the_dates_covered_with_or_without_service(load):
    feed = load(feed_info="feed_start_date,feed_end_date\n20260201,20300101\n")
    assert (feed.first_date, feed.last_date) == (date(2026, 2, 1), date(2030, 1, 1))
    assert feed.services_on(date(2026, 1, 31)) == feed.services_on(date(2027, 1, 1)) == frozenset()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"agency": None}, "has no agency.txt"),
        ({"agency": "agency_timezone\nPacific\n"}, "agency.txt, row 2: agency_timezone 'Pacific'"),
        ({"stops": None}, "stops.txt is missing"),
        ({"stops": "stop_id,stop_lat\nA,1\n"}, "stops.txt has no column stop_lon"),
        ({"stops": FILES["stops"] + 'D,"open,35,-118\n'}, "stops.txt is not valid CSV"),
        ({"calendar": None}, "has no service dates"),
        ({"calendar": CALENDAR + "x,1,1,1,1,1,1,1,20260230,20261231\n"}, "calendar.txt, row 2: start_date '20260230'"),
        ({"trips": TRIPS + "X,daily,T\n"}, "trips.txt, row 2: route_id 'X' is not in routes.txt"),
        ({"trips": TRIPS + "R,,T\n"}, "trips.txt, row 2: service_id ''"),
        ({"stop_times": STOP_TIMES}, "stop_times.txt is missing or has no rows"),
    ],
)
def test_broken_feed_names_its_fault(load, files, message):
    with pytest.raises(InputError) as error:
        load(**files)
    assert "gtfs.zip" in str(error.value)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"stops": FILES["stops"] + "D,,-118,34\n"}, "stops.txt, row 5: stop_lat '-118'"),
        ({"stops": FILES["stops"] + "A,,35,-118\n"}, "stops.txt, row 5: stop_id 'A' repeats"),
        ({"feed_info": "feed_end_date\n20200101\n"}, "feed_info.txt, row 2: feed_end_date '20200101'"),
        ({"stop_times": FILES["stop_times"] + "\nT,soon,,B,0\n"}, "stop_times.txt, row 5: arrival_time 'soon'"),
        ({"stop_times": FILES["stop_times"] + "T,9:00:00,,Z,3\n"}, "row 4: stop_id 'Z' is not in stops.txt"),
        ({"stop_times": FILES["stop_times"] + "U,9:00:00,,B,3\n"}, "row 4: trip_id 'U' is not in trips.txt"),
        ({"stop_times": FILES["stop_times"] + "T,9:00:00,,B,2\n"}, "row 4: stop_sequence '2' occurs twice"),
        ({"stop_times": FILES["stop_times"] + "T,9:00:00,,B,2.5\n"}, "row 4: stop_sequence '2.5' is not a whole"),
        ({"stop_times": FILES["stop_times"] + "T,,,B,3\n"}, "row 4: trip_id 'T' has no time at its first or last"),
        ({"frequencies": FREQUENCIES + "T,6:00:00,7:00:00,0\n"}, "frequencies.txt, row 2: headway_secs '0'"),
    ],
)
def test_a_broken_row_is_reported_and_the_rest_is_used(load, files, message):
    feed = load(**files)
    assert any(message in f"{row.file}, row {row.source_row}: {row.fault}" for row in feed.faults.itertuples())
    assert list(feed.stop_times["stop_id"]) == ["A", "C"]
    assert feed.broken_share == pytest.approx(1 / 3 if "stop_times" in files else 0)
    assert (feed.stops["lat"][0], feed.last_date, len(feed.frequencies)) == (34, date(2026, 12, 31), 0)


def test_a_frequency_based_trip_without_stop_times_is_set_aside(load):
    feed = load(trips=FILES["trips"] + "R,daily,U\n", frequencies=FREQUENCIES + "U,6:00:00,7:00:00,600\n")
    assert (list(feed.trips["trip_id"]), len(feed.frequencies)) == (["T"], 0)
    assert "'U'" in feed.faults["fault"].iloc[0]


def test_ktmb_loads_without_its_eight_broken_stop_times():
    feed = load_feed(shared("ktmb/gtfs.zip"))
    assert len(feed.stop_times) == 5289 - 8
    assert feed.broken_share == pytest.approx(8 / 5289)


def test_saved_feed_opens_unchanged(load, tmp_path):
    feed, folder = load(), str(tmp_path / "lake" / "gtfs")
    save_feed(feed, folder, LocalFileSystem())
    opened = pickle.loads(pickle.dumps(open_feed(folder, LocalFileSystem())))
    assert repr(opened) == repr(feed)
    assert opened.version == feed.sha256[:12]
    assert_same_tables(opened, feed)


def test_big_tables_are_not_read_until_used(load, tmp_path):
    save_feed(load(), str(tmp_path), LocalFileSystem())
    (tmp_path / "stop_times.parquet").unlink()
    (tmp_path / "shapes.parquet").unlink()
    assert len(open_feed(str(tmp_path), LocalFileSystem()).trips_on(date(2026, 3, 6))) == 1


def test_half_saved_feed_does_not_open(load, tmp_path):
    save_feed(load(), str(tmp_path), LocalFileSystem())
    (tmp_path / "feed.json").unlink()
    assert not is_saved(str(tmp_path), LocalFileSystem())
    with pytest.raises(InputError, match="no complete GTFS feed"):
        open_feed(str(tmp_path), LocalFileSystem())


VISITS = st.lists(st.tuples(st.sampled_from("ABC"), st.integers(0, 5000), st.booleans()), min_size=2, max_size=8)
TRIP_IDS = st.sampled_from(["007", "7", "NA", "1E2", "a b", "é"])


@settings(derandomize=True, database=None, max_examples=25, deadline=None)
@given(trips=st.dictionaries(TRIP_IDS, VISITS, min_size=1), random=st.randoms(use_true_random=False))
def test_any_timetable_loads_in_order_with_its_stated_times(tmp_path_factory, trips, random):
    lines, expected = [], []
    for trip, visits in sorted(trips.items()):
        seconds = 20 * 3600
        for number, (stop, step_s, timed) in enumerate(visits):
            seconds += step_s
            stated = timed or number in (0, len(visits) - 1)
            clock = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}" if stated else ""
            lines.append(f"{trip},{clock},{clock},{stop},{number * 5}" + random.choice(["\n", "\r\n", ",\n", "\n\n"]))
            expected.append((trip, number * 5, stop, seconds if stated else None))
    random.shuffle(lines)
    path = write_feed(
        tmp_path_factory.mktemp("feed"),
        trips=TRIPS + "".join(f"R,daily,{trip}\n" for trip in trips),
        stop_times=STOP_TIMES + "".join(lines),
    )
    stop_times = load_feed(path).stop_times

    assert [
        (row.trip_id, row.stop_sequence, row.stop_id, row.arrival_s if row.timepoint else None)
        for row in stop_times.itertuples()
    ] == expected
    assert stop_times.groupby("trip_id")["arrival_s"].is_monotonic_increasing.all()


def test_a_trip_that_is_partly_on_demand_is_not_broken(load):
    header = "stop_sequence,location_id,start_pickup_drop_off_window"
    rows = "feeder,09:00:00,09:00:00,A,1\nfeeder,,,,2,zone,09:00:00\n"
    rows += "both,09:00:00,,A,1\nboth,,,,2,zone,09:00:00\nboth,09:30:00,,B,3\nboth,,,A,4\n"
    feed = load(
        trips=FILES["trips"] + "R,daily,feeder\nR,daily,both\n",
        stop_times=FILES["stop_times"].replace("stop_sequence", header) + rows,
    )
    assert (len(feed.faults), feed.broken_share) == (0, 0)
    assert list(feed.stop_times.query("trip_id in ('feeder', 'both')")["stop_id"]) == ["A", "B"]
