"""No raw id is left in a home: with pseudonyms. tests/upkeep/test_erasure.py has the same for an erasure."""

import shutil
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import wayline.trajectories as wt
from tests.driving import dataset_file
from tests.trajectories.journeys import COMMUTE, phone
from wayline.datasets.files import load_dataset
from wayline.errors import InputError, SettingsError
from wayline.machine import addresses
from wayline.machine.home import home_dir
from wayline.upkeep.erasure import Erasure

KEY, NAMES = "a key for the tests", ("Zq7-phone-one", "Zq7-phone-two", "Zq7-phone-six")


def write_phones(folder, names=NAMES):
    """A file for each, named after them, with a night on the way and a row that is rejected."""
    folder.mkdir()
    for name in names:
        rows = phone([*COMMUTE * 4, (9000, -3), (3600, 0)], 60, seed=NAMES.index(name), name=name)
        rows.assign(lat=rows["lat"].astype(object).mask(rows.index == 5, name)).to_csv(
            folder / f"{name}.csv", index=False
        )
    return {
        "kind": "trajectories",
        "timezone": "UTC",
        "source": folder.name,
        "stays": {"method": "robust"},
        "min_objects": 2,
    }


def holding(folder, *texts):
    """The files that have one of the texts in their path or their bytes, or inside Parquet."""

    def holds(path):
        with suppress(FileNotFoundError):  # A service may be at work.
            content = str(path.relative_to(folder)).encode() + path.read_bytes()
            if path.suffix == ".parquet":
                rows = pq.read_table(path)
                columns = (column for column in rows.columns if pa.types.is_string(column.type))
                content += "\n".join(str(own) for column in columns for own in column.unique().to_pylist()).encode()
            return any(text.encode() in content for text in texts)
        return False

    return [path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and holds(path)]


def test_pseudonyms_follow_their_key(pipeline, tmp_path, monkeypatch):
    file = dataset_file(tmp_path, name="masked", privacy={"pseudonyms": True}, **write_phones(tmp_path / "in"))
    with pytest.raises(SettingsError, match="need a secret key"):
        pipeline.steps(file)
    monkeypatch.setenv(addresses.PSEUDONYM_KEY, KEY)
    pipeline.steps(file)
    expected = wt.Instants.from_points(tmp_path / "in", drop_invalid=True).pseudonymised().to_pandas()["object_id"]
    assert list(pipeline.table("points", "masked").sort_values("object_id")["object_id"]) == list(expected)
    assert Erasure.of(pipeline.database, load_dataset(file), NAMES[0]).rows()["points"] == len(expected) / 3
    (tmp_path / "in" / f"{NAMES[0]}.csv").write_text(f"{NAMES[0]},2026-03-02,52,5\n")
    with pytest.raises(InputError, match="could show ids") as error:
        pipeline.steps(file)
    assert "Zq7" not in str(error.value)
    assert holding(home_dir() / "lake/masked", "Zq7", KEY) == []
    monkeypatch.setenv(addresses.PSEUDONYM_KEY, KEY[::-1])
    with pytest.raises(SettingsError, match="is another key"):
        pipeline.steps(file)


def test_pseudonyms_are_refused_over_real_ids_whose_parsed_copies_have_expired(pipeline, tmp_path, monkeypatch):
    settings = write_phones(tmp_path / "in", NAMES[:1])
    pipeline.steps(dataset_file(tmp_path, name="late-mask", **settings), until="clean")
    shutil.rmtree(home_dir() / "lake/late-mask/_raw")
    monkeypatch.setenv(addresses.PSEUDONYM_KEY, KEY)
    with pytest.raises(SettingsError, match="with its real ids"):
        pipeline.steps(dataset_file(tmp_path, name="late-mask", privacy={"pseudonyms": True}, **settings))
