"""Passes, speeds and their report, through the DAG's own steps."""

from datetime import date, timedelta

import pandas as pd
import pytest
from psycopg import sql

import wayline.trajectories as wt
from tests.driving import dataset_file
from tests.roads.maps import grid, write_ways
from tests.trajectories.test_streets import BLOCK_M, LINES, trace
from wayline.database.selection import Scope, select, snapshot
from wayline.datasets.files import load_dataset
from wayline.errors import SettingsError
from wayline.keyed import partitions
from wayline.reports import calendar
from wayline.reports.day import Picture
from wayline.reports.files import report_file
from wayline.reports.ranges import range_view
from wayline.upkeep.erasure import Erasure
from wayline.upkeep.removal import Removal

DAYS = [date(2026, 3, 2), date(2026, 3, 3)]
NAMES = {3: "Jam <b>Street", 6: "Rank Road", 9: "Lonely Lane"}
JAM_MPS, FREE_MPS, VEHICLES = 2.0, 12.0, 6


def traffic():
    """Jam Street is slow for three blocks on the first morning. Half of those on Rank Road stand, and one car is alone.

    Another drives round the town through midnight, and then leaves it.
    """

    def at(hours, name, y, *parts):
        rows = trace((0.5, y), *parts, ((10.5, y), FREE_MPS), name=name, seed=len(found))
        found.append(rows.assign(time=rows["time"] + timedelta(hours=hours)))

    found = []
    for k in range(VEHICLES):
        at(k / 10, f"jammed{k}", 2, ((4, 2), FREE_MPS), ((7, 2), JAM_MPS))
        at(5 + k / 10, f"free{k}", 2)
        at(24 + k / 10, f"later{k}", 2)
        at(k / 10, f"taxi{k}", 5, ((5.5, 5), FREE_MPS), (None, 300 * (k % 2) + 0.01))
    at(0, "alone", 8, ((4, 8), FREE_MPS), ((7, 8), JAM_MPS))
    lap = [(corner, FREE_MPS) for corner in ((11, 0), (11, 11), (0, 11), (0, 0))]
    owl = trace((0.5, 0), *lap * 2, ((0, -4), FREE_MPS), name="owl")
    return pd.concat([*found, owl.assign(time=owl["time"] + timedelta(hours=15.8))])


@pytest.fixture(scope="module")
def file(pipeline, tmp_path_factory):
    folder = tmp_path_factory.mktemp("streets")
    traffic().to_parquet(folder / "points.parquet")
    write_ways(folder / "town.osm", grid(lines=LINES), "secondary", {way: {"name": own} for way, own in NAMES.items()})
    file = dataset_file(
        folder, name="town-traffic", kind="trajectories", timezone="UTC", source="points.parquet", roads="town.osm"
    )
    pipeline.reported(file)
    assert not pipeline.latest(file.stem).problems
    return file


def test_passes_are_the_librarys_and_every_fix_is_counted(pipeline, file):
    roads, points = wt.Roads.read(file.with_name("town.osm")), wt.Instants.from_points(traffic())
    passes = pipeline.table("street_passes", file.stem).sort_values(["object_id", "enter_time"])
    expected = points.street_passes(roads).to_pandas()
    for column in ("object_id", "link_id", "enter_time", "confidence"):
        assert passes[column].tolist() == expected[column].tolist()
    assert passes["date"].tolist() == expected["enter_time"].dt.date.tolist()
    counts = pipeline.table("row_counts", file.stem).query("stage == 'roads'").groupby("outcome")["rows"].sum()
    assert (
        counts["read"] == counts["kept"] + counts["rejected"] == pipeline.table("trips", file.stem)["road_points"].sum()
    )
    assert counts["rejected"] == pytest.approx(4 * BLOCK_M / FREE_MPS / 5, abs=2)
    assert "roads" in set(pipeline.table("day_inputs", file.stem)["role"])


def test_speeds_by_period_or_hour_and_withheld_below_the_threshold(pipeline, file):
    def speeds(days=(DAYS[0], DAYS[0]), fewest=1, **settings):
        following = load_dataset(dataset_file(file.parent, file, name="town-other", **settings))
        with snapshot(database := pipeline.database, scope := Scope(file.stem, days, following=following)):
            database.execute("SELECT set_config('wayline.min_objects', %s, true)", [str(fewest)])
            chosen = select(database, "street_speeds", scope)
            rows = database.execute(chosen.query({name: sql.Identifier(name) for name in chosen.columns})).fetchall()
        return pd.DataFrame(rows, columns=list(chosen.columns))

    found = speeds()
    jam = found.query("way_id == '3' and speed_mps < 5")
    assert jam[["day_type", "period", "passes", "objects"]].to_numpy().tolist() == [["weekday", "am_peak", 6, 6]] * 3
    assert jam["speed_mps"].tolist() == pytest.approx([JAM_MPS] * 3, rel=0.05)
    assert jam["free_flow_mps"].tolist() == pytest.approx([FREE_MPS] * 3, rel=0.08)
    assert jam["delay_s"].tolist() == pytest.approx([BLOCK_M / JAM_MPS - BLOCK_M / FREE_MPS] * 3, rel=0.05)
    assert found.query("way_id == '6'")["speed_mps"].min() > 0.9 * FREE_MPS
    assert found.query("way_id == '9'")[["free_flow_mps", "delay_s", "p85_mps"]].isna().all(axis=None)
    assert set(speeds(fewest=5)["way_id"]) == {"3", "6"}
    assert set(speeds(speeds={"by": "hour"}).query("way_id == '3'")["period"]) == {"08", "13"}
    assert speeds((DAYS[1], DAYS[1])).query("way_id == '3'")["speed_mps"].min() > 0.9 * FREE_MPS


def test_the_report_ranks_the_jam_first_and_shows_nobody_alone(pipeline, file):
    with range_view(pipeline.database, Scope(file.stem, (DAYS[0], DAYS[0])), (DAYS[1], DAYS[1])) as view:
        pictures = {part.title: part for part in view.parts if isinstance(part, Picture)}
    jam, rank = pictures["Corridors by hours lost"].rows
    assert (jam["corridor"], jam["worst_hour"], rank["hours_lost"]) == (NAMES[3], "weekday from 08:00", 0)
    assert jam["hours_lost"] == pytest.approx(VEHICLES * 3 * BLOCK_M * (1 / JAM_MPS - 1 / FREE_MPS) / 3600, rel=0.05)
    assert {row["way_id"] for title in ("Congestion map", "Street speeds") for row in pictures[title].rows} == {
        "3",
        "6",
    }
    compared = pictures["Corridors compared"].rows[0]
    assert (compared["corridor"], compared["speed_before_km_h"]) == (NAMES[3], pytest.approx(3.6 * FREE_MPS, rel=0.03))
    page = report_file(file.stem, DAYS[0]).read_text()
    assert "Jam &lt;b&gt;Street lost" in page
    assert NAMES[3] not in page
    for day in DAYS:
        figures = calendar.load(pipeline.database, file.stem)[day].figures
        assert figures["Rows kept"].value == (pipeline.table("points", file.stem)["date"] == day).sum()


def test_dates_in_any_order_and_upkeep_without_the_map(pipeline, file, monkeypatch):
    monkeypatch.setattr(partitions, "SMALLEST_PARTITION_ROWS", 10)  # The carry is then shuffled with the points.
    (folder := file.parent / "daily").mkdir()
    (folder / "town.osm").write_bytes(file.with_name("town.osm").read_bytes())
    daily = dataset_file(folder, file, name="town-daily", source="../points.parquet")
    for day in DAYS[::-1]:
        pipeline.steps(daily, day)
    for table in ("street_passes", "trips", "street_speeds", "row_counts"):
        pd.testing.assert_frame_equal(pipeline.table(table, daily.stem), pipeline.table(table, file.stem), obj=table)

    (folder / "town.osm").unlink()
    Removal(pipeline.database, load_dataset(daily), (DAYS[1], DAYS[1])).perform()
    Erasure.of(pipeline.database, load_dataset(daily), "jammed0").perform()
    left, whole = (pipeline.table("street_passes", own.stem) for own in (daily, file))
    whole = whole[(whole["date"] == DAYS[0]) & (whole["object_id"] != "jammed0")]
    assert left["distance_m"].sum() == pytest.approx(whole["distance_m"].sum(), abs=BLOCK_M)
    assert "jammed0" not in set(left["object_id"])
    assert (
        pipeline.table("street_speeds", daily.stem).query("way_id == '3' and speed_mps < 5")["passes"].tolist()
        == [5] * 3
    )


def test_few_vehicles_set_neither_free_flow_nor_hours_lost_and_a_range_adds_up(pipeline, file):
    def drive(hours, name, y, speed_mps):
        rows = trace((0.5, y), ((10.5, y), speed_mps), name=name, seed=int(10 * hours))
        return rows.assign(time=rows["time"] + timedelta(hours=hours))

    drives = [drive(k, "speeder", 5, 25) for k in range(8)] + [drive(37, "crawler", 8, 3)]
    for k in range(VEHICLES):
        drives += [drive(24 + k / 10, f"{name}{k}", y, FREE_MPS) for name, y in (("b", 5), ("c", 8))]
        drives += [drive(at + k / 10, f"d{at}-{k}", 2, own) for at, own in ((0, 6), (5, 12), (24, 4), (29, 12))]
    pd.concat(drives).to_parquet(file.with_name("few.parquet"))
    pipeline.steps(dataset_file(file.parent, file, name="town-few", source="few.parquet", fleet=True))

    def corridors(first, last, against=None):
        with range_view(pipeline.database, Scope("town-few", (first, last)), against) as view:
            [ranking] = [part for part in view.parts if getattr(part, "title", "") == "Corridors by hours lost"]
        return pd.DataFrame(ranking.rows).set_index("corridor")

    whole, second = corridors(*DAYS), corridors(DAYS[1], DAYS[1], (DAYS[0], DAYS[0]))
    for found in (whole, second):
        assert found.loc[[NAMES[6], NAMES[9]], "hours_lost"].tolist() == [0, 0]
        assert found.loc[NAMES[6], "free_flow_km_h"] == pytest.approx(3.6 * FREE_MPS, rel=0.06)
    lost = VEHICLES * 9 * BLOCK_M * (1 / 6 + 1 / 4 - 2 / FREE_MPS) / 3600
    assert whole.loc[NAMES[3], "hours_lost"] == pytest.approx(lost, rel=0.05)


def test_one_date_cannot_take_another_map(pipeline, file):
    write_ways(file.with_name("newer.osm"), grid(lines=LINES)[::-1], "secondary")
    with pytest.raises(SettingsError, match="another value of roads"):
        pipeline.steps(dataset_file(file.parent, file, roads="newer.osm"), DAYS[1])
    dataset_file(file.parent, file, roads="town.osm")


def test_roads_need_points(file):
    with pytest.raises(SettingsError, match="roads needs points"):
        load_dataset(dataset_file(file.parent, file, name="town-stays", source={"path": "x.csv", "view": "stays"}))
