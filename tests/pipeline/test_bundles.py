"""Files that are parsed together give what each gives alone, and a bundle follows its files."""

import hashlib
import os
from dataclasses import replace
from datetime import date

import pytest

from tests.driving import dataset_file
from tests.pipeline import small_files
from tests.pipeline.small_files import DAY, NOON, snapshot, tarred, zipped
from tests.shared_data import shared
from wayline.datasets.files import load_dataset
from wayline.datasets.settings import Dataset
from wayline.errors import InputError
from wayline.lake.files import Lake
from wayline.pipeline import bundles, retention
from wayline.pipeline.inputs import RAW
from wayline.pipeline.raw import InputFile, Layout, LeftOut, parse_file, parse_files, read_options
from wayline.reading import together
from wayline.reading.source import SourceOrder
from wayline.runs import ledger
from wayline.trajectories.ingest.layout import FIELDS as VIEWS
from wayline.transit.ingest.layout import FIELDS
from wayline.transit.trip_updates import layout as updates
from wayline.upkeep.removal import Removal

POSITIONS, UPDATES = Layout(FIELDS), Layout(updates.FIELDS, "made_at", None, updates.check_columns)
WITHOUT_ONE = Layout(VIEWS["points"], left_out=LeftOut(lambda name, _: name in {"bus 1", "a"}, lambda name: False))


class AnySource(updates.UpdateFiles):
    where: dict[str, list[str]]


def written(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return [InputFile(name, folder / name, hashlib.sha256(own).hexdigest()) for name, own in sorted(contents.items())]


def reading(folder, files, layout, **source):
    """The lake, and the last arguments of `parse_file`."""
    dataset = Dataset(name="d", kind="transit", timezone="America/New_York", source={"path": "files"})
    dataset = dataset.model_copy(
        update={"source": AnySource(path="files", trip_updates=layout is UPDATES, **{"where": {}} | source)}
    )
    order = SourceOrder([file[:2] for file in files], layout.fields, read_options(dataset))
    return Lake(str(folder), "lake"), (dataset, layout, order)


def rows_in(lake, paths):
    rows = lake.read_all([path for path in paths if lake.exists(path)])
    return rows.sort_by([("source_file_id", "ascending"), ("source_row", "ascending")])


def assert_same_as_alone(folder, files, layout, **source):
    """Returns the names of the files that cannot be read."""
    (lake, how), alone = reading(folder, files, layout, **source), {}
    for number, file in enumerate(files):
        try:
            alone[file.name] = parse_file(lake, f"{number}.parquet", file, *how)
        except InputError:
            alone[file.name] = None
    assert dict(zip(alone, parse_files(lake, "all.parquet", files, *how), strict=True)) == alone
    assert rows_in(lake, ["all.parquet"]) == rows_in(lake, [f"{number}.parquet" for number in range(len(files))])
    return {name for name, account in alone.items() if account is None}


@pytest.mark.parametrize(
    ("contents", "layout"),
    [(small_files.snapshots, POSITIONS), (small_files.tables, POSITIONS), (small_files.trip_updates, UPDATES)],
    ids=["snapshots", "tables", "trip updates"],
)
def test_a_bundle_gives_what_its_files_give_one_by_one(tmp_path, contents, layout):
    files = written(tmp_path, contents())
    assert assert_same_as_alone(tmp_path, files, layout) == {file.name for file in files if "broken" in file.name}


@pytest.mark.parametrize(
    "names",
    [
        ["04 thousands.csv", "00.csv"],
        ["05 rounded, broken.csv", "05 fractions.csv"],
        ["06 local 2026-02-17.csv", "06 utc 2026-02-17.csv"],
        ["07 repeated hour.csv", "07 skipped hour.csv"],
        ["08 day first.csv", "08 either.csv"],
        ["09 one column.csv", "09 two columns.csv"],
        ["00.csv", "03 malformed.csv", "02 broken, no time.csv"],
    ],
    ids=lambda names: names[0],
)
def test_no_file_changes_how_another_is_read(tmp_path, names):
    files = written(tmp_path, {name: small_files.tables()[name] for name in names})
    assert assert_same_as_alone(tmp_path, files, POSITIONS) == {name for name in names if "broken" in name}


@pytest.mark.parametrize(
    ("contents", "layout", "source"),
    [
        (small_files.snapshots, POSITIONS, {"period": "2026-02-16"}),
        (small_files.snapshots, POSITIONS, {"where": {"id": ["e7"]}, "keep_columns": ["vehicle.occupancy_status"]}),
        (small_files.snapshots, POSITIONS, {"crs": "EPSG:28992"}),
        (small_files.tables, POSITIONS, {"where": {"note": ["n1"]}, "keep_columns": ["note"], "id_from_path": "file"}),
        (small_files.snapshots, WITHOUT_ONE, {}),
    ],
    ids=["period", "filter", "crs", "ids from paths", "somebody erased"],
)
def test_it_does_so_under_any_settings(tmp_path, contents, layout, source):
    files = written(tmp_path, contents())
    assert assert_same_as_alone(tmp_path, files, layout, **source) < {file.name for file in files}


def test_the_real_snapshots_of_several_agencies_can_share_a_bundle(tmp_path):
    files = written(tmp_path, {path.name: path.read_bytes() for path in shared("gtfs-realtime").iterdir()})
    assert not assert_same_as_alone(tmp_path, files, POSITIONS)


def test_usual_files_are_converted_as_one_table(tmp_path):
    for contents in (small_files.snapshots(), small_files.tables()):
        files = written(tmp_path, dict(list(contents.items())[:20]))
        dataset, _, order = reading(tmp_path, files, POSITIONS)[1]
        reader = together.Reader(FIELDS, read_options(dataset), order)
        [rows] = reader.read([file[:2] for file in files], [[] for _ in files], ())
        assert [part.rows for part in rows.parts] == [6] * 20


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_the_members_of_an_archive_give_what_they_give_one_by_one(tmp_path, monkeypatch, pack):
    sound = {name: own for name, own in small_files.snapshots().items() if "broken" not in name}
    [file] = written(tmp_path, {"feed": pack(sound)})
    lake, how = reading(tmp_path, [file], POSITIONS)
    joined = parse_file(lake, "joined.parquet", file, *how)
    monkeypatch.setattr(together, "JOINED_MEMBERS", 1)
    assert parse_file(lake, "alone.parquet", file, *how) == joined
    assert rows_in(lake, ["joined.parquet"]) == rows_in(lake, ["alone.parquet"])


def test_an_archive_fails_with_its_first_broken_member(tmp_path):
    [file] = written(tmp_path, {"feed.zip": zipped(small_files.snapshots())})
    lake, how = reading(tmp_path, [file], POSITIONS)
    with pytest.raises(InputError, match=r"03 broken, empty\.pb in feed\.zip is empty"):
        parse_file(lake, "raw.parquet", file, *how)
    assert not lake.exists("raw.parquet")


def bundled(files, expires=False):
    order = SourceOrder([file[:2] for file in files], FIELDS, read_options(reading("", [], POSITIONS)[1][0]))
    return {tuple(file.name for file in bundle) for bundle in bundles.bundles(files, order, expires)}


def test_a_file_that_comes_or_goes_leaves_the_other_bundles_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(bundles, "USUAL_FILES", 10)
    files = written(tmp_path, {f"{number:03}.pb": b"a" for number in range(200)})
    whole = bundled(files)
    assert 10 < len(whole) < 40
    assert sorted(name for bundle in whole for name in bundle) == [file.name for file in files]
    for at in range(len(files)):
        fewer = bundled(files[:at] + files[at + 1 :])
        assert len(fewer - whole) <= 1
        assert len(whole - fewer) <= 2


def test_large_files_and_those_of_other_dates_share_no_bundle(tmp_path):
    small = dict.fromkeys(["a/2026-02-16.pb", "a/2026-02-17.pb", "b/2026-02-16.pb"], b"a")
    files = written(tmp_path, small | {"c/2026-02-16.pb": bytes(together.SMALL_BYTES + 1)})
    assert bundled(files) == {("a/2026-02-16.pb", "b/2026-02-16.pb"), ("a/2026-02-17.pb",), ("c/2026-02-16.pb",)}


def test_where_rows_expire_a_new_file_joins_no_older_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(bundles, "DAY_S", 1e-6)
    files = written(tmp_path, {"a.pb": b"a", "b.pb": b"b"})
    while files[1].path.stat().st_ctime <= files[0].path.stat().st_ctime:
        files[1].path.touch()
    assert bundled(files) == {("a.pb", "b.pb")}
    assert bundled(files, expires=True) == {("a.pb",), ("b.pb",)}


class Feed:
    """A dataset of snapshots on two dates, in bundles of about ten."""

    def __init__(self, pipeline, folder):
        self.pipeline, self.folder = pipeline, folder / "feed"
        self.polls = {f"2026-02-{16 + day}/{n:02}.pb": NOON + day * DAY + 30 * n for day in (0, 1) for n in range(40)}
        written(self.folder, {name: snapshot(time) for name, time in self.polls.items()})
        name = f"feed-{hashlib.sha256(bytes(folder)).hexdigest()[:8]}"
        self.file = dataset_file(folder, name=name, kind="transit", timezone="UTC", source={"path": "feed"})

    def ingest(self):
        self.run_id = self.pipeline.steps(self.file, until="ingest")
        self.run = ledger.ask(self.run_id, lambda run: run)
        self.pipeline.database.execute("UPDATE runs SET state = 'success' WHERE run_id = %s", [self.run_id])
        return {part["path"] for parts in self.run.load(RAW).values() for part in parts}

    def assert_has_each_file_once(self, copies):
        inputs = [part["lineage"] for parts in self.run.load(RAW).values() for part in parts]
        files = {str(path): hashlib.sha256(path.read_bytes()).hexdigest() for path in self.folder.rglob("*.pb")}
        assert {row["path"]: row["sha256"] for row in inputs} == files
        stored = self.run.lake.read_all(sorted(copies)).select(["source_file_id", "source_row"]).to_pylist()
        expected = [(row["source_file_id"], number + 1) for row in inputs for number in range(row["rows"])]
        assert sorted(tuple(row.values()) for row in stored) == sorted(expected)

    def prune(self, hours_later):
        for info in self.run.lake.listing("_raw"):
            os.utime(info.path, (info.mtime.timestamp() - 3600 * hours_later,) * 2)
        dataset = load_dataset(self.file)
        retention.prune(replace(self.run, dataset=dataset, database=self.pipeline.database), [])
        return self.copies()

    def copies(self):
        return {f"_raw/{name}" for name in self.run.lake.names("_raw") if name.endswith(".parquet")}


@pytest.fixture
def feed(pipeline, tmp_path, monkeypatch):
    monkeypatch.setattr(bundles, "USUAL_FILES", 10)
    return Feed(pipeline, tmp_path)


def test_only_the_bundle_of_a_file_that_comes_changes_or_goes_is_parsed_again(feed):
    copies = feed.ingest()
    assert 4 <= len(copies) <= 20
    assert feed.ingest() == copies
    for change in (
        lambda: written(feed.folder, {"2026-02-16/20a.pb": snapshot(NOON + 1)}),
        lambda: written(feed.folder, {"2026-02-17/05.pb": snapshot(NOON + DAY, small_files.bus(9, NOON + DAY))}),
        (feed.folder / "2026-02-16/01.pb").unlink,
    ):
        change()
        before, copies = copies, feed.ingest()
        assert len(copies - before) == 1
        feed.assert_has_each_file_once(copies)
    assert feed.prune(hours_later=0) > copies
    assert feed.prune(hours_later=2) == copies


def test_a_broken_file_stops_its_own_date_until_it_is_mended(feed):
    written(feed.folder, {"2026-02-17/05.pb": snapshot(NOON + DAY)[:-3]})
    for _ in range(2):
        feed.ingest()
        days = feed.pipeline.rows("SELECT date, message FROM run_days WHERE run_id = %s ORDER BY 1", feed.run_id)
        cause = "2026-02-17/05.pb is a truncated or damaged GTFS-Realtime message. Fetch it again."
        assert days == [(date(2026, 2, 16), None), (date(2026, 2, 17), cause)]
    written(feed.folder, {"2026-02-17/05.pb": snapshot(NOON + DAY)})
    feed.assert_has_each_file_once(feed.ingest())


def test_bundles_expire_and_are_parsed_again_when_they_are_needed(feed):
    dataset_file(feed.file.parent, feed.file, retention_days=1)
    copies = feed.ingest()
    assert feed.prune(hours_later=25) == set()
    assert feed.ingest() == copies
    feed.assert_has_each_file_once(copies)


def test_removing_a_date_takes_its_bundles_and_the_copies_of_earlier_releases(feed):
    feed.ingest()
    lake, day = feed.run.lake, date(2026, 2, 16)
    staying = {part["path"] for part in feed.run.load(RAW)[date(2026, 2, 17)]} | {"_raw/2026-02-17.parquet"}
    for own in ("2026-02-16", "2026-02-17"):
        lake.write(raw := f"_raw/{own}.parquet", lake.read(feed.run.load(RAW)[date.fromisoformat(own)][0]["path"]))
        lake.write_json(f"_raw/{own}.json", {"raw": raw, "members": [{"days": {own: [6]}}]})
    Removal(feed.pipeline.database, load_dataset(feed.file), (day, day)).perform()
    assert feed.copies() == staying
