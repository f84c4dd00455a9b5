"""Rulings, and the asks whose answers are the operator's steering."""

import json

from support.transcripts import Claude

ASK = ("asks", "ask", "--from", "deployer", "--question", "Which region?")


def test_a_later_ruling_lifts_its_opposite_or_supersedes_it(oko):
    Claude().turn("No builds today").turn("Build again").write(oko.user_home)

    def record(subject, *words):
        return oko("rulings", "record", "--subject", subject, *words).stdout.strip()

    def standing():
        return [(entry["subject"], entry["standing"]) for entry in oko.json("rulings", "list")]

    first = record("no-build", "--session", "s-1", "--ordinal", 1)
    assert standing() == [("no-build", True)]
    second = record("build", "--session", "s-1", "--ordinal", 2)
    assert standing() == [("build", True), ("no-build", False)]
    third = record("build-at-night", "--said", "Build only at night")

    oko("rulings", "supersede", second, third)

    shown = oko.json("rulings", "show", second)
    assert (shown["said"], shown["superseded_by"]) == ("Build again", third)
    assert standing() == [("build-at-night", True), ("build", False), ("no-build", True)]
    assert "itself superseded" in oko("rulings", "supersede", third, second, status=1).stderr
    assert record("no-build", "--session", "s-1", "--ordinal", 1) == first


def test_a_verdict_names_the_message_that_it_was_given_in(oko):
    Claude().turns(2).write(oko.user_home)

    def record(subject, *words, status=1):
        return oko("rulings", "record", "--subject", subject, *words, "--json", status=status)

    assert record("verdict:worst").stderr == (
        "oko: verdict:worst names no message: a verdict is verdict:worst:<session>#<ordinal>, "
        "the message he gave it in\n"
    )
    assert (
        "must name the message"
        in record("verdict:worst:s-1#2", "--session", "s-1", "--ordinal", 1).stderr
    )
    assert "has no message #3" in record("verdict:worst:s-1#3").stderr
    assert "quotes you" in record("build").stderr
    assert json.loads(record("verdict:worst:s-1#2", status=0).stdout)["said"] == "Request 2 of s-1"


def test_an_answer_ends_the_wait_and_is_kept_as_steering(oko, model):
    Claude().turn("Deploy the shop").write(oko.user_home)
    [task] = oko.json("tasks", "control")["tasks"]
    asked = json.loads(
        oko(*ASK, "--subject", task["id"], "--choice", "eu", "--choice", "us").stdout
    )
    ask = asked["ask"]["id"]
    assert set(asked["deliveries"][0]) == {"channel", "outcome", "detail"}
    assert oko.json("asks", "wait", ask, "--timeout", 0, status=1)["standing"] == "open"
    waiting = oko.start("asks", "wait", ask)

    oko("asks", "answer", ask, "--text", "eu, please", "--on", "phone")

    seen = json.loads(waiting.communicate(timeout=60)[0])
    assert (seen["standing"], seen["ask"]["answer"]) == ("answered", "eu, please")
    [kept] = oko.json("messages", "list", "--session", f"ask-{ask}")
    assert (kept["text"], kept["kind"], kept["readBy"]) == ("eu, please", "steering", "operator")
    assert oko.json("tasks", "show", task["id"])["messages"][-1]["relation"] == "linked"
    assert "already answered" in oko("asks", "answer", ask, "--text", "us", status=1).stderr
    assert oko.json("asks", "list", "--open") == []
    assert oko.json("run")["judged"]["reading"] == 0


def test_reading_first_keeps_answers_that_were_written_straight_to_the_database(oko, model):
    blank, given = (oko.json(*ASK, "--subject", "region")["ask"]["id"] for _ in range(2))
    for ask, answer in ((blank, " "), (given, "eu")):
        oko.sql("UPDATE asks SET answer = %s WHERE id = %s", answer, ask)

    answers = oko.json("tasks", "read")["answers"]

    assert (answers["kept"], [refused["id"] for refused in answers["refused"]]) == (
        [given],
        [blank],
    )
    assert (oko.texts(), model.calls) == (["eu"], [])
