"""When a shape needs a mechanism, what its task owes, and who owns it."""

import pytest

from oko.executors import Presence
from oko.mechanisms import Executor, Instance, ShapeProgress, choose_owner
from oko.refusals import Refusal

JOURNEY = "A real journey through the mechanism"


def live(name, product="shop", tasks=0):
    return Executor(name, Presence(True, "/checkout"), product, tasks)


def stopped(name):
    return Executor(name, Presence(False, "/checkout"), "shop", 0)


def unreadable(name, product=None):
    return Executor(name, Presence(None, None, f"{name} is unreadable"), product, 0)


@pytest.mark.parametrize(
    ("sessions", "paths", "needs_one"),
    [("", 0, False), ("a", 1, False), ("aaa", 1, False), ("ab", 0, True), ("a", 2, True)],
)
def test_two_sessions_or_two_paths_need_a_mechanism(sessions, paths, needs_one):
    instances = [Instance(f"defect-{n}", "open", key) for n, key in enumerate(sessions)]

    assert ShapeProgress(instances, [], [], paths).needs_mechanism == needs_one


@pytest.mark.parametrize(
    ("state", "remaining", "has_journey", "owed"),
    [
        ("closed", [], True, []),
        ("closed", [], False, [JOURNEY]),
        ("open", [], True, ["A released repair of defect-1"]),
        ("repaired", [], True, ["A released repair of defect-1"]),
        ("closed", ["b.py"], False, ["The construct's removal from b.py", JOURNEY]),
    ],
)
def test_it_owes_released_repairs_every_path_and_a_journey(state, remaining, has_journey, owed):
    shape = ShapeProgress([Instance("defect-1", state, "a")], ["a.py", "b.py"], remaining, 2)

    assert shape.owed(has_journey=has_journey) == owed


@pytest.mark.parametrize(
    ("executors", "owner", "chosen"),
    [
        pytest.param([live("a", tasks=2), live("b", tasks=1)], None, "b", id="least busy"),
        pytest.param([live("b"), live("a")], None, "a", id="a tie goes by name"),
        pytest.param([live("a", tasks=9), live("b")], "a", "a", id="a live owner stays"),
        pytest.param([live("a"), unreadable("b")], "a", "a", id="even beside an unreadable one"),
        pytest.param([stopped("a"), live("b")], "a", "b", id="a stopped owner goes"),
        pytest.param([live("a", "blog"), live("b")], "a", "b", id="and one that moved"),
        pytest.param([live("b")], "a", "b", id="and one that was released"),
        pytest.param([unreadable("a", "blog"), live("b")], None, "b", id="unreadable elsewhere"),
    ],
)
def test_the_owner_is_a_live_executor_in_the_product(executors, owner, chosen):
    assert choose_owner(executors, "shop", owner) == chosen


@pytest.mark.parametrize(
    ("executors", "owner", "cause"),
    [
        ([], None, "no live executor works in shop"),
        ([stopped("a"), live("b", "blog"), live("c", None)], "a", "no live executor works in shop"),
        ([live("a"), unreadable("b")], None, "b is unreadable"),
        ([live("a"), unreadable("b", "shop")], None, "b is unreadable"),
        ([live("a"), unreadable("b", "blog")], "b", "b is unreadable"),
        ([unreadable("a"), unreadable("b")], "b", "b is unreadable"),
    ],
)
def test_an_owner_is_never_guessed(executors, owner, cause):
    with pytest.raises(Refusal, match=cause):
        choose_owner(executors, "shop", owner)
