"""A failure is never a verdict."""

import json
from itertools import count

import pytest

from support.command import judged_in
from support.model_server import Http
from support.scripted_judge import good_judge
from support.transcripts import Claude


def inventing(call):
    answer = good_judge(call)
    if call.question == "reflection":
        answer["operatorCitation"]["quote"] = "words that nobody typed"
    return answer


def fencing(call):
    return f"```json\n{json.dumps(good_judge(call))}\n```"


def mislabelling(call):
    answer = good_judge(call)
    if call.question == "review":
        answer["requests"][0]["state"] = "outrage"
    return answer | {"kind": "outrage"} if call.question == "reading" else answer


def mislabelling_a_complaint(call):
    return good_judge(call) | ({"label": "outrage"} if call.question == "reflection" else {})


@pytest.mark.parametrize(
    ("script", "reading_cause", "reflection_cause"),
    [
        (inventing, None, "quoted words that are not in e"),
        (fencing, "scripted answered no JSON reading: ```", "answered no JSON review"),
        (mislabelling, "scripted answered no kind this reading offers", "state` is unusable"),
        (mislabelling_a_complaint, None, "`label` is unusable"),
    ],
)
@pytest.mark.slow
def test_a_bad_answer_stays_pending_until_a_good_one(
    oko, model, script, reading_cause, reflection_cause
):
    Claude().turn("Sort by date", "Sorted by name.").turn("Wrong order").write(oko.user_home)
    model.script = script

    report = oko.json("run", status=1)

    assert (reading_cause or reflection_cause) in report["refusal"]
    assert oko.json("defects", "list", "--all") == []
    assert oko.json("status")["judge"]["healthy"] is False
    # An unread message waits for the review, which settles one that was read as calm.
    entries = oko.json("reflection", "list", "--pending")
    assert [reflection_cause in e["pendingCause"] for e in entries] == [True] * (
        2 if reading_cause else 1
    )
    if reading_cause:
        for message in oko.json("messages", "list"):
            assert message["kind"] is None
            assert reading_cause in message["pendingCause"]

    model.script = good_judge
    report = oko.json("run")

    assert report["complete"]
    assert len(report["newDefects"]) == 1


def test_one_bad_message_does_not_starve_the_rest(oko, model):
    Claude().turns(4).write(oko.user_home)
    model.script = lambda call: (
        "no" if (call.question, call.text) == ("reading", "Request 1 of s-1") else good_judge(call)
    )

    report = oko.json("run", status=1)

    assert judged_in(report) == {"reading": 3, "reflection": 4, "review": 1, "verdict": 4}
    assert model.asked("reading").count("Request 1 of s-1") == 3
    assert oko.json("status")["judge"]["healthy"]


def test_many_bad_answers_in_a_row_stop_the_pass(oko, model):
    Claude().turns(30).write(oko.user_home)
    model.script = lambda call: "no"

    report = oko.json("run", status=1, OKO_JUDGE_CONCURRENCY=1)

    assert len(model.calls) == 8 * 3
    assert "8 items failed in a row" in report["coverage"]["reading"]["causes"][0]["cause"]
    assert report["coverage"]["reading"]["pending"] == 30


def test_a_refused_key_stops_the_pass_at_once(oko, model):
    Claude().turns(10).write(oko.user_home)
    model.script = lambda call: Http(401, f"rejected {call.headers['authorization']}")

    result = oko("run", status=1, OKO_JUDGE_CONCURRENCY=1)

    assert len(model.calls) == 1
    assert "HTTP 401: rejected Bearer [key]" in result.stderr
    assert all("HTTP 401" in entry["pendingCause"] for entry in oko.json("reflection", "list"))


def test_an_unreachable_service_stops_the_pass(oko, model):
    Claude().turns(2).write(oko.user_home)
    model.close()

    assert f"{model.origin} is unreachable" in oko("run", status=1).stderr
    assert oko.json("status")["judge"]["healthy"] is False


def test_a_rate_limit_is_waited_out_and_spends_no_attempt(oko, model):
    Claude().turns(1).write(oko.user_home)
    numbers, limited = count(), Http(429, "slow down", {"retry-after-ms": 50})
    model.script = lambda call: limited if next(numbers) < 5 else good_judge(call)

    assert oko.json("run")["complete"]
    assert len(model.calls) == 5 + 2


def test_an_outage_is_waited_on_only_so_long(oko, model):
    Claude().turns(2).write(oko.user_home)
    model.script = lambda call: Http(503, "overloaded")

    report = oko.json("run", status=1, OKO_JUDGE_WAIT=1)

    assert "HTTP 503: overloaded" in report["refusal"]
    assert report["coverage"]["reading"]["pending"] == 2


def test_messages_that_always_fail_do_not_keep_later_stages_from_running(oko, model):
    session = Claude("old")
    for number in range(12):
        session.turn(f"Cursed {number}").turn(f"Fine {number}")
    session.write(oko.user_home)
    model.script = lambda call: "no" if "Cursed" in call.text else good_judge(call)
    oko("run", status=1, OKO_JUDGE_CONCURRENCY=1)
    model.calls.clear()

    Claude("new").turn("Sort by date", "Sorted by name.").turn("Wrong order").write(oko.user_home)
    report = oko.json("run", status=1, OKO_JUDGE_CONCURRENCY=1)

    assert len(report["newDefects"]) == 1
    assert len(model.asked("reading")) == 2 + 8 * 3
    assert oko.json("status")["judge"]["healthy"]
