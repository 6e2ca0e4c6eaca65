"""Whatever is done to a dataset, no published row goes unless that was asked for, none is doubled, and nobody who was
erased comes back."""

import random
from contextlib import suppress
from datetime import timedelta

import h3
import pandas as pd
import pytest

from tests.driving import Pipeline, dataset_file
from tests.operation.traces import DAYS, PEOPLE, fixes, save
from wayline.database.connection import connect
from wayline.datasets.files import load_dataset
from wayline.errors import InputError, SettingsError
from wayline.machine import addresses
from wayline.runs import ledger
from wayline.upkeep import backup, restore
from wayline.upkeep.erasure import Erasure
from wayline.upkeep.removal import Removal

NAME = "survey"
CHANGES = ["late", "late", "archive", "pack", "truncate", "put_back", "move_zone", "retile", "erase", "remove_date"]
RARE = ["remove_all", "back_up", "restore"]


class Owner:
    """Each action checks what it may take away. A row is a person and a time."""

    def __init__(self, chance, folder, database, url):
        self.chance, self.folder, self.database, self.url = chance, folder, database, url
        self.pipeline, self.settings = Pipeline(database, {}), {"timezone": "UTC", "tiles": {"h3": 8}}
        # Files are cut at ten in the evening, so each date has rows in two.
        self.waiting = [
            (f"{person}-{part}.csv", fixes(person, day, -2)[::3])
            for person in PEOPLE
            for part, day in zip("abc", DAYS, strict=True)
        ]
        chance.shuffle(self.waiting)
        self.spoilt, self.erased, self.backups, self.outcomes = {}, set(), [], set()
        for _ in range(7):
            self.late()

    @property
    def file(self):
        return dataset_file(self.folder, name=NAME, kind="trajectories", source="in", **self.settings)

    def rows(self, condition="true"):
        return set(self.pipeline.rows(f"SELECT object_id, time FROM points WHERE {condition}"))

    def rows_in_files(self):
        rows = pd.concat(pd.read_csv(path, parse_dates=["time"]) for path in (self.folder / "in").iterdir())
        return rows[~rows["object_id"].isin(self.erased)]

    def some_file(self):
        return self.chance.choice(sorted((self.folder / "in").glob("*.csv")))

    def late(self):
        name, rows = self.waiting.pop()
        save(self.folder / "in" / name, rows)

    def archive(self):
        self.spoilt.setdefault(path := self.some_file(), path.read_bytes())
        path.unlink()

    def truncate(self):
        self.spoilt.setdefault(path := self.some_file(), path.read_bytes())
        save(path, pd.read_csv(path)[:20])

    def pack(self):
        save((path := self.some_file()).with_suffix(".csv.gz"), pd.read_csv(path))
        path.unlink()

    def put_back(self):
        for path, content in self.spoilt.items():
            path.write_bytes(content)
        self.spoilt = {}

    def move_zone(self):
        self.settings["timezone"] = "America/New_York" if self.settings["timezone"] == "UTC" else "UTC"

    def retile(self):
        self.settings["tiles"] = {"h3": 15 - self.settings["tiles"]["h3"]}

    def run(self, day=None, force=False, scheduled=False):
        before, present = self.rows(), self.rows_in_files()
        with suppress(InputError, SettingsError):
            self.pipeline.steps(self.file, day, force=force, scheduled=scheduled)
        with suppress(InputError):
            ledger.finish(run_id := self.pipeline.latest(NAME).run_id)
        gone, after = before - self.rows(), self.rows()
        present["date"] = present["time"].dt.tz_convert(self.settings["timezone"]).dt.date
        assert not (gone & pairs(present) if force else gone)
        states = self.pipeline.rows("SELECT date, state FROM run_days WHERE run_id = %s AND NOT neighbour", run_id)
        assert pairs(present[present["date"].isin([day for day, state in states if state == "published"])]) <= after
        self.outcomes |= {state for _, state in states}

    def run_somehow(self):
        day = self.chance.choice([None, None, self.chance.choice(DAYS)])
        self.run(day, force=self.chance.random() < 0.15, scheduled=bool(day) and self.chance.random() < 0.5)

    def erase(self):
        before, person = self.rows(), self.chance.choice(sorted({name for name, _ in self.rows()}) or PEOPLE)
        Erasure.of(self.database, load_dataset(self.file), person).perform()
        self.erased.add(person)
        assert self.rows() == {row for row in before if row[0] != person}

    def remove_date(self):
        day = self.chance.choice(DAYS) + timedelta(self.chance.choice([-1, 0]))
        others = self.rows(f"date <> '{day}'")
        Removal(self.database, load_dataset(self.file), (day, day)).perform()
        assert self.rows() == others

    def remove_all(self):
        Removal(self.database, load_dataset(self.file), None).perform()
        assert not self.rows()

    def back_up(self):
        backup.write_backup(self.url, path := self.folder / f"backup-{len(self.backups)}.zip")
        self.backups.append((path, self.rows()))

    def restore(self):
        path, rows = self.chance.choice(self.backups)
        self.remove_all()
        with restore.opened(path) as opened:
            restore.restore(self.database, *opened)
        assert self.rows() == {row for row in rows if row[0] not in self.erased}

    def check(self):
        rows = self.pipeline.rows
        assert rows("SELECT count(*) FROM points") == [(len(self.rows()),)]
        assert not rows(
            "SELECT FROM stays a JOIN stays b USING (object_id) WHERE (a.date, a.start_time) < (b.date, b.start_time)"
            " AND a.start_time < b.end_time AND b.start_time < a.end_time"
        )
        assert not rows("SELECT FROM moves GROUP BY object_id, departure_time HAVING count(*) > 1")
        assert len({h3.get_resolution(tile) for (tile,) in rows("SELECT tile_id FROM stays")}) <= 1
        assert not rows(
            "SELECT FROM points JOIN dataset_settings USING (dataset) WHERE (time AT TIME ZONE timezone)::date <> date"
        )
        for table in ("points", "stays", "moves", "trips", "object_days", "rejects"):
            assert not self.erased & {name for (name,) in rows(f"SELECT object_id FROM {table}")}, table


def pairs(rows):
    return set(zip(rows["object_id"], map(pd.Timestamp.to_pydatetime, rows["time"]), strict=True))


@pytest.mark.long
@pytest.mark.parametrize("seed", range(1, 13))
def test_any_sequence_keeps_rows_once_and_erased_people_out(pipeline, empty_database, tmp_path, monkeypatch, seed):
    monkeypatch.setenv("WAYLINE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv(addresses.DATABASE, empty_database)
    monkeypatch.setenv(addresses.LAKE, str(tmp_path / "home/lake"))
    chance = random.Random(seed)
    actions = chance.sample([*CHANGES, *RARE], len(CHANGES) + len(RARE))
    with connect() as database:
        owner = Owner(chance, tmp_path, database, empty_database)
        owner.pipeline.steps(owner.file)
        owner.back_up()
        for action in actions:
            for step in [action] if action == "back_up" else [action, "run_somehow"]:
                print(step)
                getattr(owner, step)()
                owner.check()
        owner.put_back()
        owner.run()
        owner.check()
    assert "published" in owner.outcomes
