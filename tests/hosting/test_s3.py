"""The lake and the inputs on a real S3 server."""

from datetime import date

import pyarrow as pa
import pytest
from pyarrow import fs

from tests.driving import dataset_file
from tests.homes import transit_rows
from tests.s3_server import KEY, SECRET
from wayline.datasets.buckets import mirrored
from wayline.datasets.files import load_dataset
from wayline.errors import InputError, SettingsError
from wayline.lake.files import Lake, day_folder
from wayline.lake.s3 import Store
from wayline.machine import addresses
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit

pytestmark = pytest.mark.services
DAY = date(2026, 3, 2)


@pytest.mark.long
def test_a_lake_and_inputs_on_s3_give_the_local_tables(pipeline, s3, tmp_path, monkeypatch):
    base = write_transit(City(blocks=6), TransitPlan(DAY, routes=2, trips_per_route=4), tmp_path).dataset_file
    pipeline.steps(dataset_file(tmp_path, base, name="nearby", streets=None))
    bucket = s3.bucket()
    fs.copy_files(str(tmp_path), f"{bucket}/in", destination_filesystem=s3.filesystem)
    monkeypatch.setenv(addresses.LAKE, s3.uri(f"{bucket}/a lake"))
    inputs = {"source": f"s3://{bucket}/in/positions/*.csv.gz", "gtfs": f"s3://{bucket}/in/gtfs.zip"}
    pipeline.steps(file := dataset_file(tmp_path, base, name="afar", streets=None, timezone=None, **inputs))
    assert transit_rows("afar") == transit_rows("nearby")
    assert pipeline.rows("SELECT path FROM day_inputs WHERE dataset = 'afar' ORDER BY 1") == [
        (inputs["gtfs"],),
        (f"s3://{bucket}/in/positions/{DAY}.csv.gz",),
    ]
    assert s3.filesystem.get_file_info(f"{bucket}/a lake/afar/pings/{DAY}").type == fs.FileType.Directory
    pipeline.steps(file, force=False)
    assert pipeline.latest("afar").days == {str(DAY): "unchanged"}


def test_nothing_counts_until_it_is_whole_and_committed(s3):
    lake, rows = Lake(s3.uri(s3.bucket()), "buses"), pa.table({"n": [1, 2]})
    folder = day_folder("pings", DAY, "run")
    drafts = [lake.draft(f"{folder}/clean-{part}.parquet", rows) for part in (0, 0, 0, 1)]
    assert lake.parts("pings", DAY, "run") == []
    lake.commit(drafts[0])
    assert lake.parts("pings", DAY, "run") == drafts[:1]
    lake.commit(drafts[1])
    assert lake.read_all(lake.parts("pings", DAY, "run")) == rows

    def fail_half_way():
        with lake.creating("note.json") as stream:
            stream.write(b'"ne')
            raise OSError("no room")

    lake.write_json("note.json", "old")
    with pytest.raises(OSError, match="no room"):
        fail_half_way()
    assert lake.read_json("note.json") == "old"


def test_copies_of_inputs_follow_the_bucket(s3, monkeypatch):
    bucket = s3.bucket()
    for name, value in {"ENDPOINT_URL": s3.endpoint, "ACCESS_KEY_ID": KEY, "SECRET_ACCESS_KEY": SECRET}.items():
        monkeypatch.setenv(f"AWS_{name}", value)

    def put(name, text):
        with s3.filesystem.open_output_stream(f"{bucket}/{name}") as stream:
            stream.write(text.encode())

    for name in ("days/1.csv", "days/2.csv", "days-old/3.csv", "map/zones.shp", "map/zones.dbf", "map/large.bin"):
        put(name, "old")
    assert len(list(mirrored(f"s3://{bucket}/days/").iterdir())) == 2
    put("days/1.csv", "new")
    s3.filesystem.delete_file(f"{bucket}/days/2.csv")
    assert {path.name: path.read_text() for path in mirrored(f"s3://{bucket}/days").iterdir()} == {"1.csv": "new"}
    assert {path.suffix for path in mirrored(f"s3://{bucket}/map/zones.shp").parent.iterdir()} == {".shp", ".dbf"}
    with pytest.raises(InputError, match="nothing at"):
        mirrored(f"s3://{bucket}/day")
    with pytest.raises(InputError, match="not a place"):
        mirrored(f"s3://{bucket}/../other")
    assert Store.of(Lake(f"s3://{bucket}", "buses").uri).secret == SECRET


def test_a_wrong_setting_is_named_without_its_secret(s3, tmp_path):
    bucket = s3.bucket()
    for uri, message in {
        s3.uri(bucket, "wrong-secret"): "Check the keys",
        s3.uri("no-such-bucket"): "has no bucket no-such-bucket",
        s3.uri(bucket) + "&endpoint=x": "must look like",
    }.items():
        with pytest.raises(SettingsError, match=message) as error:
            Store.of(uri).reach()
        assert "secret" not in str(error.value)
    assert "secret" not in f"{Lake(s3.uri(bucket), 'buses')!r} {Lake(s3.uri(bucket), 'buses')}"
    with pytest.raises(SettingsError, match="leave the keys out") as error:
        load_dataset(dataset_file(tmp_path, name="a", kind="taxi", timezone="UTC", source=s3.uri(bucket)))
    assert "signs" not in str(error.value)
