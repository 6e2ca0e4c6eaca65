import pytest

from tests.reading.files import HEADER
from tests.reading.formats.test_tracks import PLT
from wayline.datasets.files import parse_dataset
from wayline.errors import InputError, SettingsError
from wayline.lake.files import Lake
from wayline.pipeline.raw import InputFile, Layout, parse_file, read_options
from wayline.reading.source import SourceOrder
from wayline.transit.ingest.layout import FIELDS


def parse_all(tmp_path, files, **source):
    """Each file's name, with its dates and ids."""
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    dataset = parse_dataset({"name": "d", "kind": "transit", "timezone": "UTC", "source": source}, tmp_path / "d.yaml")
    found, lake, parsed = dataset.inputs.source_files(dataset.source), Lake(str(tmp_path), "lake"), {}
    among = SourceOrder(found, FIELDS, read_options(dataset))
    for name, path in found:
        [member] = parse_file(lake, "raw.parquet", InputFile(name, path, ""), dataset, Layout(FIELDS), among)["members"]
        parsed[name] = list(member["days"]), lake.read("raw.parquet")["vehicle_id"][0].as_py()
    return parsed


def on(day):
    return f"{HEADER}v,{day} 10:00,1,2\n"


@pytest.mark.parametrize(("later", "first"), [("13/04/2026", "2026-04-03"), ("04/13/2026", "2026-03-04")])
def test_one_file_settles_day_and_month_for_the_folder(tmp_path, later, first):
    parsed = parse_all(tmp_path, {"in/a.csv": on("03/04/2026"), "in/b.csv": on(later)}, path="in")
    assert parsed == {"a.csv": ([first], "v"), "b.csv": (["2026-04-13"], "v")}


def test_files_that_disagree_on_day_and_month_are_named(tmp_path):
    with pytest.raises(InputError, match=r"in a\.csv has the day first but .* in b\.csv .*source\.day_first"):
        parse_all(tmp_path, {"in/a.csv": on("13/04/2026"), "in/b.csv": on("04/14/2026")}, path="in")


def test_a_list_of_paths_has_each_file_once(tmp_path):
    files = {"x/a.csv": on("2026-04-01"), "y/a.csv": on("2026-04-02"), "y/b.csv": "not wanted"}
    assert list(parse_all(tmp_path, files, path=["x", "*/a.csv"])) == ["x/a.csv", "y/a.csv"]


def test_the_folder_gives_the_id_of_a_single_file(tmp_path):
    parsed = parse_all(tmp_path, {"bus7/a.csv": on("2026-04-01")}, path="bus7/a.csv", id_from_path="folder")
    assert parsed == {"bus7/a.csv": (["2026-04-01"], "bus7")}


def test_a_track_goes_on_past_the_date_in_its_name(tmp_path):
    name = "007/Trajectory/20081023235959.plt"
    assert parse_all(tmp_path, {name: PLT}, path="007/Trajectory") == {name: (["2008-10-23", "2008-10-24"], "007")}


@pytest.mark.parametrize("rule", ["name", "(a)(b)", "(a"])
def test_a_wrong_rule_for_ids_is_named(tmp_path, rule):
    with pytest.raises(SettingsError, match=r"source\.id_from_path"):
        parse_all(tmp_path, {}, path="a", id_from_path=rule)
