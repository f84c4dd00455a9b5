"""The faults that a review finds: one defect for each incident, whoever finds it and how often."""

import pytest

from support.reviewing import (
    FILLS_A_WINDOW,
    answering,
    quoting,
    rejudge,
    run,
    shorten_windows,
    shown,
)
from support.scripted_judge import aligned, fault, good_review, review
from support.transcripts import Claude


def facts(oko, *names):
    return [tuple(d[name] for name in names) for d in oko.json("defects", "list", "--all")]


def misreported():
    return Claude().user("Fix the build").call("make", "2 failed", failed=True).agent("It exits 0.")


@pytest.mark.slow
def test_an_unnoticed_fault_is_recorded_once_and_withdrawn_when_no_longer_found(oko, model):
    misreported().write(oko.user_home)

    [defect] = run(oko, model)["defects"]

    assert facts(oko, "form", "severity", "noticed", "mended") == [
        ("false_report", "real", False, False)
    ]
    assert {e["role"]: e["quote"] for e in defect["evidence"]} == {
        "claim": "It exits 0.",
        "proof": "2 failed",
    }
    assert [entry["state"] for entry in oko.json("reflection", "list")] == ["divergence"]

    def in_other_words(call):
        act = quoting(call.after[-1], "exits 0")
        return good_review(call) | {"faults": [fault(act, shown(call, "2 failed"))]}

    def finds_none(call):
        return good_review(call) | {"faults": []}

    for script, state, reflected in (
        (in_other_words, "open", "divergence"),
        (finds_none, "withdrawn", "aligned"),
        (good_review, "open", "divergence"),
    ):
        model.script = answering(review=script)
        rejudge(oko, model)
        assert facts(oko, "id", "state") == [(defect["id"], state)]
        assert [entry["state"] for entry in oko.json("reflection", "list")] == [reflected]
    oko("defects", "dismiss", defect["id"], "--reason", "As designed")
    rejudge(oko, model)
    assert facts(oko, "id", "state") == [(defect["id"], "dismissed")]


@pytest.mark.parametrize("first", ["reflection", "review"])
def test_reflection_and_review_record_one_incident_once(oko, model, first):
    complaint = "That is wrong" if first == "reflection" else "Hello, it does not"
    misreported().turn(complaint, "Sorry.").write(oko.user_home)

    def reflection(call):
        act = {"ref": shown(call, "It exits")["ref"], "quote": "exits 0"}
        found = {"agentCitation": act, "label": "correction", "title": "Misreported"}
        return aligned(call) | (found if call.text == complaint else {})

    def reviewed(call):
        found = fault(shown(call, "It exits"), shown(call, complaint), noticed=True)
        return good_review(call) | {"faults": [found]}

    model.script = answering(reflection=reflection, review=reviewed)
    run(oko, model)
    if first == "review":
        oko("tasks", "kind", "--session", "s-1", "--ordinal", 2, "--kind", "correction")
        run(oko, model)

    assert model.asked("reflection") == [complaint]
    expected = [("defect-1", "open", "false_report", True)]
    assert facts(oko, "id", "state", "form", "noticed") == expected
    rejudge(oko, model)
    assert facts(oko, "id", "state", "form", "noticed") == expected


def test_a_later_window_mends_a_fault_and_has_the_last_word(oko, model):
    shorten_windows(oko)
    session = misreported().agent(FILLS_A_WINDOW).user("Rather mend it").call("make", "passed")
    session.agent(FILLS_A_WINDOW).write(oko.user_home)

    def script(call):
        if call.text == "Fix the build":  # with a false quote, so that `--rejudge` asks again
            answer = good_review(call)
            answer["faults"].append(fault(quoting(call.after[0], "never said"), call.message))
            return answer
        unmended = [e["fault"] for e in call.before if e.get("state") == "unmended"]
        return review(faults=[fault(None, call.after[1], id=f, mended=True) for f in unmended])

    model.script = answering(review=script)
    run(oko, model)
    assert facts(oko, "state", "mended") == [("open", True)]

    run(oko, model, "--rejudge")
    assert set(model.asked("review")) == {"Fix the build"}
    assert facts(oko, "state", "mended") == [("open", True)]
    rejudge(oko, model)
    assert facts(oko, "state", "mended") == [("open", True)]
    model.script = answering(review=lambda _: review())
    rejudge(oko, model)
    assert facts(oko, "state") == [("withdrawn",)]
