"""No raw id is left in a home: after pseudonyms, and after an erasure."""

from datetime import date

import pyarrow.parquet as pq
import pytest

import wayline.trajectories as wt
from tests.driving import dataset_file
from tests.homes import Home
from tests.trajectories.journeys import COMMUTE, phone
from wayline import addresses
from wayline.datasets.files import load_dataset
from wayline.errors import InputError, SettingsError
from wayline.home import home_dir
from wayline.upkeep.erasure import Erasure

KEY, NAMES = "a key for the tests", ("Zq7-phone-one", "Zq7-phone-two", "Zq7-phone-six")
TABLES = ("points", "stays", "moves", "trips", "legs", "od_flows", "tile_flows", "motifs", "objects")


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


def holding(folder, name):
    """The files that have the text, also inside Parquet."""

    def content(path):
        return path.read_bytes() + (
            pq.read_table(path).to_pandas().to_csv().encode() if path.suffix == ".parquet" else b""
        )

    return [
        path for path in folder.rglob("*") if path.is_file() and (name in str(path) or name.encode() in content(path))
    ]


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
    assert holding(home_dir() / "lake/masked", "Zq7") == []
    monkeypatch.setenv(addresses.PSEUDONYM_KEY, KEY[::-1])
    with pytest.raises(SettingsError, match="is another key"):
        pipeline.steps(file)


def test_after_an_erasure_the_tables_are_those_of_the_others(pipeline, tmp_path):
    everyone = dataset_file(tmp_path, name="everyone", **write_phones(tmp_path / "all"))
    pipeline.steps(dataset_file(tmp_path, name="others", **write_phones(tmp_path / "some", NAMES[1:])))
    pipeline.steps(everyone)
    assert len(Erasure.of(pipeline.database, load_dataset(everyone), NAMES[0]).perform()) == 2
    for again in (True, False):
        for table in TABLES:
            own, theirs = (
                pipeline.table(table, name).drop(columns="source_file_id", errors="ignore")
                for name in ("everyone", "others")
            )
            assert len(own)
            assert own.equals(theirs), table
        assert holding(home_dir() / "lake/everyone", NAMES[0]) == []
        if again:
            pipeline.steps(everyone, date(2026, 3, 3))


@pytest.mark.long
@pytest.mark.services
def test_a_search_of_the_whole_home_finds_no_raw_id(user_environment, tmp_path):
    home = Home(tmp_path / "home", user_environment, **{addresses.PSEUDONYM_KEY: KEY})
    del home.env["AIRFLOW__OPENLINEAGE__DISABLED"]
    settings = write_phones(tmp_path / "in")
    masked, plain = (
        dataset_file(tmp_path, name="masked", privacy={"pseudonyms": True}, **settings),
        dataset_file(tmp_path, name="plain", **settings),
    )
    assert home.command("run", masked).returncode == 0
    assert holding(home.folder, "Zq7") == holding(home.folder, KEY) == []
    assert home.command("run", plain).returncode == 0
    assert "Add --yes" in home.command("erase", plain, NAMES[0]).stdout
    assert {path.relative_to(home.folder).parts[0] for path in holding(home.folder, NAMES[0])} >= {
        "lake",
        "postgres",
        "reports",
        "openlineage",
    }
    done = home.command("erase", plain, NAMES[0], "--yes")
    assert done.returncode == 0, done.stderr
    assert holding(home.folder, NAMES[0]) == []
    assert NAMES[1] in home.command("export", plain, "trips").stdout
