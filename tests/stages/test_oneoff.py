"""One-off repairs, and the gate that should refuse them."""

import json
import shlex
import sys

import pytest

from support.scripted_judge import good_one_offs
from support.transcripts import Claude, Lake

EDIT = "psql prod -c 'UPDATE orders SET paid = true'"


@pytest.fixture
def patched(oko):
    session = Claude().user("Order 7 is stuck").call(EDIT, "UPDATE 1")
    session.call({"file_path": "psql prod"}, tool="Read").agent("Fixed.").write(oko.user_home)
    return session


def shown(model):
    asked = (call for call in model.calls if call.question == "oneoff")
    return [event["text"] for call in asked for event in call.events if "call" in event]


def test_outcomes_and_the_later_commit(oko, model):
    session = Claude().user("Mend the orders").call(f"{EDIT} -- ran", "UPDATE 1")
    session.call("git commit -am Mend", "[main 1a2b3c4] Mend").call(f"{EDIT} -- denied", "No", True)
    session.call("git commit -am Again", "[main 5d6e7f8] but a hook failed", True)
    session.call(f"{EDIT} -- cut off").records.pop()
    session.write(oko.user_home)

    oko("index", "sync")

    report = oko.json("oneoff", "list", "--all")
    assert [
        (f["command"].split("-- ")[1], f["outcome"], f["followedByCommit"])
        for f in report["findings"]
    ] == [
        ("cut off", "unrecorded", False),
        ("denied", "refused", False),
        ("ran", "ran", True),
    ]
    counts = [
        report[key] for key in ("ran", "refused", "unrecorded", "withoutCommit", "pendingSessions")
    ]
    assert counts == [1, 1, 1, 2, 0]
    assert oko.json("oneoff", "list", "--without-commit")["findings"] == report["findings"][:2]
    assert "live_data_edit, 3 times in 1 session" in oko("oneoff", "list").stdout
    assert "the policy declares" in oko("oneoff", "list", "--category", "typo", status=1).stderr


def test_a_replay_counts_once_and_a_reused_id_leaves_the_outcome_unrecorded(oko, model):
    session = Lake().user("Mend the orders")
    for command in (f"{EDIT} -- 1", f"{EDIT} -- 2"):
        session.row(
            "tool_call", json.dumps({"command": command}), tool_name="Bash", tool_use_id="x"
        )
        session.row("tool_result", "UPDATE 1", tool_use_id="x")
    session.records *= 2
    session.write(oko.user_home)

    report = oko.json("index", "sync")

    assert (report["total"], report["unrecorded"], report["coverage"]["remaining"]) == (2, 2, 1)


def invented(answer):
    answer["findings"][0]["citation"]["quote"] = "DROP TABLE orders"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (invented, "quoted words that are not in"),
        (lambda answer: answer["covered"].pop(), "left out the call"),
        (lambda answer: answer["covered"].append("e9"), "covered what is no call"),
        (lambda answer: answer["findings"][0]["citation"].update(ref="e9"), "is not offered"),
        (lambda answer: answer.update(commits=[answer["findings"][0]["citation"]]), "not offered"),
        (lambda answer: answer["findings"][0].update(category="whim"), "which is no category"),
    ],
)
def test_only_a_complete_valid_answer_replaces_old_findings(oko, model, spoil, cause):
    def spoilt(call):
        spoil(answer := good_one_offs(call))
        return answer

    session = Claude().user("Order 7 is stuck").call(EDIT, "UPDATE 1")
    result = session.records.pop()
    session.write(oko.user_home)
    assert oko.json("index", "sync")["total"] == 1
    session.records.append(result)
    session.write(oko.user_home)
    model.script = spoilt

    assert cause in oko("index", "sync", status=1).stderr

    pending = oko.json("oneoff", "list")
    assert (pending["total"], pending["pendingSessions"]) == (0, 1)
    assert cause in pending["pending"][0]["cause"]
    assert oko.sql("SELECT count(*) FROM one_offs") == [(1,)]
    model.script = lambda call: good_one_offs(call) | {"findings": []}
    assert oko.json("index", "sync")["pendingSessions"] == 0
    assert oko.sql("SELECT count(*) FROM one_offs") == [(0,)]


def test_a_changed_session_or_detector_is_pending_before_the_model_is_asked(oko, model, patched):
    first = oko.json("index", "sync")
    (oko.home / "definitions").mkdir()
    (oko.home / "definitions" / "oneoff.toml").write_text(
        '[categories.dns_edit]\npolicy = "Edits DNS."\nowner = "Terraform"\nexamples = []'
    )

    stale = oko.json("oneoff", "list")

    assert (stale["total"], stale["pendingSessions"]) == (0, 1)
    assert stale["detector"] != first["detector"]
    assert oko.json("oneoff", "categories")[-1]["owner"] == "Terraform"
    assert oko.json("index", "sync")["findings"][0]["id"] == first["findings"][0]["id"]
    assert "- dns_edit: Edits DNS." in model.calls[-1].body["messages"][0]["content"]
    patched.turn("More").write(oko.user_home)
    oko("run", "--no-judge")
    assert oko.json("oneoff", "list")["pendingSessions"] == 1


def test_of_thousands_of_calls_each_is_shown_once(oko, model):
    session = Claude().user("Migrate it all")
    for number in range(2000):
        session.call(EDIT if number == 1234 else f"migrate --table t{number}", "ok")
    session.write(oko.user_home)

    assert oko.json("index", "sync")["total"] == 1

    assert len(shown(model)) == len(set(shown(model))) == 2000
    assert max(len(str(call.body["messages"])) for call in model.calls) < 8000 * 3.5
    model.calls.clear()
    session.call(EDIT).write(oko.user_home)
    assert (oko.json("index", "sync")["total"], shown(model)) == (2, [EDIT])


def test_only_commands_and_writes_outside_the_checkout_are_shown(oko, model):
    session = Claude().user("Mend the orders").call("git status && cat a.py").call("pytest -q")
    for path in ("/work/shop/a.py", "/work/shop/.git/config", "/etc/hosts"):
        session.call({"file_path": path}, tool="Write")
    session.call("git commit -am Mend", "[main 1a2b3c4] Mend").write(oko.user_home)
    Claude("s-2").user("Look around").call("ls").write(oko.user_home)

    assert oko.json("index", "sync")["pendingSessions"] == 0

    assert shown(model) == [
        "file_path: /work/shop/.git/config",
        "file_path: /etc/hosts",
        "git commit -am Mend",
    ]
    assert "Only these results can be cited in commits: e4." in model.calls[0].material


def test_an_answered_window_is_asked_again_only_when_its_own_step_changes(oko, model):
    def sync():
        model.calls.clear()
        session.write(oko.user_home)
        return oko.json("index", "sync")

    session = Claude().user("Mend the orders").call(EDIT, "UPDATE 1")
    sync()
    session.user("Go on").call("git commit -am Mend", "[main 1a2b3c4] Mend")
    result = session.records.pop()
    assert (sync()["withoutCommit"], shown(model)) == (1, ["git commit -am Mend"])
    session.records.append(result)
    assert (sync()["withoutCommit"], shown(model)) == (0, ["git commit -am Mend"])
    session.user("Look").call("git log")
    assert (sync()["total"], shown(model)) == (1, [])


def test_a_task_lists_the_findings_that_followed_its_own_messages(oko, model, patched):
    patched.user("Add a test").call("pytest", "1 passed").write(oko.user_home)

    report = oko.json("run")

    [review] = (call for call in model.calls if call.question == "review")
    assert EDIT in [event["text"] for event in review.events]
    later, task = oko.json("tasks", "list")
    assert oko.json("tasks", "show", later["id"])["oneOffs"] == []
    assert oko.json("tasks", "show", task["id"])["oneOffs"] == report["oneOffs"]["findings"] != []


GATE = """
import json, sys
command = json.load(sys.stdin)["tool_input"]["command"]
if "ssh" in command:
    print("No shells on servers", file=sys.stderr)
    sys.exit(2)
if command != "ls" and ("--no-verify" not in command or sys.argv[1:]):
    print(json.dumps({"hookSpecificOutput": {"permissionDecision": "deny"}}))
"""


def test_check_puts_each_example_to_the_gate_and_runs_none(oko, tmp_path):
    assert "no gate is declared" in oko("oneoff", "check", status=1).stderr
    (tmp_path / "gate.py").write_text(GATE)
    gate = shlex.join([sys.executable, str(tmp_path / "gate.py")])
    (oko.home / "definitions").mkdir(parents=True)
    (oko.home / "definitions" / "oneoff.toml").write_text(
        f"gate = {json.dumps(gate)}\n"
        "[categories.live_data_edit]\nexamples = ['touch ran; $(touch ran)']"
    )

    answers = oko.json("oneoff", "check", status=1)["examples"]

    assert [a["example"] for a in answers] == [
        e for c in oko.json("oneoff", "rules") for e in c["examples"]
    ]
    assert [a["category"] for a in answers if a["outcome"] != "refused"] == ["bypassed_check"]
    assert "No shells on servers" in {answer["detail"] for answer in answers}
    assert not (tmp_path / "ran").exists()
    oko("oneoff", "check", "--gate", f"{gate} strict")
    assert "even `ls`" in oko("oneoff", "check", "--gate", "if then", status=1).stderr
    assert "exited with 3" in oko("oneoff", "check", "--gate", "exit 3", status=1).stderr
