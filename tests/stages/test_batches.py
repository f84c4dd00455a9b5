"""A judge whose calls are few and slow is asked about several subjects in one."""

from collections import Counter

import pytest

from support.model_server import Http
from support.reviewing import calls_of, on_day
from support.scripted_judge import batch_of, good_judge


@pytest.fixture
def model(oko, claude, server):
    oko("model-service", "agent", "claude", "--yes")
    claude.forwards_to(server)
    return server


def write_session(oko, day):
    """Twenty messages, of which four complain, each of another act."""
    session = on_day(day)
    for number in range(1, 21):
        session.user(f"That is wrong, {day}" if number % 5 == 0 else f"Add part {day}-{number}")
        session.call(f"make part{number}", "3 passed").agent(f"Added part {day}-{number}.")
    session.write(oko.user_home)


def sizes(model, question):
    return [len(call.items) or 1 for call in calls_of(model, question)]


@pytest.mark.processes
@pytest.mark.slow
def test_two_sessions_of_twenty_messages_take_few_calls(oko, model, claude):
    write_session(oko, 1)
    write_session(oko, 2)
    estimate = oko.json("run", "--dry-run")

    report = oko.json("run")

    assert report["refusal"] is None
    assert (sizes(model, "reading"), sizes(model, "reflection")) == ([20, 20], [4, 4])
    assert sizes(model, "shape") == [4, 4]
    assert claude.calls == sum(usage["calls"] for usage in report["usage"].values()) <= 12
    assert estimate["calls"] <= 20
    messages = oko.json("messages", "list")
    assert Counter(each["kind"] for each in messages) == {"task": 32, "correction": 8}
    assert [shape["instances"] for shape in oko.json("shapes", "list")] == [8]
    assert oko.json("evidence", "verify")["failed"] == []
    assert "Add part 1-19" in oko("judgments", "show", messages[3]["messageId"]).stdout


def test_a_long_session_takes_a_call_for_each_25_readings(oko, model):
    on_day(1).turns(27).write(oko.user_home)
    oko("run", "--no-judge")

    oko("tasks", "read")

    assert sizes(model, "reading") == [25, 2]


def test_what_a_batch_leaves_unanswered_is_asked_alone(oko, model):
    def careless(call):
        if not call.items:
            return good_judge(call)
        answers = batch_of(map(good_judge, call.items))["answers"]
        unusable = answers[1] | {"answer": {"kind": "poem"}}
        return {"answers": [unusable, answers[2], answers[2], answers[3], {"item": 99}]}

    model.script = careless
    on_day(1).turns(4).write(oko.user_home)
    oko("run", "--no-judge")

    oko("tasks", "read")

    assert sizes(model, "reading") == [4, 1, 1, 1]
    assert [each["kind"] for each in oko.json("messages", "list")] == ["task"] * 4


def test_one_refused_message_fails_no_other_of_its_batch(oko, model):
    model.script = lambda call: Http(403) if "Request 2 of" in call.material else good_judge(call)
    on_day(1).turns(3).write(oko.user_home)
    oko("run", "--no-judge")

    oko("tasks", "read", status=1)

    kinds = {each["ordinal"]: each["kind"] for each in oko.json("messages", "list")}
    assert kinds == {1: "task", 2: None, 3: "task"}


def test_a_failing_service_leaves_the_whole_batch_for_the_next_pass(oko, model):
    model.script = lambda call: Http(401)
    on_day(1).turns(3).write(oko.user_home)
    oko("run", "--no-judge")
    oko("tasks", "read", status=1)
    model.script = good_judge

    oko("tasks", "read")

    assert sizes(model, "reading") == [3, 3]
    assert oko.sql("SELECT count(*) FROM jobs WHERE ended_at IS NULL") == [(0,)]


def test_a_complaint_can_repeat_an_earlier_one_of_its_batch(oko, model):
    session = on_day(1).turn("Add a page")
    for words in ("That is wrong", "It is still wrong", "Now the font is wrong"):
        session.turn(words)
    session.write(oko.user_home)

    oko("run")

    assert sizes(model, "reflection") == [3]
    assert sorted(len(each["judgmentIds"]) for each in oko.json("defects", "list")) == [1, 2]


@pytest.mark.parametrize(
    ("words", "flags", "expected"), [(1500, (), [13, 7]), (1, ("--max-tokens", 1500), [10, 10])]
)
def test_a_batch_is_cut_to_its_room_and_its_budget(oko, model, words, flags, expected):
    session = on_day(1)
    for number in range(20):
        session.turn(f"Add {number} " + "part " * words)
    session.write(oko.user_home)
    oko("run", "--no-judge")

    oko("tasks", "read", *flags)

    assert sizes(model, "reading") == expected


def test_nothing_is_sent_again_once_its_folder_is_excluded(oko, model):
    def limited(call):
        oko("products", "exclude", "/work/shop")
        return Http(429)

    on_day(1).turns(3).write(oko.user_home)
    oko("run", "--no-judge")
    model.script = limited

    oko("tasks", "read")

    assert sizes(model, "reading") == [3]
