"""A backup under a run, and what restore refuses. tests/release moves all three kinds between homes."""

import os
import re
import signal
import subprocess
import sys
import zipfile
from datetime import date, timedelta

import pytest

from tests.driving import dataset_file
from tests.homes import transit_rows
from wayline.cli.commands import main
from wayline.database.connection import connect
from wayline.errors import InputError, SettingsError
from wayline.lake.files import Lake
from wayline.machine import addresses
from wayline.machine.home import home_dir
from wayline.pipeline import retention
from wayline.runs import ledger
from wayline.synthetic.city import City
from wayline.synthetic.transit import TransitPlan, write_transit
from wayline.upkeep import backup, restore, whole_file

DAY = date(2026, 3, 2)
KILLED_BACKUP = """
import os, pathlib, sys
from wayline.upkeep import backup
backup._gather = lambda rows, file: os.kill(os.getpid(), 9)
backup.write_backup(sys.argv[1], pathlib.Path(sys.argv[2]))
"""


def restored(url, path):
    with restore.opened(path) as opened, connect(url) as database:
        restore.restore(database, *opened)


@pytest.mark.long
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
    with monkeypatch.context() as killed:  # After its commit.
        killed.setattr(Lake, "remove", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            restored(empty_database, path)
    restored(empty_database, path)
    with pytest.raises(SettingsError, match="already has data"):
        restored(empty_database, path)
    assert not Lake(addresses.lake_uri(), "kept").exists(restore.UNDER_WAY)
    assert transit_rows("kept", empty_database) == rows
    assert Lake(addresses.lake_uri(), "kept").parts("pings", DAY, first) == parts != []


def test_a_killed_backup_leaves_nothing(empty_database, tmp_path):
    killed = subprocess.run([sys.executable, "-c", KILLED_BACKUP, empty_database, tmp_path / "a.zip"], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert list(tmp_path.iterdir()) == []


def test_a_full_disk_is_a_clear_error(empty_database, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv(addresses.DATABASE, empty_database)
    monkeypatch.setattr(whole_file, "_unnamed", lambda *_: os.open("/dev/full", os.O_WRONLY))
    monkeypatch.setattr(sys, "argv", ["wayline", "backup", str(tmp_path / "a.zip")])
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit, match="1"):
        main()
    assert re.fullmatch(r"Error: the disk has no room.*\n", capsys.readouterr().err)
    assert list(tmp_path.iterdir()) == []


def test_where_a_file_needs_a_name_its_draft_goes_with_the_next_attempt(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE")
    (tmp_path / ".a.zip.part").write_text("of an attempt that was killed")
    with whole_file.whole_file(tmp_path / "a.zip", 0o600) as file:
        file.write(b"whole")
    [path] = tmp_path.iterdir()
    assert (path.name, path.read_text(), path.stat().st_mode & 0o077) == ("a.zip", "whole", 0)


def test_a_backup_has_no_inputs_and_keeps_what_a_removal_left(empty_database, tmp_path, monkeypatch):
    """Under Compose, the inputs are in the home's folder of dataset files."""
    monkeypatch.setenv("WAYLINE_HOME", str(tmp_path / "home"))
    monkeypatch.delenv(addresses.LAKE, raising=False)
    for name in ("datasets/buses.yaml", "datasets/today.csv", "datasets/phones/ann.yaml", "lake/other/points/a"):
        (home_dir() / name).parent.mkdir(parents=True, exist_ok=True)
        (home_dir() / name).write_text("text")
    lake, index = Lake(addresses.lake_uri(), "buses"), "_gtfs_downloads/a/downloads.json"
    lake.write_json(index, ["first", "second"])
    backup.write_backup(empty_database, path := tmp_path / "a.zip")
    with zipfile.ZipFile(path) as file:
        names = {name for name in file.namelist() if name.startswith(("home/", "lake/"))}
    assert names == {"home/datasets/buses.yaml", f"lake/buses/{index}"}
    lake.write_json(index, ["second", "third"])
    restored(empty_database, path)
    assert lake.read_json(index) == ["first", "second", "third"]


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
