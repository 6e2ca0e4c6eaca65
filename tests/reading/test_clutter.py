import pytest

from tests.reading.files import CLEAN
from tests.reading.test_containers import zipped
from wayline.datasets.settings import Dataset
from wayline.lake.files import Lake
from wayline.pipeline.raw import InputFile, Layout, parse_file
from wayline.pipeline.skipped import skipped_in_folders, skipped_note
from wayline.transit.ingest.layout import FIELDS

DATA = dict.fromkeys(["copying.csv", "licence-2026", "license_plates.csv", "license_plates.txt", "readme.csv"], CLEAN)
CLUTTER = dict.fromkeys(["LICENSE", "License_NYC.txt", "ann/.ann.csv", "ann/README.md", "ann/ann.pdf"], "Free\n2026\n")


@pytest.mark.parametrize("packed", [False, True])
def test_data_is_read_whatever_its_name_and_the_rest_is_named(tmp_path, packed):
    for name, data in ({"a.zip": zipped(DATA | CLUTTER)} if packed else DATA | CLUTTER).items():
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data if packed else data.encode())
    dataset = Dataset(name="d", kind="transit", timezone="UTC", source={"path": str(tmp_path / "in")})
    read, skipped, start = [], skipped_in_folders(dataset), "a.zip/" * packed
    for name, path in dataset.inputs.source_files(dataset.source):
        manifest = parse_file(
            Lake(str(tmp_path), "lake"), "raw.parquet", InputFile(name, path, ""), dataset, Layout(FIELDS)
        )
        read += [member["name"] for member in manifest["members"]]
        skipped += manifest["skipped"]
    assert read == [start + name for name in DATA]
    assert skipped_note(skipped, False) == "; files skipped: " + ", ".join(start + name for name in CLUTTER)
    assert skipped_note(skipped, True) == "; files skipped: *.pdf, .*, LICENSE, License*, README.md"
