"""An erased person leaves nothing in the home, and never comes back."""

import hashlib
import json
import shutil
import sys
import zipfile

import pandas as pd
import pytest

from tests.datasets.test_downloads import serve
from tests.driving import dataset_file
from tests.trajectories.journeys import COMMUTE, phone
from tests.trajectories.test_privacy import KEY, holding
from wayline.database.connection import connect
from wayline.datasets.files import load_dataset
from wayline.errors import InputError, ServiceError
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.machine.home import home_dir
from wayline.runs import ledger
from wayline.runs.erasures import KEY_RECORD, Erased
from wayline.trajectories.ingest.pseudonyms import pseudonym
from wayline.upkeep import backup, remains, restore
from wayline.upkeep.erasure import Erasure
from wayline.upkeep.removal import Removal

RESULTS = ("points", "stays", "moves", "trips", "legs", "od_flows", "tile_flows", "motifs", "objects")
ACCOUNTS = ("rejects", "row_counts", "day_inputs", "day_tables")
OF_THE_RUN = ["source_file_id", "path", "sha256", "notes", "task"]
PHONES = {"kind": "trajectories", "timezone": "UTC", "stays": {"method": "robust"}}
site = pytest.fixture(serve, name="site")


def trace(name, seed):
    """With a night on the way, a duplicate and a row that is rejected."""
    rows = phone([*COMMUTE * 4, (9000, -3), (3600, 0)], 60, seed=seed, name=name)
    rows = rows.assign(lat=rows["lat"].astype(object).mask(rows.index == 5, name))
    return pd.concat([rows, rows[9:10]], ignore_index=True)


def write_survey(folder, gone=None):
    """Bob has a file, and Cy one that he shares with the person `gone`, who also has two of her own."""
    folder.mkdir()
    trace("bob", 1).to_csv(folder / "bob.csv", index=False)
    shared = [trace("cy", 2)]
    if gone:
        rows = trace(gone, 0)
        (folder / f"{gone}.csv").write_text(rows[:100].to_csv(index=False) + "a line, cut short\n")
        rows[100:200].to_csv(folder / f"{gone[::-1]}.csv", index=False)
        shared += [rows[200:], rows[200:203]]
    pd.concat(shared).to_csv(folder / "shared.csv", index=False)
    return PHONES | {"source": folder.name}


def traces_of(name):
    """The id, the other name of a file, and what an unsalted hash would leave."""
    return name, name[::-1], hashlib.md5(f"{name}.csv".encode()).hexdigest()[:12]


def people(pipeline, dataset):
    return {name for (name,) in pipeline.rows("SELECT object_id FROM object_days WHERE dataset = %s", dataset)}


def ingested(pipeline, file):
    """The ids that a run would go on with."""
    run_id = pipeline.steps(file, until="ingest")
    ledger.ask(run_id, lambda run: run.database.execute("UPDATE runs SET state = 'failed' WHERE run_id = %s", [run.id]))
    lake = Lake(addresses.lake_uri(), file.stem)
    copies = (f"_raw/{name}" for name in lake.names("_raw") if name.endswith(".parquet"))
    return {name for path in copies for name in lake.read(path)["object_id"].drop_null().to_pylist()}


def test_the_tables_become_those_of_the_others_and_stay_so(pipeline, tmp_path, monkeypatch):
    everyone = dataset_file(tmp_path, name="everyone", **write_survey(tmp_path / "all", ann := "Xw4-ann"))
    pipeline.steps(dataset_file(tmp_path, name="others", **write_survey(tmp_path / "some")))
    pipeline.steps(everyone)
    assert len(Erasure.of(pipeline.database, load_dataset(everyone), ann).perform()) == 2
    for again in (True, False):
        for table in RESULTS + ACCOUNTS:
            own, theirs = (
                pipeline.table(table, name).drop(columns=OF_THE_RUN, errors="ignore") for name in ("everyone", "others")
            )
            if table == "day_tables":  # The lake lists duplicates without their ids.
                own, theirs = (rows[rows["table_name"].isin(RESULTS + ACCOUNTS)] for rows in (own, theirs))
            assert len(own)
            assert sorted(own.astype(str).to_numpy().tolist()) == sorted(theirs.astype(str).to_numpy().tolist()), table
        assert holding(home_dir() / "lake/everyone", *traces_of(ann)) == []
        if again:
            pipeline.steps(everyone, force=False)

    Removal(pipeline.database, load_dataset(everyone), None).perform()
    assert ingested(pipeline, dataset_file(tmp_path, everyone, name="renamed")) == {"bob", "cy"}
    assert ingested(pipeline, everyone) == {"bob", "cy"}
    Removal(pipeline.database, load_dataset(everyone), None).perform()
    shutil.rmtree(home_dir() / "lake/everyone")
    monkeypatch.setenv(addresses.PSEUDONYM_KEY, KEY)
    masked = dataset_file(tmp_path, everyone, privacy={"pseudonyms": True})
    assert ingested(pipeline, masked) == {pseudonym(KEY.encode(), name) for name in ("bob", "cy")}
    Erasure.of(pipeline.database, load_dataset(masked), "cy").perform()
    Removal(pipeline.database, load_dataset(masked), None).perform()
    assert ingested(pipeline, dataset_file(tmp_path, masked, privacy=None)) == {"bob"}


def test_only_their_own_files_may_be_unreadable(pipeline, tmp_path):
    file = dataset_file(tmp_path, name="damaged", **write_survey(folder := tmp_path / "in", ann := "Xw5-ann"))
    for name in (ann, "17"):
        Erasure.of(pipeline.database, load_dataset(file), name).perform()
    (folder / f"{ann}.csv.gz").write_bytes(b"\x1f\x8b and no more")
    with zipfile.ZipFile(folder / "late.zip", "w") as late:
        late.writestr(f"{ann}/1.csv", f"{ann},yesterday\n")
        late.writestr("dee.csv", trace("dee", 3).to_csv(index=False))
    pd.concat([trace(ann, 0), trace("eve", 4)]).to_csv(folder / f"{ann} and eve.csv", index=False)
    assert ingested(pipeline, file) == {"bob", "cy", "dee", "eve"}
    assert holding(home_dir() / "lake/damaged", *traces_of(ann)) == []
    (namesake := folder / f"{ann}.lee.csv").write_bytes(b"\x1f\x8b and no more")
    with pytest.raises(InputError, match="cannot be read"):
        ingested(pipeline, file)
    namesake.unlink()
    (folder / "17.csv").write_bytes(b"\x1f\x8b and no more")
    with pytest.raises(InputError, match=r"17\.csv is truncated"):
        ingested(pipeline, file)


def test_a_track_that_format_2_erased_by_its_stem_stays_out(pipeline, tmp_path):
    points = "".join(f'<trkpt lat="52" lon="5"><time>2026-03-02T10:0{i}:00Z</time></trkpt>' for i in range(3))
    (tmp_path / "in/people").mkdir(parents=True)
    for name in ("people/ann", "bob"):
        (tmp_path / f"in/{name}.gpx").write_text(f"<gpx><trk><trkseg>{points}</trkseg></trk></gpx>")
    record = {"salt": "0f", "key_check": None, "erased": [pseudonym(b"0f", "ann")]}
    Lake(addresses.lake_uri(), "tracks").write_json(KEY_RECORD, record)
    assert ingested(pipeline, dataset_file(tmp_path, name="tracks", source="in", **PHONES)) == {"bob"}


def test_an_older_backup_does_not_bring_them_back(pipeline, empty_database, tmp_path, monkeypatch):
    """Not even if the restore is cut short, and the dataset's files are gone."""
    ring = [[4, 51], [6, 51], [6, 53], [4, 53], [4, 51]]
    tile = {"type": "Feature", "properties": {"id": "town"}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
    (tiles := tmp_path / "tiles.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [tile]}))
    settings = write_survey(tmp_path / "in", ann := "Xw6-ann") | {"tiles": {"path": tiles.name, "id_column": "id"}}
    file = dataset_file(tmp_path, name="restored", **settings)
    monkeypatch.setenv(addresses.DATABASE, empty_database)
    monkeypatch.setenv(addresses.LAKE, str(tmp_path / "lake"))
    pipeline.steps(file)
    backup.write_backup(empty_database, path := tmp_path / "backup.zip")
    with connect() as database, restore.opened(path) as opened:
        Removal(database, dataset := load_dataset(file), None).perform()
        Erasure.of(database, dataset, ann).perform()
        shutil.rmtree(tmp_path / "in")
        tiles.unlink()
        file.unlink()
        with monkeypatch.context() as killed:
            killed.setattr(remains, "vacuum", lambda *_: sys.exit())
            with pytest.raises(SystemExit):
                restore.restore(database, *opened)
        restore.restore(database, *opened)
        found = database.execute("SELECT DISTINCT object_id, tile_id FROM stays").fetchall()
    assert sorted(found) == [("bob", "town"), ("cy", "town")]
    assert holding(tmp_path / "lake", *traces_of(ann)) == []
    assert Erased.of(Lake(str(tmp_path / "lake"), "restored")).holds(ann)


@pytest.mark.long
def test_a_search_of_the_whole_home_finds_no_raw_id(pipeline, site, tmp_path, monkeypatch):
    """After an erasure, after the next run, and after a removal. The source is a download."""
    ann, ben = "Xw7-änn", "Xw7-ben"
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for seed, name in enumerate((ann, ben)):
            archive.writestr(f"{name}.csv", trace(name, seed).to_csv(index=False))
    site.body = (tmp_path / "all.zip").read_bytes()
    file = dataset_file(tmp_path, name="searched", source=f"http://{site.host}/all.zip", **PHONES)
    assert (done := pipeline.command("run", file)).returncode == 0, done.stderr
    assert all(holding(home_dir() / folder, ann) for folder in ("lake/searched", "postgres", "downloads"))
    assert "Add --yes" in pipeline.command("erase", file, ann).stdout

    monkeypatch.setattr(remains, "PATIENCE_S", 0.5)
    with connect() as reader, reader.transaction():
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        with pytest.raises(ServiceError, match=f"older transaction is open, in .*process {reader.info.backend_pid}"):
            Erasure.of(pipeline.database, load_dataset(file), ann).perform()
    assert (done := pipeline.command("erase", file, ann, "--yes")).returncode == 0, done.stderr
    assert holding(home_dir(), *traces_of(ann)) == []
    assert people(pipeline, "searched") == {ben}

    assert ingested(pipeline, file) == {ben}
    assert holding(home_dir() / "downloads", ann) == holding(home_dir() / "lake/searched", ann) == []

    assert (done := pipeline.command("remove", file, "--yes")).returncode == 0, done.stderr
    assert holding(home_dir(), "Xw7-") == []
    assert holding(home_dir() / "openlineage", "searched") == holding(home_dir() / "logs", "/searched.yaml") == []
