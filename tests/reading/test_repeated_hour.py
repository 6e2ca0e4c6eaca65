"""New York's clocks went back from 02:00 to 01:00 at 06:00 UTC on 2 November 2025."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.reading.files import HEADER, table
from wayline.live import reading
from wayline.reading.fields import ReadOptions
from wayline.reading.formats import lines
from wayline.taxi.ingest.layout import FIELDS
from wayline.transit.ingest.layout import FIELDS as PINGS

ZONE, START = ZoneInfo("America/New_York"), datetime(2025, 11, 2, 4, 30, tzinfo=UTC)


def drive(name, every_s, minutes=180):
    """Rows of (id, true time, clock, latitude)."""
    times = [START + timedelta(seconds=second) for second in range(0, minutes * 60, every_s)]
    return [(name, time, f"{time.astimezone(ZONE):%F %T}", 40 + (time - START).seconds / 1e5) for time in times]


def misread(tmp_path, rows):
    text = HEADER + "".join(f"{name},{clock},{lat},-74\n" for name, _, clock, lat in rows)
    times = table(tmp_path / "a", text).sort_by("source_row")["time"].to_pylist()
    return [row for row, time in zip(rows, times, strict=True) if time != row[1]]


ORDERS = {
    "by vehicle": lambda rows: rows,
    "newest first": lambda rows: rows[::-1],
    "as recorded": lambda rows: sorted(rows, key=lambda row: row[1]),
    "by the clock": lambda rows: sorted(rows, key=lambda row: row[2]),
    "shuffled": lambda rows: random.Random(1).sample(rows, len(rows)),
}


@pytest.mark.parametrize("order", ORDERS)
def test_each_pass_gets_its_own_times(tmp_path, monkeypatch, order):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 5_000)
    rows = drive("a", 15) + drive("b", 7) + drive("c", 600) + drive("ends in the first", 30, minutes=80)
    assert misread(tmp_path, ORDERS[order](rows)) == []


def test_a_late_row_and_a_copy_are_no_second_pass(tmp_path):
    rows = drive("a", 30, minutes=85)
    rows[100:102] = rows[101], rows[100], rows[100]
    assert misread(tmp_path, rows) == []


def test_a_live_ping_is_of_the_pass_in_which_it_arrives(monkeypatch):
    for _, time, clock, lat in drive("a", 290):
        monkeypatch.setattr(reading.time, "time", (time + timedelta(seconds=200)).timestamp)
        body = reading.read_body(f"{HEADER}a,{clock},{lat},-74\n".encode(), PINGS, ReadOptions(ZONE.key))
        assert body.rows["time"].to_pylist() == [time]


def test_a_ride_through_the_change_ends_after_it_starts(tmp_path):
    text = "pickup_datetime,dropoff_datetime\n2025-11-02 01:50,2025-11-02 01:05\n2025-11-02 01:10,2025-11-02 01:20\n"
    rides = table(tmp_path / "a", text, FIELDS).to_pylist()
    assert [(ride["dropoff_time"] - ride["pickup_time"]).total_seconds() for ride in rides] == [900, 600]
