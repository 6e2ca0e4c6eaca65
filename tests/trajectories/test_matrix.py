"""od_matrix in PostGIS: its estimate, its weights, what it pools, and its exports."""

import uuid

import h3
import h5py
import numpy as np
import pytest

from tests.cli.test_exports import csv_of, export
from tests.driving import dataset_file
from tests.trajectories.publishing import publish
from tests.trajectories.test_privacy import KEY
from tests.trajectories.test_tracked_time import stay, table_of
from wayline.database.readers import grant_reading
from wayline.datasets.files import load_dataset
from wayline.errors import InputError, SettingsError
from wayline.machine import addresses
from wayline.upkeep.erasure import Erasure

CELL = ["day_type", "period", "purpose", "mode", "origin", "destination"]


def commuter(name, days, home="home", until=None):
    """At work from 09:00 to 17:00 on these days, and otherwise at home, by default until Wednesday night."""
    edges = [0, *(24 * day + hour for day in days for hour in (8, 9, 17, 18)), until or 71.999]
    places = ["home", "work"] * len(days) + ["home"]
    return [
        stay(place, start, end, object_id=name, tile_id=home if place == "home" else place)
        for place, start, end in zip(places, edges[::2], edges[1::2], strict=True)
    ]


def file_of(folder, name, **settings):
    given = {"kind": "trajectories", "timezone": "UTC", "source": {"path": "stays.csv", "view": "stays"}}
    return dataset_file(folder, name=name, **given | settings)


def matrix(pipeline, name):
    return pipeline.table("od_matrix", name)


PEOPLE = [*commuter("ann", [0, 1, 2]), *commuter("bo", [0, 1]), *commuter("cy", []), *commuter("di", [0, 1], "=far")]


@pytest.fixture(scope="module")
def four(database, tmp_path_factory):
    publish(database, file := file_of(tmp_path_factory.mktemp("four"), "four"), stays=table_of(PEOPLE))
    return file


def test_a_cell_is_the_sum_of_each_persons_mean_with_its_standard_error(pipeline, four):
    rows = matrix(pipeline, "four").set_index(CELL)
    assert len(rows) == 4
    each = np.array([1, 2 / 3, 0, 0])
    cell = rows.loc["weekday", "am_peak", "home_work", "unknown", "home", "work"]
    assert list(cell) == pytest.approx([each.sum(), 2 * each.std(ddof=1), 2], abs=1e-4)
    days = pipeline.table("tracked_days", "four")
    assert rows["trips"].sum() == pytest.approx(4 * 86400 * days["trips"].sum() / days["tracked_s"].sum(), rel=1e-4)
    ranks = pipeline.table("daily_motif_ranks", "four")
    assert ranks[["label", "days", "objects"]].to_numpy().tolist() == [["ABA", 7, 3], ["A", 5, 3]]


def test_minutes_of_tracking_count_for_little_and_no_tracking_is_not_no_travel(pipeline, tmp_path):
    brief = [stay("home", 7.9, 8, object_id="brief"), stay("shop", 8.05, 8.2, object_id="brief")]
    publish(pipeline.database, file_of(tmp_path, "brief"), stays=table_of([*commuter("ann", [0, 1, 2]), *brief]))
    trips = matrix(pipeline, "brief").set_index(["period", "destination"])["trips"]
    assert trips.to_dict() == pytest.approx(
        {("am_peak", "work"): 2 / 1.1, ("am_peak", "shop"): 2 / 1.1, ("pm_peak", "home"): 2}
    )
    publish(pipeline.database, file_of(tmp_path, "alone"), stays=table_of(brief))
    assert matrix(pipeline, "alone")[["trips", "standard_error"]].to_numpy().tolist() == [[1, 1]]


def test_an_export_follows_its_dates_and_the_files_divisions(four):
    assert csv_of(four, "od_matrix", "--date", "2024-06-05")["trips"].sum() == pytest.approx(2)
    assert csv_of(four, "daily_motif_ranks", "--date", "2024-06-05")["days"].tolist() == [3, 1]
    other = four.with_name("other.yaml")
    other.write_text(four.read_text() + "holidays: [2024-06-05]\ntime_slots: {window: 1h}\n")
    rows = csv_of(other, "od_matrix", dtype={"period": str}).groupby(["day_type", "period"])["trips"].sum()
    assert rows.to_dict() == {("holiday", "08"): 1, ("holiday", "17"): 1, ("weekday", "08"): 3, ("weekday", "17"): 3}
    with pytest.raises(SettingsError, match="--day-type: holiday, weekday"):
        export(other, "od_matrix", "square.csv", "--format", "square")
    other.write_text(four.read_text() + "periods: {day: 06:00-20:00}\ntime_slots: {window: 1h}\n")
    assert set(csv_of(other, "od_matrix")["period"]) == {"day"}


def test_omx_and_the_square_table_have_the_trips_of_the_rows(four):
    total = csv_of(four, "od_matrix")["trips"].sum()
    with h5py.File(export(four, "od_matrix", "four.omx")) as omx:
        assert (omx.attrs["OMX_VERSION"], list(omx.attrs["SHAPE"])) == (b"0.2", [3, 3])
        assert (list(omx["lookup/tile_id"]), list(omx["lookup/zone"])) == ([b"=far", b"home", b"work"], [1, 2, 3])
        assert sum(own[:].sum() for own in omx["data"].values()) == pytest.approx(total)
        morning = omx["data/weekday_am_peak_home_work_unknown"][:]
    square = csv_of(four, "od_matrix", "--format", "square", "--period", "am_peak", "--mode", "unknown", index_col=0)
    assert list(square) == list(square.index) == ["'=far", "home", "work"]
    np.testing.assert_allclose(square, morning)
    assert morning[1, 2] == pytest.approx(5 / 3)
    with pytest.raises(SettingsError, match="Did you mean home_work"):
        export(four, "od_matrix", "four.omx", "--purpose", "homework")
    with pytest.raises(SettingsError, match="only od_matrix"):
        export(four, "od_flows", "four.omx")
    with pytest.raises(SettingsError, match="has no mode"):
        export(four, "stays", "four.csv", "--mode", "walk")


def test_weights_by_person_and_by_home_zone(pipeline, tmp_path):
    (tmp_path / "w.csv").write_text("user_id,weight\nann,30\nbo,3\ncy,5\ndi,0\nabsent,9\n")
    (tmp_path / "p.csv").write_text("zone,population\nhome,900\nempty,50\n")
    for name, settings, morning in (
        ("w", {"weights": "w.csv"}, 32),
        ("w", {"population": "p.csv"}, 500),
        ("w", {}, 7 / 3),
    ):
        publish(pipeline.database, file_of(tmp_path, name, matrix=settings), stays=table_of(PEOPLE))
        assert matrix(pipeline, name).query("period == 'am_peak'")["trips"].sum() == pytest.approx(morning)


@pytest.mark.parametrize(
    ("setting", "text", "words"),
    [
        ("weights", None, "is not a file"),
        ("weights", "object_id,size\nann,1\n", "with the columns object_id and weight"),
        ("weights", "object_id,weight\nann,1\nbo,-1\n", "row 3 of w.csv has a weight that is not"),
        ("weights", "object_id,weight\nann,many\n", "row 2 of w.csv has a weight that is not"),
        ("weights", "object_id,weight\nann,1\nann,1\n", "row 3 of w.csv repeats"),
        ("weights", "object_id,weight\nann,1\nbo,1\n", "no row for 2 of the 4 objects, such as cy"),
        ("population", "tile_id,population\nhome,0\n", "no population above 0"),
        ("population", "tile_id,population\nelsewhere,5\n", "none of the tiles in which people live"),
    ],
)
def test_bad_weights_name_their_fault_and_publish_nothing(pipeline, tmp_path, setting, text, words):
    if text:
        (tmp_path / "w.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        publish(pipeline.database, file_of(tmp_path, "unweighed", matrix={setting: "w.csv"}), stays=table_of(PEOPLE))
    assert pipeline.table("stays", "unweighed").empty


def test_small_cells_are_pooled_for_a_reader_and_still_add_up(pipeline, tmp_path):
    parent = h3.latlng_to_cell(52, 5, 7)
    homes = [*[h3.latlng_to_cell(40, 5, 8)] * 5, *h3.cell_to_children(parent)[:5], "w", "x", "y", "z", "z"]
    stays = [row for at, home in enumerate(homes) for row in commuter(f"p{at:02}", [0, 1], home)]
    publish(database := pipeline.database, file_of(tmp_path, "pooling"), stays=table_of(stays))
    database.execute(f"CREATE ROLE {(role := f'reader_{uuid.uuid4().hex[:8]}')}")
    grant_reading(database, role)
    with database.transaction():
        database.execute(f"SET LOCAL ROLE {role}")
        seen = matrix(pipeline, "pooling")
        assert len(pipeline.table("daily_motif_ranks", "pooling")) == 2
    assert seen["trips"].sum() == pytest.approx(matrix(pipeline, "pooling")["trips"].sum())
    assert set(seen["objects"]) == {5}
    assert sorted(seen[["period", "origin", "destination"]].to_numpy().tolist()) == [
        ["am_peak", homes[0], "work"],
        ["pm_peak", "work", homes[0]],
        ["pooled", parent, "work"],
        ["pooled", "pooled", "pooled"],
        ["pooled", "work", parent],
    ]
    each = np.repeat([4 / 3, 0], [5, 10])
    assert seen.query("origin == 'pooled'")["standard_error"].item() == pytest.approx(15**0.5 * each.std(ddof=1))


def test_the_parent_cell_in_sql_is_h3s(pipeline):
    cells = [h3.cell_to_parent(h3.latlng_to_cell(-23.5, -46.6, 15), resolution) for resolution in range(16)]
    found = pipeline.rows("SELECT wayline_internal.parent_cell(unnest(%s::text[]))", [*cells, "8 is not a cell"])
    assert [cell for (cell,) in found] == [cells[0], *cells[:-1], "8 is not a cell"]


def test_weights_outlast_their_file_and_go_with_an_erased_person(pipeline, tmp_path, monkeypatch):
    """Of given stays that have only tiles, with pseudonyms."""
    monkeypatch.setenv(addresses.PSEUDONYM_KEY, KEY)
    rows = table_of([*commuter("ann", [0], until=23), *commuter("bo", [0], until=23)])
    rows.select(["object_id", "start_time", "end_time", "tile_id"]).to_pandas().to_csv(tmp_path / "stays.csv")
    (weights := tmp_path / "w.csv").write_text("object_id,weight\nann,10\nbo,1\n")
    pipeline.steps(file := file_of(tmp_path, "weighed", matrix={"weights": "w.csv"}, privacy={"pseudonyms": True}))
    assert list(matrix(pipeline, "weighed")["trips"]) == [11, 11]
    assert weights in load_dataset(file).own_code()
    weights.unlink()
    Erasure.of(pipeline.database, load_dataset(file), "ann").perform()
    assert list(matrix(pipeline, "weighed")["trips"]) == [1, 1]
    assert pipeline.rows("SELECT weight FROM wayline_internal.given_weights WHERE dataset = 'weighed'") == [(1,)]
    assert list(pipeline.table("daily_motifs", "weighed")["label"]) == ["ABA"]


def test_given_moves_are_a_mean_over_the_published_dates(pipeline, tmp_path):
    (tmp_path / "moves.csv").write_text(
        "start_time,end_time,origin,destination\n2024-06-03 08:00,2024-06-03 08:10,1,2\n"
        "2024-06-04 08:00,2024-06-04 08:10,1,2\n2024-06-04 12:00,2024-06-04 12:10,2,2\n"
    )
    pipeline.steps(file_of(tmp_path, "hired", source={"path": "moves.csv", "view": "moves"}))
    rows = matrix(pipeline, "hired")[["period", "origin", "destination", "trips"]]
    assert rows.to_numpy().tolist() == [["am_peak", "1", "2", 1], ["midday", "2", "2", 0.5]]
