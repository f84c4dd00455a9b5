"""Verdicts: what proves a task done, and when one is asked about again."""

from datetime import UTC, datetime

import psycopg
import pytest

from support.model_server import done, good_judge
from support.transcripts import Claude


def test_an_agents_own_word_cannot_be_stored_as_done(oko, model):
    Claude().turn("Fix the login", "All done, and it works.").write(oko.user_home)
    model.script = lambda c: done(c.events[-1]) if c.question == "verdict" else good_judge(c)

    report = oko.json("tasks", "control", status=1)

    assert "an agent's own claim proves nothing" in report["refusal"]
    [task] = oko.json("tasks", "list")
    assert task["state"] == "ready"
    assert report["refusal"].startswith(f"{task['pendingCause']} (verdict of message ")
    for sender in ("agent", "operator"):
        with pytest.raises(psycopg.errors.CheckViolation, match="cites no later operator message"):
            oko.sql(
                """
                WITH verdict AS (
                    INSERT INTO judgments (subject_id, fingerprint, version, label, details, author)
                    SELECT id, fingerprint, 1, 'done', '{}', 'anyone' FROM subjects
                    WHERE question = 'verdict' RETURNING id)
                INSERT INTO citations SELECT verdict.id, e.id, 0, e.text FROM verdict, events e
                WHERE e.sender = %s
                """,
                sender,
            )


def test_valid_decisions_in_a_failing_pass_are_kept(oko, model):
    session = Claude().user("First").call("pytest", "1 passed").user("Second")
    session.call("pytest", "2 passed").write(oko.user_home)
    model.script = lambda c: (
        "done" if (c.question, c.text) == ("verdict", "First") else good_judge(c)
    )
    oko("run", "--no-judge")
    oko("tasks", "read")

    report = oko.json("tasks", "verify", status=1)

    assert "answered no JSON verdict" in report["refusal"]
    assert [task["state"] for task in oko.json("tasks", "list")] == ["done", "ready"]
    model.script = good_judge
    assert [task["request"] for task in oko.json("tasks", "verify")["tasks"]] == ["First"]


def test_new_evidence_makes_a_verdict_pending_and_the_later_word_prevails(oko, model):
    session = Claude().user("Fix the login").call("pytest", "4 passed")
    session.write(oko.user_home)
    [task] = oko.json("tasks", "control")["tasks"]
    assert task["state"] == "done"

    session.turn("Still wrong on Safari").write(oko.user_home)

    assert "is unread" in oko("tasks", "verify", task["id"], status=1).stderr
    assert oko.json("stats", "snapshot")["tasks"]["done"] == 0
    [again] = oko.json("tasks", "control")["tasks"]
    assert (again["id"], again["state"]) == (task["id"], "not_done")
    assert again["evidence"][0]["quote"] == "Still wrong on Safari"


def test_one_more_turn_after_fifty_tasks_asks_about_the_last_few(oko, model):
    session = Claude()
    for number in range(1, 51):
        session.user(f"Task {number}").call(f"make step-{number}", "passed").agent("Done.")
    session.write(oko.user_home)
    assert oko.json("run")["judged"]["verdict"] == 50
    model.calls.clear()

    session.turn("Rather use tabs").write(oko.user_home)
    oko("run")
    assert sorted(model.asked("verdict")) == ["Task 49", "Task 50"]
    model.calls.clear()

    session.turn("Task 51").write(oko.user_home)
    oko("run")
    assert sorted(model.asked("verdict")) == ["Task 50", "Task 51"]
    assert model.asked("oneoff") == []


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
