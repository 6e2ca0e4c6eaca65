import pytest

from tests.taxi.dispatch.road import Desk, request
from wayline.errors import SettingsError

POLICY = """
from wayline.taxi.dispatch import Assignment, Move, Policy

class Mine(Policy):
    def assign(self, batch):
        a, b = batch.requests
        return {}

    def rebalance(self, batch, plans):
        return {}
"""


@pytest.fixture
def decide(tmp_path):
    def run(assignments, moves="[]"):
        (tmp_path / "mine.py").write_text(POLICY.format(assignments, moves))
        desk = Desk([0, 20], policy=f"{tmp_path}/mine.py:Mine")
        return desk.decide(0, request("a", 1, 2), request("b", 2, 3))

    return run


def test_an_assignment_that_breaks_a_limit_is_dropped(decide):
    assert decide("[Assignment(a, 0), Assignment(b, 1)]") == {"a": 0}


@pytest.mark.parametrize(
    ("assignments", "moves", "message"),
    [
        ("None", "[]", "returned None"),
        ("[(a, 0)]", "[]", "only Assignment"),
        ("[Assignment(a, -1)]", "[]", "named taxi -1"),
        ("[Assignment(a, 0), Assignment(b, 0)]", "[]", "taxi 0 twice"),
        ("[Assignment(a, 0), Assignment(a, 1)]", "[]", "twice, or it is not one of"),
        ("[Assignment('a', 0)]", "[]", "not one of batch.requests"),
        ("[Assignment(a, 0, 0, 1)]", "[]", "dropoff_at <= 0"),
        ("[Assignment(a, 0)]", "[Move(0, (0, 0))]", "taxi 0 twice"),
        ("[]", "[Move(0, (0, 50))]", "near a road"),
        ("[", "[]", "cannot be loaded. SyntaxError"),
    ],
)
def test_a_malformed_answer_names_the_rule(decide, assignments, moves, message):
    with pytest.raises(SettingsError, match=message):
        decide(assignments, moves)


@pytest.mark.parametrize(
    ("name", "message"),
    [("best", "Use greedy, optimal"), ("absent.py:Mine", "no file"), (f"{__file__}:Desk", "subclass")],
    ids=["name", "file", "class"],
)
def test_an_unknown_policy_is_a_wrong_setting(name, message):
    with pytest.raises(SettingsError, match=message):
        Desk([0], policy=name)
