"""Deriving tasks, linking messages to them, and the operator's own marks."""

import json
from datetime import timedelta

import pytest

from support.model_server import Http
from support.transcripts import LONG_AGO, Claude, Codex


@pytest.fixture
def shop(oko):
    session = Claude().turn("Hello there").user("Sort by date").call("pytest", "3 passed")
    session.turn("Rather newest first").user("Add an export").call("pytest", "1 failed", True)
    session.agent("All done.").write(oko.user_home)
    return session


def tasks_of(oko, *filters):
    return {task["request"]: task for task in oko.json("tasks", "list", *filters)}


def test_deriving_counts_by_runtime_and_stores_only_with_write(oko, model, shop):
    Codex("c-1").turns(2).write(oko.user_home)
    unread = oko.json("tasks", "derive", "--all")
    assert (unread["totals"]["unread"], unread["coverage"]["remaining"]) == (6, 6)
    oko("tasks", "read", "--session", "s-1")
    model.calls.clear()

    counted = oko.json("tasks", "derive", "--all")

    assert counted["byRuntime"] == {
        "claude": {
            "sessions": 1,
            "messages": 4,
            "read": 4,
            "unread": 0,
            "unattached": 1,
            "tasks": 2,
        },
        "codex": {
            "sessions": 1,
            "messages": 2,
            "read": 0,
            "unread": 2,
            "unattached": 0,
            "tasks": 0,
        },
    }
    assert [len(task["messages"]) for task in counted["tasks"]] == [2, 1]
    assert tasks_of(oko) == {}
    assert oko.json("tasks", "derive", "--session", "s-1", "--write")["written"]
    stored = tasks_of(oko)
    assert {task["id"] for task in stored.values()} == {task["id"] for task in counted["tasks"]}
    assert stored["Sort by date"]["state"] == "ready"
    assert stored["Sort by date"]["evidence"][0]["quote"] == "Sort by date"
    assert model.calls == []
    oko("tasks", "derive", status=2)


def test_a_session_that_cannot_be_read_whole_is_named_and_left_out(oko, shop):
    broken = Codex("c-1").turns(1)
    broken.write(oko.user_home, broken.data() + b"{not json\n")

    report = oko.json("tasks", "derive", "--all", "--write", status=1)

    [failed] = report["failedSessions"]
    assert (failed["sessionKey"], list(report["byRuntime"])) == ("codex:c-1", ["claude"])
    assert "first line 6" in failed["cause"]


def test_control_reads_derives_and_verifies_and_the_open_list_says_what_is_owed(oko, model, shop):
    report = oko.json("tasks", "control")

    assert (len(report["reading"]["read"]), report["failures"], report["judged"]) == (4, [], 2)
    assert oko.json("passes", "show", report["passId"])["control"]["coverage"]["remaining"] == 0
    done = oko.json("tasks", "show", tasks_of(oko)["Sort by date"]["id"][:12])
    assert (done["state"], done["evidence"][0]["quote"]) == ("done", "3 passed")
    assert [message["relation"] for message in done["messages"]] == ["request", "carried"]
    [owed] = oko.json("tasks", "list", "--open")
    assert (owed["request"], owed["basis"], owed["missing"]) == (
        "Add an export",
        "contradicted",
        ["The rest"],
    )
    assert 'missing: The rest\n    tool:  "1 failed"' in oko("tasks", "list", "--open").stdout
    opening = f"1 unfinished task, of 2\n\nshop: 1 task\n\n  {owed['id']}  Add an export"
    assert oko("run").stdout.startswith(opening)


def test_a_refused_control_pass_is_kept_and_every_reader_names_the_refusal(oko, model, shop):
    model.script = lambda call: Http(401, "no such key")

    result = oko("tasks", "control", "--session", "s-1", "--json", status=1)

    report = json.loads(result.stdout)
    assert report["reading"]["refusal"] in result.stderr
    assert (report["stage"], report["coverage"]["remaining"]) == ("reading", 4)
    [(stage, failures)] = oko.sql("SELECT stage, failures FROM oko_control_passes")
    assert (stage, failures[-1]["stage"]) == ("reading", "coverage")
    assert all("no such key" in failure["cause"] for failure in failures)
    for reader in ("stats snapshot", "frustration scan", "tasks derive --all"):
        assert "no such key" in oko.json(*reader.split())["coverage"]["refusal"]
    assert "4 unread messages" in oko("tasks", "list", "--json").stderr
    assert "no such key" in oko("tasks", "list").stdout


@pytest.mark.slow
def test_a_link_from_a_later_session_reopens_the_verdict_and_outlives_deriving(oko, model, shop):
    later = Codex("c-1", start=LONG_AGO + timedelta(days=1)).turn("The order is wrong today")
    later.write(oko.user_home)
    oko("tasks", "control")
    before = tasks_of(oko)
    task = before["Sort by date"]["id"]
    model.calls.clear()

    assert oko.json("tasks", "link", "--session", "c-1", "--ordinal", 1, task)["changed"]

    assert tasks_of(oko)["Sort by date"] == before["Sort by date"] | {"stale": True}
    [again] = oko.json("tasks", "verify", task)["tasks"]
    assert not again["stale"]
    assert (again["state"], again["evidence"][0]["sessionKey"]) == ("not_done", "codex:c-1")
    oko.sql("UPDATE sessions SET derived = NULL")
    oko("tasks", "derive", "--all", "--write")
    assert tasks_of(oko) == before | {"Sort by date": again}
    assert model.asked("verdict") == ["Sort by date"]
    oko("sessions", "forget", "c-1")
    oko("tasks", "verify")
    assert tasks_of(oko)["Sort by date"]["state"] == "done"
    assert not oko.json("evidence", "verify")["failed"]


def test_a_link_names_a_message_and_a_registered_end(oko, model, shop):
    oko("tasks", "control")
    hello, request = (message["messageId"] for message in oko.json("messages", "list")[:2])

    def refusal(*words):
        return oko("tasks", "link", *words, status=1).stderr

    assert "no defect is named defect-7" in refusal(hello, "defect-7")
    assert "no task is named task-x" in refusal(hello, "--task", "task-x")
    assert "is the request of" in refusal(request, f"task-{request}")
    assert "has no link" in refusal(hello, f"task-{request}", "--remove")
    oko("tasks", "link", hello, f"task-{request}")
    assert tasks_of(oko)["Sort by date"]["state"] == "done"  # it came before the request


def test_a_mark_outranks_the_model_until_it_is_handed_back(oko, model, shop):
    oko("tasks", "control")
    task = tasks_of(oko)["Add an export"]["id"]

    marked = oko.json("tasks", "mark", task, "done", "--reason", "I tried it")

    assert (marked["state"], marked["judgedBy"], marked["missing"]) == ("done", "operator", [])
    shop.call("pytest", "2 failed", True).write(oko.user_home)
    model.calls.clear()
    oko("tasks", "control")
    assert (model.asked("verdict"), oko.json("tasks", "list", "--open")) == ([], [])
    [miss] = oko.json("eval", "--question", "verdict", "--sample", 1)["overrides"]["verdict"][
        "misses"
    ]
    assert miss["case"] == task
    oko("tasks", "mark", task, "ready")
    shown = oko.json("tasks", "show", task)
    assert (shown["state"], shown["evidence"][0]["quote"]) == ("not_done", "2 failed")
    assert [each["state"] for each in shown["history"]] == ["not_done", "done", "not_done", "ready"]


def test_a_message_that_is_no_task_after_all_leaves_the_ledger_unless_marked(oko, model, shop):
    oko("tasks", "control")
    oko("tasks", "mark", tasks_of(oko)["Sort by date"]["id"], "not-done", "--missing", "Ties")

    for ordinal in (2, 4):
        oko("tasks", "kind", "--session", "s-1", "--ordinal", ordinal, "question")
    report = oko.json("run")

    assert [(task["request"], task["missing"]) for task in report["unfinished"]] == [
        ("Sort by date", ["Ties"])
    ]
    assert (list(tasks_of(oko)), report["complete"]) == (["Sort by date"], True)


def test_the_snapshot_and_the_scan_count_what_was_read(oko, model, shop):
    shop.turn("Wrong again!").write(oko.user_home)
    oko("run")

    snapshot, scan = oko.json("stats", "snapshot"), oko.json("frustration", "scan")

    assert (snapshot["messages"], snapshot["kinds"]["task"], snapshot["frustrated"]) == (5, 2, 1)
    assert (snapshot["tasks"]["done"], snapshot["tasks"]["not_done"]) == (1, 1)
    assert snapshot["defects"]["open"] == 1
    assert ([message["text"] for message in scan["messages"]], scan["read"]) == (
        ["Wrong again!"],
        5,
    )
