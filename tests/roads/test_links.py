import pytest

from tests.roads.maps import STEP, grid, write_ways
from wayline.errors import InputError
from wayline.roads import links as reading
from wayline.roads.links import read_links

CROSS = [[(-STEP, 0), (0, 0)], [(0, 0), (STEP / 2, 0), (STEP, 0)], [(0, -STEP), (0, 0), (0, STEP)]]
"""Its nodes are 1 in the west, 2 in the middle, 4 in the east, 5 in the south and 6 in the north."""


def links_of(folder, *ways, **more):
    return read_links(write_ways(folder / "map.osm", *ways, **more)).to_pandas().set_index("link_id")


def test_ways_are_cut_at_junctions_and_keep_their_directions(tmp_path):
    tags = {1: {"oneway": "-1", "name": "West"}, 2: {"oneway": "yes", "maxspeed": "25 mph"}, 3: {"access": "private"}}
    links = links_of(tmp_path, CROSS, tags=tags)
    assert sorted(links.index) == ["1:2:1", "2:2:4", "3:2:5", "3:2:6", "3:5:2", "3:6:2"]
    assert links["length_m"].tolist() == pytest.approx([222.39] * 6)
    assert (links.loc["1:2:1", "street_name"], links.loc["2:2:4", "limit_mps"]) == ("West", 11.18)
    assert links["is_closed"].tolist() == [False, False, True, True, True, True]


def test_a_ring_keeps_all_its_length_under_distinct_ids(tmp_path):
    ring = [(0, 0), (STEP, 0), (STEP, STEP), (0, STEP), (0, 0)]
    links = links_of(tmp_path, [ring, [(STEP, STEP), (2 * STEP, STEP)]])
    assert links.loc[links["way_id"] == "1", "length_m"].sum() == pytest.approx(8 * 222.39)


@pytest.mark.parametrize(
    ("kind", "banned"), [("no_left_turn", ["2:2:4"]), ("only_straight_on", ["1:2:1", "3:2:5", "3:2:6"])]
)
def test_turn_restrictions(tmp_path, kind, banned):
    links = links_of(tmp_path, CROSS, restrictions=[(kind, 1, (0, 0), 2)])
    assert sorted(links.index[links.loc["1:1:2", "banned"]]) == banned
    assert links["banned"].map(len).sum() == len(banned)


def test_files_that_will_not_do_are_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no roads that a car can use"):
        links_of(tmp_path, CROSS, highway="footway")
    with pytest.raises(InputError, match="cannot be read"):
        read_links(tmp_path / "absent.osm")
    edited = write_ways(tmp_path / "edited.osm", CROSS)
    edited.write_text(edited.read_text().replace('node id="1"', 'node id="-1"').replace('ref="1"', 'ref="-1"'))
    with pytest.raises(InputError, match="negative ids"):
        read_links(edited)
    monkeypatch.setattr(reading, "MAX_WAYS", 9)
    with pytest.raises(InputError, match="more than 9 roads"):
        read_links(write_ways(tmp_path / "grid.osm", grid()))
