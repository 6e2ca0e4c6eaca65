from itertools import combinations, permutations, product

import pytest

from tests.trajectories.tables import MOVE, rows_of, table
from wayline.flows.motifs import motif_labels
from wayline.flows.slots import TimeDivision

UNDIVIDED = TimeDivision("UTC", None)


def labels(*graphs):
    moves = [(f"{k:04}", i, i + 1, *edge) for k, graph in enumerate(graphs) for i, edge in enumerate(graph)]
    return motif_labels(table(MOVE, *reversed(moves)), UNDIVIDED)["label"].to_pylist()


@pytest.mark.parametrize(
    ("graph", "label"), [(["wh", "hw"], "ABA"), (["zy", "xw"], "AB:CD"), (["pp"], "AA"), (["pq", "pq"], "AB:AB")]
)
def test_labels(graph, label):
    assert labels(graph) == [label]


def test_labels_are_equal_exactly_when_graphs_are_isomorphic():
    edges = ["".join(pair) for pair in product("pqrs", repeat=2)]
    graphs = [graph for size in (1, 2, 3) for graph in product(edges, repeat=size)]
    renamings = [str.maketrans("pqrs", "".join(order)) for order in permutations("pqrs")]
    classes = [frozenset(" ".join(graph).translate(names) for names in renamings) for graph in graphs]
    found = labels(*graphs)
    assert len(set(zip(found, classes, strict=True))) == len(set(found)) == len(set(classes))


def test_labels_stay_distinct_past_26_places():
    tour = [(str(i), str(i + 1)) for i in range(300)]
    found = labels(*([*tour, ("300", str(back))] for back in range(301)))
    assert found[0].startswith("ABCDEFGHIJKLMNOPQRSTUVWXYZA1B1")
    assert found[26 * 11].endswith("O11A11")
    assert all(a != b for a, b in combinations(found, 2))


def test_a_move_is_in_the_slot_of_its_departure_and_ties_have_one_order():
    moves = [
        ("a", 600, 600, "q", "r"),
        ("a", 600, 600, "p", "q"),
        ("a", 1430, 1450, "r", "p"),
        ("a", 1500, 1510, "p", "q"),
    ]
    for order in (moves, moves[::-1]):
        found = motif_labels(table(MOVE, *order), TimeDivision("UTC", 86_400))
        assert rows_of(found, *found.column_names) == [("a", 0, "ABCA", 3, 600, 1430), ("a", 1440, "AB", 1, 1500, 1500)]
    assert motif_labels(table(MOVE), UNDIVIDED) == found[:0]
