"""Verdicts: what proves a task done, and when one is asked about again."""

from datetime import UTC, datetime

from support.reviewing import answering, on_day, run, states, tasks
from support.scripted_judge import done, not_done, request, review
from support.transcripts import Claude


def test_an_agents_own_word_cannot_be_stored_as_done(oko, model):
    Claude().turn("Fix the login", "All done, and it works.").write(oko.user_home)
    model.script = answering(
        review=lambda call: review([request(call.message, done(call.events[-1]))]),
        verdict=lambda call: done(call.events[-1]),
    )

    report = oko.json("tasks", "control", status=1)

    assert "an agent's own claim proves nothing" in report["refusal"]
    [task] = oko.json("tasks", "list")
    assert task["state"] == "ready"
    assert report["refusal"].startswith(f"{task['pendingCause']} (verdict of message ")


def test_tasks_that_the_review_passes_over_are_asked_about_one_by_one(oko, model):
    session = Claude().user("First").call("pytest", "1 passed").user("Second")
    session.call("pytest", "2 passed").write(oko.user_home)
    model.script = answering(
        review=lambda _: review(),
        verdict=lambda call: "done" if call.text == "First" else done(call.after[-1]),
    )

    report = oko.json("tasks", "control", status=1)

    assert "answered no JSON verdict" in report["refusal"]
    assert [task["state"] for task in oko.json("tasks", "list")] == ["done", "ready"]
    model.script = answering()
    assert [task["request"] for task in oko.json("tasks", "verify")["tasks"]] == ["First"]


def test_the_later_word_prevails(oko, model):
    session = Claude().user("Fix the login").call("pytest", "4 passed")
    session.write(oko.user_home)
    [task] = oko.json("tasks", "control")["tasks"]
    assert task["state"] == "done"

    session.turn("Still wrong on Safari").write(oko.user_home)

    [again] = oko.json("tasks", "control")["tasks"]
    assert (again["id"], again["state"]) == (task["id"], "not_done")
    assert again["evidence"][0]["quote"] == "Still wrong on Safari"


def test_one_more_turn_after_fifty_tasks_is_all_that_is_reviewed(oko, model):
    session = Claude()
    for number in range(1, 51):
        session.user(f"Task {number}").call(f"make step-{number}", "passed").agent("Done.")
    session.write(oko.user_home)
    run(oko, model)
    assert model.asked("review") == ["Task 1"]

    session.turn("Task 51").write(oko.user_home)
    run(oko, model)

    assert [(call.question, call.text) for call in model.calls] == [
        ("reading", "Task 51"),
        ("review", "Task 51"),
    ]
    assert [*states(oko).values()] == ["not_done"] + ["done"] * 50


def test_a_link_a_kind_or_a_name_asks_again_while_the_old_verdict_stands(oko, model):
    session = on_day(1).user("Fix the login").call("pytest", "4 passed").turn("Hello again")
    session.write(oko.user_home)
    on_day(2).turn("Hello, Safari failed").write(oko.user_home)
    oko("run")
    task = tasks(oko)["Fix the login"]["id"]

    def standing():
        shown = oko.json("tasks", "show", task)
        return shown["state"], shown["stale"]

    def asked():
        return [call.question for call in model.calls]

    oko("tasks", "link", "--session", "day-2", "--ordinal", 1, "--task", task)
    assert standing() == ("done", True)
    model.script = answering(verdict=lambda _: "Hm")
    run(oko, model, status=1)
    assert standing() == ("done", True)
    model.script = answering()
    run(oko, model)
    assert (standing(), asked()) == (("not_done", False), ["verdict"])

    oko("tasks", "link", "--session", "day-2", "--ordinal", 1, "--task", task, "--remove")
    run(oko, model)
    assert (standing(), asked()) == (("done", False), ["verdict"])

    oko("tasks", "kind", "--session", "day-1", "--ordinal", 2, "--kind", "steering")
    assert standing() == ("done", True)
    run(oko, model)
    assert (standing(), asked()) == (("done", False), ["verdict"])

    model.script = answering(verdict=lambda call: not_done(call.message, "unlanded"))
    [named] = oko.json("tasks", "verify", task)["tasks"]
    assert (named["basis"], asked()) == ("unlanded", ["verdict"] * 2)


def test_a_later_correction_takes_back_a_mark_of_done(oko, model):
    session = Claude().turn("Add an import")
    session.write(oko.user_home)
    oko("tasks", "control")
    oko("tasks", "mark", oko.json("tasks", "list")[0]["id"], "done")

    session.now = datetime.now(UTC)
    session.turn("That is wrong, it crashes").write(oko.user_home)
    oko("tasks", "control", "--session", "s-1")

    [task] = oko.json("tasks", "list", "--open")
    assert (task["basis"], task["marked"]) == ("contradicted", False)
