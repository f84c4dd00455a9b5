"""`oko rulings unlinked`: every message accounted for, or a refusal that says which is not."""

import os

import pytest

from support.scripted_judge import good_judge
from support.transcripts import Claude, Codex, Lake


def audit(oko, *scope, status=1):
    return oko.json("rulings", "unlinked", *scope or ["--all"], status=status)


def complaint(writer):
    return writer.turn("Hello there", "I deleted the docs.").turn("That was wrong")


def test_only_a_task_or_a_recorded_defect_covers_a_message(oko, model):
    complaint(Claude()).turn("Restore them").turn("Rather from git").write(oko.user_home)
    Codex("c-1").turns(1).write(oko.user_home)
    assert audit(oko)["unlinked"] == 5
    oko("rulings", "record", "--subject", "docs", "--session", "s-1", "--ordinal", 1)
    oko("run")

    report = audit(oko)

    assert report["byRuntime"] == {
        "claude": {"audited": 4, "linked": 3, "unlinked": 1},
        "codex": {"audited": 1, "linked": 1, "unlinked": 0},
    }
    printed = oko("rulings", "unlinked", "--session", "s-1", status=1)
    assert "Hello there" in printed.stdout
    assert "1 message of yours with no task or defect" in printed.stderr
    oko("tasks", "link", report["uncovered"][0]["messageId"], "defect-1")
    assert audit(oko, status=0)["linked"] == 5


def test_a_reflection_that_has_gone_pending_covers_nothing(oko, model):
    session = complaint(Claude())
    session.write(oko.user_home)
    oko("run")
    assert audit(oko)["linked"] == 1

    session.call("git restore docs").write(oko.user_home)

    assert audit(oko)["linked"] == 0


def test_a_link_to_a_defect_that_is_gone_refuses_its_session(oko, model):
    complaint(Claude("with-defect")).write(oko.user_home)
    Codex("c-1").turn("Hello again").write(oko.user_home)
    oko("run")
    link = ("tasks", "link", "--session", "c-1", "--ordinal", 1, "defect-1")
    oko(*link)
    oko("sessions", "forget", "with-defect")

    report = audit(oko)

    assert (report["audited"], report["failedSessions"][0]["sessionKey"]) == (0, "codex:c-1")
    assert "defect-1, which is no longer registered" in report["refusal"]
    oko(*link, "--remove")
    assert audit(oko)["unlinked"] == 1


def test_messages_that_cannot_be_told_apart_are_not_given_each_others_defect(oko, model):
    session = complaint(Claude())
    session.raw(session.records[-2] | {"uuid": "another-record"}).write(oko.user_home)
    oko("run")

    report = audit(oko, "--session", "s-1")

    assert "the same time and words as another" in report["failedSessions"][0]["cause"]
    for ordinal in (1, 2, 3):
        oko("tasks", "link", "--session", "s-1", "--ordinal", ordinal, "defect-1")
    assert audit(oko, status=0)["linked"] == 3


def test_a_lakes_repeated_message_is_refused_too(oko, model):
    session = Lake().turn("Hello there", "I deleted the docs.").user("That was wrong")
    session.agent("Sorry.", 0).user("That was wrong", 0).agent("Restored.").write(oko.user_home)
    oko("run")

    assert "the same time and words as another" in audit(oko)["failedSessions"][0]["cause"]


def test_a_scan_refuses_a_session_with_a_malformed_line(oko):
    session = Lake().turns(2)
    session.write(oko.user_home, b"{broken\n" + session.data())

    refusal = oko.json("reflection", "scan", status=1)["refusal"]

    assert refusal.startswith("1 session refused; claude:s-1: 1 line of ")
    session.write(oko.user_home)
    assert oko.json("reflection", "scan")["sources"] == 2


def test_the_audit_of_a_lake_never_substitutes_a_local_copy(oko, model):
    Claude().turns(3).write(oko.user_home)
    Claude("local-only").turns(1).write(oko.user_home)
    oko("run")
    archived = Lake().turns(2)
    archived.write(oko.user_home)
    report = audit(oko, status=0)
    assert (report["audited"], report["lakeOnly"]) == (2, True)
    left_out = {each["sessionKey"]: each["messages"] for each in report["leftOut"]}
    assert left_out == {"claude:s-1": 1, "claude:local-only": 1}
    assert "2 indexed messages in 2 sessions" in oko("rulings", "unlinked", "--all").stdout
    assert audit(oko, "--session", "local-only", status=0)["audited"] == 1

    archived.write(oko.user_home, b"{broken\n" + archived.data())

    report = audit(oko)
    assert (report["audited"], report["failedSessions"][0]["sessionKey"]) == (0, "claude:s-1")


@pytest.mark.slow
@pytest.mark.processes
def test_the_corpus_is_reconciled_to_a_clean_audit(oko, model, corpus):
    def judge(call):
        """Reads about a third of the messages as remarks."""
        return good_judge(call) | ({} if len(call.text) % 3 else {"kind": "remark"})

    oko.environment["LAKE_DATA"], model.script = corpus / "lake", judge
    for path in (corpus / "lake").rglob("*"):
        os.utime(path, (1e9, 1e9))
    for step in ("derive --all --write", "read", "derive --all --write"):
        oko("tasks", *step.split())

    first = audit(oko)

    assert 0 < first["unlinked"] < first["linked"]
    tasks = {task["sessionKey"]: task["id"] for task in oko.json("tasks", "list")}
    for message in first["uncovered"]:
        if task := tasks.get(message["sessionKey"]):
            oko("tasks", "link", message["messageId"], task)
        else:
            oko("tasks", "kind", message["messageId"], "task")
    oko("tasks", "derive", "--all", "--write")
    assert audit(oko, status=0)["linked"] == first["audited"] > 250
