"""Sessions go through their stages newest first, and no item holds up another."""

from datetime import timedelta

import pytest

from support.command import judged_in
from support.model_server import Http, completion
from support.scripted_judge import good_judge
from support.transcripts import LONG_AGO, Claude

# Three readings, a reflection, a review and a shape.
CALLS_A_SESSION = 6


def write_sessions(oko, count):
    """One a day. The oldest file is written last, so that file times say nothing."""
    for number in reversed(range(count)):
        session = Claude(f"s{number}", start=LONG_AGO + timedelta(days=number))
        session.turns(2).turn("That is wrong").write(oko.user_home)


def sessions_in(oko, *command):
    return {each["sessionKey"] for each in oko.json(*command)}


@pytest.mark.parametrize("tokens_a_call", [110, 2010])
@pytest.mark.processes
@pytest.mark.slow
def test_a_small_budget_buys_the_newest_sessions_whole(oko, model, tokens_a_call):
    write_sessions(oko, 12)
    usage = {"prompt_tokens": tokens_a_call - 10}
    model.script = lambda call: Http(200, completion(good_judge(call), **usage))
    budget = 3 * CALLS_A_SESSION * tokens_a_call + 4000  # what a review reserves

    report = oko.json("run", "--max-tokens", budget)

    newest = {"claude:s11", "claude:s10", "claude:s9"}
    assert newest <= {defect["sessionKey"] for defect in report["defects"] if defect["shape"]}
    judged = [task["sessionKey"] for task in oko.json("tasks", "list") if task["state"] != "ready"]
    assert [judged.count(key) for key in newest] == [2, 2, 2]
    assert "claude:s0" not in sessions_in(oko, "tasks", "list")
    assert len(model.calls) < 8 * CALLS_A_SESSION


@pytest.mark.slow
def test_a_session_is_finished_before_the_oldest_is_begun(oko, model):
    write_sessions(oko, 12)

    assert oko.json("run", OKO_JUDGE_CONCURRENCY=1)["complete"]

    asked = [(call.question, call.material) for call in model.calls]
    first_review = next(n for n, (question, _) in enumerate(asked) if question == "review")
    first_of_oldest = next(n for n, (_, material) in enumerate(asked) if " of s0" in material)
    assert " of s11" in asked[first_review][1]
    assert first_review < first_of_oldest


@pytest.mark.parametrize("status", [400, 402, 403, 404, 500])
@pytest.mark.slow
def test_one_message_that_is_always_refused_holds_up_nothing_else(oko, model, status):
    write_sessions(oko, 2)
    Claude("bad").turn("Add a list").turn("Cursed").turn("Add a table").write(oko.user_home)
    model.script = lambda call: (
        Http(status) if call.question == "reading" and call.text == "Cursed" else good_judge(call)
    )

    first = oko("run", "--json", status=1)
    again = oko.json("run", status=1)

    [cursed] = [m for m in oko.json("messages", "list") if m["kind"] is None]
    assert cursed["text"] == "Cursed"
    assert f"HTTP {status}" in cursed["pendingCause"]
    assert f"message {cursed['messageId']}, #2 of claude:bad" in first.stderr
    assert [job["subject"] for job in again["failures"]] == [cursed["messageId"]]
    pending = {q: c["pending"] for q, c in again["coverage"].items() if isinstance(c, dict)}
    assert {question: count for question, count in pending.items() if count} == {"reading": 1}
    # The review opens the task that the reading missed.
    assert (len(again["defects"]), sum(again["tasks"].values()), judged_in(again)) == (2, 7, {})
    assert [each["state"] for each in oko.json("passes", "list")] == ["failed", "done"]


def test_a_refused_item_leaves_the_judge_healthy_however_many_there_are(oko, model):
    session = Claude()
    for number in range(10):
        session.turn(f"Cursed {number}")
    session.write(oko.user_home)
    Claude("old", start=LONG_AGO - timedelta(days=1)).turns(1).write(oko.user_home)
    model.script = lambda call: Http(403) if "Cursed" in call.material else good_judge(call)

    report = oko.json("run", status=1, OKO_JUDGE_CONCURRENCY=1)

    assert judged_in(report) == {"reading": 1, "reflection": 1, "review": 1, "verdict": 1}
    assert oko.json("status")["judge"]["healthy"]


def test_a_service_that_answers_only_the_control_call_is_stopped_too(oko, model):
    Claude().turns(30).write(oko.user_home)
    model.script = lambda call: Http(402) if " of s-1" in call.material else good_judge(call)

    oko("run", status=1)

    assert len(model.calls) == 2 * 25
    assert oko.json("status")["judge"]["healthy"] is False


def test_a_session_that_fails_every_question_leaves_the_budget_to_the_others(oko, model):
    write_sessions(oko, 1)
    Claude("bad", start=LONG_AGO + timedelta(days=1)).turns(4).write(oko.user_home)
    model.script = lambda call: Http(400) if " of bad" in call.material else good_judge(call)

    report = oko.json("run", "--max-tokens", 60_000, status=1)

    assert (len(report["failures"]), len(report["defects"])) == (4 + 1, 1)


@pytest.mark.parametrize("status", [400, 403])
@pytest.mark.slow
def test_a_session_that_is_refused_whole_holds_up_no_other(oko, model, status):
    write_sessions(oko, 2)
    Claude("bad", start=LONG_AGO + timedelta(days=9)).turns(60).write(oko.user_home)
    model.script = lambda call: Http(status) if " of bad" in call.material else good_judge(call)

    oko("run", status=1)

    assert sessions_in(oko, "defects", "list") == {"claude:s0", "claude:s1"}


def test_trying_a_bad_message_again_leaves_the_judge_healthy(oko, model):
    Claude().turns(2).write(oko.user_home)
    model.script = lambda call: Http(400) if call.text == "Request 2 of s-1" else good_judge(call)

    for _ in range(2):
        oko("tasks", "read" if model.calls else "control", status=1)

    assert oko.json("status")["judge"]["healthy"]


def test_a_budget_smaller_than_one_session_still_makes_tasks_of_its_readings(oko, model):
    Claude().turns(60).write(oko.user_home)

    report = oko.json("run", "--max-tokens", 6000)

    assert 0 < len(oko.json("tasks", "list")) == report["judged"]["reading"] < 60
    assert "reached its limit: --max-tokens 6000" in oko("passes", "show", "1").stdout
    assert oko.json("status")["judge"]["healthy"]


def test_a_service_that_refuses_everything_stops_the_pass_and_blames_no_item(oko, model):
    write_sessions(oko, 3)
    model.script = lambda call: Http(403)

    oko("run", status=1, OKO_JUDGE_CONCURRENCY=1)

    item, control = model.calls
    assert " of s2" in item.material
    assert " of s" not in control.material
    assert oko.json("passes", "list")[0]["state"] == "stopped"
    assert oko.sql("SELECT sum(failures) FROM subjects") == [(0,)]
    assert oko.json("status")["judge"]["healthy"] is False


@pytest.mark.processes
def test_a_run_reports_every_call_when_earlier_failures_are_retried(oko, model):
    Claude().turns(14).write(oko.user_home)
    oko("reflection", "scan")
    model.script = lambda call: "no"
    for _ in range(2):
        oko("tasks", "read", status=1)
    model.calls.clear()

    report = oko.json("tasks", "read", status=1)

    assert report["usage"]["reading"]["calls"] == len(model.calls) >= 8 * 3


@pytest.mark.parametrize("state", ["closed", "dismissed"])
def test_a_new_complaint_does_not_vanish_into_a_defect_that_has_ended(oko, model, state):
    session = Claude().turn("Sort by date", "By name.").turn("Wrong order", "Fixed.")
    session.write(oko.user_home)
    oko("run")
    session.turn("Still wrong", "Oh.").write(oko.user_home)

    def ending_it_meanwhile(call):
        if call.question == "reflection" and call.text == "Still wrong":
            assert good_judge(call)["sameAs"] == "defect-1"
            oko.sql("UPDATE defects SET state = %s", state)
        return good_judge(call)

    model.script = ending_it_meanwhile
    assert oko.json("run")["newDefects"] == ["defect-2"]

    oko.sql("UPDATE defects SET state = %s", state)
    session.turn("It is still wrong").write(oko.user_home)
    model.script = good_judge
    assert oko.json("run")["newDefects"] == ["defect-3"]
    assert not any("defect-" in call.material for call in model.calls[-4:])


def test_what_one_session_changes_in_another_is_judged_in_the_same_run(oko, model):
    """The task's session has no work until the message that is linked to it has been read."""
    write_sessions(oko, 1)
    oko("run")
    Claude("later", start=LONG_AGO + timedelta(days=1)).turn("Wrong again").write(oko.user_home)
    oko("reflection", "scan")
    [message] = oko.json("messages", "list", "--session", "later")
    oko("tasks", "link", message["messageId"], oko.json("tasks", "list")[0]["id"])
    oko("tasks", "verify")

    report = oko.json("run")

    assert report["complete"]
    assert report["judged"]["verdict"] == 1
