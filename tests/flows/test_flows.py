from collections import Counter, defaultdict

import pytest
from hypothesis import given, settings

from tests.trajectories.tables import MOVE, generated_moves, rows_of, table
from wayline.flows.categories import Category
from wayline.flows.counts import od_parts, tile_parts
from wayline.flows.slots import TimeDivision

HALVES = Category.from_spans("half", "hour", {"am": {"from": 0, "to": 12}, "pm": "default"})


@pytest.mark.parametrize("parts", [od_parts, tile_parts])
@settings(deadline=None, max_examples=60)
@given(generated_moves)
def test_flows_equal_a_count_by_hand_and_sum_to_the_moves(parts, moves):
    flow, objects = Counter(), defaultdict(set)
    for owner, departure, arrival, origin, destination in moves:
        for way, minute, tile in (("out", departure, origin), ("in", arrival, destination)):
            place = (origin, destination) if parts is od_parts else (tile,)
            key = (minute // 1440 * 1440, "am" if minute % 1440 < 720 else "pm", *place)
            flow[key, way] += 1
            objects[key].add(owner)
    found = parts(table(MOVE, *moves), TimeDivision("UTC", 86_400, categories=(HALVES,)), witnesses=2)
    assert rows_of(found, *found.column_names) == [
        (*key, flow[key, "out"], flow[key, "in"], len(ids), sorted(ids)[:2]) for key, ids in sorted(objects.items())
    ]
    assert sum(found["outflow"].to_pylist()) == sum(found["inflow"].to_pylist()) == len(moves)


def test_undivided_flows_leave_out_moves_without_a_tile():
    moves = table(MOVE, ("a", 0, 5, "p", "q"), ("b", 9000, 9005, "p", "q"), ("b", 9010, 9020, "q", None))
    found = od_parts(moves, TimeDivision("UTC", None))
    assert rows_of(found, *found.column_names) == [(None, None, "p", "q", 2, 2, 2, None)]
    assert od_parts(moves[:0], TimeDivision("UTC", 60, categories=(HALVES,)), 3).schema == found.schema
