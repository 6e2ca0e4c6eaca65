"""A backup under a run, and what restore refuses. tests/release moves all three kinds between homes."""

import zipfile
from datetime import date, timedelta

import pytest

from tests.driving import dataset_file
from tests.homes import transit_rows
from wayline import addresses
from wayline.database.connection import connect
from wayline.errors import InputError, SettingsError
from wayline.lake import Lake
from wayline.pipeline import retention
from wayline.runs import ledger
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit
from wayline.upkeep import backup, restore

DAY = date(2026, 3, 2)


def restored(url, path):
    with restore.opened(path) as opened, connect(url) as database:
        restore.restore(database, *opened)


def test_a_backup_is_of_one_moment_and_restores_only_into_nothing(pipeline, empty_database, s3, tmp_path, monkeypatch):
    old, new = (
        dataset_file(folder, write_transit(City(blocks=6), plan, folder).dataset_file, name="kept", streets=None)
        for trips in (3, 4)
        for folder, plan in [(tmp_path / str(trips), TransitPlan(DAY, routes=2, trips_per_route=trips))]
    )
    pipeline.database.execute("CREATE DATABASE backed_up")
    monkeypatch.setenv(addresses.DATABASE, url := f"{empty_database.rpartition('/')[0]}/backed_up")
    monkeypatch.setenv(addresses.LAKE, s3.uri(s3.bucket()))
    monkeypatch.setattr(retention, "REPLACED", timedelta(0))
    first, add_table = pipeline.steps(old), backup._add_table
    rows, parts = transit_rows("kept"), Lake(addresses.lake_uri(), "kept").parts("pings", DAY, first)

    def add_table_under_a_run(file, database, name):
        if name == "stop_visits":  # The pings are in the backup by now.
            pipeline.steps(new)
            assert "backup" in ledger.ask(pipeline.steps(new, until="load_tiles"), lambda run: retention.prune(run, []))
        return add_table(file, database, name)

    monkeypatch.setattr(backup, "_add_table", add_table_under_a_run)
    backup.write_backup(url, path := tmp_path / "backup.zip")
    assert transit_rows("kept") != rows
    assert path.stat().st_mode & 0o077 == 0
    with pytest.raises(SettingsError, match="exists"):
        backup.write_backup(url, path)
    with pytest.raises(SettingsError, match="already has data"):
        restored(url, path)
    with pytest.raises(SettingsError, match="already has files of kept"):
        restored(empty_database, path)

    monkeypatch.setenv(addresses.LAKE, str(tmp_path / "lake"))
    with zipfile.ZipFile(path) as file:
        place = file.getinfo("tables/stop_visits").header_offset + 200
    damaged = bytearray(path.read_bytes())
    damaged[place] ^= 0xFF
    (tmp_path / "damaged.zip").write_bytes(damaged)
    with pytest.raises(InputError, match="damaged"):
        restored(empty_database, tmp_path / "damaged.zip")
    restored(empty_database, path)
    assert transit_rows("kept", empty_database) == rows
    assert Lake(addresses.lake_uri(), "kept").parts("pings", DAY, first) == parts != []


@pytest.mark.parametrize(
    ("content", "message"), [(None, "not a file"), (b"text", "damaged, or"), ("a", "not a backup")]
)
def test_another_file_is_no_backup(tmp_path, content, message):
    if isinstance(content, bytes):
        (tmp_path / "a.zip").write_bytes(content)
    elif content:
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as file:
            file.writestr(content, "")
    with pytest.raises(InputError, match=message), restore.opened(tmp_path / "a.zip"):
        pass
